"""CSV and TSV: each row below the header is a document."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from bpestage.core.errors import InputError, excerpt
from bpestage.core.strings import check_decoded, decoding
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.corpus.options import Reading, has_chat_layout
from bpestage.corpus.records import Picker
from bpestage.corpus.signatures import MAX_LINES_ABOVE_HEADER
from bpestage.corpus.streams import Stream

_LARGE_ROW = 1 << 22  # In characters. Python's parser takes four bytes for each.
_INSIDE_QUOTES = re.compile(r'(?:[^"]++|"")*+')
_OPENING_QUOTE = re.compile(r'(?:^|\t)"')
_LITERAL_QUOTES = re.compile(r'(?:^|\t)"(?:[^"\t]++|"")*+"[^\t\r\n]')  # As in: "Hi" she said


class _Header(NamedTuple):
    text: str
    delimiter: str
    names: list[str]


def read_csv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    """Read a CSV. Its delimiter may be a tab, or the semicolon of many spreadsheet locales."""
    return _batches(stream, reading, ",;\t")


def read_tsv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    return _batches(stream, reading, "\t")


def _batches(stream: Stream, reading: Reading, delimiters: str) -> Iterator[Batch]:
    csv.field_size_limit(max(csv.field_size_limit(), batches.MAX_UNCUT_BYTES))
    with decoding(io.BufferedReader(stream), stream.name, newline="") as file:
        picker = Picker(stream.name, reading, is_table=True)
        for group in batches.filled(_records(_Lines(file, stream.name), reading, delimiters)):
            yield picker.of_objects(*zip(*group, strict=True))


class _Lines:
    """Iterates a file's lines, tracks where the current row began, and refuses an oversized row."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self.name = file, name
        self._held: list[str] = []
        self._n_read = self._row_size = 0
        self.row_start = 1

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if self._row_size > _LARGE_ROW and not self._held:
            self._read_to_closing_quote()
        line = self._held.pop() if self._held else self._readline()
        self._n_read, self._row_size = self._n_read + 1, self._row_size + len(line)
        if not line:
            raise StopIteration
        return line

    def end_row(self) -> None:
        self.row_start, self._row_size = self._n_read + 1, 0

    def error(self, cause: str) -> InputError:
        return InputError.at(self.name, self.row_start, cause)

    def _readline(self, n_held: int = 0) -> str:
        room = batches.MAX_UNCUT_BYTES - self._row_size - n_held
        line = self._file.readline(max(room, 0) + 1)
        if len(line) > room:
            limit = batches.MAX_UNCUT_BYTES >> 20
            raise self.error(f"the row is larger than the limit of {limit} MiB, or a quote is open")
        return line

    def _read_to_closing_quote(self) -> None:
        """Check that a quoted cell ends within the limit, before the parser takes memory for it."""
        blocks, size = [], 0
        while block := self._file.read(1 << 20):
            blocks.append(block + self._readline(size + len(block)))
            size += len(blocks[-1])
            if not _INSIDE_QUOTES.fullmatch(blocks[-1]):
                break
        last = io.StringIO(blocks.pop() if blocks else "", newline="").readlines()
        self._n_read += sum(block.count("\n") - 1 for block in blocks)
        self._held = [*blocks, *last][::-1]


def _records(
    lines: _Lines, reading: Reading, delimiters: str
) -> Iterator[tuple[tuple[int, dict[str, str | None]], int]]:
    """Yield ((line number, record), size) for each row."""
    try:
        header = _find_header(lines, reading, delimiters)
        names, columns = header.names, _columns(header.names, reading)
        # An empty cell is the only way that these formats have to say that text is missing.
        needed = [columns[field] for field in reading.fields if reading.skips]
        # A chat's record names its other columns too, for the summary to list.
        others = (name for at, name in enumerate(names) if name and at not in columns.values())
        unread = dict.fromkeys(others if reading.chat else ())
        for row in _rows(lines, header, reading.quoting):
            line = lines.row_start
            if len(row) == len(names) and (len(row) == 1 or any(row)):
                record = {k: check_decoded(row[at], lines.name, line) for k, at in columns.items()}
                if needed and not all(row[at] for at in needed):
                    record = {}
                yield (line, record | unread), sum(map(len, record.values()))
            elif any(each.strip() for each in row):
                raise lines.error(f"the row has {len(row)} fields, and the header {len(names)}")
            lines.end_row()
    except csv.Error as error:
        raise lines.error(
            f"not a valid row: {error}; double each quote inside a field, or set `quoting: none`"
        ) from None


