"""What the playground's page asks about one tokenizer. Each answer is ready for JSON.

Tokens are drawn here, as for a report, so the answers' HTML has every text escaped.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from markupsafe import Markup

from bpestage.cli.explanations import MAX_PRETOKEN_BYTES, Cell, Explainer, Id, Steps, explainer_of
from bpestage.core.arrays import Ragged, as_bytes
from bpestage.core.display import counted, from_printable
from bpestage.core.lazy import cached_property
from bpestage.corpus.batches import Batch
from bpestage.evaluation.report import drawing
from bpestage.evaluation.report.losses import lost_bytes, lost_characters
from bpestage.text.model_settings import BPE, METASPACE, ModelSettings
from bpestage.tokenizer.encoder import Encoder
from bpestage.tokenizer.token_kinds import ORDINARY
from bpestage.tokenizer.vocabulary import Vocabulary

MOST_MATCHES = 60

_MOST_LOST_CHARACTERS = 24
_NEIGHBOURS = 100  # How many tokens on each side are explained with a token of a long pre-token.


class Explorer:
    def __init__(self, name: str, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        facts = f"{counted(len(vocabulary), 'ID')}, {vocabulary.pipeline.description}"
        self.facts = {"name": name, "facts": facts}
        self._encoders = {each: Encoder(vocabulary, allow_special=each) for each in (False, True)}

    def ids(self, text: bytes, allow_special: bool) -> list[int]:
        return self._encoders[allow_special].encode(_batch(text)).values.tolist()

    def encode(self, text: bytes, allow_special: bool, most: int) -> dict[str, Any]:
        """The number of tokens, the first `most` of them, and what is lost of the text."""
        encoder, batch, tokens = self._encoders[allow_special], _batch(text), self.vocabulary.tokens
        encoded = encoder.encode(batch)
        ids = encoded.values
        # The drawing does not end inside a character.
        rest = (tokens[i][:1] for i in ids[most : most + 3].tolist())
        most += next((n for n, byte in enumerate(rest) if not b"\x80" <= byte < b"\xc0"), 3)
        shown, in_text = ids[:most].tolist(), self.vocabulary.pipeline.model.in_text
        return {
            "count": len(ids),
            "ids": shown,
            "tokens": drawing.run_of([(i, in_text(tokens[i])) for i in shown]),
            "loss": self._loss(encoder, batch, encoded),
        }

    def explain(self, text: bytes, allow_special: bool, place: int) -> str:
        """How the text came to its token number `place`."""
        encoder = self._encoders[allow_special]
        found = encoder.splitter.pretokens(_batch(text).documents)
        rows = encoder.encode_each(found)
        token, number = int(rows.values[place]), np.searchsorted(rows.offsets, place, "right") - 1
        # No merge inside a token reaches across its ends, so in BPE its neighbours do not matter.
        if self.vocabulary.pipeline.model.algorithm == BPE or number in found.added:
            return self.explain_alone(token)
        start, stop = rows.offsets[number : number + 2]
        first, last = max(start, place - _NEIGHBOURS), min(stop, place + _NEIGHBOURS)
        pretoken, ids = found.rows()[int(number)].tobytes(), rows.values[first:last].tolist()
        html = self._explanation(token, self._explainer.steps(pretoken, ids), place - first + 1)
        note = Markup("<p>These are {} of the pre-token's {} tokens.</p>")
        return html + note.format(len(ids), stop - start) * bool(len(ids) < stop - start)

    def explain_alone(self, token: int) -> str:
        spelled, is_ordinary = (
            self.vocabulary.tokens[token],
            self.vocabulary.kinds[token] in ORDINARY,
        )
        if not is_ordinary or len(spelled) > MAX_PRETOKEN_BYTES:
            return self._explanation(token, Steps([]))
        ids = self._encoders[False].encode_pretokens(Ragged.of_bytes([spelled])).values
        return self._explanation(token, self._explainer.steps(spelled, ids.tolist()))

    def search(self, query: bytes) -> dict[str, Any]:
        """The tokens that contain the query, shortest first. A number also finds that ID."""
        tokens, number = self.vocabulary.tokens, query.strip()
        found = {i for each in _readings(query) for i, token in enumerate(tokens) if each in token}
        found |= {self.vocabulary.ids.get(_named_by(query), -1)} - {-1}
        ordered = sorted(found, key=lambda i: (len(tokens[i]), i))
        if number.isdigit() and len(number) < 10 and int(number) < len(tokens):
            ordered = list(dict.fromkeys([int(number), *ordered]))
        match = Markup('<span class="match">{}<small>{}</small></span> ')
        drawn = (match.format(self._cell(Id(i)), i) for i in ordered[:MOST_MATCHES])
        return {"count": len(ordered), "tokens": "".join(drawn)}

    def _loss(self, encoder: Encoder, batch: Batch, ids: Ragged) -> str:
        if not (n_bytes := lost_bytes(self.vocabulary, encoder, batch, ids)):
            return ""
        lost = lost_characters(self.vocabulary, batch, ids)
        if not lost:
            return f"Decoding adds {counted(n_bytes, 'byte')} to the text."
        shown = lost[:_MOST_LOST_CHARACTERS] + "…" * (len(lost) > _MOST_LOST_CHARACTERS)
        return f"Loses or rewrites {counted(n_bytes, 'byte')}: {drawing.characters(shown)}"

    def _explanation(self, token: int, steps: Steps, own_row: int = -1) -> str:
        heading = Markup("<p>{} is ID {} ({}).</p>")
        rows = [
            Markup("").join(
                Markup('<{0} class="{1}">{2}</{0}>').format(
                    "td" if number else "th", "number" * (i in steps.right), self._cell(cell)
                )
                for i, cell in enumerate(row)
            )
            for number, row in enumerate(steps.rows)
        ]
        line = Markup('<tr class="{}">{}</tr>')
        lines = (line.format("own" * int(n == own_row), row) for n, row in enumerate(rows))
        table = Markup("<table>{}</table>").format(Markup("").join(lines))
        return heading.format(self._cell(Id(token)), token, self.vocabulary.kinds[token]) + table

    def _cell(self, cell: Cell) -> str:
        if isinstance(cell, tuple):
            return Markup(" + ").join(map(self._cell, cell))
        if isinstance(cell, Id):
            return drawing.single((cell, self.vocabulary.tokens[cell]))
        return (
            drawing.characters(cell.decode(errors="surrogateescape"))
            if isinstance(cell, bytes)
            else cell
        )

    @cached_property
    def _explainer(self) -> Explainer:
        return explainer_of(self.vocabulary)


def _batch(text: bytes) -> Batch:
    return Batch(Ragged.single(as_bytes(text)), ())


def _named_by(query: bytes) -> bytes:
    """The bytes that the query spells in GPT-2's alphabet, where Ð is the byte d0."""
    return ModelSettings().bytes_of(query.decode(errors="replace"))


def _readings(query: bytes) -> set[bytes]:
    r"""The bytes that a query may mean: itself, its escapes such as \xd0, or a name like Ġhello."""
    text = query.decode(errors="surrogateescape")
    readings = {query, from_printable(text), query.replace(METASPACE.encode(), b" ")}
    named = _named_by(query)
    with suppress(UnicodeDecodeError):  # A plain é is the letter, and not GPT-2's name for a byte.
        if max(text, default="") > "\xff" or named.decode():
            readings.add(named)
    return readings
