"""Takes from each source its share of the train set's tokens, and repeats a source if need be."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from bpestage.core.errors import InputError
from bpestage.datasets.accounts import Account, Amount
from bpestage.datasets.arrangement import TRAIN, Arrangement
from bpestage.datasets.documents import Table, numbers, starts_chat, where
from bpestage.datasets.shuffling import lots
from bpestage.datasets.sifting import Draw, Pool, Source

MAX_PASSES = 10_000

_BIN_SHIFT = 48  # Lots are first counted by their top 16 bits.


def blended(sources: Sequence[Source], wanted: Arrangement) -> list[Draw]:
    """Each source's documents for the train set. Reading them completes the source's account."""
    draws = []
    for source, n_tokens in zip(sources, _targets(sources, wanted.tokens), strict=True):
        pool, account = source.pools[TRAIN], source.account
        passes = n_tokens / pool.amount.tokens if pool.amount.tokens else 1
        if passes > MAX_PASSES:
            raise InputError(
                f"tokens: the source {account.name!r} would be repeated {passes:,.0f} times, and"
                f" the limit is {MAX_PASSES:,}; add text, or ask for less of it"
            )
        account.passes = float(f"{passes:.4g}")
        # These lots must differ from the shuffle's, or a partial pass would all come first.
        tables = _passes(pool, n_tokens, f"blend {wanted.shuffle or 0}", account)
        draws.append(Draw(tables, n_tokens, math.ceil(pool.size * passes)))
    return draws


def _targets(sources: Sequence[Source], budget: int | None) -> list[int]:
    """How many tokens each source is to give."""
    sizes = [source.pools[TRAIN].amount.tokens for source in sources]
    has_shares = sources[0].account.share is not None
    if not (has_shares or budget):
        return sizes
    for source, size in zip(sources, sizes, strict=True):
        if not size and (has_shares or not any(sizes)):
            raise InputError(
                f"sources: {source.account.name!r} has no tokens left for the train set, so it"
                " cannot fill its share"
            )
    given = [source.account.share for source in sources] if has_shares else sizes
    weights = [Fraction(str(each)) for each in given]
    if budget:
        return [math.ceil(budget * weight / sum(weights)) for weight in weights]
    scale = min(size / weight for size, weight in zip(sizes, weights, strict=True))
    return [math.ceil(scale * weight) for weight in weights]


def _passes(pool: Pool, n_tokens: int, seed: str, account: Account) -> Iterator[Table]:
    n_whole, rest = divmod(n_tokens, pool.amount.tokens) if pool.amount.tokens else (1, 0)
    for number in range(n_whole + bool(rest)):
        amount: Amount = account.repeated if number else account.taken
        for table in pool.tables() if number < n_whole else _partial_pass(pool, rest, seed):
            amount.add(numbers(table, "length"))
            yield table


def _partial_pass(pool: Pool, n_tokens: int, seed: str) -> Iterator[Table]:
    """The documents with the lowest lots, just enough of them for `n_tokens`, in their order."""
    highest, n_copies = _last_lot(pool, n_tokens, seed)
    for table in pool.tables():
        drawn = lots(table, seed)
        is_taken, copies = drawn < highest, np.flatnonzero(drawn == highest)[:n_copies]
        is_taken[copies], n_copies = True, n_copies - len(copies)
        yield where(table, is_taken)


def _last_lot(pool: Pool, n_tokens: int, seed: str) -> tuple[np.uint64, int]:
    """The highest lot that is taken, and how many copies of its text are.

    One reading finds the narrow range that holds this lot, so only that range must be sorted.
    """
    tokens_by_bin = np.zeros(1 << (64 - _BIN_SHIFT), np.int64)
    for table in pool.tables():
        np.add.at(tokens_by_bin, lots(table, seed) >> _BIN_SHIFT, numbers(table, "length"))
    last_bin = int(np.searchsorted(np.cumsum(tokens_by_bin), n_tokens))
    found = [where(table, lots(table, seed) >> _BIN_SHIFT == last_bin) for table in pool.tables()]
    drawn = np.concatenate([lots(table, seed) for table in found])
    order = np.argsort(drawn, kind="stable")
    lengths, chat_rows = (
        np.concatenate([numbers(table, name) for table in found])[order]
        for name in ("length", "chat_row")
    )
    n_needed = np.searchsorted(tokens_by_bin[:last_bin].sum() + np.cumsum(lengths), n_tokens) + 1
    # A chat is taken with all its rows.
    stops = np.flatnonzero(np.append(starts_chat(drawn[order], chat_rows), True))
    taken = drawn[order[: stops[np.searchsorted(stops, n_needed)]]]
    return taken[-1], int(np.count_nonzero(taken == taken[-1]))
