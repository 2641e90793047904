"""Digests of data and of settings."""

import io
import json
from typing import Any, BinaryIO

import xxhash

from bpestage.core.files import PathLike

Hasher = xxhash.xxh3_128


def digest_bytes(*parts: bytes) -> str:
    hasher = Hasher()
    for part in parts:
        hasher.update(len(part).to_bytes(8, "little"))
        hasher.update(part)
    return hasher.hexdigest()


def digest_value(value: object) -> str:
    """Digest anything that JSON can hold."""
    return digest_bytes(json.dumps(value, sort_keys=True).encode())


class DigestingFile(io.RawIOBase):
    """Passes writes on to a file and digests them, so that the file need not be read again."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hasher = file, Hasher()

    def write(self, data: Any) -> int:
        self._hasher.update(data)
        return self._file.write(data)

    @property
    def digest(self) -> str:
        """The digest as a manifest lists it."""
        return f"xxh128:{self._hasher.hexdigest()}"

    def tell(self) -> int:
        return self._file.tell()


def digest_file(path: PathLike) -> str:
    hasher = Hasher()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            hasher.update(block)
    return hasher.hexdigest()
