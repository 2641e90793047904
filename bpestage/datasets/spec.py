"""The options of a dataset, for the config, the command and Python alike."""

from dataclasses import dataclass
from typing import Any

from bpestage.core.errors import InputError, excerpt
from bpestage.core.kinds import PATHS, Choice, ListOf, Number, Switch, Text, Whole
from bpestage.core.options import Keys, Options, option
from bpestage.corpus.options import Reading
from bpestage.datasets.arrangement import Arrangement, Packing
from bpestage.tokenizer.exchange.reference import TOKENIZER

FORMATS = ("parquet", "bin", "megatron", "llmc")
MAX_ROW_LENGTH = 1 << 20

_OWN_COLUMNS = ("source", "record", "input_ids", "seq_lengths")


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
        help="Whether to keep documents whole and pad the rows, or to cut wherever a row ends.",
        shown_default="best_fit if you give `pad`, and concat if you do not",
        flag="--pack-method",
    )
    pad: str | None = option(Text(), help="The token that fills up a row.", metavar="TOKEN")

    @property
    def packing(self) -> Packing:
        method = self.method or ("best_fit" if self.pad else "concat")
        if method == "best_fit" and not self.pad:
            raise InputError("pack: best_fit needs `pad`, the token that fills up a row")
        if method == "concat" and self.pad:
            raise InputError("pack: concat fills every row, so it takes no `pad`")
        return Packing(self.length, method, self.pad)


@dataclass(frozen=True, kw_only=True)
class Encoding(Options):
    """The options that decide a document's IDs, besides the tokenizer."""

    encoder: str = option(
        Choice("bpe", "longest_match"),
        "bpe",
        help="Whether to apply the tokenizer's merges, or to take the longest token at each place.",
        recorded="always",
    )
    begin_of_text: str | None = option(
        Text(), help="A token to put before each document.", metavar="TOKEN", recorded="always"
    )
    end_of_text: str | None = option(
        Text(), help="A token to put after each document.", metavar="TOKEN", recorded="always"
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
    sources: tuple[str, ...] = option(
        PATHS,
        required=True,
        help="The files, folders or globs to encode.",
        flag=None,
        recorded="never",
    )
    validation: float = option(
        Number("a share", 1, allows_zero=True),
        0.0,
        help="The share of the documents to hold out as a validation set.",
        metavar="SHARE",
    )
    shuffle: int | None = option(
        Whole(), help="A seed with which to shuffle the documents.", metavar="SEED"
    )
    pack: dict[str, Any] | None = option(
        Keys(PackSpec), help="Pack the documents into equal rows, by `length`, `method` and `pad`."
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
    def arrangement(self) -> Arrangement:
        for name in self.keep:
            if name in _OWN_COLUMNS:
                raise InputError(f"keep: the dataset has a column {excerpt(name)} already")
        if self.keep and "parquet" not in self.formats:
            raise InputError("keep: only the format parquet has columns, so add it to `formats`")
        packing = PackSpec(**self.pack).packing if self.pack else None
        return Arrangement(list(self.keep), self.validation, self.shuffle, packing)

    def recorded(self) -> dict[str, Any]:
        resolved = {**self.arrangement.to_json(), "formats": sorted(set(self.formats))}
        return {**super().recorded(), "missing_text": self.missing_text, **resolved}
