"""Counts a corpus of files, with a worker for each piece."""

from collections.abc import Callable, Iterator, Sequence

from bpestage.corpus.batches import Batch, Cuts
from bpestage.corpus.options import Reading
from bpestage.corpus.pieces import Piece, piece_bytes, pieces_of
from bpestage.corpus.sources import Sources
from bpestage.corpus.traversal import Traversal
from bpestage.text.counts.counter import Counts
from bpestage.text.counts.counting import Counting, Taker
from bpestage.text.counts.drawing import Draw, Sampler

_FED_BY_ONE_READER = 2


def pieces_to_count(
    sources: Sources, reading: Reading, cuts: Cuts, sampler: Sampler, cores: int
) -> list[Piece]:
    """A corpus's pieces, which never change its counts.

    Plain text is divided too, unless a sample needs its documents whole, or the cores are so few
    that one thread can read for them all.
    """
    divides_text = cores > _FED_BY_ONE_READER and sampler.takes_all and bool(cuts.any())
    return pieces_of(sources, reading, piece_bytes(sources.total_bytes), divides_text=divides_text)


def add_pieces(
    counting: Counting,
    traversal: Traversal,
    cuts: Cuts,
    sampler: Sampler,
    also: Sequence[Taker] = (),
    at_exit: Callable[[], object] = lambda: None,
) -> int:
    """Do `Counting.add_batches` in the traversal's workers. Each calls `at_exit` at its end."""

    def count(_: int, batches: Iterator[Batch]) -> int:
        return counting.add_batches(batches, sampler, traversal.threads, also)

    def receive(partitions: list[Counts]) -> None:
        add_to_total(partitions)
        fitting = counting.budget.workers_beside(counting.total_bytes, counting.cores)
        traversal.workers.reduce_to(fitting // traversal.threads)

    def hand_over() -> None:
        counting.empty_counters()
        if isinstance(sampler, Draw):
            join_draw(sampler.take())
        at_exit()

    add_to_total, counting.hand_over = counting.hand_over, traversal.workers.in_parent(receive)
    if isinstance(sampler, Draw):
        join_draw = traversal.workers.in_parent(sampler.join)
    if traversal.workers.count > 1:
        counting.load_kernels()
    skipped = traversal.map(count, cuts, at_exit=hand_over)
    return sum(skipped)
