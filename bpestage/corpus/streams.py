"""Byte streams of sources, which digest and decompress their data and detect truncation."""

import codecs
import gzip
import io
import lzma
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import numpy as np

from bpestage.core.arrays import Bytes, as_bytes
from bpestage.core.errors import InputError
from bpestage.core.progress import Advance
from bpestage.core.strings import UTF8, decoding, encoding_of, utf8
from bpestage.corpus.objects import ObjectFile
from bpestage.corpus.signatures import START_BYTES
from bpestage.corpus.source_digests import SourceHasher
from bpestage.corpus.sources import Source

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_STEP = 1 << 16  # Small, since an error names the line where the last whole read ended.


class Stream(io.RawIOBase):
    """A byte stream that is read once, in order. `start` lets callers peek at its first bytes."""

    def __init__(self, name: str, read_into: Callable[[Any], int]) -> None:
        self.name, self._read_into = name, read_into
        self._unread = b""
        self.start = self._unread = self.extend(as_bytes(b""), START_BYTES).tobytes()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            return self._read_into(buffer)
        size = min(len(self._unread), len(buffer))
        memoryview(buffer).cast("B")[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size

    def extend(self, start: Bytes, wanted: int) -> Bytes:
        """Return `start` followed by the next `wanted` bytes, or by fewer at the stream's end."""
        data = np.empty(len(start) + wanted, np.uint8)
        data[: len(start)] = start
        filled = len(start)
        while filled < len(data) and (size := self.readinto(data[filled:].data)):
            filled += size
        return data[:filled]

    def drain(self) -> None:
        while self.read(1 << 18):
            pass

    @contextmanager
    def on_disk(self) -> Iterator[IO[bytes]]:
        """Yield the bytes as a seekable file, for formats that keep their index at the end."""
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self, copy, 1 << 20)
            copy.seek(0)
            yield copy


class SourceStream(Stream):
    """A local file's stream, which digests exactly the bytes read, even if the file changes."""

    def __init__(self, name: str, file: Any, advance: Advance) -> None:
        self._file, self._advance = file, advance
        self._hasher = SourceHasher()
        super().__init__(name, self._read_and_digest)

    def source(self) -> Source:
        """Read to the end, and describe the whole file."""
        self.drain()
        return Source(self.name, self._hasher.size, self._hasher.hexdigest())

    @contextmanager
    def on_disk(self) -> Iterator[IO[bytes]]:
        if not self._file.seekable():
            with super().on_disk() as copy:
                yield copy
            return
        before = self.source()
        self._file.seek(0)
        yield self._file
        self._file.seek(0)
        if SourceStream(self.name, self._file, lambda _: None).source() != before:
            raise InputError(f"{self.name}: it changed while it was read; run again")

    def _read_and_digest(self, buffer: Any) -> int:
        size: int = self._file.readinto(buffer)
        self._hasher.update(memoryview(buffer)[:size])
        self._advance(size)
        return size


class ObjectStream(Stream):
    """A remote object's stream.

    Its version stands for a digest, so unread bytes are not fetched.
    """

    def __init__(self, file: ObjectFile, advance: Advance) -> None:
        self._file, self._advance, self._size = file, advance, 0
        super().__init__(file.url, self._read_and_count)

    def source(self) -> Source:
        self._advance(self._file.source.size - self._size)
        return self._file.source

    def on_disk(self) -> Any:
        if not self._file.in_ranges:
            return super().on_disk()
        self._file.seek(0)
        return nullcontext(self._file)

    def _read_and_count(self, buffer: Any) -> int:
        size = self._file.readinto(buffer)
        self._size += size
        self._advance(size)
        return size


def as_utf8(stream: Stream) -> Stream:
    """The text in UTF-8 without a BOM, as a clean file holds it. Other bytes are unchanged."""
    if encoding_of(stream.start) == UTF8:
        stream.read(len(codecs.BOM_UTF8) if stream.start.startswith(codecs.BOM_UTF8) else 0)
        return stream

    def blocks() -> Iterator[bytes]:
        with decoding(io.BufferedReader(stream), stream.name, newline="") as file:
            yield from map(utf8, iter(lambda: file.read(_STEP), ""))

    unread, rest = io.BytesIO(), blocks()

    def read_into(buffer: Any) -> int:
        nonlocal unread
        if size := unread.readinto(buffer):
            return size
        unread = io.BytesIO(next(rest, b""))
        return unread.readinto(buffer)

    return Stream(stream.name, read_into)


def decompressed(packed: Stream, codec: str) -> Stream:
    if not packed.start:
        raise InputError.at(packed.name, 1, f"the {codec} archive is empty, so it was cut short")
    file, line = CODECS[codec](packed), 1

    def read_into(buffer: Any) -> int:
        nonlocal line
        target = memoryview(buffer).cast("B")[:_STEP]
        try:
            size: int = file.readinto(target)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            if getattr(error, "errno", None):
                raise
            cause = f"the {codec} archive is cut short or damaged after this line ({error})"
            raise InputError.at(packed.name, line, cause) from None
        line += int(np.count_nonzero(as_bytes(target[:size]) == ord("\n")))
        return size

    return Stream(packed.name, read_into)


class _XzFile:
    """Reads xz data. `lzma.open` would stop silently at padding or damage between two streams."""

    def __init__(self, packed: Stream) -> None:
        self._packed, self._decompressor = packed, lzma.LZMADecompressor()

    def readinto(self, target: memoryview) -> int:
        while True:
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data.lstrip(b"\0")
                while not data and (block := self._packed.read(_STEP)):
                    data = block.lstrip(b"\0")
                if not data:
                    return 0
                self._decompressor = lzma.LZMADecompressor()
            elif self._decompressor.needs_input and not (data := self._packed.read(_STEP)):
                raise EOFError("it ends too soon")
            if part := self._decompressor.decompress(data, len(target)):
                target[: len(part)] = part
                return len(part)


def _through_arrow(codec: str) -> Callable[[Stream], Any]:
    def open_stream(packed: Stream) -> Any:
        import pyarrow as pa

        return pa.CompressedInputStream(pa.PythonFile(packed, "r"), codec)

    return open_stream


_ANY_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # `zstd --long=31`
CODECS: dict[str, Callable[[Any], Any]] = {
    "gzip": lambda packed: gzip.GzipFile(fileobj=io.BufferedReader(packed, _STEP)),
    "zstd": lambda packed: zstd.ZstdFile(packed, options=_ANY_WINDOW),
    "xz": _XzFile,
    "lzma": _XzFile,
    "brotli": _through_arrow("brotli"),
    "bzip2": _through_arrow("bz2"),
    "lz4": _through_arrow("lz4"),
}
