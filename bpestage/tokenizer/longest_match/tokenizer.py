"""`Tokenizer`: the public longest-match tokenizer for a dict from token to ID."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from bpestage.core.arrays import Ragged, as_bytes
from bpestage.core.errors import InputError, InputTypeError, excerpt
from bpestage.core.lazy import cached_property
from bpestage.core.strings import is_whole, ordered_items_of, utf8
from bpestage.tokenizer.longest_match.matcher import Matcher, Stuck

_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


class Tokenizer:
    """A tokenizer that takes the longest token at each position, and never backtracks or skips.

    Args:
        vocab: A mapping from each token's text to its ID.
        special_tokens: A mapping from each special token's text to its ID. Special tokens are
            found first, and no other token overlaps one.
        byte_fallback: Whether a character where no token starts becomes the tokens of its UTF-8
            bytes. `vocab` must then have `<0x00>` to `<0xFF>`. Without byte fallback, such a
            character is an error.

    Examples:
        >>> tokenizer = Tokenizer({"a": 1, "b": 2, "ab": 3})
        >>> tokenizer.tokenize("aab"), tokenizer.detokenize([1, 2]), tokenizer.is_canonical([1, 2])
        ([1, 3], 'ab', False)
    """

    def __init__(
        self,
        vocab: Mapping[str, int],
        *,
        special_tokens: Mapping[str, int] | None = None,
        byte_fallback: bool = False,
    ) -> None:
        specials = {} if special_tokens is None else special_tokens
        check_entries(vocab, specials)
        self._vocab, self._specials, self._byte_fallback = (
            dict(vocab),
            dict(specials),
            bool(byte_fallback),
        )
        ordinary = dict(vocab)
        for token in specials:
            ordinary.pop(token, None)
        byte_ids = []
        for name in _BYTE_TOKENS if byte_fallback else ():
            if name not in ordinary:
                raise InputError(f"byte_fallback needs the token {name!r}")
            byte_ids.append(ordinary.pop(name))
        self._byte_of = {token: byte for byte, token in enumerate(byte_ids)}
        self._matcher = Matcher(
            [*map(utf8, ordinary)], [*map(utf8, specials)], byte_fallback=self._byte_fallback
        )
        ids = [*ordinary.values(), *specials.values(), *byte_ids]
        self._ids = np.array(list(map(int, ids)), object)  # Python ints make `tolist` faster.

    def tokenize(self, text: str) -> list[int]:
        if not isinstance(text, str):
            raise InputTypeError(f"the text must be a str, not {type(text).__name__}")
        data = utf8(text)
        result = self._matcher.match(Ragged.single(as_bytes(data)))
        if isinstance(result, Stuck):
            offset = len(data[: result.offset].decode(errors="surrogatepass"))
            raise InputError(
                f"no token fits at offset {offset}, where the text has {text[offset]!r}"
            )
        return self._ids.take(result.values).tolist()

    def detokenize(self, token_ids: Iterable[int], strict: bool = False) -> str:
        """Join the tokens of these IDs into a text.

        Args:
            token_ids: The IDs, as a list or an array.
            strict: Whether to refuse IDs that `tokenize` would not give for that text.
        """
        ids = self._known(token_ids)
        text = self._spell(ids)
        if strict and not self._tokenizes_to(text, ids):
            raise InputError(f"the IDs are not canonical: {excerpt(text)} tokenizes differently")
        return text

    def is_canonical(self, token_ids: Iterable[int]) -> bool:
        """Return whether `tokenize` gives exactly these IDs for the text that they spell.

        Args:
            token_ids: The IDs, as a list or an array. An unknown ID is an error.
        """
        ids = self._known(token_ids)
        try:
            return self._tokenizes_to(self._spell(ids), ids)
        except InputError:
            return False

    def _known(self, token_ids: Iterable[int]) -> list[int]:
        token_ids = ordered_items_of(token_ids, "a sequence of IDs")
        ids = token_ids.tolist() if isinstance(token_ids, np.ndarray) else list(token_ids)
        if set(map(type, ids)) - {int} or not self._token_of.keys() >= set(ids):
            for position, token in enumerate(ids):
                if not is_whole(token):
                    raise InputTypeError(
                        f"the ID at position {position} must be an int, not {excerpt(token)}"
                    )
                if token not in self._token_of:
                    raise InputError(f"unknown ID {token} at position {position}")
        return ids

    def _spell(self, ids: list[int]) -> str:
        parts, position = [], 0
        for are_bytes, group in groupby(ids, self._byte_of.__contains__):
            run = list(group)
            try:
                parts.append(
                    bytes(map(self._byte_of.__getitem__, run)).decode(errors="surrogatepass")
                    if are_bytes
                    else "".join(map(self._token_of.__getitem__, run))
                )
            except UnicodeDecodeError as error:
                raise InputError(
                    f"the byte tokens at position {position + error.start} form no whole character"
                ) from None
            position += len(run)
        return "".join(parts)

    def _tokenizes_to(self, text: str, ids: list[int]) -> bool:
        try:
            return self.tokenize(text) == ids
        except InputError:
            return False

    @cached_property
    def _token_of(self) -> dict[int, str]:
        return {i: token for token, i in (self._vocab | self._specials).items()}

    def __reduce__(self) -> tuple[Any, ...]:
        build = partial(
            type(self), special_tokens=self._specials, byte_fallback=self._byte_fallback
        )
        return build, (self._vocab,)


Tokenizer.__module__ = "bpestage"  # So that a pickle names the class by its public path.


def check_entries(vocab: Mapping[str, int], specials: Mapping[str, int]) -> None:
    """Refuse malformed or conflicting entries.

    A special token may be in `vocab` with its own ID.
    """
    for entries in (vocab, specials):
        if not isinstance(entries, Mapping):
            raise InputTypeError(f"expected a dict from token to ID, not {type(entries).__name__}")
    is_plain = set(map(type, vocab)) <= {str} and set(map(type, vocab.values())) <= {int}
    if is_plain and not specials and "" not in vocab:
        ids = set(vocab.values())
        if len(ids) == len(vocab) and min(ids, default=0) >= 0:
            return
    owners: dict[int, str] = {}
    for token, i in (*vocab.items(), *specials.items()):
        if not isinstance(token, str) or not is_whole(i):
            raise InputTypeError(
                f"the entry {excerpt(token)}: {excerpt(i)} must map a str to an int"
            )
        if not token:
            raise InputError(f"the token with ID {i} is empty")
        if i < 0:
            raise InputError(f"token {excerpt(token)} has the negative ID {i}")
        if owners.setdefault(i, token) != token:
            first, second = sorted([owners[i], token])
            raise InputError(f"tokens {excerpt(first)} and {excerpt(second)} share the ID {i}")
        if vocab.get(token, i) != i:
            raise InputError(f"special token {excerpt(token)} has two IDs: {i} and {vocab[token]}")
