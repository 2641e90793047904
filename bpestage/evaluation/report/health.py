"""Finds suspect tokens to check before training a model. docs/evaluation.md defines each kind."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.display import printable
from bpestage.corpus.batches import Batch
from bpestage.evaluation.report.figures import ratio
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import FALLBACK, ORDINARY, RESERVED, SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary

_LONG_BYTES = 32
_EXAMPLES = 8
_RARE = 1e-6  # A token is rare below this share of the text's tokens.
_NUMBERS = (b"2024", b"1234567", b"3.14159", b"1,000,000")
# A split may look at a token's neighbours, so one neighbour of each kind is tried.
_BEFORE = ("", "a", "A", " ", ".", "'", "\n", "1", "\u4e2d")
_AFTER = ("", "a", "A", " a", ".", "\n", "1", "\u4e2d")


def health(
    vocabulary: Vocabulary, encoder: Encoder, uses: Array, new_ids: Sequence[int] = ()
) -> dict[str, Any]:
    """Each kind's figures. `all` has its IDs, from the one that is most worth a look.

    An extension's `new_ids` come first, since only they are its own doing.
    """
    spelled, kinds = vocabulary.spelled, np.array(vocabulary.kinds)
    sizes, data = spelled.lengths, spelled.values
    is_text = ~np.isin(kinds, (SPECIAL, RESERVED))
    is_new = np.isin(np.arange(len(vocabulary)), new_ids)

    def finding(is_found: Array, weights: Array, is_first: Array = is_new) -> dict[str, Any]:
        """Summarize the marked tokens, in order of the highest weight and then the lowest ID."""
        ids = np.flatnonzero(is_found & is_text)
        ids = ids[np.lexsort([-weights[ids], ~is_first[ids]])]
        return {
            "count": len(ids),
            "share_of_text": ratio(uses[ids].sum(), uses.sum()),
            "examples": [example(vocabulary, i, uses) for i in ids[:_EXAMPLES].tolist()],
            "all": ids,
        }

    is_unreachable = _unreachable(vocabulary, encoder, kinds, uses)
    is_rare = (uses < _RARE * uses.sum()) & (sizes > 1) & ~is_unreachable
    # A token that merges go on from is rare by design. Of the others, those with low IDs were
    # common in the corpus, so their absence here is the most surprising.
    is_final = np.ones(len(vocabulary), np.int64)
    is_final[vocabulary.merges.left] = is_final[vocabulary.merges.right] = 0
    breaks = _count_in_each(spelled, (data == ord("\n")) | (data == ord("\r")))
    digits = _count_in_each(spelled, (data >= ord("0")) & (data <= ord("9")))
    has_space = np.append(data, 0)[spelled.offsets[:-1]] == ord(" ")
    is_number = (digits > 0) & (digits + has_space == sizes) & (kinds != FALLBACK) & is_text
    longest = finding(is_text, sizes, is_text)["examples"]
    cuts = [row.tolist() for row in encoder.encode(Batch(Ragged.of_bytes(_NUMBERS), ()))]
    return {
        "unreachable": finding(is_unreachable, uses),
        "rare": finding(is_rare, is_final),
        "inside_a_character": finding(_ends_inside_a_character(spelled), uses),
        "across_a_line_break": finding((breaks > 0) & (breaks < sizes), uses),
        "long": finding(sizes > _LONG_BYTES, sizes) | {"examples": longest},
        "numbers": finding(is_number, digits)
        | {
            "most_digits": int(digits[is_number].max(initial=0)),
            "cuts": [[printable(vocabulary.tokens[i]) for i in row] for row in cuts],
            "cut_ids": cuts,
        },
    }


def spelled_out(lists: dict[str, Array], vocabulary: Vocabulary) -> dict[str, dict[str, str]]:
    """For each kind, the tokens' texts by their IDs."""
    return {
        kind: {str(i): printable(vocabulary.tokens[i]) for i in ids.tolist()}
        for kind, ids in lists.items()
    }


