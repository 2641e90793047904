"""Streams a corpus of any mix of files as batches of documents."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import groupby

from bpestage.core.digests import Hasher
from bpestage.core.errors import InputError
from bpestage.core.progress import Advance, ignore
from bpestage.core.strings import STANDARD_INPUT, clean_bytes, display_name
from bpestage.corpus import batches, objects, sources
from bpestage.corpus.batches import Cuts, PendingBatch
from bpestage.corpus.objects import ObjectFile, is_remote
from bpestage.corpus.options import Reading
from bpestage.corpus.signatures import (
    START_BYTES,
    check_content,
    content_of,
    starts_with_usual_record,
)
from bpestage.corpus.sources import Format, Source
from bpestage.corpus.streams import (
    CODECS,
    ObjectStream,
    SourceStream,
    Stream,
    as_utf8,
    decompressed,
)

_MAX_NESTING = 4  # The limit on nested archives, since a zip file can contain itself.
_READ_IN_RANGES = (Format(sources.PARQUET), Format(sources.ARROW))


class Reader:
    """Reads files as batches.

    After the last batch, `sources` describes each file as it was read.
    """

    def __init__(self, cuts: Cuts, reading: Reading, advance: Advance = ignore) -> None:
        self._cuts, self.reading, self._advance = cuts, reading, advance
        self._nesting = 0
        self.sources: list[Source] = []
        self.skipped_files: Counter[str] = Counter()  # The strays within archives, by reason.

    def batches(self, files: Iterable[Source]) -> Iterator[PendingBatch]:
        for are_small, group in groupby(files, self._is_small_text):
            if are_small:
                yield from batches.batches_of(map(self._read_whole, group), lambda: self._cuts)
                continue
            for file in group:
                yield from (self._read_object if is_remote(file.path) else self._read_file)(file)
        objects.check_unchanged([source for source in self.sources if is_remote(source.path)])

    def _is_small_text(self, file: Source) -> bool:
        is_local = file.path != STANDARD_INPUT and not is_remote(file.path)
        is_small = is_local and 0 < file.size < batches.BATCH_BYTES
        return is_small and file.format(self.reading) == sources.PLAIN_TEXT

    def _read_whole(self, source: Source) -> tuple[str, bytes]:
        path = source.path
        with open(os.path.expanduser(path), "rb", buffering=0) as file:
            content = file.readall()
        check_content(path, content[:START_BYTES], sources.TEXT, self.reading)
        self._advance(len(content))
        self.sources.append(Source(path, len(content), Hasher(content).hexdigest()))
        return path, clean_bytes(content, path)

    def _read_file(self, source: Source) -> Iterator[PendingBatch]:
        path, is_piped = os.path.expanduser(source.path), source.path == STANDARD_INPUT
        with nullcontext(sys.stdin.buffer) if is_piped else open(path, "rb") as file:
            stream = SourceStream(display_name(source.path), file, self._advance)
            if is_piped:
                yield from self._read_nameless(stream)
            else:
                yield from self._read(stream, source.format(self.reading))
            self.sources.append(stream.source())

    def _read_object(self, source: Source) -> Iterator[PendingBatch]:
        form = source.format(self.reading)
        with ObjectFile(source.path, in_ranges=form in _READ_IN_RANGES) as file:
            stream = ObjectStream(file, self._advance)
            yield from self._read(stream, form)
            self.sources.append(stream.source())

    def _read_nameless(self, stream: Stream) -> Iterator[PendingBatch]:
        """Read standard input. It has no file name, so its content decides the format."""
        if (codec := content_of(stream.start)) in CODECS:
            stream = decompressed(stream, codec)
        kind = content_of(stream.start)
        if kind not in (sources.PARQUET, sources.ARROW, *sources.ARCHIVES):
            has_records = self.reading.record_key or starts_with_usual_record(stream.start)
            kind = sources.JSON_LINES if has_records else sources.TEXT
        return self._read(stream, Format(kind))

    def _read(self, stream: Stream, form: Format) -> Iterator[PendingBatch]:
        # The codec in a name such as a.parquet.gzip is usually the one inside the file.
        if form.codec and not content_of(stream.start) == form.kind == sources.PARQUET:
            check_content(stream.name, stream.start, form.codec, self.reading)
            stream = decompressed(stream, form.codec)
        check_content(stream.name, stream.start, form.kind, self.reading)
        if form.kind == sources.TEXT:
            return batches.cut_up(stream.name, as_utf8(stream).extend, self._cuts)
        if form.kind in sources.ARCHIVES:
            return self._read_archive(stream, form.kind)
        return _read_records(stream, form.kind, self.reading)

    def _read_archive(self, stream: Stream, kind: str) -> Iterator[PendingBatch]:
        from bpestage.corpus.archives import Archive

        if self._nesting == _MAX_NESTING:
            raise InputError(
                f"{stream.name}: archives nest deeper than the limit of {_MAX_NESTING}"
            )
        self._nesting += 1
        archive = Archive(stream, kind, self.reading)
        with archive.naming_damage():
            for member, form in archive.documents(self.skipped_files):
                yield from self._read(member, form)
        self._nesting -= 1


def _read_records(stream: Stream, kind: str, reading: Reading) -> Iterator[PendingBatch]:
    # Imported here, because plain text needs no pyarrow.
    from bpestage.corpus import columnar, delimited, json_arrays, json_lines, records

    readers = {
        sources.JSON_LINES: json_lines.read_json_lines,
        sources.CSV: delimited.read_csv,
        sources.TSV: delimited.read_tsv,
        sources.PARQUET: columnar.read_parquet,
        sources.ARROW: columnar.read_arrow,
    }
    spans_lines = kind == sources.JSON_LINES and json_arrays.spans_lines(stream.start)
    found = (json_arrays.read_json if spans_lines else readers[kind])(stream, reading)
    return records.refusing_all_skipped(stream.name, reading, found) if reading.skips else found
