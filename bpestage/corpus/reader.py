"""Streams a corpus of any mix of files as batches of documents."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby

from bpestage.core.errors import InputError
from bpestage.core.progress import Advance, ignore
from bpestage.core.strings import STANDARD_INPUT, clean_bytes, display_name
from bpestage.corpus import batches, objects, sources
from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.objects import ObjectFile, is_remote
from bpestage.corpus.options import Reading
from bpestage.corpus.pieces import Piece
from bpestage.corpus.signatures import (
    START_BYTES,
    check_content,
    content_of,
    spans_lines,
    starts_with_usual_record,
)
from bpestage.corpus.source_digests import SourceHasher
from bpestage.corpus.sources import Format, Source
from bpestage.corpus.spans import LINE_ENDS, SeenSpan, SpanStream
from bpestage.corpus.streams import (
    CODECS,
    ObjectStream,
    SourceStream,
    Stream,
    as_utf8,
    decompressed,
)

_MAX_NESTING = 4  # The limit on nested archives, since a zip file can contain itself.
_JSON_ARRAY = "JSON array"
_READ_IN_RANGES = (Format(sources.PARQUET), Format(sources.ARROW))


class Reader:
    """Reads files as batches.

    After the last batch, `sources` describes each whole file as it was read, and `span` describes a
    piece that is a span.
    """

    def __init__(self, cuts: Cuts, reading: Reading, advance: Advance = ignore) -> None:
        self._cuts, self.reading, self._advance = cuts, reading, advance
        self._nesting = 0
        self.sources: list[Source] = []
        self.span: SeenSpan | None = None
        self.skipped_files: Counter[str] = Counter()  # The strays within archives, by reason.

    def batches(self, files: Iterable[Source]) -> Iterator[Batch]:
        for are_small, group in groupby(files, self._is_small_text):
            if are_small:
                yield from batches.batches_of(map(self._read_whole, group), lambda: self._cuts)
                continue
            for file in group:
                yield from (self._read_object if is_remote(file.path) else self._read_file)(file)
        objects.check_unchanged([source for source in self.sources if is_remote(source.path)])

    def piece_batches(self, piece: Piece, before: int = 0) -> Iterator[Batch]:
        """Read a piece. A span numbers its records as if `before` of them came first."""
        return self.batches(piece.sources) if piece.span.total == 1 else self._span(piece, before)

    def _span(self, piece: Piece, before: int) -> Iterator[Batch]:
        (source,), tally = piece.sources, _Tally()
        kind = source.format(self.reading).kind
        cuts = {sources.TEXT: self._cuts, sources.JSON_LINES: LINE_ENDS}.get(kind)
        with open(os.path.expanduser(source.path), "rb") as file:
            stream = SpanStream(source, file, piece.span, cuts)
            check_content(stream.name, stream.start, kind, self.reading)
            if kind == sources.TEXT:
                text = as_utf8(stream).extend
                yield from batches.cut_up(stream.name, text, self._cuts, stream.offset)
            else:
                rows = (before, piece.span) if kind == sources.PARQUET else (before,)
                yield from tally.counting(_reader_of(kind)(stream, self.reading, *rows))
            self.span = stream.seen()._replace(**vars(tally))
        self._advance(stream.share_of_size)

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
        self.sources.append(Source(path, len(content), SourceHasher(content).hexdigest()))
        return path, clean_bytes(content, path)

    def _read_file(self, source: Source) -> Iterator[Batch]:
        path, is_piped = os.path.expanduser(source.path), source.path == STANDARD_INPUT
        with nullcontext(sys.stdin.buffer) if is_piped else open(path, "rb") as file:
            stream = SourceStream(display_name(source.path), file, self._advance)
            if is_piped:
                yield from self._read_nameless(stream)
            else:
                yield from self._read(stream, source.format(self.reading))
            self.sources.append(stream.source())

    def _read_object(self, source: Source) -> Iterator[Batch]:
        form = source.format(self.reading)
        with ObjectFile(source.path, in_ranges=form in _READ_IN_RANGES) as file:
            stream = ObjectStream(file, self._advance)
            yield from self._read(stream, form)
            self.sources.append(stream.source())

    def _read_nameless(self, stream: Stream) -> Iterator[Batch]:
        """Read standard input. It has no file name, so its content decides the format."""
        if (codec := content_of(stream.start)) in CODECS:
            stream = decompressed(stream, codec)
        kind = content_of(stream.start)
        if kind not in (sources.PARQUET, sources.ARROW, *sources.ARCHIVES):
            has_records = self.reading.record_key or starts_with_usual_record(stream.start)
            kind = sources.JSON_LINES if has_records else sources.TEXT
        return self._read(stream, Format(kind))

    def _read(self, stream: Stream, form: Format) -> Iterator[Batch]:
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

    def _read_archive(self, stream: Stream, kind: str) -> Iterator[Batch]:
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


def import_readers(pieces: Sequence[Piece]) -> None:
    """Import what reading the pieces needs, so that workers need not each do so.

    A worker would also wait forever for a module that another thread was importing at the fork.
    """
    kinds = {source.format(piece.reading).kind for piece in pieces for source in piece.sources}
    if kinds != {sources.TEXT}:
        _reader_of(sources.JSON_LINES)
    if kinds.intersection(sources.ARCHIVES):
        import_module("bpestage.corpus.archives")
    if sources.JSON_LINES in kinds and any(piece.reading.keep for piece in pieces):
        import_module("pyarrow").array([0])  # The first call imports pandas, if it is installed.


def all_skipped(name: str, reading: Reading, n_skipped: int) -> InputError:
    return InputError(
        f"{name}: no record has text in {' and '.join(map(repr, reading.fields))}, so all"
        f" {n_skipped:,} would be skipped; correct `text_field`, or `exclude` the file"
    )


def _read_records(stream: Stream, kind: str, reading: Reading) -> Iterator[Batch]:
    is_array, tally = kind == sources.JSON_LINES and spans_lines(stream.start), _Tally()
    yield from tally.counting(_reader_of(_JSON_ARRAY if is_array else kind)(stream, reading))
    if tally.n_skipped and not tally.n_documents:
        raise all_skipped(stream.name, reading, tally.n_skipped)


def _reader_of(kind: str) -> Callable[..., Iterator[Batch]]:
    # Imported here, because plain text needs no pyarrow.
    from bpestage.corpus import columnar, delimited, json_arrays, json_lines

    readers: dict[str, Callable[..., Iterator[Batch]]] = {
        sources.JSON_LINES: json_lines.read_json_lines,
        _JSON_ARRAY: json_arrays.read_json,
        sources.CSV: delimited.read_csv,
        sources.TSV: delimited.read_tsv,
        sources.PARQUET: columnar.read_parquet,
        sources.ARROW: columnar.read_arrow,
    }
    return readers[kind]


@dataclass
class _Tally:
    n_records: int = 0  # What the reader returns, if it can read a span.
    n_documents: int = 0
    n_skipped: int = 0

    def counting(self, found: Iterator[Batch]) -> Iterator[Batch]:
        try:
            while True:
                yield (batch := next(found))
                self.n_documents += len(batch.documents)
                self.n_skipped += len(batch.skipped)
        except StopIteration as end:
            self.n_records = end.value or 0
