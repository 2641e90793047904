"""The word BPE file: a text on line 1, and the number of merges on line 2."""

from collections import Counter
from typing import NamedTuple

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.core.files import PathLike
from bpestage.core.strings import display_name, read_text, whole_number


class Words(NamedTuple):
    counts: Counter[str]
    max_merges: int

    def digest(self) -> str:
        return digest_value([self.counts, self.max_merges])


def read_words(path: PathLike) -> Words:
    name = display_name(path)
    lines = [
        (number, line) for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()
    ]
    if len(lines) == 1 and lines[0][0] > 1 and lines[0][1].strip().isdecimal():
        lines.insert(0, (1, ""))  # An empty text.
    if len(lines) < 2:
        raise InputError.at(
            name, lines[0][0] + 1 if lines else 1, "the number of merges is missing"
        )
    (_, text), (number, count), *surplus = lines
    try:
        max_merges = whole_number(count.strip(), "the number of merges", 1 << 62)
    except ValueError as error:
        advice = "; the text must be on one line" if surplus else ""
        raise InputError.at(name, number, f"{error}{advice}") from None
    if surplus:
        raise InputError.at(name, surplus[0][0], "surplus text after the number of merges")
    return Words(Counter(text.split()), max_merges)
