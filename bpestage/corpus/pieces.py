"""Divides a corpus into shards for the workflow's jobs, and those into pieces for workers.

A piece is a group of small files, one file, or a span of a large file: a range of its lines, of its
text or of its row groups. Pieces depend only on the files, and never on the number of workers.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import xxhash

from bpestage.core.strings import STANDARD_INPUT, UTF8, encoding_of, utf8
from bpestage.corpus.options import Reading
from bpestage.corpus.signatures import START_BYTES, content_of, spans_lines
from bpestage.corpus.source_digests import count_blocks
from bpestage.corpus.sources import JSON_LINES, PARQUET, TEXT, Source, Sources, format_of

SMALLEST_PIECE_BYTES = 1 << 23  # So that a gigabyte keeps 16 workers busy to its end.

_LARGEST_PIECE_BYTES = 1 << 27
_FEWEST_PIECES = 128  # Pieces are larger only if a corpus still has this many.
_OPENING_BYTES = 1 << 12  # What a file adds to a piece's weight, besides its text.
_ENDLESS = 1 << 62  # The weight of standard input.
# A file's weight in a shard, by the bit length of its size. It is within a factor of two of the
# size, and constant from 4^n to 4^(n + 1), so that most edits do not change it.
_SHARD_WEIGHTS = [1 << max((bits - 1) | 1, 15) for bits in range(64)]


class Span(NamedTuple):
    """One of the `total` equal parts of something, counted from 0."""

    number: int = 0
    total: int = 1

    def among(self, n: int) -> range:
        """This part's share of n items, such as a file's row groups."""
        return range(n * self.number // self.total, n * (self.number + 1) // self.total)


class Piece(NamedTuple):
    sources: Sequence[Source]
    reading: Reading
    weight: int  # About how many bytes of text it has.
    span: Span = Span()  # Which part of its only source it is, if that is divided.


def piece_bytes(corpus_bytes: int) -> int:
    """The size of a corpus's pieces. It grows in large steps, so that edits rarely change it."""
    size = SMALLEST_PIECE_BYTES
    while size < _LARGEST_PIECE_BYTES and 4 * size * _FEWEST_PIECES <= corpus_bytes:
        size *= 4
    return size


def cost_per_byte(reading: Reading) -> int:
    """Chats are slow to render, so their pieces are smaller by this factor."""
    return 8 if reading.chat else 1


def pieces_of(
    sources: Sources, reading: Reading, size: int, *, divides_text: bool = False
) -> list[Piece]:
    """Divide files into pieces of about `size` bytes of text.

    A file of plain text is one document, so it is divided only under `divides_text`.
    """
    files = list(sources)
    return [
        Piece(files[start:stop], reading, weight // n_spans, Span(number, n_spans))
        for start, stop, weight, n_spans in _groups(sources, reading, size, divides_text)
        for number in range(n_spans)
    ]


def count_pieces(sources: Sources, reading: Reading, size: int) -> int:
    """The length of `pieces_of`, without an object for each file."""
    return sum(n_spans for *_, n_spans in _groups(sources, reading, size, False))


def _groups(
    sources: Sources, reading: Reading, size: int, divides_text: bool
) -> Iterator[tuple[int, int, int, int]]:
    """Yield the start, stop, weight and number of spans of each run of files."""
    size = max(size // cost_per_byte(reading), 1)
    weights, files, start, total = sources.text_sizes(reading), None, 0, 0
    if STANDARD_INPUT in (paths := sources.paths):
        weights[paths.index(STANDARD_INPUT)] = _ENDLESS
    for at, weight in enumerate(weights):
        if total >= size or (total and weight >= size):
            yield start, at, total, 1
            start, total = at, 0
        if weight < size:
            total += weight + _OPENING_BYTES
            continue
        files = files or list(sources)
        kind = files[at].format(reading).kind
        can_divide = kind in (JSON_LINES, PARQUET) or (kind == TEXT and divides_text)
        yield at, at + 1, weight, min(files[at].divisions, weight // size) if can_divide else 1
        start = at + 1
    if total:
        yield start, len(weights), total, 1


def count_divisions(path: str, size: int) -> int:
    """The most spans that a local file can be divided into. A damaged file is read whole."""
    if (n_blocks := count_blocks(size)) < 2:
        return 1
    kind, codec = format_of(path, Reading(), has_records=True)
    if kind == PARQUET and not codec:
        from bpestage.corpus.columnar import count_row_groups

        return max(count_row_groups(path), 1)
    with open(path, "rb") as file:
        start = file.read(START_BYTES)
    is_utf8 = not codec and content_of(start) == TEXT and encoding_of(start) == UTF8
    return n_blocks if is_utf8 and not (kind == JSON_LINES and spans_lines(start)) else 1


def shards_in(names: Sequence[str], sources: Sequence[Source], shard_bytes: int) -> list[Sources]:
    """Group files into shards, so that editing one file leaves the other shards as they are.

    Whether a shard ends after a file depends on that file alone. It is decided by a hash of the
    file's name, with a probability that grows with the magnitude of the file's size.
    """
    groups: list[list[Source]] = [[]]
    for name, source in zip(names, sources, strict=True):
        weight = _SHARD_WEIGHTS[source.size.bit_length()]
        if weight >= shard_bytes:
            groups.append([])
        groups[-1].append(source)
        if xxhash.xxh3_64_intdigest(utf8(name)) % shard_bytes < weight:
            groups.append([])
    return [Sources.of(group) for group in groups if group]
