"""A source file's bytes: decompressed, and digested as they pass."""

import io
from typing import Any

import numpy as np

from bpestage.arrays import Bytes
from bpestage.corpus.sources import Source
from bpestage.digests import Hasher
from bpestage.errors import InputError
from bpestage.progress import Advance


class Digesting(io.RawIOBase):
    """The digest is of exactly the bytes that were read, even if the file changes meanwhile."""

    def __init__(self, path: str, advance: Advance) -> None:
        self._path, self._advance = path, advance
        self._hasher, self._size = Hasher(), 0
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._hasher.update(memoryview(buffer)[:size])
        self._size += size
        self._advance(size)
        return size

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()

    def source(self) -> Source:
        """Read to the end, and describe the whole file."""
        while self.read(1 << 18):
            pass
        return Source(self._path, self._size, self._hasher.hexdigest())


class Stream:
    def __init__(self, raw: Digesting, path: str, codec: str) -> None:
        self._path, self._codec = path, codec
        self._lines = 1
        self._reader: Any = raw
        if codec:
            import pyarrow as pa

            self._reader = pa.CompressedInputStream(pa.PythonFile(raw, "r"), codec)

    def extend(self, start: Bytes, wanted: int) -> Bytes:
        """`start` and the next `wanted` bytes, or fewer at the end."""
        data = np.empty(len(start) + wanted, np.uint8)
        data[: len(start)] = start
        filled = len(start)
        while filled < len(data) and (size := self._read(data[filled:])):
            filled += size
        return data[:filled]

    def _read(self, target: Bytes) -> int:
        if not self._codec:
            return self._reader.readinto(target.data)
        try:
            size = self._reader.readinto(target[: 1 << 16].data)
        except OSError as error:
            if error.errno:
                raise
            cause = f"the {self._codec} archive is cut short or damaged after this line ({error})"
            raise InputError.at(self._path, self._lines, cause) from None
        self._lines += int(np.count_nonzero(target[:size] == ord("\n")))
        return size
