"""CSV and TSV: each row below the header is a document."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.corpus.records import Picker
from bpestage.corpus.sources import Reading
from bpestage.corpus.streams import Stream
from bpestage.errors import InputError, excerpt, warn
from bpestage.inputs.text import check_decoded, decoding

_LOOKAHEAD = 1 << 20  # Characters, from a TSV's first quote on, that tell what its quotes are.
_INSIDE = r'(?:[^"]++|"")*+'
_QUOTED = re.compile(rf'"{_INSIDE}"?')
# A writer that quotes leaves no quote in a bare field, and nothing after a closing one.
_WELL_QUOTED = re.compile(
    rf'(?:(?:"{_INSIDE}"|[^"\t\r\n]*+)(?:[\t\r\n]|\Z))*+(?P<open>"{_INSIDE})?'
)


def read_csv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    """Spreadsheets in many languages write semicolons."""
    return _batches(stream, reading, ",;\t")


def read_tsv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    return _batches(stream, reading, "\t")


def _batches(stream: Stream, reading: Reading, delimiters: str) -> Iterator[Batch]:
    groups = batches.filled(_records(stream, reading, delimiters))
    return map(Picker(stream.name, reading).of_objects, groups)


def _records(
    stream: Stream, reading: Reading, delimiters: str
) -> Iterator[tuple[tuple[int, dict[str, str]], int]]:
    """Each row with its line, and then its size."""
    csv.field_size_limit(max(csv.field_size_limit(), batches.MAX_UNCUT_BYTES))
    name, line = stream.name, 1
    with decoding(io.BufferedReader(stream), name, newline="") as file:
        lines = iter(lambda: file.readline(batches.MAX_UNCUT_BYTES + 1), "")
        header = next(lines, "")
        try:
            delimiter, names = _columns(name, header, reading, delimiters)
            is_bare_tsv = delimiter == "\t" and not re.search(r'(^|\t)"', header)
            rows = csv.reader(
                chain([header], _quoted_tsv(name, lines, len(names)) if is_bare_tsv else lines),
                delimiter=delimiter,
                skipinitialspace=_is_spaced(header, delimiter),
                strict=True,
            )
            next(rows)
            line = rows.line_num + 1
            columns = {each: names.index(each) for each in reading.names if each in names}
            # An empty cell is the only way that these formats have to say that text is missing.
            needed = [columns[field] for field in reading.fields if reading.skips]
            for row in rows:
                if len(row) == len(names) and (len(row) == 1 or any(row)):
                    record = {k: check_decoded(row[at], name, line) for k, at in columns.items()}
                    if needed and not all(row[at] for at in needed):
                        record = {}
                    yield (line, record), sum(map(len, record.values()))
                elif any(each.strip() for each in row):
                    cause = f"the row has {len(row)} fields, and the header {len(names)}"
                    raise InputError.at(name, line, cause)
                line = rows.line_num + 1
        except csv.Error as error:
            cause = f"not a valid row: {error}; a quote inside a field must be doubled"
            raise InputError.at(name, line, cause) from None


def _quoted_tsv(name: str, lines: Iterator[str], width: int) -> Iterator[str]:
    """Spreadsheets quote a TSV's fields, but to most programs a quote is text. Quote those too."""
    number = 2
    for first in lines:
        if '"' in first:
            break
        number += 1
        yield first
    else:
        return
    ahead, size = [first], 0
    while size < _LOOKAHEAD and (line := next(lines, "")):
        ahead.append(line)
        size += len(line)
    are_text = _are_quotes_text(f"{name}, line {number}", ahead, width, size < _LOOKAHEAD)
    for line in chain(ahead, lines):
        if are_text and '"' in line:
            yield '"' + line.rstrip("\r\n").replace('"', '""').replace("\t", '"\t"') + '"\n'
        else:
            yield line


def _are_quotes_text(place: str, lines: list[str], width: int, is_all: bool) -> bool:
    if any(line.count("\t") + 1 != width for line in lines if line.strip()):
        return False
    text = "".join(lines)
    found = _WELL_QUOTED.fullmatch(text)
    if not found or (is_all and found["open"]):
        return True
    if '""' in text:
        return False
    would_join = any(re.search("[\t\r\n]", field) for field in _QUOTED.findall(text))
    taken = "kept, and each line is a row" if would_join else "dropped"
    warn(
        f"{place}: the quotes around fields may be text or quoting; they are {taken};"
        " CSV or JSON Lines would leave no doubt"
    )
    return would_join


def _is_spaced(header: str, delimiter: str) -> bool:
    """After a header such as `id, text`, the rows' spaces belong to the delimiter too."""
    return delimiter != "\t" and 0 < header.count(delimiter) == header.count(f"{delimiter} ")


def _columns(name: str, header: str, reading: Reading, delimiters: str) -> tuple[str, list[str]]:
    """The first delimiter under which the header has the text, and the names that it gives."""
    choices = {}
    for delimiter in delimiters:
        rows = csv.reader([header], delimiter=delimiter, skipinitialspace=True)
        choices[delimiter] = [each.strip() for each in next(rows, [])]
    for delimiter, names in choices.items():
        if set(reading.fields) <= set(names):
            for twice in (each for each in reading.names if names.count(each) > 1):
                raise InputError.at(name, 1, f"two columns are named {twice!r}")
            return delimiter, names
    names = max(choices.values(), key=len)
    field, found = next(each for each in reading.fields if each not in names), excerpt(names, 80)
    raise InputError.at(name, 1, f"no column {field!r} among {found}; the header must come first")
