"""Exact BPE with no splitting: learn merges from a corpus, and replay them on queries."""

from bpestage.bpe.engine import Engine
from bpestage.bpe.merges import Merges
from bpestage.core.arrays import Bytes, Int32s, Ragged
from bpestage.core.parallel import ordered_map

_PORTION_BYTES = 1 << 20  # Replay is quickest while its cells fit the cache.


def train(corpus: Bytes, max_merges: int) -> tuple[Merges, Int32s]:
    """Learn up to `max_merges` merges. Returns them, and the corpus's tokens after the last one."""
    engine = Engine(Ragged.single(corpus), min(max_merges, len(corpus)))
    merges = Merges.joined(engine.learn())
    return merges, engine.sequences().values


def encode(queries: Ragged, merges: Merges, threads: int) -> Ragged:
    def replay(portion: Ragged) -> Ragged:
        engine = Engine(portion, len(merges))
        engine.replay(merges)
        return engine.sequences()

    # Every portion replays the whole merge table, so a large table needs large portions.
    portions = queries.portions(max(_PORTION_BYTES, 16 * len(merges)))
    return Ragged.joined(list(ordered_map(replay, portions, threads)))
