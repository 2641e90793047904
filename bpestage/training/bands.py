"""Turns a layout into the vocabulary that learning starts from."""

from itertools import pairwise

from bpestage.arrays import Ragged
from bpestage.bpe.merges import Merges
from bpestage.corpus.batches import Batch
from bpestage.errors import InputError, excerpt
from bpestage.inputs.layout import Layout
from bpestage.inputs.splits import Split
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import BYTE, FIXED, RESERVED, SPECIAL, Vocabulary, placeholder
from bpestage.training.learning import Growth


def start_from(layout: Layout, split: Split, size: int) -> Growth:
    """The bands, then the bytes that they do not list; the seeds are the first merges."""
    unlisted = [bytes([byte]) for byte in layout.unlisted_bytes]
    banded = layout.extent - len(unlisted)
    tokens = [*map(placeholder, range(banded)), *unlisted]
    kinds, bands = [RESERVED] * banded + [BYTE] * len(unlisted), [""] * layout.extent
    for band in layout.bands:
        for i in set(range(band.first, band.last + 1)).difference(band.freed):
            bands[i] = band.name
        for token, i in band.tokens:
            tokens[i], kinds[i] = token.encode(), SPECIAL if band.special else FIXED
    base = Vocabulary(tokens, kinds, bands, Merges.of_rows([]), layout.apply_to(split), True)
    _check_each_alone(base, layout)
    growth = Growth(base, [i for i in range(banded) if not bands[i]], size)
    _sow(growth, layout.seeds)
    return growth


def _sow(growth: Growth, seeds: list[str]) -> None:
    """Join what the earlier merges leave of each seed, so that no later merge can break it."""
    ranks: dict[tuple[int, int], tuple[int, int]] = {}
    for seed in seeds:
        ids = [growth.ids[bytes([byte])] for byte in seed.encode()]
        while len(ids) > 1:
            known = [(ranks[pair][0], at) for at, pair in enumerate(pairwise(ids)) if pair in ranks]
            _, at = min(known, default=(0, 0))
            pair = ids[at], ids[at + 1]
            if not known:
                token = growth.add(*pair, 0)
                if token is None:
                    raise InputError(f"vocab_size leaves no room for the seed {excerpt(seed)}")
                ranks[pair] = len(ranks), token
            ids[at : at + 2] = [ranks[pair][1]]


def _check_each_alone(base: Vocabulary, layout: Layout) -> None:
    declared = [(band.name, token, i) for band in layout.bands for token, i in band.tokens]
    texts = Ragged.of_bytes([token.encode() for _, token, _ in declared])
    encoded = Encoder(base, allow_special=True).encode(Batch(texts, ()))
    for (band, token, i), ids in zip(declared, encoded, strict=True):
        if ids.tolist() != [i]:
            raise InputError(
                f"band {band!r}: token {excerpt(token)} alone encodes to {ids.tolist()},"
                f" not to its ID {i}"
            )
