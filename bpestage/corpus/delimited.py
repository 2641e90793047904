"""CSV and TSV: each row below the header is a document."""

import csv
import io
from collections.abc import Iterator
from itertools import chain

from bpestage.arrays import Ragged
from bpestage.corpus import batches
from bpestage.corpus.batches import Batch
from bpestage.corpus.sources import Reading
from bpestage.corpus.streams import Stream
from bpestage.errors import InputError, excerpt
from bpestage.inputs.text import check_decoded, decoding


def read_csv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    """Spreadsheets in many languages write semicolons."""
    return _batches(stream.name, _documents(stream, reading.field, ",;\t"))


def read_tsv(stream: Stream, reading: Reading) -> Iterator[Batch]:
    return _batches(stream.name, _documents(stream, reading.field, "\t"))


def _batches(name: str, documents: Iterator[tuple[int, bytes]]) -> Iterator[Batch]:
    for group in batches.grouped(documents):
        lines, texts = zip(*group, strict=True)
        yield Batch(Ragged.of_bytes(texts), [name] * len(texts), records=lines)


def _documents(stream: Stream, field: str, delimiters: str) -> Iterator[tuple[int, bytes]]:
    csv.field_size_limit(max(csv.field_size_limit(), batches.MAX_UNCUT_BYTES))
    name, line = stream.name, 1
    with decoding(io.BufferedReader(stream), name, newline="") as file:
        lines = iter(lambda: file.readline(batches.MAX_UNCUT_BYTES + 1), "")
        header = next(lines, "")
        try:
            delimiter, names = _columns(name, header, field, delimiters)
            rows = csv.reader(chain([header], lines), delimiter=delimiter, strict=True)
            next(rows)
            line, column = rows.line_num + 1, names.index(field)
            for row in rows:
                if len(row) == len(names) and (len(row) == 1 or any(row)):
                    yield line, check_decoded(row[column], name, line).encode()
                elif any(row):
                    cause = f"the row has {len(row)} fields, and the header {len(names)}"
                    raise InputError.at(name, line, cause)
                line = rows.line_num + 1
        except csv.Error as error:
            cause = f"not a valid row: {error}; a quote inside a field must be doubled"
            raise InputError.at(name, line, cause) from None


def _columns(name: str, header: str, field: str, delimiters: str) -> tuple[str, list[str]]:
    """The first delimiter under which the header has the field, and the names that it gives."""
    choices = {
        delimiter: [each.strip() for each in next(csv.reader([header], delimiter=delimiter), [])]
        for delimiter in delimiters
    }
    for delimiter, names in choices.items():
        if names.count(field) > 1:
            raise InputError.at(name, 1, f"two columns are named {field!r}")
        if field in names:
            return delimiter, names
    found = excerpt(max(choices.values(), key=len), 80)
    raise InputError.at(name, 1, f"no column {field!r} among {found}; the header must come first")
