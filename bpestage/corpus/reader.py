"""Streams a corpus of any mix of files as batches of documents."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby

from bpestage.corpus import batches, sources
from bpestage.corpus.batches import Cuts, PendingBatch
from bpestage.corpus.objects import ObjectFile, is_remote
from bpestage.corpus.paths import member_filter
from bpestage.corpus.signatures import START_BYTES, check_content, content_of
from bpestage.corpus.sources import Format, Reading, Source, format_of
from bpestage.corpus.strays import warn_of_strays
from bpestage.corpus.streams import CODECS, ObjectStream, SourceStream, Stream, decompressed
from bpestage.digests import Hasher
from bpestage.errors import InputError, warn
from bpestage.inputs.text import STANDARD_INPUT, UTF8, display_name, encoding_of
from bpestage.progress import Advance, ignore

_MAX_WARNINGS = 10
_MAX_NESTING = 4  # Of archives, since a zip file can hold itself.
_READ_IN_RANGES = (Format(sources.PARQUET), Format(sources.ARROW))


class Reader:
    """After the last batch, `sources` describes each file as it was read."""

    def __init__(self, cuts: Cuts, reading: Reading, advance: Advance = ignore) -> None:
        self._cuts, self._reading, self._advance = cuts, reading, advance
        self._warnings = self._nesting = 0
        self.sources: list[Source] = []

    def batches(self, paths: Iterable[str]) -> Iterator[PendingBatch]:
        for are_small, group in groupby(paths, self._is_small_text):
            if are_small:
                yield from batches.batches_of(map(self._read_whole, group), lambda: self._cuts)
            else:
                for path in group:
                    yield from (self._read_object if is_remote(path) else self._read_file)(path)

    def _is_small_text(self, path: str) -> bool:
        is_plain = path != STANDARD_INPUT and format_of(path, self._reading) == sources.PLAIN_TEXT
        return is_plain and not is_remote(path) and os.stat(path).st_size < batches.BATCH_BYTES

    def _read_whole(self, path: str) -> tuple[str, bytes]:
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
        self._check(path, content[:START_BYTES], sources.TEXT)
        self._advance(len(content))
        self.sources.append(Source(path, len(content), Hasher(content).hexdigest()))
        return path, content

    def _read_file(self, path: str) -> Iterator[PendingBatch]:
        is_piped = path == STANDARD_INPUT
        with nullcontext(sys.stdin.buffer) if is_piped else open(path, "rb") as file:
            stream = SourceStream(display_name(path), file, self._advance)
            if is_piped:
                yield from self._read_nameless(stream)
            else:
                yield from self._read(stream, format_of(path, self._reading))
            self.sources.append(stream.source())

    def _read_object(self, url: str) -> Iterator[PendingBatch]:
        form = format_of(url, self._reading)
        with ObjectFile(url, in_ranges=form in _READ_IN_RANGES) as file:
            stream = ObjectStream(file, self._advance)
            yield from self._read(stream, form)
            self.sources.append(stream.source())

    def _read_nameless(self, stream: Stream) -> Iterator[PendingBatch]:
        """With no name to go by, the content decides."""
        if (codec := content_of(stream.start)) in CODECS:
            stream = decompressed(stream, codec)
        kind = content_of(stream.start)
        if kind not in (sources.PARQUET, sources.ARROW, *sources.ARCHIVES):
            kind = sources.JSON_LINES if self._reading.record_key else sources.TEXT
        return self._read(stream, Format(kind))

    def _read(self, stream: Stream, form: Format) -> Iterator[PendingBatch]:
        # The codec in a name such as a.parquet.gzip is usually the one inside the file.
        if form.codec and not content_of(stream.start) == form.kind == sources.PARQUET:
            self._check(stream.name, stream.start, form.codec)
            stream = decompressed(stream, form.codec)
        self._check(stream.name, stream.start, form.kind)
        if form.kind == sources.TEXT:
            return batches.cut_up(stream.name, stream.extend, self._cuts)
        if form.kind in sources.ARCHIVES:
            return self._read_archive(stream, form.kind)
        return _read_records(stream, form.kind, self._reading)

    def _read_archive(self, stream: Stream, kind: str) -> Iterator[PendingBatch]:
        from bpestage.corpus import archives

        if self._nesting == _MAX_NESTING:
            raise InputError(
                f"{stream.name}: archives nest deeper than the limit of {_MAX_NESTING}"
            )
        self._nesting += 1
        members = archives.tar_members if kind == sources.TAR else archives.zip_members
        is_wanted, names = member_filter(stream.name, self._reading), []
        links = []
        try:
            for name, file in (each for each in members(stream) if is_wanted(each[0])):
                if file is None:
                    links.append(name.removeprefix("./"))
                    continue
                names.append(f"{stream.name}/{name.removeprefix('./')}")
                member = Stream(names[-1], file.readinto)  # type: ignore[attr-defined]
                yield from self._read(member, format_of(name, self._reading))
        except archives.DAMAGE as error:
            place = f" after {names[-1]}" if names else ""
            raise InputError(
                f"{stream.name}: the {kind} archive is cut short or damaged{place} ({error})"
            ) from None
        self._nesting -= 1
        if links:
            more = f" and {len(links) - 1:,} more" if len(links) > 1 else ""
            self._warn(
                f"{stream.name}: links are not read ({links[0]}{more}); unpack it, or pack it"
                " with `tar --dereference --hard-dereference`"
            )
        if names:
            sources.check_field_applies(names, self._reading)
            warn_of_strays(names, self._reading)
        elif self._reading.include or self._reading.exclude:
            self._warn(f"{stream.name}: holds no files that `include` and `exclude` let through")
        else:
            raise InputError(f"{stream.name}: holds no files")

    def _check(self, name: str, start: bytes, expected: str) -> None:
        check_content(name, start, expected, self._reading)
        if expected == sources.TEXT and encoding_of(start) != UTF8:
            self._warn(f"{name}: it looks like UTF-16, but is taken as bytes; save it as UTF-8")

    def _warn(self, message: str) -> None:
        self._warnings += 1
        if self._warnings <= _MAX_WARNINGS:
            is_last = self._warnings == _MAX_WARNINGS
            warn(f"{message}; further such files are not named" if is_last else message)


def _read_records(stream: Stream, kind: str, reading: Reading) -> Iterator[PendingBatch]:
    # Plain text needs no pyarrow.
    from bpestage.corpus import delimited, json_arrays, json_lines, records, tables

    readers = {
        sources.JSON_LINES: json_lines.read_json_lines,
        sources.CSV: delimited.read_csv,
        sources.TSV: delimited.read_tsv,
        sources.PARQUET: tables.read_parquet,
        sources.ARROW: tables.read_arrow,
    }
    is_array = kind == sources.JSON_LINES and json_arrays.is_array(stream.start)
    found = (json_arrays.read_json_array if is_array else readers[kind])(stream, reading)
    return records.refusing_all_skipped(stream.name, reading, found) if reading.skips else found
