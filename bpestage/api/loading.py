"""`load`, and the tokenizers that other functions' arguments name."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bpestage.api.model import Model, model_of
from bpestage.core.files import PathLike
from bpestage.exchange.model_folder import origin_of, read_model
from bpestage.exchange.reference import Reference

SplitSetting = str | Mapping[str, str] | Sequence[str | Mapping[str, str]]


def load(
    path: PathLike,
    *,
    split: SplitSetting | None = None,
    digits: int | None = None,
    normalize: str | None = None,
    special_tokens: Sequence[str] | Mapping[str, int] | None = None,
) -> Model:
    """Load a tokenizer that bpestage saved, or a published one, and return it.

    Args:
        path: A model folder, a tokenizer.json, a tekken.json, a tiktoken rank file, a
            SentencePiece model, or `hf:ORG/NAME[@REVISION]` for the Hugging Face Hub.
        split: The split, in place of the file's own. A rank file names no split, so it needs this
            option, unless it is one of Llama's, Qwen's or OpenAI's.
        digits: The most digits in a pre-token, under cl100k and o200k.
        normalize: "nfc", "nfkc" or "none", in place of the file's own normal form.
        special_tokens: Special tokens to add. The tokens of a list follow the last ID, and a dict
            gives each token its ID.

    Examples:
        >>> model.save("my-tokenizer")
        >>> load("my-tokenizer/tokenizer.json").encode("low").tolist()
        [257]
        >>> ranks = load("my-tokenizer/tokenizer.tiktoken", split="cl100k", special_tokens=["<e>"])
        >>> ranks.special_tokens
        {'<e>': 258}
    """
    options = {"split": split, "digits": digits, "normalize": normalize}
    return loaded(Reference.of({"path": path, "special_tokens": special_tokens, **options}))


# How a function's argument names a tokenizer. A mapping has `path`, and the options of `load`.
Named = Model | PathLike | Mapping[str, Any]


def referenced(tokenizer: Named) -> Model | Reference:
    return tokenizer if isinstance(tokenizer, Model) else Reference.named(tokenizer)


def loaded(tokenizer: Model | Reference) -> Model:
    if isinstance(tokenizer, Model):
        return tokenizer
    return model_of(read_model(tokenizer), origin_of(tokenizer))


def files_of(tokenizers: Iterable[Model | Reference]) -> list[Path]:
    """The files that these tokenizers are read from, which no output may replace."""
    return [file for each in tokenizers if isinstance(each, Reference) for file in each.files]
