"""tar and zip: folders in one file."""

import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from bpestage.corpus.streams import Stream
from bpestage.errors import InputError

# Each is read before the next is asked for. A link has no content: a stream cannot go back to it.
Members = Iterator[tuple[str, IO[bytes] | None]]

DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)


def tar_members(stream: Stream) -> Members:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_WholeHeader, bufsize=1 << 16) as archive:
        for member in archive:
            if member.isreg() and (file := archive.extractfile(member)):
                yield member.name, file
            elif member.islnk() or member.issym():
                yield member.name, None
        while rest := archive.fileobj.read(1 << 16):
            if rest.strip(b"\0"):
                raise InputError(f"{stream.name}: more data follows the end of the tar archive")


def zip_members(stream: Stream) -> Members:
    with stream.on_disk() as file, zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda each: each.filename.split("/")):
            if member.is_dir():
                continue
            try:
                content = archive.open(member)
            except (RuntimeError, NotImplementedError) as error:  # A password, or a rare codec.
                cause = "it is encrypted" if member.flag_bits & 1 else error
                raise InputError(f"{stream.name}/{member.filename}: {cause}") from None
            with content:
                yield member.filename, content


class _WholeHeader(tarfile.TarInfo):
    """`tarfile` takes a missing or damaged header for the archive's end."""

    @classmethod
    def fromtarfile(cls, tarfile_: Any) -> Any:
        try:
            return super().fromtarfile(tarfile_)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None
