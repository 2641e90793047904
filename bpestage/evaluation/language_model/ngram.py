"""How well an n-gram model predicts tokens. It has interpolated absolute discounting."""

from collections.abc import Iterable

import numpy as np

from bpestage.core.arrays import Array

BIGRAM = "a bigram model with absolute discounting, which is no language model"

_DISCOUNT = 0.75


def bits(training: Iterable[Array], test: Array, vocab_size: int, order: int) -> Array:
    """The bits of each token of `test`, under models that are counted on the training streams.

    The result has a row for each order from 1 to `order`. Each model backs off to the one before
    it, and the first has add-one counts of single tokens.
    """
    singles, levels = np.ones(vocab_size), list[_Level]()
    contexts = np.zeros(len(test), np.int64)
    for length in range(1, min(order, len(test))):
        levels.append(_Level(contexts[1:] * vocab_size + test[:-length], vocab_size))
        contexts = levels[-1].wanted
    for stream in training:
        singles += np.bincount(stream, minlength=vocab_size)
        contexts = np.zeros(len(stream), np.int64)
        for length, level in enumerate(levels, 1):
            contexts = level.count(contexts[1:] * vocab_size + stream[:-length], stream[length:])
    chances = np.tile(singles[test] / singles.sum(), (order, 1))
    for length, level in enumerate(levels, 1):
        chances[length:, length:] = level.interpolated(test[length:], chances[length, length:])
    return -np.log2(chances)


class _Level:
    """The counts of what follows the contexts of one length.

    Only the contexts that the test text has are counted. Each is numbered, and a context's key is
    made of the number of its shorter context and its oldest token.
    """

    def __init__(self, keys: Array, vocab_size: int) -> None:
        self._keys, self.wanted = np.unique(keys, return_inverse=True)
        self._vocab_size = vocab_size
        self._grams, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def count(self, keys: Array, followers: Array) -> Array:
        """Count the followers. Returns each context's number, or -1 if the test text lacks it."""
        contexts = _places(self._keys, keys)
        new = (contexts * self._vocab_size + followers)[contexts >= 0]
        grams, counts = np.unique(new, return_counts=True)
        grams, counts = np.append(self._grams, grams), np.append(self._counts, counts)
        order = np.argsort(grams, kind="stable")  # It is quick on two sorted runs.
        firsts = np.flatnonzero(np.diff(grams[order], prepend=-1))
        self._grams, self._counts = grams[order[firsts]], np.add.reduceat(counts[order], firsts)
        return contexts

    def interpolated(self, followers: Array, lower: Array) -> Array:
        """The chance of each follower in the test text, given its chance in a shorter context."""
        contexts = self._grams // self._vocab_size
        totals = np.bincount(contexts, self._counts, len(self._keys))[self.wanted]
        kinds = np.bincount(contexts, minlength=len(self._keys))[self.wanted]
        places = _places(self._grams, self.wanted * self._vocab_size + followers)
        seen = np.append(self._counts, 0)[places]
        mass = np.maximum(seen - _DISCOUNT, 0) + _DISCOUNT * kinds * lower
        return np.where(totals > 0, mass / np.maximum(totals, 1), lower)


def _places(ordered: Array, keys: Array) -> Array:
    """Each key's index in a sorted array, or -1 if it is not there."""
    places = np.searchsorted(ordered, keys)
    is_found = (places < len(ordered)) & (np.append(ordered, 0)[places] == keys)
    return np.where(is_found, places, -1)
