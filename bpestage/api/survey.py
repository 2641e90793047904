"""Reads a corpus once, to gather the counts and figures that a training needs."""

import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from bpestage.api.progress import Progress
from bpestage.core.digests import Hasher
from bpestage.core.progress import Advance, ignore
from bpestage.core.strings import STANDARD_INPUT, documents_in
from bpestage.corpus.batches import Cuts, PendingBatch, batches_of
from bpestage.corpus.driving import feed
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import Paths, check_not_among
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Source, Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.sampling import Share
from bpestage.text.splitting.splitter import Splitter
from bpestage.training.design.census import TokenTally
from bpestage.training.mixture import Mixture, Part
from bpestage.training.recipe import Recipe


class Files:
    def __init__(self, paths: Paths, reading: Reading, outputs: Sequence[Path]) -> None:
        self._listing, self._reading = list_corpus(paths, reading, outputs), reading
        paths = [source.path for source in self._listing.sources]
        check_not_among(paths, outputs, "the sources")
        self.size = self._listing.total_bytes
        self.can_be_read_again, self.skips = STANDARD_INPUT not in paths, reading.skips

    def batches(self, cuts: Cuts, advance: Advance) -> Iterator[PendingBatch]:
        self._reader = Reader(cuts, self._reading, advance)
        return self._reader.batches(self._listing.sources)

    @property
    def sources(self) -> list[Source]:
        return self._reader.sources

    @property
    def skipped_files(self) -> Mapping[str, int]:
        return self._listing.skipped + self._reader.skipped_files


class Texts:
    """A corpus of texts in memory, which is digested and measured as it is read.

    The texts' digests are added up, so their order does not matter.
    """

    size = None
    can_be_read_again = skips = False

    def __init__(self, texts: object) -> None:
        self._texts = texts
        self._digests = self._number = self._bytes = 0

    def batches(self, cuts: Cuts, advance: Advance) -> Iterator[PendingBatch]:
        return batches_of(self._documents(advance), lambda: cuts)

    def describe(self) -> dict[str, object]:
        digest = f"xxh128:{self._digests % 2**128:032x}"
        return {"digest": digest, "texts": self._number, "bytes": self._bytes}

    def _documents(self, advance: Advance) -> Iterable[tuple[str, bytes]]:
        for data in documents_in(self._texts):
            advance(len(data))
            self._digests += Hasher(data).intdigest()
            self._bytes += len(data)
            self._number += 1
            yield f"text {self._number - 1}", data


Corpus = Files | Texts


class _Recording:
    """Saves batches to disk as they pass, for a corpus that can be read only once."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._n_batches = 0

    def record(self, batches: Iterable[PendingBatch]) -> Iterator[PendingBatch]:
        for batch in (pending() for pending in batches):
            pickle.dump(batch, self._file)
            self._n_batches += 1
            yield batch

    def replay(self, _: Cuts) -> Iterator[PendingBatch]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._n_batches))


class Survey:
    def __init__(
        self, corpora: Mapping[str, Corpus], recipe: Recipe, threads: int, progress: Progress
    ) -> None:
        self._progress = progress
        self._recipe, self._threads, self._skipped = recipe, threads, 0
        self._pipeline, layout = recipe.counting_pipeline, recipe.layout
        self._tally = None
        if layout and layout.prunes:
            self._tally = TokenTally(layout.audited, self._pipeline.specials)
        parts = [self._count(name, corpus) for name, corpus in corpora.items()]
        self.mixture = Mixture(parts, recipe.spec.balance, recipe.budget, threads)
        # The counts of the layout's proposed tokens, if any of them may be pruned.
        self.token_counts = self._tally.figures()["token_counts"] if self._tally else None
        self.description = _described(list(corpora.values()))
        if any(corpus.skips for corpus in corpora.values()):
            self.description["skipped"] = self._skipped
        self.description |= self.mixture.described()

    def _count(self, name: str, corpus: Corpus) -> Part:
        recipe, tally = self._recipe, self._tally
        counting = Counting(self._pipeline, recipe.budget)
        takers = [counting.add, tally.add] if tally else [counting.add]
        # A document is cut only where all the splits allow.
        cuts = counting.splitter.cuts & tally.splitter.cuts if tally else counting.splitter.cuts
        recording = (
            _Recording() if recipe.spec.superwords and not corpus.can_be_read_again else None
        )
        if recording:
            cuts = cuts & Splitter(recipe.pipeline.for_counting()).cuts
        with self._progress.bar(f"Counting {name}".strip(), corpus.size, "B") as advance:
            batches = corpus.batches(cuts, advance)
            batches = recording.record(batches) if recording else batches
            batches = Share(recipe.spec.sample, recipe.spec.seed).marking(batches)
            self._skipped += feed(batches, takers, self._threads)
        read = recording.replay if recording else partial(corpus.batches, advance=ignore)
        return Part(name, recipe.portions[name], counting.finish(), read)


def _described(corpora: Sequence[Corpus]) -> dict[str, object]:
    if isinstance(corpora[0], Texts):
        return corpora[0].describe()
    files = [each for each in corpora if isinstance(each, Files)]
    described = describe_corpus([Sources.of(each.sources) for each in files])
    return with_skipped(described, *(each.skipped_files for each in files))
