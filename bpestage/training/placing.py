"""Puts new special tokens at reserved IDs of a base."""

from dataclasses import replace

from bpestage.core.errors import InputError, excerpt
from bpestage.tokenizer.token_kinds import SPECIAL
from bpestage.tokenizer.vocabulary import Vocabulary
from bpestage.training.learning import Learning


def with_placed(base: Vocabulary, learning: Learning) -> Vocabulary:
    """Return the base with each token of `learning.placed` at its ID, in place of a spare token."""
    for name in learning.named_spares:
        if name not in base.added_ids:
            raise InputError(
                f"an earlier version gave the ID of {excerpt(name)} to another token; choose"
                " another name"
            )
    placed = {name: i for name, i in learning.placed.items() if base.specials.get(name) != i}
    if not placed:
        return base
    tokens, kinds = base.tokens[:], base.kinds[:]
    reserved = base.reserved_ids([*learning.role_tokens, *learning.templates])
    for name, i in placed.items():
        fault = _why_not(base, name, i, reserved)
        if not fault and tokens[i] != base.tokens[i]:
            fault = f"{excerpt(tokens[i].decode())} is given that ID too"
        if fault:
            raise InputError(f"special_tokens: {excerpt(name)} cannot take the ID {i}: {fault}")
        tokens[i], kinds[i] = name.encode(), SPECIAL
    replaced = set(placed.values())
    added = tuple(t for t in base.pipeline.added if base.added_ids[t.content] not in replaced)
    pipeline = replace(base.pipeline, added=added).with_specials(placed)
    return replace(base, tokens=tokens, kinds=kinds, pipeline=pipeline)


def _why_not(base: Vocabulary, name: str, i: int, reserved: set[int]) -> str | None:
    own = base.named_ids.get(name, base.ids.get(name.encode()))
    if own is not None:
        return f"the base has this token already, at the ID {own}"
    if i in reserved:
        return None
    if i in base.reserved_ids(users=()):
        return f"a role or a template uses its token {excerpt(base.tokens[i].decode())}"
    if reserved:
        return f"that ID is not reserved in the base, whose first reserved ID is {min(reserved)}"
    return "the base has no reserved IDs; list the token without an ID to append it"
