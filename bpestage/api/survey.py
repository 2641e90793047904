"""One pass over a corpus, for all that a training needs of it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from bpestage import progress
from bpestage.corpus.batches import Cuts, PendingBatch, batches_of
from bpestage.corpus.driving import feed
from bpestage.corpus.paths import Paths, check_not_among, find_corpus, total_bytes
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Reading, describe_corpus
from bpestage.counts.counter import Counts
from bpestage.counts.counting import Counting, Share
from bpestage.design.census import TokenTally
from bpestage.digests import Hasher
from bpestage.inputs.recipe import Recipe
from bpestage.inputs.text import documents_in


class Files:
    def __init__(self, paths: Paths, reading: Reading, outputs: Sequence[Path]) -> None:
        self._paths = [file.path for file in find_corpus(paths, reading, outputs)]
        check_not_among(self._paths, outputs, "the sources")
        self._reading, self.size = reading, total_bytes(self._paths)

    def batches(self, cuts: Cuts, advance: progress.Advance) -> Iterator[PendingBatch]:
        self._reader = Reader(cuts, self._reading, advance)
        return self._reader.batches(self._paths)

    def describe(self) -> dict[str, object]:
        return describe_corpus(self._reader.sources)


class Texts:
    """They are described as they pass. Digests are added up, so their order plays no part."""

    size = None

    def __init__(self, texts: object) -> None:
        self._texts = texts
        self._digests = self._number = self._bytes = 0

    def batches(self, cuts: Cuts, advance: progress.Advance) -> Iterator[PendingBatch]:
        return batches_of(self._documents(advance), cuts)

    def describe(self) -> dict[str, object]:
        digest = f"xxh128:{self._digests % 2**128:032x}"
        return {"digest": digest, "texts": self._number, "bytes": self._bytes}

    def _documents(self, advance: progress.Advance) -> Iterable[tuple[str, bytes]]:
        for data in documents_in(self._texts):
            advance(len(data))
            self._digests += Hasher(data).intdigest()
            self._bytes += len(data)
            self._number += 1
            yield f"text {self._number - 1}", data


Corpus = Files | Texts


def survey(corpus: Corpus, recipe: Recipe, threads: int) -> tuple[Counts, list[int] | None, int]:
    """The counts of its pieces; of a layout's tokens, if some may be pruned; of skipped records."""
    pipeline, layout = recipe.pipeline.cutting(), recipe.layout
    counting = Counting(pipeline, recipe.budget, Share(recipe.sample, recipe.seed))
    tally = TokenTally(layout.audited, pipeline.specials) if layout and layout.prunes else None
    takers = [counting.add, tally.add] if tally else [counting.add]
    # A document is cut only where both splits allow.
    cuts = counting.splitter.cuts & tally.splitter.cuts if tally else counting.splitter.cuts
    with progress.bar("Counting", corpus.size, "B") as advance:
        skipped = feed(corpus.batches(cuts, advance), takers, threads)
    return counting.finish(), tally.figures()["token_counts"] if tally else None, skipped
