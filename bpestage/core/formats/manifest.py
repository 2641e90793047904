"""manifest.json: what a folder was made from, and the digests of its files."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from bpestage.core.digests import digest_file
from bpestage.core.errors import InputError
from bpestage.core.files import read_json, write_json
from bpestage.core.formats.versions import check_version, stamped

NAME = "manifest.json"


def file_digest(path: Path, algorithm: str) -> str:
    """Digest a file for a manifest.

    Tokenizers are pinned by sha256. Datasets are large, so they get the much faster xxh128.
    """
    if algorithm == "xxh128":
        return f"xxh128:{digest_file(path)}"
    with open(path, "rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def write_manifest(folder: Path, kind: str, version: str, fields: dict[str, Any]) -> None:
    """Write manifest.json.

    The caller passes bpestage's version, so that no stage's code digest depends on that number.
    """
    write_json(folder / NAME, stamped(kind, {"version": version, **fields}))


def read_manifest(folder: Path) -> dict[str, Any]:
    return read_manifest_file(folder / NAME)


def beside(file: Path) -> Path:
    """The manifest of a dataset that is one flat file: tokens.bin.json for tokens.bin."""
    return file.with_name(f"{file.name}.json")


def read_manifest_file(path: Path) -> dict[str, Any]:
    manifest = read_json(path)
    if not isinstance(manifest, dict) or not isinstance(manifest.get("format_version"), int):
        raise InputError(f"{path}: not a bpestage manifest")
    check_version(path, manifest["format_version"])
    files = manifest.get("files")
    if not isinstance(files, dict) or not files:
        raise InputError(f"{path}: it lists no files")
    for name, digest in files.items():
        is_inside = not name.startswith("/") and ".." not in name.split("/") and name.isprintable()
        if not is_inside or not isinstance(digest, str):
            raise InputError(f"{path}: the entry for {name!r} is not valid")
    return manifest


def is_as_listed(path: Path, manifest: dict[str, Any], name: str | None = None) -> bool:
    digest = str(manifest["files"].get(name or path.name, ""))
    return bool(digest) and file_digest(path, digest.partition(":")[0]) == digest


def differences(folder: Path, manifest: dict[str, Any]) -> Iterator[str]:
    for name in manifest["files"]:
        if not (folder / name).is_file():
            yield f"{name} is missing"
        elif not is_as_listed(folder / name, manifest, name):
            yield f"{name} has changed"
    is_whole_folder = len(manifest["files"]) > 1
    for pattern in ("data/*.parquet", "llmc/*.bin") * is_whole_folder:  # A loader reads these too.
        for name in sorted(str(path.relative_to(folder)) for path in folder.glob(pattern)):
            if name not in manifest["files"]:
                yield f"{name} does not belong"


def folder_listing(path: Path) -> dict[str, Any] | None:
    """The manifest of the tokenizer's or dataset's folder that lists this file, if there is one."""
    path = path.absolute()
    for folder in path.parents[:2]:
        with suppress(InputError, OSError):
            manifest = read_manifest(folder)
            if str(path.relative_to(folder)) in [*manifest["files"], NAME]:
                return manifest
    return None


def dataset_holding(path: Path) -> dict[str, Any] | None:
    """The manifest of the dataset that this file is, or is a part of."""
    manifest = folder_listing(path)
    if not manifest and beside(path).exists():
        with suppress(InputError):
            manifest = read_manifest_file(beside(path))
    return manifest if manifest and manifest.get("kind") == "dataset" else None
