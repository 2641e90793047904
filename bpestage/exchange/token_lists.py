"""A JSON file of token to ID, for the longest-match encoder."""

from pathlib import Path
from typing import NamedTuple

from bpestage.core.errors import InputError, excerpt, naming
from bpestage.core.formats.manifest import file_digest
from bpestage.core.strings import utf8
from bpestage.exchange.definition import read_object
from bpestage.tokenizer.longest_match.tokenizer import check_entries

_MAX_ID = (1 << 31) - 1  # Megatron's IDs are int32.


class TokenList(NamedTuple):
    ids: dict[bytes, int]
    digest: str  # The digest of the file.


def read_token_list(path: Path) -> TokenList:
    entries = read_object(path)
    with naming(path):
        check_entries(entries, {})
    for token, i in entries.items():
        if i > _MAX_ID:
            raise InputError(
                f"{path}: the ID of {excerpt(token)} is above a dataset's limit of {_MAX_ID:,}"
            )
    return TokenList({utf8(token): i for token, i in entries.items()}, file_digest(path, "xxh128"))
