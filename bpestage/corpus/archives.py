"""Reads tar and zip archives as if they were folders."""

import io
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from bpestage.core.errors import InputError
from bpestage.corpus.held_back import check_no_test_set
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import member_filter
from bpestage.corpus.signatures import START_BYTES, nature_of, unpacked_start
from bpestage.corpus.source_digests import SourceHasher
from bpestage.corpus.sources import TAR, TEXT, Format, Source, check_field_applies, format_of
from bpestage.corpus.strays import HOLDOUT, METADATA, RECORDS, Neighbourhood
from bpestage.corpus.streams import Stream

_BY_NAME_ALONE = Reading()
_LOOKAHEAD_BYTES = 1 << 24  # A tar has no index, so its start must tell whether it is data or code.


class _Member(NamedTuple):
    name: str
    size: int
    file: Any  # Read it before asking for the next member. None for a link.


class Archive:
    """A tar or zip archive, whose files are chosen by the same rules as a folder's."""

    def __init__(self, stream: Stream, kind: str, reading: Reading) -> None:
        self._stream, self._kind, self._reading = stream, kind, reading
        self._paths: list[str] = []  # The paths of the members read so far.
        self._is_empty = True

    def documents(self, skipped: Counter[str]) -> Iterator[tuple[Stream, Format]]:
        """Yield each member to read, with its format. Skipped members are counted in `skipped`."""
        members = self._without_holdout(self._members(), skipped)
        head = list(_read_ahead(members))
        place = Neighbourhood([member.name for member in head], self._reading)
        examined = list(map(self._examined, head))
        is_data = place.is_mostly_data(
            (stream.name, content)
            for stream, content in examined
            if not (place.is_paperwork(stream.name) or place.reason_to_skip(stream.name, content))
        )
        for stream, content in chain(examined, map(self._examined, members)):
            reason = place.reason_to_skip(stream.name, content)
            if reason or (is_data and place.is_paperwork(stream.name)):
                skipped[reason or METADATA] += 1
            else:
                self._paths.append(stream.name)
                yield stream, format_of(stream.name, self._reading, is_data and content == RECORDS)
        if self._paths:
            check_field_applies(self._paths, self._reading)
            check_no_test_set(self._paths, self._stream.name, lambda: is_data, is_archive=True)
        elif self._is_empty and not (self._reading.include or self._reading.exclude):
            raise InputError(f"{self._stream.name}: holds no files")

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            place = f" after {self._paths[-1]}" if self._paths else ""
            raise InputError(
                f"{self._stream.name}: the {self._kind} archive is cut short or damaged{place}"
                f" ({error})"
            ) from None

    def _members(self) -> Iterator[_Member]:
        is_wanted = member_filter(self._stream.name, self._reading)
        for member in (_tar_members if self._kind == TAR else _zip_members)(self._stream):
            if not is_wanted(member.name):
                continue
            path = f"{self._stream.name}/{member.name.removeprefix('./')}"
            if member.file is None:
                raise InputError(
                    f"{path}: it is a link, which cannot be followed within an archive; unpack"
                    " the archive, pack it with `tar --dereference --hard-dereference`, or"
                    " `exclude` the link"
                )
            self._is_empty = False
            yield member._replace(name=path)

    def _without_holdout(
        self, members: Iterator[_Member], skipped: Counter[str]
    ) -> Iterator[_Member]:
        """Drop the members that equal a file of the holdout.

        Only a member of the same size as such a file is read and compared.
        """
        held_out = set(self._reading.held_out)
        sizes = {int(identity.partition(":")[0]) for identity in held_out} - {0}
        for member in members:
            if member.size not in sizes:
                yield member
                continue
            content = member.file.read()
            if Source("", member.size, SourceHasher(content).hexdigest()).identity in held_out:
                skipped[HOLDOUT] += 1
            else:
                yield member._replace(file=io.BytesIO(content))

    def _examined(self, member: _Member) -> tuple[Stream, str]:
        stream = Stream(member.name, member.file.readinto)
        kind, codec = format_of(member.name, _BY_NAME_ALONE)
        if kind != TEXT:
            return stream, TEXT
        start = unpacked_start(io.BytesIO(stream.start), codec, START_BYTES)
        return stream, nature_of(member.name, start)


def _read_ahead(members: Iterator[_Member]) -> Iterator[_Member]:
    """Yield the first members, read into memory. The last may be too large, and is left unread."""
    size = 0
    for member in members:
        size += member.size + 4096
        if size > _LOOKAHEAD_BYTES:
            yield member
            return
        yield member._replace(file=io.BytesIO(member.file.read()))


def _tar_members(stream: Stream) -> Iterator[_Member]:
    with tarfile.open(fileobj=stream, mode="r|", tarinfo=_WholeHeader, bufsize=1 << 16) as archive:
        for member in archive:
            if member.isreg():
                yield _Member(member.name, member.size, archive.extractfile(member))
            elif member.islnk() or member.issym():
                yield _Member(member.name, 0, None)
        while rest := archive.fileobj.read(1 << 16):
            if rest.strip(b"\0"):
                raise InputError(f"{stream.name}: more data follows the end of the tar archive")


def _zip_members(stream: Stream) -> Iterator[_Member]:
    with stream.on_disk() as file, zipfile.ZipFile(file) as archive:
        for member in sorted(archive.infolist(), key=lambda each: each.filename.split("/")):
            if member.is_dir():
                continue
            try:
                content = archive.open(member)
            except (RuntimeError, NotImplementedError) as error:  # A password, or a rare codec.
                cause = "it is encrypted" if member.flag_bits & 1 else error
                raise InputError(f"{stream.name}/{member.filename}: {cause}") from None
            is_link = stat.S_ISLNK(member.external_attr >> 16)
            with content:
                yield _Member(member.filename, member.file_size, None if is_link else content)


class _WholeHeader(tarfile.TarInfo):
    """Raises on a missing or damaged header, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, tarfile_: Any) -> Any:
        try:
            return super().fromtarfile(tarfile_)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from None
