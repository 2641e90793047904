"""What the playground's page asks about one tokenizer. Each answer is ready for JSON."""

from typing import Any

from bpestage.bpe.merges import merge_steps
from bpestage.cli.explanations import MAX_PRETOKEN_BYTES
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.core.display import printable
from bpestage.core.lazy import cached_property
from bpestage.corpus.batches import Batch
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.vocabulary import Vocabulary

MOST_TOKENS = 5000  # A browser is slow to draw more. All the tokens are still counted.
MOST_MATCHES = 60


class Explorer:
    def __init__(self, name: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.facts = {"name": name, "size": len(vocabulary), "split": vocabulary.pipeline.label}
        self._encoders = {each: Encoder(vocabulary, allow_special=each) for each in (False, True)}

    def encode(self, text: bytes, allow_special: bool) -> dict[str, Any]:
        """The number of tokens, and the ID and the text of the first ones."""
        ids = self._encoders[allow_special].encode(Batch(Ragged.single(as_bytes(text)), ())).values
        tokens = self.vocabulary.tokens
        shown = [
            [i, tokens[i].decode(errors="backslashreplace")] for i in ids[:MOST_TOKENS].tolist()
        ]
        return {"count": len(ids), "tokens": shown}

    def explain(self, token: int) -> dict[str, Any]:
        """A token, with the merges that make it in their order.

        No merge inside a token reaches across its ends, so the surrounding text does not matter.
        """
        vocabulary, merges = self.vocabulary, self.vocabulary.merges
        spelled, ranks = vocabulary.tokens[token], list[int]()
        if len(merges) and len(spelled) <= MAX_PRETOKEN_BYTES:
            symbols = self._unmerged.encode_pretokens(Ragged.of_bytes([spelled])).values
            applied, merged = merge_steps(symbols.tolist(), self._ranks)
            ranks = list(dict.fromkeys(applied)) if merged == [token] else []
        steps = [
            {
                "rank": rank,
                "count": int(merges.count[rank]),
                "tokens": [
                    self._named(each[rank]) for each in (merges.left, merges.right, merges.token)
                ],
            }
            for rank in ranks
        ]
        return {"token": self._named(token), "kind": vocabulary.kinds[token], "merges": steps}

    def search(self, query: bytes) -> dict[str, Any]:
        """The tokens that contain the query, shortest first. A number also finds that ID."""
        tokens = self.vocabulary.tokens
        found = [i for i, token in enumerate(tokens) if query in token]
        found.sort(key=lambda i: len(tokens[i]))
        if query.isdigit() and len(query) < 10 and int(query) < len(tokens):
            found = list(dict.fromkeys([int(query), *found]))
        return {"count": len(found), "tokens": list(map(self._named, found[:MOST_MATCHES]))}

    def _named(self, token: Any) -> tuple[int, str]:
        return int(token), printable(self.vocabulary.tokens[token])

    @cached_property
    def _unmerged(self) -> Encoder:
        return Encoder(self.vocabulary.unmerged())

    @cached_property
    def _ranks(self) -> Any:
        return self.vocabulary.merges.ranks()
