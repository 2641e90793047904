"""All that a tokenizer does to text besides merging, as one value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bpestage.errors import InputError, excerpt
from bpestage.inputs.splits import Split


@dataclass(frozen=True)
class AddedToken:
    """A token that is found in the text before the text is split."""

    content: str
    lstrip: bool = False  # It swallows the whitespace before it.


@dataclass(frozen=True)
class Pipeline:
    added: tuple[AddedToken, ...] = ()
    split: Split = field(default_factory=lambda: Split("none"))
    whole_pieces: bool = False  # A piece that equals a token gets its ID without any merging.
    template: Mapping[str, Any] | None = None  # tokenizer.json's post_processor.
    # Settings of other tools that change no ID of ours, and are handed back on export.
    kept: Mapping[str, Any] = field(default_factory=dict)

    @property
    def specials(self) -> list[str]:
        return [token.content for token in self.added]

    def with_specials(self, names: Iterable[str]) -> "Pipeline":
        known = {token.content for token in self.added}
        new = [AddedToken(name) for name in names if name not in known]
        return replace(self, added=(*self.added, *new))

    def cutting(self) -> "Pipeline":
        """Only what decides the pieces, so that pipelines that cut alike share their counts."""
        return Pipeline(tuple(sorted(self.added, key=lambda token: token.content)), self.split)

    def identity(self, ids: Mapping[str, int]) -> list[Any]:
        """What decides a text's IDs. Datasets name its digest, so released forms never change."""
        stripping = [token.content for token in self.added if token.lstrip]
        return [self.split.pattern, ids, self.whole_pieces, stripping]

    def to_json(self) -> dict[str, Any]:
        added = [vars(token) for token in self.added]
        return {**vars(self), "added": added, "split": self.split.to_json()}

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Pipeline":
        added = tuple(AddedToken(**token) for token in data["added"])
        return cls(**{**data, "added": added, "split": Split.of_json(data["split"])})

    @classmethod
    def of_format_1(cls, data: Mapping[str, Any], specials: Iterable[str]) -> "Pipeline":
        """From what the first format kept in vocab.parquet, and in pickles."""
        stripping = data["imported"].get("lstrip", [])
        names = [*stripping, *(name for name in specials if name not in stripping)]
        return cls(
            added=tuple(AddedToken(name, lstrip=name in stripping) for name in names),
            split=Split.of_pattern(data["pattern"]),
            whole_pieces=data["whole_pieces"],
            template=data["imported"].get("post_processor"),
        )


def unknown_token(key: str, name: str, specials: list[str]) -> InputError:
    known = f"its special tokens are {excerpt(specials, 80)}"
    advice = known if specials else "add it to the tokenizer's `special_tokens`"
    return InputError(f"{key}: {excerpt(name)} is not in the vocabulary; {advice}")
