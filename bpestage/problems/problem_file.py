"""The problem file: `n k q`, the corpus in hex, then each query's length and hex."""

import binascii
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import TextIO

from bpestage.core.digests import digest_bytes
from bpestage.core.errors import InputError, excerpt
from bpestage.core.files import PathLike
from bpestage.core.strings import display_name, open_text, whole_number

MAX_BYTES = 1 << 29  # The limit for the corpus, and for all queries together.
MAX_MERGES = 1 << 24
MAX_QUERIES = 1 << 22

_SLACK = 1 << 16  # Characters that a line may hold beyond its content.
_BLOCK = 1 << 18
_NOT_HEX = re.compile(r"[^0-9a-fA-F\s]")


@dataclass(frozen=True)
class Problem:
    corpus: bytes
    max_merges: int
    query_bytes: bytes  # All queries, end to end.
    query_sizes: "array[int]"

    @classmethod
    def of(cls, corpus: bytes, max_merges: int, queries: Sequence[bytes]) -> "Problem":
        return cls(corpus, max_merges, b"".join(queries), array("q", map(len, queries)))

    def queries(self) -> Iterator[bytes]:
        return (self.query_bytes[a:b] for a, b in pairwise(accumulate(self.query_sizes, initial=0)))

    def corpus_digest(self) -> str:
        return digest_bytes(self.corpus)

    def queries_digest(self) -> str:
        return digest_bytes(self.query_sizes.tobytes(), self.query_bytes)

    def lines(self) -> Iterator[str]:
        yield f"{len(self.corpus)} {self.max_merges} {len(self.query_sizes)}\n"
        yield self.corpus.hex() + "\n"
        for query in self.queries():
            yield f"{len(query)}\n{query.hex()}\n"


def read_problem(path: PathLike) -> Problem:
    with open_text(path) as file:
        return _Parser(file, display_name(path)).problem()


def starts_like_a_problem(path: PathLike) -> bool:
    with suppress(InputError), open_text(path) as file:
        return bool(re.match(r"\s*\d+[ \t]+\d+[ \t]+\d+\s*\n\s*[0-9a-fA-F]", file.read(200)))
    return False


