"""Finds the identifiers in a text's code, and what each costs under a tokenizer."""

from typing import Any, NamedTuple

import numpy as np

from bpestage.core.arrays import Array, Ragged, offsets_of
from bpestage.core.display import printable
from bpestage.text.counts.counter import Counter, table_of, values_of
from bpestage.text.splitting.pretokens import Pretokens
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.design.identifiers import commonest, identifiers_in

_COUNTED, _LISTED = 3000, 15
_IN_WORD = np.array([bytes([b]).isalnum() or b == ord("_") or b >= 0x80 for b in range(256)])


class Identifiers(NamedTuple):
    """The commonest identifiers of a text, and where they stand."""

    names: list[str]
    numbers: Array  # For each occurrence, its name's index,
    spans: Array  # and its start and end in the joined documents.

    @classmethod
    def of(cls, documents: Ragged, is_code: Array) -> "Identifiers":
        """`is_code` marks the bytes to search."""
        in_word = is_code & _IN_WORD[documents.values] if is_code.any() else is_code
        goes_on = np.append(False, in_word) & np.append(in_word, False)  # From the byte before.
        goes_on[documents.offsets] = False
        starts, lasts = (
            np.flatnonzero(in_word & ~goes_on[:-1]),
            np.flatnonzero(in_word & ~goes_on[1:]),
        )
        spans = np.column_stack([starts, lasts + 1])
        if not len(spans):
            return cls([], starts, spans)
        words, counter = (
            Ragged(documents.values[in_word], offsets_of(lasts + 1 - starts)),
            Counter(),
        )
        counter.add(Pretokens.of_rows(words))
        names = [name for name, _ in commonest(identifiers_in(counter.counts()), _COUNTED)]
        table = table_of(Ragged.of_bytes([name.encode() for name in names]), np.arange(len(names)))
        numbers = values_of(table, words)
        return cls(names, numbers[numbers >= 0], spans[numbers >= 0])

    def costliest(self, vocabulary: Vocabulary, ids: Array, starts: Array) -> list[dict[str, Any]]:
        """Those that take the most tokens beyond one each. `starts` says where each ID starts."""
        firsts = np.maximum(np.searchsorted(starts, self.spans[:, 0], "right") - 1, 0)
        n_extra = np.maximum(np.searchsorted(starts, self.spans[:, 1]) - firsts - 1, 0)
        totals, rows = np.bincount(self.numbers, n_extra), []
        for number in np.argsort(-totals, kind="stable")[: min(_LISTED, np.count_nonzero(totals))]:
            own = np.flatnonzero(self.numbers == number)
            cut = own[n_extra[own] > 0]
            usual = cut[np.argmax(n_extra[cut] == np.bincount(n_extra[cut]).argmax())]
            example = ids[firsts[usual] :][: n_extra[usual] + 1].tolist()
            rows.append(
                {
                    "identifier": self.names[number],
                    "count": len(own),
                    "extra_tokens": int(totals[number]),
                    "tokens": [printable(vocabulary.tokens[i]) for i in example],
                    "ids": example,
                }
            )
        return rows