def example(vocabulary: Vocabulary, i: int, uses: Array) -> dict[str, Any]:
    token = vocabulary.tokens[i]
    return {"id": i, "token": printable(token), "bytes": len(token), "uses": int(uses[i])}


def _count_in_each(rows: Ragged, is_counted: Array) -> Array:
    return np.diff(offsets_of(is_counted)[rows.offsets])


def _ends_inside_a_character(tokens: Ragged) -> Array:
    """For each token, whether it ends in the middle of a UTF-8 character."""
    announced = np.repeat([1, 0, 1, 2, 3, 4, 1], [0x80, 0x40, 2, 30, 16, 5, 11])
    is_inside, is_open = np.zeros(len(tokens), bool), np.ones(len(tokens), bool)
    for back in (1, 2, 3):
        is_open &= tokens.lengths >= back
        size = announced[tokens.values[np.maximum(tokens.offsets[1:] - back, 0)]]
        is_inside |= is_open & (size > back)
        is_open &= size == 0
    return is_inside


def _unreachable(vocabulary: Vocabulary, encoder: Encoder, kinds: Array, uses: Array) -> Array:
    tokens, is_unreachable = vocabulary.tokens, np.zeros(len(vocabulary), bool)
    if vocabulary.pipeline.model.has_affixes:  # A token's text alone is then another token's.
        return is_unreachable
    for i in np.flatnonzero(kinds == FALLBACK):
        is_unreachable[i] = tokens[i].isascii() and tokens[i] in vocabulary.ids
    is_doubted = np.isin(kinds, ORDINARY) & (uses == 0)
    is_doubted[list(vocabulary.added_ids.values())] = False
    alone = encoder.encode(Batch(vocabulary.spelled.where(is_doubted), ()))
    is_doubted[is_doubted] = ~_are_themselves(alone, np.flatnonzero(is_doubted))
    # No merge crosses a token's ends. So if its own bytes do not merge into it, nothing does.
    ids = np.flatnonzero(is_doubted)
    is_made = _are_themselves(encoder.encode_pretokens(vocabulary.spelled.where(is_doubted)), ids)
    is_unreachable[ids[~is_made]] = True
    # Where the split cuts part of a character depends on the rest of that character.
    whole = [i for i in ids[is_made].tolist() if _is_utf8(tokens[i])]
    is_cut, merges = np.zeros(len(vocabulary), bool), vocabulary.merges
    is_cut[_in_no_pretoken(whole, tokens, encoder)] = True
    while is_cut.any():  # `std:` fits a pre-token after all, if it is a step to `std::`.
        is_live = ~(is_unreachable | is_cut)[merges.token]
        steps = np.append(merges.left[is_live], merges.right[is_live])
        if not is_cut[steps].any():
            break
        is_cut[steps] = False
    return (is_unreachable | is_cut) & (uses == 0)


def _are_themselves(rows: Ragged, ids: Array) -> Array:
    return (rows.lengths == 1) & (np.append(rows.values, 0)[rows.offsets[:-1]] == ids)


def _is_utf8(token: bytes) -> bool:
    return token.decode(errors="ignore").encode() == token


def _in_no_pretoken(ids: list[int], tokens: list[bytes], encoder: Encoder) -> list[int]:
    """The IDs whose token the pipeline cuts or rewrites, whichever neighbours are tried."""
    for before, after in product(map(str.encode, _BEFORE), map(str.encode, _AFTER)):
        if not ids:
            break
        found = encoder.splitter.pretokens(
            Ragged.of_bytes([before + tokens[i] + after for i in ids])
        )
        pretokens = found.rows().to_bytes()
        ids = [
            i
            for i, (first, stop) in zip(ids, pairwise(found.firsts.tolist()), strict=True)
            if not any(tokens[i] in pretoken for pretoken in pretokens[first:stop])
        ]
    return ids
