"""Digests of data, of settings and of this package's own code."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import xxhash

from bpestage.files import PathLike

Hasher = xxhash.xxh3_128

_PACKAGE = Path(__file__).parent
_IMPORT = re.compile(r"^ *from (bpestage[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("([^"]+)"\)')


def digest_bytes(*parts: bytes) -> str:
    hasher = Hasher()
    for part in parts:
        hasher.update(len(part).to_bytes(8, "little"))
        hasher.update(part)
    return hasher.hexdigest()


def digest_value(value: object) -> str:
    """Digest anything that JSON can hold."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


def digest_file(path: PathLike) -> str:
    hasher = Hasher()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            hasher.update(block)
    return hasher.hexdigest()


@cache
def digest_code(module: str) -> str:
    """Digest a module with all that it imports from this package, and their data files."""
    found: set[Path] = set()
    waiting = list(_source_of(module))
    while waiting:
        path = waiting.pop()
        if path not in found:
            found.add(path)
            waiting += _needs(path)
    return digest_bytes(*(_content(path) for path in sorted(found)))


@cache
def _content(path: Path) -> bytes:
    return path.read_bytes()


def _source_of(module: str) -> Iterator[Path]:
    """Nothing for the top package, which only exports names."""
    base = _PACKAGE.joinpath(*module.split(".")[1:])
    candidates = (base.with_suffix(".py"), base / "__init__.py") if base != _PACKAGE else ()
    return (path for path in candidates if path.is_file())


@cache
def _needs(path: Path) -> list[Path]:
    if path.suffix != ".py":
        return []
    source = _content(path).decode()
    needs: list[Path] = []
    for module, names in _IMPORT.findall(source):
        needs += _source_of(module)
        for name in re.findall(r"\w+", names):
            needs += _source_of(f"{module}.{name}")
    for name in _DATA_FILE.findall(source):
        data = path.with_name(name)
        needs += [file for file in (data, *data.rglob("*")) if file.is_file()]
    return needs
