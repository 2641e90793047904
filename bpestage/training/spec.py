"""The options of a training, for the config, the command and Python alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bpestage.core.budget import DEFAULT_MEMORY_MB
from bpestage.core.errors import InputError
from bpestage.core.kinds import PATH, PATHS, Choice, Either, ListOf, Named, Number, Text, Whole
from bpestage.core.limits import MAX_VOCAB_SIZE
from bpestage.core.options import Keys, Options, option
from bpestage.corpus.options import Sharding, SourceOptions
from bpestage.corpus.parts import WHOLE
from bpestage.exchange.reference import TOKENIZER
from bpestage.exchange.settings_files import ROLES
from bpestage.text.model_settings import BPE, UNIGRAM
from bpestage.text.pipeline import PipelineOptions
from bpestage.training.portions import Portion
from bpestage.training.superword_settings import CAPS, DEFAULT_WORDS

UNUSED = "unused"

_WHAT_TO_PRUNE = "a number of tokens, `unused`, or a mapping with `scripts`"
_TOKEN_COUNT = Whole(0, MAX_VOCAB_SIZE)
_SPECIAL_TOKEN = Text(least_bytes=2)


class _Word(Choice):
    """A choice that leaves other text, such as a flag's number, to the next kind of a union."""

    def takes(self, value: Any) -> bool:
        return isinstance(value, str) and value.lower() in self.names


@dataclass(frozen=True, kw_only=True)
class PartSpec(Sharding, SourceOptions):
    """One named part of a mixture. Its source options default to those of the whole training."""

    paths: tuple[str, ...] = option(
        PATHS, required=True, help="The part's files, folders or globs."
    )
    share: float | None = option(
        Number("a share", 1),
        help="The share of the corpus's bytes that this part should weigh.",
        shown_default="its natural share",
    )
    ratio: float | None = option(
        Number("a number", 1_000_000),
        help="Under parity, 2 aims at twice as many bytes per token as a part with ratio 1.",
        shown_default="1",
    )

    @property
    def portion(self) -> Portion:
        return Portion(self.share, self.ratio)


CORPUS = Either(
    PATHS,
    Named(Either(PATHS, Keys(PartSpec)), "parts"),
    expected="paths, or a mapping from names to parts",
)
VOCAB_SIZE = Whole(256, MAX_VOCAB_SIZE)


@dataclass(frozen=True, kw_only=True)
class PruneSpec(Options):
    scripts: tuple[str, ...] = option(
        ListOf(Text(), may_be_empty=False),
        required=True,
        help="Drop the base's tokens in these Unicode scripts, such as Cyrillic or Han.",
        flag="--prune-script",
        metavar="NAME",
    )


