"""Reads a JSON array of records, with only one batch in memory at a time."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TextIO

from bpestage.core.strings import check_decoded, decoding
from bpestage.corpus import batches, large_json
from bpestage.corpus.batches import Batch
from bpestage.corpus.json_lines import DECODER
from bpestage.corpus.options import Reading
from bpestage.corpus.records import Picker
from bpestage.corpus.streams import Stream

_MARK = re.compile(r"[^ \t\r\n]")
_SMALL = 1 << 16
_LONGEST_WORD = 16  # An error this near the end may be a cut through `-Infinity` or an escape.


def read_json(stream: Stream, reading: Reading) -> Iterator[Batch]:
    picker = Picker(stream.name, reading, "record")
    with decoding(io.BufferedReader(stream), stream.name, newline="") as file:
        for group in batches.filled(_Array(file, picker).records()):
            yield picker.of_objects(*zip(*group, strict=True))


class _Array:
    """Parses records from a window that slides over the text, with the JSON Lines decoder."""

    def __init__(self, file: TextIO, picker: Picker) -> None:
        self._file, self._picker = file, picker
        self._text, self._at = "", 0
        self._line = self._number = 1  # The window's first line, and the current record's number.

    def records(self) -> Iterator[tuple[tuple[int, Any], int]]:
        """Yield ((record number, record), size) for each record."""
        while self._peek() == "{":
            record, size = self._record()
            yield (self._number, record), size
            self._number += 1
        if self._number > 1 and not self._peek():
            return
        self._take("[" if self._number == 1 else "{")
        mark = self._take("]") if self._peek() == "]" else ","
        while mark == ",":
            record, size = self._record()
            yield (self._number, record), size
            mark = self._take(",]")
            self._number += mark == ","
        if self._peek():
            raise self._error("more follows the end of the array", self._at)

    def _record(self) -> tuple[Any, int]:
        self._peek()
        while True:
            try:
                record, end = self._decoded()
            except json.JSONDecodeError as error:
                is_open = error.msg.startswith("Unterminated string")
                may_be_cut = is_open or error.pos > len(self._text) - _LONGEST_WORD
                if not (may_be_cut and self._read_more()):
                    raise self._error(error.msg.removesuffix(" at"), error.pos) from None
            except ValueError as error:
                raise self._error(str(error), self._at) from None
            except RecursionError:
                raise self._picker.error(self._number, "the record is nested too deeply") from None
            else:
                size, self._at = end - self._at, end
                return record, size

    def _decoded(self) -> tuple[Any, int]:
        text, at = self._text, self._at
        if len(text) - at <= large_json.LARGE or text[at] not in "[{":
            return DECODER.raw_decode(text, at)
        with suppress(json.JSONDecodeError):  # Try a short slice first, as the record may be small.
            record, size = DECODER.raw_decode(text[at : at + _SMALL])
            return record, at + size
        if (end := large_json.end_of_record(text, at)) is None:
            raise json.JSONDecodeError("the record is cut short", text, len(text))
        return DECODER.decode(large_json.trimmed(text[at:end], self._picker.reading.names)), end

    def _take(self, marks: str) -> str:
        mark = self._peek()
        if not mark or mark not in marks:
            found = repr(mark) if mark else "the end, so it was cut short"
            raise self._error(f"expected {' or '.join(map(repr, marks))}, found {found}", self._at)
        self._at += 1
        return mark

    def _peek(self) -> str:
        """Skip whitespace, and return the next character without taking it. At the end it is ""."""
        while not (found := _MARK.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _read_more(self) -> bool:
        held, limit = len(self._text) - self._at, batches.MAX_UNCUT_BYTES
        if held > limit:
            cause = f"the record is larger than the limit of {limit >> 20} MiB"
            raise self._picker.error(self._number, cause)
        if more := self._file.read(min(max(batches.BATCH_BYTES, held), limit + 1 - held)):
            self._line += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
            check_decoded(self._text, self._picker.name, self._line)
        return bool(more)

    def _error(self, cause: str, position: int) -> Exception:
        line = self._line + self._text.count("\n", 0, position)
        return self._picker.error(self._number, f"not a valid JSON array: {cause} (line {line})")
