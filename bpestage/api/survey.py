"""Reads a corpus once, to gather the counts and figures that a training needs."""

import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from bpestage.api.progress import Progress
from bpestage.core.digests import Hasher
from bpestage.core.progress import Advance, ignore
from bpestage.core.strings import STANDARD_INPUT, documents_in
from bpestage.corpus.batches import Batch, Cuts, batches_of
from bpestage.corpus.listing import examine_starts, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import Paths, check_not_among
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources, describe_corpus
from bpestage.corpus.strays import with_skipped
from bpestage.corpus.traversal import Traversal
from bpestage.text.counts.by_pieces import add_pieces, pieces_to_count
from bpestage.text.counts.counting import Counting
from bpestage.text.counts.drawing import Draw, Sampler, new_sampler
from bpestage.text.splitting.splitter import Splitter
from bpestage.training.design.census import TokenTally
from bpestage.training.mixture import Mixture, Part
from bpestage.training.recipe import Recipe


class Files:
    def __init__(self, paths: Paths, reading: Reading, outputs: Sequence[Path], cores: int) -> None:
        self.listing = list_corpus(paths, reading, outputs, partial(examine_starts, cores=cores))
        paths = [source.path for source in self.listing.sources]
        check_not_among(paths, outputs, "the sources")
        self.reading, self.size = reading, self.listing.total_bytes
        self.can_be_read_again, self.skips = STANDARD_INPUT not in paths, reading.skips
        self.last_pass: Reader | Traversal  # It describes the files as they were read.

    def batches(self, cuts: Cuts, advance: Advance) -> Iterator[Batch]:
        self.last_pass = Reader(cuts, self.reading, advance)
        return self.last_pass.batches(self.listing.sources)

    def traversal(self, cuts: Cuts, sampler: Sampler, cores: int, advance: Advance) -> Traversal:
        pieces = pieces_to_count(
            Sources.of(self.listing.sources), self.reading, cuts, sampler, cores
        )
        self.last_pass = Traversal(pieces, cores, advance)
        return self.last_pass


class Texts:
    """A corpus of texts in memory, which is digested and measured as it is read.

    The texts' digests are added up, so their order does not matter.
    """

    size = None
    can_be_read_again = skips = False

    def __init__(self, texts: object) -> None:
        self._texts = texts
        self._digests = self._number = self._bytes = 0

    def batches(self, cuts: Cuts, advance: Advance) -> Iterator[Batch]:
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

    def record(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            pickle.dump(batch, self._file)
            self._n_batches += 1
            yield batch

    def replay(self, _: Cuts) -> Iterator[Batch]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._n_batches))


class Survey:
    def __init__(
        self, corpora: Mapping[str, Corpus], recipe: Recipe, threads: int, progress: Progress
    ) -> None:
        self._progress = progress
        self._recipe, self._threads, self._skipped = recipe, threads, 0
        layout = recipe.layout
        self._audited = layout.audited if layout and layout.prunes else None
        self._tallied: list[list[int]] = []  # The audited tokens' counts, from each process.
        parts = [self._count(name, corpus) for name, corpus in corpora.items()]
        self.mixture = Mixture(parts, recipe.spec.balance, recipe.budget, threads)
        # The counts of the layout's proposed tokens, if any of them may be pruned.
        self.token_counts = None
        if self._audited is not None:
            self.token_counts = list(map(sum, zip(*self._tallied, strict=True)))
        self.description = _described(list(corpora.values()))
        if any(corpus.skips for corpus in corpora.values()):
            self.description["skipped"] = self._skipped
        self.description |= self.mixture.described()

    def _count(self, name: str, corpus: Corpus) -> Part:
        recipe, pipeline = self._recipe, self._recipe.counting_pipeline
        cores = recipe.budget.drawing_cores(self._threads, recipe.sampling["sample_bytes"])
        counting = Counting(pipeline, recipe.budget, cores)
        sampler, left_out = new_sampler(pipeline, **recipe.sampling), 0
        cuts = counting.cuts_for(sampler)
        tallies = [] if self._audited is None else [TokenTally(self._audited, pipeline.specials)]
        also = [tally.add for tally in tallies]
        for tally in tallies:  # A document is cut only where all the splits allow.
            cuts = cuts & tally.splitter.cuts
        recording = None
        if recipe.spec.superwords and not corpus.can_be_read_again:
            recording, cuts = _Recording(), cuts & Splitter(recipe.pipeline.for_counting()).cuts

        def report(keep: Callable[[list[int]], object]) -> None:
            for tally in tallies:
                keep(tally.figures()["token_counts"])

        with self._progress.bar(f"Counting {name}".strip(), corpus.size, "B") as advance:
            if isinstance(corpus, Files) and corpus.can_be_read_again:
                traversal = corpus.traversal(cuts, sampler, counting.cores, advance)
                at_exit = partial(report, traversal.workers.in_parent(self._tallied.append))
                self._skipped += add_pieces(counting, traversal, cuts, sampler, also, at_exit)
            else:
                batches = corpus.batches(cuts, advance)
                batches = recording.record(batches) if recording else batches
                self._skipped += counting.add_batches(batches, sampler, counting.cores, also)
        report(self._tallied.append)
        if isinstance(sampler, Draw):
            counting.add_drawn(drawn := sampler.take())
            left_out = drawn.n_bytes_left_out
        read = recording.replay if recording else partial(corpus.batches, advance=ignore)
        return Part(name, recipe.portions[name], counting.finish(), read, left_out)


def _described(corpora: Sequence[Corpus]) -> dict[str, object]:
    if isinstance(corpora[0], Texts):
        return corpora[0].describe()
    files = [each for each in corpora if isinstance(each, Files)]
    described = describe_corpus([Sources.of(each.last_pass.sources) for each in files])
    skipped = (each.listing.skipped + each.last_pass.skipped_files for each in files)
    return with_skipped(described, *skipped)
