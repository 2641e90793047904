"""The format versions of the files that we write. A release reads all earlier versions."""

import json
from typing import Any

from bpestage.core.errors import InputError
from bpestage.core.files import PathLike

FORMAT_VERSION = 3  # The newest that we read.
_VERSIONS = {"vocab": 3}  # Every other kind of file is still at version 1.
METADATA_KEY = "bpestage"


def stamped(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format_version": _VERSIONS.get(kind, 1), **fields}


def parquet_metadata(kind: str, **details: Any) -> str:
    return json.dumps(stamped(kind, details))


def check_version(path: PathLike, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: it has format version {version}, and this bpestage reads up to"
            f" {FORMAT_VERSION}; upgrade bpestage"
        )