def _rows(lines: _Lines, header: _Header, quoting: str | None) -> Iterator[list[str]]:
    """Return a reader of the rows, with the quoting that the option or the header implies.

    Spreadsheets quote a TSV's fields, but most other programs treat a quote in a TSV as text.
    """
    delimiter = header.delimiter
    if quoting is None and delimiter == "\t" and not _OPENING_QUOTE.search(header.text):
        return csv.reader(_unless_ambiguous(lines), delimiter="\t", quoting=csv.QUOTE_NONE)
    # After a header such as `id, text`, the rows' spaces belong to the delimiter too.
    is_spaced = delimiter != "\t" and 0 < header.text.count(delimiter) == header.text.count(
        f"{delimiter} "
    )
    return csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=is_spaced,
        strict=True,
    )


def _unless_ambiguous(lines: _Lines) -> Iterator[str]:
    """Yield the lines of a TSV, and raise at a quote that could be either text or quoting."""
    for line in lines:
        is_quoted = '"' in line and _OPENING_QUOTE.search(line)
        if is_quoted and not _LITERAL_QUOTES.search(line):
            raise lines.error(
                "a field starts with a quote, which may be text or quoting; set `quoting: none`"
                " if quotes are text, or `quoting: csv` if a spreadsheet, pandas or Python's csv"
                " wrote the file (the flag is --quoting)"
            )
        yield line
        if is_quoted:  # No program that quotes fields could have written that line.
            yield from lines


def _find_header(lines: _Lines, reading: Reading, delimiters: str) -> _Header:
    """Find the header: the first line that names the text's columns.

    Only a title or `sep=;` may stand above it.
    """
    above: list[str] = []
    for text in lines:
        if stated := re.fullmatch(r'"?sep=(.)"?\s*', text):
            delimiters = stated[1]
        elif text.strip():
            for delimiter in delimiters:
                header = _Header(text, delimiter, _cells(text, delimiter))
                if not reading.missing(_columns(header.names, reading)):
                    _check_header(lines, header, above, reading)
                    lines.end_row()
                    return header
            above.append(text)
        if len(above) > MAX_LINES_ABOVE_HEADER:
            break
        lines.end_row()
    rows = [_cells(text, each) for text in above for each in delimiters]
    names = max(rows, key=lambda cells: (has_chat_layout(cells), len(cells)), default=[])
    field, keys = reading.missing(_columns(names, reading))[0], reading.keys_for(names)
    cause = f"no column {field!r} among {excerpt(names, 80)}; add a header, or set {keys}"
    raise InputError.at(lines.name, 1, cause)


def _check_header(lines: _Lines, header: _Header, above: list[str], reading: Reading) -> None:
    for name in reading.names:
        if header.names.count(name) > 1:
            raise lines.error(f"two columns are named {name!r}")
    for text in above:
        if sum(map(bool, _cells(text, header.delimiter))) >= min(len(header.names), 2):
            raise lines.error(
                f"this looks like the header, but {excerpt(text.strip())} above it could be a"
                " row; delete the lines above the header"
            )


def _cells(line: str, delimiter: str) -> list[str]:
    rows = csv.reader([line[:_LARGE_ROW]], delimiter=delimiter, skipinitialspace=True)
    return [each.strip() for each in next(rows, [])]


def _columns(names: list[str], reading: Reading) -> dict[str, int]:
    """Map each wanted field to its column. Letter case matters only if it tells columns apart."""
    folded = [name.casefold() for name in names]
    return {
        field: names.index(field) if field in names else folded.index(field.casefold())
        for field in reading.names
        if field in names or folded.count(field.casefold()) == 1
    }
