"""Digests of data and of settings."""

import json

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


def digest_file(path: PathLike) -> str:
    hasher = Hasher()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            hasher.update(block)
    return hasher.hexdigest()
