"""How well a bigram model predicts tokens: a cheap proxy for how learnable they are."""

import numpy as np

from bpestage.core.arrays import Array

DESCRIPTION = "a bigram model with absolute discounting; a proxy, and no language model"

_DISCOUNT = 0.75


def bits(training: Array, test: Array, vocab_size: int) -> float:
    """The bits that `test` takes. Unseen pairs back off to add-one counts of single tokens."""
    single = (np.bincount(training, minlength=vocab_size) + 1) / (len(training) + vocab_size)
    known, known_counts = _pairs(training, vocab_size)
    wanted, repeats = _pairs(test, vocab_size)
    contexts = np.bincount(known // vocab_size, known_counts, vocab_size)
    followers = np.bincount(known // vocab_size, minlength=vocab_size)

    at = np.searchsorted(known, wanted)
    seen = np.where(np.append(known, -1)[at] == wanted, np.append(known_counts, 0)[at], 0)
    before, after = np.divmod(wanted, vocab_size)
    mass = np.maximum(seen - _DISCOUNT, 0) + _DISCOUNT * followers[before] * single[after]
    chance = np.where(contexts[before] > 0, mass / np.maximum(contexts[before], 1), single[after])
    return float(-(repeats * np.log2(chance)).sum() - np.log2(single[test[:1]]).sum())


def _pairs(ids: Array, vocab_size: int) -> tuple[Array, Array]:
    return np.unique(ids[:-1].astype(np.int64) * vocab_size + ids[1:], return_counts=True)
