"""The pipeline: everything that a tokenizer does to text besides merging, as one value."""

import codecs
import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.kinds import Choice, ListOf, Whole
from bpestage.core.options import Options, option
from bpestage.core.strings import byte_alphabet, utf8
from bpestage.text.splits import DEFAULT, REGEX, Split, SplitStep

NORMAL_FORMS = ("nfc", "nfkc")
# Which stretches of text between added tokens get a space in front. EVERY: all of them. MISSING:
# those that do not start with a space. FIRST: a document's first, if it does not start with one.
EVERY, MISSING, FIRST = PREFIXES = "every", "missing", "first"
METASPACE = "\u2581"  # How a character-level tokenizer writes a space.
TO_BYTES = codecs.charmap_build(byte_alphabet())

# With no split, SentencePiece still learns only within words.
_WORDS = r" *[\p{L}\p{M}]+| *[^\s\p{L}\p{M}\p{N}]+| +|[\s\S]"


@dataclass(frozen=True, kw_only=True)
class PipelineOptions(Options):
    split: Any = option(
        ListOf(SplitStep(), may_be_empty=False),
        help="The pattern that cuts text into pre-tokens. A list of patterns is applied in turn.",
        shown_default=f"{DEFAULT}, but an extended or loaded tokenizer keeps its own",
        flag=None,  # `--split` and `--regex` fill the list together.
    )
    digits: int | None = option(
        Whole(1, 3),
        help="The most digits in a pre-token, under cl100k and o200k.",
        shown_default="3",
    )
    normalize: str | None = option(
        Choice(*NORMAL_FORMS),
        help="The Unicode normal form that text is brought into before the split.",
        shown_default="not set, but an extended or loaded tokenizer keeps its own",
    )


@dataclass(frozen=True)
class AddedToken:
    """A token that is found in the text before the text is split."""

    content: str
    special: bool = True  # It is found only under `allow_special`.
    lstrip: bool = False  # It swallows the whitespace before it.
    rstrip: bool = False  # It swallows the whitespace after it.
    single_word: bool = False  # It is not matched next to a word character.
    normalized: bool = False  # It is matched in normalized text, after the other added tokens.


@dataclass(frozen=True)
class Pipeline:
    added: tuple[AddedToken, ...] = ()
    normalize: str = ""
    prefix: str = ""
    split: Split = field(default_factory=lambda: Split("none"))
    characters: bool = False  # Merging starts from characters, as in SentencePiece, not from bytes.
    # The token for text that no other token covers. Without it, such text is dropped.
    unknown: str = ""
    fuses_unknown: bool = False  # A run of unknown text becomes a single unknown token.
    whole_pieces: bool = False  # A pre-token that equals a token gets its ID without any merging.
    template: Mapping[str, Any] | None = None  # tokenizer.json's post_processor.
    # Other tools' settings that do not affect our IDs. They are written back on export.
    kept: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.normalize not in ("", *NORMAL_FORMS):
            raise InputError(f"normalize: expected nfc or nfkc, found {excerpt(self.normalize)}")
        if self.prefix not in ("", *PREFIXES):
            raise InputError(f"no such prefix as {excerpt(self.prefix)}")

    @property
    def specials(self) -> list[str]:
        return [token.content for token in self.added if token.special]

    @property
    def strips_space(self) -> bool:
        """Whether decoding drops a leading space, to undo the one that encoding put there."""
        return self.kept.get("strips_space", bool(self.characters and self.prefix))

    def stripping_space(self, strips: bool) -> "Pipeline":
        if strips == self.strips_space:
            return self
        return replace(self, kept={**self.kept, "strips_space": strips})

    def bytes_of(self, name: str) -> bytes:
        """The bytes of the ordinary token that a tokenizer.json spells as `name`."""
        if self.characters:
            return utf8(name.replace(METASPACE, " "))
        try:
            return codecs.charmap_encode(name, "strict", TO_BYTES)[0]
        except UnicodeEncodeError:
            return utf8(name)

    @property
    def signature(self) -> str:
        """A string that tells how a table of counts was split.

        For a single split without a normal form, it is the pattern itself.
        """
        if not (self.split.earlier or self.normalize):
            return self.split.pattern
        return json.dumps([self.normalize, *(step.pattern for step in self.split.steps)])

    @property
    def label(self) -> str:
        return (
            f"{self.split.label} after {self.normalize.upper()}"
            if self.normalize
            else self.split.label
        )

    def with_specials(self, names: Iterable[str]) -> "Pipeline":
        known = {token.content for token in self.added}
        new = [AddedToken(name) for name in names if name not in known]
        return replace(self, added=(*self.added, *new))

    def changed(self, options: "PipelineOptions") -> "Pipeline":
        """Return a copy in which the given options replace this pipeline's own settings."""
        new = self.split if options.split is None else Split.of_setting(options.split)
        new = new if options.digits is None else new.with_digits(options.digits)
        if self.characters and new != self.split:
            raise InputError("split: a tokenizer that merges characters keeps its own")
        form = options.normalize or self.normalize
        return replace(self, split=new, normalize=form)

    def configured(self, settings: Mapping[str, Any]) -> "Pipeline":
        """Return a copy that also keeps these settings for tokenizer_config.json."""
        config = {**self.kept.get("config", {}), **settings}
        return replace(self, kept={**self.kept, "config": config}) if settings else self

    def without_specials(self) -> "Pipeline":
        return replace(self, added=tuple(token for token in self.added if not token.special))

    def for_counting(self) -> "Pipeline":
        """Return a copy with only the settings that decide the pre-tokens to learn from.

        Pipelines that cut text in the same way then share their counts.
        """
        is_unsplit = self.characters and self.split == Split("none")
        return Pipeline(
            added=tuple(sorted(self.added, key=lambda token: token.content)),
            normalize=self.normalize,
            prefix=self.prefix,
            split=Split(REGEX, _WORDS) if is_unsplit else self.split,
            characters=self.characters,
        )

    def identity(self, specials: Mapping[str, int]) -> list[Any]:
        """List the settings that decide a text's IDs.

        Datasets record a digest of this list, so its form must not change once it is released.
        """
        stripping = [token.content for token in self.added if token.lstrip]
        first_format = [self.split.pattern, specials, self.whole_pieces, stripping]
        later = [
            bool(self.split.earlier),
            self.normalize,
            self.prefix,
            self.characters,
            self.unknown,
        ]
        if not any(later) and all(
            t.special and not (t.rstrip or t.single_word) for t in self.added
        ):
            return first_format
        added = sorted(map(astuple, self.added))
        return [*first_format[:3], self.signature, *later, self.fuses_unknown, added]

    def to_json(self) -> dict[str, Any]:
        added = [vars(token) for token in self.added]
        return {**vars(self), "added": added, "split": self.split.to_json()}

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Pipeline":
        added = tuple(AddedToken(**token) for token in data["added"])
        return cls(**{**data, "added": added, "split": Split.of_json(data["split"])})

    @classmethod
    def of_format_1(cls, data: Mapping[str, Any], specials: Iterable[str]) -> "Pipeline":
        """Build the pipeline from what format version 1 kept in vocab.parquet and in pickles."""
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