class _Parser:
    def __init__(self, file: TextIO, name: str) -> None:
        self._file = file
        self._name = name
        self._put_back("")
        self._lines_read = 0
        self._number = 1  # The line number of the last line that was not blank.
        # A hex line that is too short, followed by the next query's length, can look like wrapped
        # hex. If that next query then fails, this error is the real cause.
        self._suspicion: InputError | None = None

    def problem(self) -> Problem:
        header = self._line().split()
        if len(header) != 3:
            found = excerpt(" ".join(header)) if header else "an empty file"
            raise self._error(f"expected the three numbers `n k q`, found {found}")
        n = self._count(header[0], "the corpus length n", MAX_BYTES)
        k = self._count(header[1], "the number of merges k", MAX_MERGES)
        q = self._count(header[2], "the number of queries q", MAX_QUERIES)
        corpus = self._hex(n, "the corpus")
        queries, sizes = bytearray(), array("q")
        while len(sizes) < q:
            suspicion, self._suspicion = self._suspicion, None
            if self._plain_queries(q - len(sizes), queries, sizes):
                continue
            try:
                query = self._query(f"query {len(sizes) + 1} of {q}", MAX_BYTES - len(queries))
            except InputError as error:
                raise suspicion or error from None
            queries += query
            sizes.append(len(query))
        if surplus := self._line().strip():
            raise self._error(f"surplus data after the {q} queries announced: {excerpt(surplus)}")
        return Problem(corpus, k, bytes(queries), sizes)

    def _plain_queries(self, most: int, queries: bytearray, sizes: "array[int]") -> bool:
        """Parse a block of queries at once, if each is two bare lines. Returns whether it did."""
        if self._ahead.tell() < self._ahead_size:
            return False
        block = self._file.read(_BLOCK)
        lines = block.split("\n")
        n = 2 * min((len(lines) - 1) // 2, most)
        widths = list(map(len, lines[1:n:2]))
        stated = {width: str(width // 2) for width in set(widths) if width % 2 == 0}
        data = None
        if n and list(map(stated.get, widths)) == lines[0:n:2]:
            with suppress(ValueError):
                data = binascii.a2b_hex("".join(lines[1:n:2]))
        if data is None or len(queries) + len(data) > MAX_BYTES:
            self._put_back(block)
            return False
        queries += data
        sizes.extend([width >> 1 for width in widths])
        self._lines_read += n
        self._number = self._lines_read - (not widths[-1])
        self._put_back("\n".join(lines[n:]))
        return True

    def _put_back(self, text: str) -> None:
        self._ahead, self._ahead_size = io.StringIO(text), len(text)

    def _read_line(self, limit: int) -> str:
        start = self._ahead.readline(limit)
        return start if start.endswith("\n") else start + self._file.readline(limit - len(start))

    def _query(self, what: str, room: int) -> bytes:
        line = self._line().strip()
        if not line:
            raise self._error(f"the file ends before {what}")
        size = self._count(line, f"the length of {what}", MAX_BYTES)
        if size > room:
            raise self._error(f"the queries together pass the limit of {MAX_BYTES:,} bytes")
        return self._hex(size, what)

    def _hex(self, size: int, what: str) -> bytes:
        """Read `size` bytes of hex: one line, or lines of one width and a shorter last line."""
        if 2 * size >= _BLOCK and (bare := self._bare_hex(size)):
            return bare
        lines: list[str] = []
        missing, last_number = 2 * size, self._number

        def wrong_length(found: int, note: str = "") -> InputError:
            cause = (
                f"{what} should be {size:,} bytes, or {2 * size:,} hex digits, but has {found:,}"
            )
            return InputError.at(self._name, last_number, cause + note)

        while missing > 0:
            line = self._line(2 * missing)
            if not line:
                raise wrong_length(2 * size - missing, " when the file ends")
            with suppress(ValueError):  # Nearly always, one line holds all the digits.
                if not lines and len(data := bytes.fromhex(line)) == size:
                    return data
            digits = self._digits(line, what)
            if lines:
                width = len(lines[0])
                if len(digits) != min(width, missing):
                    is_last_line = len(lines) > 1 and not _could_be_length(digits)
                    last_number = self._number if is_last_line else last_number
                    raise wrong_length(2 * size - missing + (len(digits) if is_last_line else 0))
                if len(lines) == 1 and len(digits) == missing and _could_be_length(digits):
                    self._suspicion = wrong_length(width)
            lines.append(digits)
            missing -= len(digits)
            last_number = self._number
        if missing:
            raise wrong_length(2 * size - missing)
        return binascii.a2b_hex("".join(lines))

    def _bare_hex(self, size: int) -> bytes | None:
        """Decode a long line of nothing but hex block by block, in memory that stays warm.

        Any other line is put back, for `_hex` to read and to judge.
        """
        data, text = io.BytesIO(), ""
        with suppress(ValueError):
            while text := self._read(min(2 * (size - data.tell()), _BLOCK)):
                data.write(binascii.a2b_hex(text))
            if data.tell() == size and (text := self._read(1)) == "\n":
                self._number = self._lines_read = self._lines_read + 1
                return data.getvalue()
        self._put_back(data.getvalue().hex() + text + self._ahead.read())
        return None

    def _read(self, n_characters: int) -> str:
        start = self._ahead.read(n_characters)
        return start + self._file.read(n_characters - len(start))

    def _digits(self, line: str, what: str) -> str:
        digits = line.strip()
        if digits.isascii() and not digits.encode().translate(None, b"0123456789abcdefABCDEF"):
            return digits
        if bad := _NOT_HEX.search(line):
            raise self._error(
                f"{bad[0]!r} in column {bad.start() + 1} of {what} is not a hex digit"
            )
        return "".join(line.split())

    def _line(self, content: int = 0) -> str:
        """The next line that is not blank, or "" at the end. An endless line is not read whole."""
        limit = 2 * content + _SLACK
        while line := self._read_line(limit):
            self._lines_read += 1
            if len(line) == limit and not line.endswith("\n"):
                self._number = self._lines_read
                raise self._error(f"the line is too long: it has over {limit:,} characters")
            if not line.isspace():
                self._number = self._lines_read
                break
        return line

    def _count(self, word: str, what: str, limit: int) -> int:
        try:
            return whole_number(word, what, limit)
        except ValueError as error:
            raise self._error(str(error)) from None

    def _error(self, cause: str) -> InputError:
        return InputError.at(self._name, self._number, cause)


def _could_be_length(digits: str) -> bool:
    return len(digits) <= len(str(MAX_BYTES)) and digits.isdecimal()