@dataclass(frozen=True, kw_only=True)
class TrainingSpec(SourceOptions, PipelineOptions):
    corpus: Any = option(
        CORPUS,
        help="The files, folders or globs to learn from, or a mixture of named parts.",
        flag=None,
        recorded="never",
    )
    vocab_size: int | None = option(
        VOCAB_SIZE,
        help="The number of IDs, with the 256 bytes and the special tokens.",
        shown_default="required, unless `add_tokens` or `prune` decides it",
    )
    algorithm: str = option(
        Choice(BPE, UNIGRAM),
        BPE,
        help="Whether to learn merges, or a Unigram model's tokens and scores.",
    )
    special_tokens: tuple[str, ...] | Mapping[str, int] = option(
        Either(
            ListOf(_SPECIAL_TOKEN, are_distinct=True),
            Named(Whole(0, MAX_VOCAB_SIZE - 1), "IDs", _SPECIAL_TOKEN),
            expected="text of 2 or more bytes, a list of such, or a mapping from such to IDs",
        ),
        (),
        help="Special tokens. They take the last IDs, unless the layout or the base has them."
        " In an extension, you may give each a reserved ID of the base.",
        flag="--special-token",
        metavar="TEXT[=ID]",
        recorded="always",
    )
    roles: Mapping[str, str] | None = option(
        Named(_SPECIAL_TOKEN, "tokens", Choice(*ROLES)),
        help=f"The special token that plays each role in transformers: {', '.join(ROLES)}.",
        flag="--role",
        metavar="ROLE=TOKEN",
    )
    reserved_tokens: int = option(
        _TOKEN_COUNT, 0, help="The number of spare special tokens to add, for later use."
    )
    chat_template: str | None = option(
        PATH,
        help="A Jinja file, which is saved as the chat template for transformers.",
        metavar="FILE",
        recorded="never",
    )
    ties: str = option(
        Choice("bytes", "huggingface"),
        "bytes",
        help="How a tie between pairs is broken: by the lower IDs, or as Hugging Face does.",
        recorded="always",
    )
    max_token_bytes: int | None = option(
        Whole(1),
        help="Learn no token that is longer than this many bytes.",
        shown_default="not set, but 64 for Unigram",
        recorded="always",
    )
    balance: str = option(
        Choice("shares", "parity"),
        "shares",
        help="Whether to weigh a mixture's parts by shares, or to compress them equally well.",
    )
    extend: Any = option(
        TOKENIZER,
        help="A tokenizer to start from, called the base. Its IDs and merges are kept.",
        metavar="MODEL",
        recorded="never",
    )
    add_tokens: int | None = option(
        _TOKEN_COUNT, help="The number of tokens to add to the base, in place of `vocab_size`."
    )
    prune: Any = option(
        Either(_Word(UNUSED), _TOKEN_COUNT, Keys(PruneSpec), expected=_WHAT_TO_PRUNE),
        0,
        help="The base's tokens to drop first: a number of the rarest, those of some scripts,"
        " or `unused` for all that the corpus does not need.",
        metavar="{N,unused}",
    )
    scripts: tuple[str, ...] = option(
        ListOf(Text()),
        (),
        help="Add only tokens in these Unicode scripts to the base, such as Cyrillic or Han.",
        flag="--script",
        metavar="NAME",
    )
    layout: str | None = option(
        PATH,
        help="Fixed tokens at stable IDs: the preset `cpp`, or a layout file.",
        metavar="LAYOUT",
    )
    superwords: int = option(
        _TOKEN_COUNT, 0, help="How many of the last tokens are learned across words."
    )
    max_token_words: int | None = option(
        Whole(),
        help="The most words in a superword, or 0 for no limit.",
        shown_default=str(DEFAULT_WORDS),
    )
    superwords_across: tuple[str, ...] = option(
        ListOf(Choice(*CAPS)), (), help="Let superwords also span numbers, line breaks or both."
    )
    min_count: int = option(
        Whole(1),
        1,
        help="Ignore the pre-tokens that occur less often than this, to save memory.",
        recorded="always",
    )
    sample: float | None = option(
        Number("a share", 1),
        help="Learn from only this share of the documents, to save time and memory.",
        shown_default="1, but a sample of fixed size for a Unigram whose split spans words",
        metavar="SHARE",
        recorded="always",
    )
    seed: int = option(Whole(), 0, help="The seed that chooses the sample.", recorded="always")
    memory_mb: int = option(
        Whole(256),
        DEFAULT_MEMORY_MB,
        help="The memory in MiB that training may take. It stops early if it would need more.",
        recorded="never",
    )

    def gives_size(self, has_base: bool) -> bool:
        """Whether the options decide a size. A base decides it if only special tokens are added."""
        adds_specials = self.special_tokens or self.reserved_tokens or self.roles
        return self.needs_corpus or self.add_tokens == 0 or bool(has_base and adds_specials)

    @property
    def needs_corpus(self) -> bool:
        return bool(self.vocab_size or self.add_tokens or self.prune)

    @property
    def n_pruned(self) -> int:
        """The number of tokens that `prune` asks for, or 0 if it names no number."""
        return self.prune if isinstance(self.prune, int) else 0

    @property
    def pruned_scripts(self) -> tuple[str, ...]:
        return self.prune["scripts"] if isinstance(self.prune, Mapping) else ()

    @property
    def placed(self) -> dict[str, int]:
        """The special tokens that were given an ID."""
        return dict(self.special_tokens) if isinstance(self.special_tokens, Mapping) else {}

    @property
    def parts(self) -> dict[str, PartSpec]:
        """The corpus's parts by name. A corpus that is not a mixture has one part, named ""."""
        if self.corpus == {}:
            raise InputError("corpus: it has no parts")
        given = self.corpus if isinstance(self.corpus, dict) else {WHOLE: self.corpus}
        return {name: self.part(each) for name, each in given.items() if each}

    def part(self, given: Any) -> PartSpec:
        """A part from its paths or its keys, with this training's options as the defaults."""
        own = given if isinstance(given, dict) else {"paths": given}
        return PartSpec.among({**vars(self), **own})
