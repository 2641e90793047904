"""The options of a dataset, for the config, the command and Python alike."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Literal

from bpestage.core.errors import InputError, excerpt, naming
from bpestage.core.kinds import (
    PATH,
    PATHS,
    Choice,
    Date,
    Either,
    ListOf,
    Named,
    Number,
    Off,
    Seed,
    Switch,
    Text,
    Whole,
)
from bpestage.core.options import Keys, Options, option, options_of, redeclared
from bpestage.corpus.options import Reading, SourceOptions
from bpestage.corpus.parts import WHOLE, check_shares
from bpestage.datasets.arrangement import Arrangement, Packing
from bpestage.exchange.reference import TOKENIZER

FORMATS = ("parquet", "bin", "megatron", "llmc")
MAX_ROW_LENGTH = 1 << 20

_OWN_COLUMNS = ("source", "record", "input_ids", "seq_lengths")
_CHAT_KEYS = ("chat_template", "chat_date", "train_on", "ignore", "bad_chats")
_MOST_TOKENS = 1 << 50
_TOKEN_OR_OFF = Either(Off(), Text(), expected="text, or false")


@dataclass(frozen=True, kw_only=True)
class PackSpec(Options):
    length: int = option(
        Whole(1, MAX_ROW_LENGTH),
        required=True,
        help="Pack the documents into rows of this many tokens.",
        flag="--pack",
        metavar="LENGTH",
    )
    method: str | None = option(
        Choice("best_fit", "concat"),
        help="Whether to keep documents whole, or to cut them wherever a row ends.",
        shown_default="best_fit for chats or with `pad`, and otherwise concat",
        flag="--pack-method",
    )
    pad: str | None = option(
        Text(),
        help="The token that fills up a row. Without it, best_fit leaves rows shorter.",
        metavar="TOKEN",
    )
    too_long: str | None = option(
        Choice("split", "drop", "truncate", "error"),
        help="What happens to a document that is longer than a row.",
        shown_default="error for chats, and otherwise split",
    )

    def packing(self, has_chats: bool) -> Packing:
        method = self.method or ("best_fit" if self.pad or has_chats else "concat")
        if method == "concat" and self.pad:
            raise InputError("pack: concat fills every row, so it takes no `pad`")
        too_long = self.too_long or ("error" if has_chats else "split")
        return Packing(self.length, method, self.pad, too_long)


@dataclass(frozen=True, kw_only=True)
class BlendPart(SourceOptions):
    """One named source of a blend. Its reading options default to those of the whole dataset."""

    paths: tuple[str, ...] = option(
        PATHS, required=True, help="The source's files, folders or globs."
    )
    share: float | None = option(
        Number("a share", 1),
        help="The share of the train set's tokens that this source gives.",
        shown_default="its natural share",
    )
    chat: tuple[str, ...] = redeclared(Reading, "chat")


SOURCES = Either(
    PATHS,
    Named(Either(PATHS, Keys(BlendPart)), "sources"),
    expected="paths, or a mapping from names to sources",
)


@dataclass(frozen=True)
class Part:
    """One source of a dataset, with all that is needed to read it."""

    paths: tuple[str, ...]
    share: float | None
    reading: Reading


@dataclass(frozen=True, kw_only=True)
class Encoding(Options):
    """The options that decide a document's IDs, besides the tokenizer."""

    encoder: str = option(
        Choice("bpe", "longest_match"),
        "bpe",
        help="Whether to use the tokenizer's own model, or the longest token at each place.",
        recorded="always",
    )
    begin_of_text: str | Literal[False] | None = option(
        _TOKEN_OR_OFF,
        help="A token to put before each document, or false for none.",
        shown_default="what the tokenizer's template puts before a text",
        metavar="TOKEN",
        recorded="always",
    )
    end_of_text: str | Literal[False] | None = option(
        _TOKEN_OR_OFF,
        help="A token to put after each document, or false for none.",
        shown_default="what the tokenizer's template puts after a text, or else its eos token",
        metavar="TOKEN",
        recorded="always",
    )
    allow_special: bool = option(
        Switch(),
        False,
        help="Give special tokens in the text their IDs. Otherwise they are ordinary text.",
        recorded="always",
    )


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(Reading, Encoding):
    tokenizer: Any = option(
        TOKENIZER,
        required=True,
        help="An entry under `tokenizers`, a model folder, a tokenizer's file, or hf:ORG/NAME.",
        flag=None,
        recorded="never",
    )
    sources: Any = option(
        SOURCES,
        required=True,
        help="The files, folders or globs to encode, or a blend of named sources.",
        flag=None,
        recorded="never",
    )
    chat_template: str | None = option(
        Either(Text(), PATH, expected="a path, or a template's text"),
        help="A Jinja file that renders each chat, or the text of such a template.",
        shown_default="the tokenizer's",
        metavar="FILE",
        recorded="never",
    )
    chat_date: str | None = option(
        Date(),
        help="The date for a chat template that writes one.",
        shown_default="today",
        metavar="YYYY-MM-DD",
        recorded="never",
    )
    train_on: str = option(
        Choice("assistant", "last", "all"),
        "assistant",
        help="What a chat's labels cover: the assistant's turns, its last turn, or every token.",
        recorded="never",
    )
    ignore: tuple[str, ...] = option(
        ListOf(Choice("reasoning", "tools", "system", "documents"), are_distinct=True),
        (),
        metavar="KIND",
        help="The kinds of text to remove from each chat, if the template has no place for them.",
    )
    bad_chats: str = option(
        Choice("error", "skip"),
        "error",
        help="What happens to a chat that is malformed, has nothing to learn from,"
        " or does not fit the template.",
    )
    dedup: str | None = option(Choice("exact", "none"), help="Keep only the first of equal texts.")
    min_tokens: int | None = option(
        Whole(0, _MOST_TOKENS), help="Drop the documents with fewer tokens."
    )
    max_tokens: int | None = option(
        Whole(1, _MOST_TOKENS), help="Drop the documents with more tokens."
    )
    tokens: int | None = option(
        Whole(1, _MOST_TOKENS, has_multiples=True),
        help="The number of tokens in the train set. Sources that are too small are repeated.",
        shown_default="as many as the shares allow without repeating",
        recorded="never",
    )
    validation: float = option(
        Number("a share", 1, allows_zero=True),
        0.0,
        help="The share of the documents to hold out as a validation set.",
        metavar="SHARE",
    )
    shuffle: int | None = option(
        Seed(),
        help="A seed with which to shuffle the documents, or true for the seed 0.",
        metavar="SEED",
    )
    pack: dict[str, Any] | None = option(
        Keys(PackSpec, main="length"),
        help="Pack the documents into rows: a length, or `length`, `method`, `pad` and `too_long`.",
    )
    formats: tuple[str, ...] = option(
        ListOf(Choice(*FORMATS), may_be_empty=False),
        ("parquet",),
        help="The kinds of file to write into the dataset's folder.",
        flag="--format",
    )

    @property
    def encoding(self) -> Encoding:
        return Encoding.among(vars(self))

    @property
    def parts(self) -> dict[str, Part]:
        """The sources by name. A dataset that is not a blend has one, named ""."""
        given = self.sources if isinstance(self.sources, dict) else {WHOLE: self.sources}
        if not given:
            raise InputError("sources: it names no source")
        keys = {n: each if isinstance(each, dict) else {"paths": each} for n, each in given.items()}
        return {
            name: Part(own["paths"], own.get("share"), Reading.among({**vars(self), **own}))
            for name, own in keys.items()
        }

    @property
    def has_chats(self) -> bool:
        return any(part.reading.chat for part in self.parts.values())

    @property
    def chat_template_file(self) -> str | None:
        is_text = any(tag in (self.chat_template or "") for tag in ("{{", "{%"))
        return None if is_text else self.chat_template

    @property
    def arrangement(self) -> Arrangement:
        """How the encoded documents become rows. This also refuses options that conflict."""
        for name in self.keep:
            if name in _OWN_COLUMNS or (name == "labels" and self.has_chats):
                raise InputError(f"keep: the dataset has a column {excerpt(name)} already")
        if self.keep and "parquet" not in self.formats:
            raise InputError("keep: only the format parquet has columns, so add it to `formats`")
        if (self.min_tokens or 0) > (self.max_tokens or _MOST_TOKENS):
            raise InputError("min_tokens: it is above `max_tokens`, so no document would be left")
        shares = {name: part.share for name, part in self.parts.items()}
        check_shares("sources", shares)
        self._check_chats()
        return Arrangement(
            keep=list(self.keep),
            validation=self.validation,
            shuffle=self.shuffle,
            pack=PackSpec(**self.pack).packing(self.has_chats) if self.pack else None,
            shares=list(shares.items()),
            tokens=self.tokens,
            dedup=self.dedup == "exact",
            min_tokens=self.min_tokens,
            max_tokens=self.max_tokens,
            has_labels=self.has_chats,
        )

    def recorded(self) -> dict[str, Any]:
        wanted = self.arrangement.to_json()
        return {
            **super().recorded(),
            "missing_text": self.missing_text,
            **{key: wanted[key] for key in ("keep", "validation", "shuffle", "pack")},
            **({"token_budget": self.tokens} if self.tokens else {}),
            "formats": sorted(set(self.formats)),
        }

    def _check_chats(self) -> None:
        if not self.has_chats:
            for key in _CHAT_KEYS:
                if getattr(self, key) != options_of(DatasetSpec)[key].default:
                    raise InputError(f"{key}: it needs `chat`, the field that holds a conversation")
            return
        for name, part in self.parts.items():
            with naming(f"sources.{name}") if name else nullcontext():
                _check_reads_chats(part.reading)
        if self.encoder != "bpe":
            raise InputError("chat: it needs the encoder bpe")
        for name in ("megatron", "llmc"):
            if name in self.formats and self.train_on != "all":
                raise InputError(
                    f"formats: {name} has no place for a chat's labels, so its trainer would learn"
                    " from every token; use parquet or bin, or set `train_on: all`"
                )


def _check_reads_chats(reading: Reading) -> None:
    if not 1 <= len(reading.chat) <= 2:
        raise InputError("chat: expected a conversation's field, or a prompt's and a completion's")
    if reading.text_field:
        raise InputError("text_field: a chat's text comes from its template, so give only `chat`")
    if reading.skips:
        raise InputError("missing_text: for chats, set `bad_chats: skip`")
