"""The options of an evaluation, and which files its sample is drawn from."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

from bpestage.core.kinds import PATHS, Either, Named, Whole
from bpestage.core.options import Options, option
from bpestage.corpus.options import SourceOptions
from bpestage.corpus.sources import Source, Sources

TEXTS = Either(PATHS, Named(PATHS, "paths"), expected="paths, or a mapping from names to paths")

_POOL = 4  # A sample is drawn from files that hold this many times its size.
_ABOVE_DIGESTS = "g"


@dataclass(frozen=True, kw_only=True)
class SampleOptions(Options):
    evaluation_bytes: int = option(
        Whole(1),
        1 << 23,
        help="How many bytes of text to measure on, shared evenly among the named texts.",
        recorded="never",
    )

    def bytes_of_each(self, n_texts: int) -> int:
        return max(self.evaluation_bytes // n_texts, 1)


@dataclass(frozen=True, kw_only=True)
class ComparisonSpec(SourceOptions, SampleOptions):
    """The options of `compare`, besides the tokenizers and the texts."""


def pool_of(groups: list[Sources], sample_bytes: int) -> list[tuple[Source, int]]:
    """Choose the files to draw a sample from. Each comes with the index of its group.

    Digests are as good as random, so the first files in digest order are a fair draw. To save time,
    only the files with a digest below an estimated bound are sorted.
    """
    wanted = _POOL * sample_bytes
    share = 1.25 * wanted / max(sum(group.total_bytes for group in groups), 1)
    while True:
        bound = f"{int(share * 16**12):012x}" if share < 1 else _ABOVE_DIGESTS
        found = [(s, i) for i, group in enumerate(groups) for s in group.with_digest_below(bound)]
        found.sort(key=lambda each: each[0].digest)
        needed = 1 + bisect_left(list(accumulate(source.size for source, _ in found)), wanted)
        if needed <= len(found) or share >= 1:
            return found[:needed]
        share *= 4
