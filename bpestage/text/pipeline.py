"""The pipeline: all that a tokenizer does to text, as one value. Only its tokens are missing."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError, excerpt
from bpestage.core.kinds import Choice, ListOf, Whole
from bpestage.core.options import Options, option
from bpestage.text.model_settings import ALGORITHMS, BYTES, MARKED, PLAIN, UNIGRAM, ModelSettings
from bpestage.text.normalizer_settings import FORMS
from bpestage.text.splits import DEFAULT, REGEX, Split, SplitStep

NORMAL_FORMS = ("nfc", "nfkc")
# Which stretches of text between added tokens get a space in front. EVERY: all of them. MISSING:
# those that do not start with a space. FIRST: a document's first, if it does not start with one.
EVERY, MISSING, FIRST = PREFIXES = "every", "missing", "first"

# The key of `Pipeline.kept` for the text to which SentencePiece decodes the unknown token.
UNKNOWN_TEXT, DEFAULT_UNKNOWN_TEXT = "unknown_text", " \u2047 "
# The key of `Pipeline.kept` that says that decoding drops a leading metaspace, but no real space.
KEEPS_REAL_SPACE = "keeps_real_space"

# With no split, SentencePiece still learns only within words.
_WORDS = r" *[\p{L}\p{M}]+| *[^\s\p{L}\p{M}\p{N}]+| +|[\s\S]"

# The fields that released digests cover. Never add to these: see `_digested`.
_RELEASED_TOKEN_FIELDS = ("content", "special", "lstrip", "rstrip", "single_word", "normalized")
_RELEASED_MODEL_FIELDS = (
    "algorithm",
    "spelling",
    "unknown",
    "fuses_unknown",
    "whole_pieces",
    "prefix",
    "suffix",
    "max_word_characters",
    "follows_sentencepiece",
)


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
        Choice(*NORMAL_FORMS, "none"),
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
    """A text passes the added tokens, the normalizers, the splits, the model and the template."""

    added: tuple[AddedToken, ...] = ()
    normalizers: tuple[Mapping[str, Any], ...] = ()  # See `normalizer_settings`.
    prefix: str = ""
    split: Split = field(default_factory=lambda: Split("none"))
    early_splits: int = 0  # How many steps of the split come before `prefix` and the metaspaces.
    model: ModelSettings = field(default_factory=ModelSettings)
    template: Mapping[str, Any] | None = None  # tokenizer.json's post_processor.
    # tokenizer.json's decoder, unless decoding only has to undo the spelling and the prefix.
    decoder: Mapping[str, Any] | None = None
    # Other tools' settings that do not affect our IDs. They are written back on export.
    kept: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.prefix not in ("", *PREFIXES):
            raise InputError(f"no such prefix as {excerpt(self.prefix)}")

    @property
    def normal_form(self) -> str:
        """The first normalizer's name, if that is one of `NORMAL_FORMS`."""
        first = self.normalizers[0]["type"].lower() if self.normalizers else ""
        return first if first in NORMAL_FORMS else ""

    @property
    def rewrites(self) -> tuple[Mapping[str, Any], ...]:
        """The normalizers after the `normal_form`."""
        return self.normalizers[bool(self.normal_form) :]

    @property
    def is_lossy(self) -> bool:
        """Whether texts may lose more than their normal form before the model sees them."""
        drops = any(step.drops_gaps for step in self.split.steps)
        return drops or any(step["type"] not in FORMS for step in self.normalizers)

    @property
    def is_one_scan(self) -> bool:
        """Whether one built-in scanner makes all the pre-tokens of an ASCII text."""
        split, *others = self.split.scanned
        return split.name != REGEX and not (others or self.prefix or self.rewrites)

    @property
    def marks_spaces_late(self) -> bool:
        """Whether a metaspace equals a space only after the normalized added tokens are found."""
        prepends = any(step["type"] == "Prepend" for step in self.normalizers)
        is_seen = prepends and not self.model.follows_sentencepiece
        return self.prefix in (MISSING, FIRST) or self.early_splits > 0 or is_seen

    @property
    def needs_sentencepiece(self) -> bool:
        """Whether the tokenizers library could give other IDs, whatever its file says.

        That library breaks some of Unigram's ties otherwise, and applies SentencePiece's rules
        otherwise to combining marks and inside user-defined pieces.
        """
        has_ties = self.model.algorithm == UNIGRAM and self.model.follows_sentencepiece
        return has_ties or any("spared" in step for step in self.normalizers)

    @property
    def user_defined_pieces(self) -> list[str]:
        """The pieces that SentencePiece's rules leave as they are."""
        return [piece for step in self.normalizers for piece in step.get("spared", ())]

    def with_normal_form(self, form: str) -> "Pipeline":
        first = [{"type": form.upper()}] if form else []
        return replace(self, normalizers=(*first, *self.rewrites))

    def with_model(self, **changes: Any) -> "Pipeline":
        return replace(self, model=replace(self.model, **changes))

    @property
    def specials(self) -> list[str]:
        return [token.content for token in self.added if token.special]

    @property
    def strips_space(self) -> bool:
        """Whether decoding drops a leading space, to undo the one that encoding put there."""
        return self.kept.get("strips_space", bool(self.model.characters and self.prefix))

    def stripping_space(self, strips: bool) -> "Pipeline":
        if strips == self.strips_space:
            return self
        return replace(self, kept={**self.kept, "strips_space": strips})

    @property
    def signature(self) -> str:
        """A string that tells how a table of counts was split.

        For a single split without a normalizer, it is the pattern itself.
        """
        later = [digest_value(self._since_format_3)] if self._since_format_3 else []
        if not (self.split.earlier or self.normal_form or later):
            return self.split.pattern
        return json.dumps([self.normal_form, *(step.pattern for step in self.split.steps), *later])

    @property
    def _since_format_3(self) -> list[Any]:
        """What decides the pre-tokens and is new in format 3. It is empty for older pipelines."""
        flags = [[step.drops_gaps, step.over_bytes] for step in self.split.steps]
        is_plain = self.model.spelling == PLAIN
        settings = [list(self.rewrites), flags * any(map(any, flags)), self.early_splits, is_plain]
        return settings if any(settings) else []

    @property
    def label(self) -> str:
        after = ", ".join(step["type"] for step in self.normalizers)
        return f"{self.split.label} after {after}" if after else self.split.label

    @property
    def description(self) -> str:
        """The pipeline for a page's heading, such as "BPE, split by cl100k"."""
        normalized = " after normalizing" if self.normalizers else ""
        return f"{ALGORITHMS[self.model.algorithm]}, {self.split.description}{normalized}"

    def with_specials(self, names: Iterable[str]) -> "Pipeline":
        known = {token.content for token in self.added}
        new = [AddedToken(name) for name in names if name not in known]
        return replace(self, added=(*self.added, *new))

    def changed(self, options: "PipelineOptions") -> "Pipeline":
        """Return a copy in which the given options replace this pipeline's own settings."""
        new = self.split if options.split is None else Split.of_setting(options.split)
        new = new if options.digits is None else new.with_digits(options.digits)
        if (self.model.characters or self.early_splits) and new != self.split:
            raise InputError("split: a tokenizer that merges characters keeps its own")
        form = options.normalize or self.normal_form
        if form == "none":
            for kind in (step["type"] for step in self.rewrites):
                if kind in (*FORMS, "Precompiled"):
                    raise InputError(
                        "normalize: none turns off only a leading NFC or NFKC, and the tokenizer's"
                        f" normalizer {kind} would still apply"
                    )
            form = ""
        return replace(self, split=new).with_normal_form(form)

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
        is_unsplit = self.model.characters and self.split == Split("none")
        return Pipeline(
            added=tuple(sorted(self.added, key=lambda token: token.content)),
            normalizers=self.normalizers,
            prefix=self.prefix,
            split=Split(REGEX, _WORDS) if is_unsplit else self.split,
            early_splits=self.early_splits,
            model=ModelSettings(
                spelling=self.model.spelling,
                follows_sentencepiece=self.model.follows_sentencepiece,
            ),
        )

    def identity(self, specials: Mapping[str, int]) -> list[Any]:
        """List the settings that decide a text's IDs.

        Datasets record a digest of this list, so its form must not change once it is released.
        """
        model, stripping = self.model, [token.content for token in self.added if token.lstrip]
        format_1 = [self.split.pattern, specials, model.whole_pieces, stripping]
        later = [bool(self.split.earlier), self.normal_form, self.prefix, model.characters]
        added = sorted(list(_digested(t, _RELEASED_TOKEN_FIELDS).values()) for t in self.added)
        format_2 = [
            *format_1[:3],
            self.signature,
            *later,
            model.unknown,
            model.fuses_unknown,
            added,
        ]
        if self._since_format_3 or model != _model_of_format_2(vars(model), model.characters):
            return [*format_2, _digested(model, _RELEASED_MODEL_FIELDS)]
        are_plain = all(t.special and not (t.rstrip or t.single_word) for t in self.added)
        return format_1 if are_plain and not (any(later) or model.unknown) else format_2

    def to_json(self) -> dict[str, Any]:
        added = [vars(token) for token in self.added]
        nested = {"added": added, "split": self.split.to_json(), "model": vars(self.model)}
        return {**vars(self), **nested}

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Pipeline":
        """Read what `to_json` wrote, in this release or in format version 2."""
        added = tuple(AddedToken(**token) for token in data["added"])
        nested = {"added": added, "split": Split.of_json(data["split"])}
        if "model" in data:
            nested |= {"normalizers": tuple(data["normalizers"])}
            return cls(**{**data, **nested, "model": ModelSettings(**data["model"])})
        same = {key: data[key] for key in ("prefix", "template", "kept")}
        model = _model_of_format_2(data, data["characters"])
        return cls(**{**same, **nested, "model": model}).with_normal_form(data["normalize"])

    @classmethod
    def of_format_1(cls, data: Mapping[str, Any], specials: Iterable[str]) -> "Pipeline":
        """Build the pipeline from what format version 1 kept in vocab.parquet and in pickles."""
        stripping = data["imported"].get("lstrip", [])
        names = [*stripping, *(name for name in specials if name not in stripping)]
        return cls(
            added=tuple(AddedToken(name, lstrip=name in stripping) for name in names),
            split=Split.of_pattern(data["pattern"]),
            model=ModelSettings(whole_pieces=data["whole_pieces"]),
            template=data["imported"].get("post_processor"),
        )


def _digested(settings: AddedToken | ModelSettings, released: tuple[str, ...]) -> dict[str, Any]:
    """The fields that enter a digest: the released ones, and any newer one that is set.

    A newer field at its default is left out, so that adding a field changes no stored digest.
    """
    values = vars(settings)
    newer = [each.name for each in fields(settings) if values[each.name] != each.default]
    return {name: values[name] for name in (*released, *newer)}


def _model_of_format_2(data: Mapping[str, Any], has_characters: bool) -> ModelSettings:
    settings = {key: data[key] for key in ("unknown", "fuses_unknown", "whole_pieces")}
    return ModelSettings(spelling=MARKED if has_characters else BYTES, **settings)


def unknown_token(key: str, name: str, specials: list[str]) -> InputError:
    known = f"its special tokens are {excerpt(specials, 80)}"
    advice = known if specials else "add it to the tokenizer's `special_tokens`"
    return InputError(f"{key}: {excerpt(name)} is not in the vocabulary; {advice}")
