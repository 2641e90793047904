"""Puts added tokens into a definition, whichever file or argument lists them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.lazy import cached_property
from bpestage.exchange.definition import Definition, Rows, check_id, unsupported
from bpestage.text.model_settings import BPE, MARKED, METASPACE
from bpestage.text.pipeline import EVERY, AddedToken
from bpestage.tokenizer.token_kinds import ADDED, NAMED, ORDINARY, RESERVED, SPECIAL

_FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")


def added_token(entry: Mapping[str, Any]) -> AddedToken:
    """Read an added token as tokenizer.json and tokenizer_config.json describe one."""
    return AddedToken(entry["content"], **{flag: bool(entry.get(flag)) for flag in _FLAGS})


class Additions:
    """Adds tokens to a definition one at a time. `definition()` returns the result."""

    def __init__(self, definition: Definition) -> None:
        self._definition, self._pipeline = definition, definition.pipeline
        self._rows = Rows(definition.tokens, definition.kinds)
        self._new_ids: dict[str, int] = {}
        self.tokens = {token.content: token for token in self._pipeline.added}

    def is_free(self, i: int) -> bool:
        row = self._rows.get(i)
        return row is None or row[1] == RESERVED

    def add(self, token: AddedToken, i: int | None = None) -> None:
        """Add a token at ID `i`.

        Without `i`, it keeps its existing ID, or else follows the last.
        """
        name = token.content
        self._check_spaces(token)
        if i is None or not self._holds(check_id(name, i), name):
            i = self._place(name, i)
        if not self._stays_ordinary(token, i):
            self._rows.put(i, name.encode(), SPECIAL if token.special else ADDED)
        self.tokens[name] = token

    def definition(self) -> Definition:
        tokens, kinds = self._rows.filled()
        pipeline = replace(self._pipeline, added=tuple(self.tokens.values()))
        return replace(self._definition, tokens=tokens, kinds=kinds, pipeline=pipeline)

    def _holds(self, i: int, name: str) -> bool:
        spelling, kind = self._rows.get(i) or (None, "")
        return spelling == (name.encode() if kind in NAMED else self._pipeline.model.bytes_of(name))

    def _place(self, name: str, wanted: int | None) -> int:
        own = self._id_of(name)
        if wanted not in (None, own) and (own is not None or not self.is_free(wanted or 0)):
            fault = "is taken" if own is None else f"differs from its ID {own}"
            raise InputError(f"the ID {wanted} of token {excerpt(name)} {fault}")
        place = next(i for i in (own, wanted, len(self._rows)) if i is not None)
        self._new_ids[name] = place
        return place

    def _id_of(self, name: str) -> int | None:
        merges = self._definition.merges
        if name in self._new_ids or (merges and name not in self.tokens):
            # A tokenizer.json has an index of its names, which spares building one.
            return self._new_ids.get(name, merges.ids.get(name) if merges else None)
        return self._named_ids.get(
            name.encode(), self._ids.get(self._pipeline.model.bytes_of(name))
        )

    def _stays_ordinary(self, token: AddedToken, i: int) -> bool:
        """Whether the added token at ID `i` stays an ordinary token of the model as well.

        An added token that is spelled like a model token shares that token's ID. A special token is
        taken out of the model, unless it is a single character or a merge may make it.
        """
        row, merges, name = self._rows.get(i), self._definition.merges, token.content
        if row is None or row[1] not in ORDINARY:
            return False
        if not token.special or len(name) == 1:
            return True
        return merges.can_make(name) if merges else self._pipeline.model.algorithm == BPE

    def _check_spaces(self, token: AddedToken) -> None:
        """Refuse a normalized added token that takes spaces, in a character-level tokenizer.

        After normalizing, we treat a space and the metaspace sign as equal, and the tokenizers
        library may not.
        """
        pipeline, name = self._pipeline, token.content
        holds_space = pipeline.prefix != EVERY and not {" ", METASPACE}.isdisjoint(name)
        takes_spaces = token.lstrip or token.rstrip or holds_space
        is_marked = pipeline.model.spelling == MARKED and not pipeline.marks_spaces_late
        if is_marked and token.normalized and takes_spaces:
            raise unsupported(
                f"on characters, the normalized added token {excerpt(name)}, which takes spaces,"
            )

    @cached_property
    def _ids(self) -> dict[bytes, int]:
        return self._rows.ids_of(ORDINARY)

    @cached_property
    def _named_ids(self) -> dict[bytes, int]:
        return self._rows.ids_of(NAMED)
