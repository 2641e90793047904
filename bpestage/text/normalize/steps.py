"""Compiles a pipeline's normalizers, which are written as in a tokenizer.json."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from bpestage.corpus.batches import Cuts
from bpestage.text.normalize.edits import Edits
from bpestage.text.normalize.forms import normalizer
from bpestage.text.normalizer_settings import FORMS, pattern_of, rules_of
from bpestage.text.splitting.pretokens import Pretokens, Workspace
from bpestage.text.unicode.sets import CodeSet, named


class Normalizer(Protocol):
    def edits(self, pretokens: Pretokens, workspace: Workspace, /) -> Edits:
        """Find the edits in each pre-token but the added tokens."""

    def cuts_before(self, cuts: Cuts) -> Cuts:
        """Where a text can be cut before this step, given where it can be cut afterwards."""


def compiled(step: Mapping[str, Any]) -> Iterator[Normalizer]:
    if step["type"] in FORMS:
        yield normalizer(step["type"].lower())
    elif step["type"] == "Precompiled":
        from bpestage.text.normalize.precompiled import Precompiled

        yield Precompiled(*rules_of(step), "spared" not in step, step.get("spared", ()))
    elif step["type"] in ("Replace", "Strip", "Prepend", "AppendSpace"):
        yield _rewriting(step)
    else:
        yield from _character_maps(step)


def _rewriting(step: Mapping[str, Any]) -> Normalizer:
    from bpestage.text.normalize.rewriting import AppendSpace, Prepend, Replace, Strip

    if step["type"] == "Replace":
        return Replace(pattern_of(step), step["content"].encode())
    if step["type"] == "Strip":
        return Strip.of(*(_stripped(step[side]) for side in ("strip_left", "strip_right")))
    return Prepend(step["prepend"].encode()) if step["type"] == "Prepend" else AppendSpace()


def _stripped(setting: bool | str) -> CodeSet:
    return named("White_Space") if setting is True else CodeSet.of(setting or "")


def _character_maps(step: Mapping[str, Any]) -> Iterator[Normalizer]:
    from bpestage.text.normalize.character_maps import CharacterMap
    from bpestage.text.unicode.normalizers import characters_of, lower_cases

    def sets(name: str, is_wanted: bool = True) -> list[CodeSet]:
        return [characters_of(name)] if is_wanted else []

    if step["type"] == "Lowercase":
        yield CharacterMap.of(lower_cases())
    elif step["type"] == "StripAccents":
        yield CharacterMap.of(dropped=sets("marks"))
    elif step["type"] == "Nmt":
        yield CharacterMap.of(blanked=sets("nmt_spaces"), dropped=sets("nmt_controls"))
    else:
        cleans, lowers = step["clean_text"], step["lowercase"]
        strips_accents = lowers if step.get("strip_accents") is None else step["strip_accents"]
        yield CharacterMap.of(
            padded=sets("bert_chinese", step["handle_chinese_chars"]),
            blanked=sets("bert_spaces", cleans),
            dropped=sets("bert_controls", cleans),
        )
        if strips_accents:
            yield normalizer("nfd")
        if strips_accents or lowers:
            accents = sets("bert_accents", strips_accents)
            yield CharacterMap.of(lower_cases() if lowers else {}, dropped=accents)
