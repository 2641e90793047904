"""The figures that say what an extension changed, and what it gained over its base."""

from typing import Any

import numpy as np

from bpestage.adapting.changes import recut_share
from bpestage.adapting.id_map import IdMap
from bpestage.core.arrays import Array
from bpestage.evaluation.report.figures import ratio
from bpestage.evaluation.report.health import example
from bpestage.evaluation.report.text import Text
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import LEARNED
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.pruning import without

_EXAMPLES = 24
_SHARES = (0, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # Of the learned tokens, for the curve.


def extension(ids: IdMap, text: Text) -> dict[str, Any]:
    before, after = (Encoder(each).encode(text.batch) for each in (ids.old, ids.new))
    learned, gains = _in_order_of_learning(ids), {}
    for n in sorted({round(share * len(learned)) for share in _SHARES}):
        fewer = without(ids.new, sorted(learned[n:]), closes_gaps=False)
        lengths = Encoder(fewer).encode(text.batch).lengths
        gains[n] = {
            name: ratio(before.lengths[part.documents].sum(), lengths[part.documents].sum())
            for name, part in text.parts.items()
        }
    return {
        "added": _tokens(ids.new, ids.added, after.values),
        "dropped": _tokens(ids.old, ids.removed, before.values),
        "moved": len(ids.moved),
        "recut_share": recut_share(ids, text.batch.documents),
        "lost_bytes": {
            name: Encoder(each).lost_bytes(text.batch, tokens.values)
            for name, each, tokens in [("base", ids.old, before), ("new", ids.new, after)]
        },
        "gain_by_added_tokens": {
            name: [(n, by_part[name]) for n, by_part in gains.items()] for name in text.parts
        },
    }


def _tokens(vocabulary: Vocabulary, ids: list[int], encoded: Array) -> dict[str, Any]:
    """Summarize some tokens, with those that the text uses most as the examples."""
    uses = np.bincount(encoded, minlength=len(vocabulary))
    commonest = sorted(ids, key=lambda i: -uses[i])[:_EXAMPLES]
    return {
        "count": len(ids),
        "used": int(np.count_nonzero(uses[ids])),
        "share_of_text": ratio(uses[ids].sum(), len(encoded)),
        "examples": [example(vocabulary, i, uses) for i in commonest],
    }


def _in_order_of_learning(ids: IdMap) -> list[int]:
    """The tokens that the extension learned. A pruned token that it learned again is among them."""
    made = list(dict.fromkeys(ids.new.merges.token.tolist()))
    added = {i for i in ids.added if ids.new.kinds[i] == LEARNED}
    first = next((at for at, i in enumerate(made) if i in added), len(made))
    merged = [i for i in made[first:] if ids.new.kinds[i] == LEARNED]
    # The characters that a SentencePiece base lacked come first, and no merge makes them.
    return [*sorted(added.difference(made)), *merged]
