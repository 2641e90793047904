"""Decodes IDs to bytes."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from bpestage.core.arrays import Array, Bytes, Int64s, Ragged
from bpestage.core.errors import InputError
from bpestage.core.jit import kernel
from bpestage.core.jit.bits import copy_short
from bpestage.core.jit.ids import Ids, get_id, ids_of
from bpestage.core.lazy import cached_property
from bpestage.core.strings import is_whole, ordered_items_of
from bpestage.tokenizer.decoded_tokens import decoded_tokens
from bpestage.tokenizer.vocabulary import Vocabulary

_FEW = 256  # For so few IDs, calling a kernel would cost more than the work.


class Decoder:
    def __init__(self, vocabulary: Vocabulary, skip_special: bool = False) -> None:
        # `lead` and `tail` are what a whole text's bytes may start and end with, and is dropped.
        tokens, self.lead, self.tail = decoded_tokens(vocabulary)
        for i in vocabulary.specials.values() if skip_special else ():
            tokens[i] = b""
        spelled = Ragged.of_bytes(tokens)
        self._data, self._offsets, self._size = spelled.values, spelled.offsets, len(tokens)

    @cached_property
    def _token_of(self) -> Callable[[Any], bytes]:
        """Unlike a list, a dict refuses negative IDs."""
        return dict(enumerate(Ragged(self._data, self._offsets).to_bytes())).__getitem__

    def decode(self, ids: Any, position: int = 0) -> bytes:
        """The bytes that the IDs spell, as part of a text. Errors count from `position`."""
        try:
            if type(ids) is int or (isinstance(ids, np.integer) and ids.dtype.kind in "iu"):
                return self._token_of(ids)
            is_few = isinstance(ids, np.ndarray) and ids.size <= _FEW and ids.dtype.kind in "iu"
            few = ids.tolist() if is_few else ids
            if type(few) is list and len(few) <= _FEW and set(map(type, few)) == {int}:
                return b"".join(map(self._token_of, few))
        except KeyError:
            pass  # `_checked` names the ID and its position.
        checked = ids_of(self._checked(_as_array(ids), position))
        out = np.empty(_measure(checked, self._offsets), np.uint8)
        _spell(checked, self._offsets, self._data, out)
        return out.tobytes()

    def decode_whole(self, ids: int | Iterable[int]) -> bytes:
        return self.decode(ids).removeprefix(self.lead).removesuffix(self.tail)

    def _checked(self, ids: Array, position: int) -> Array:
        if len(ids) and (ids.min() < 0 or ids.max() >= self._size):
            at = np.flatnonzero((ids < 0) | (ids >= self._size))[0]
            raise InputError(
                f"ID {ids[at]} at position {position + at}"
                f" is outside the vocabulary of {self._size:,}"
            )
        return np.ascontiguousarray(ids, np.uint16 if ids.dtype == np.uint16 else np.uint32)


def _as_array(ids: Any) -> Array:
    if is_whole(ids) or getattr(ids, "ndim", None) == 0:
        ids = [int(ids) if is_whole(ids) else ids.item()]
    given = ids if hasattr(ids, "__array__") else list(ordered_items_of(ids, "a sequence of IDs"))
    if np.ndim(next(iter(given), 0)):
        cure = "write `[model.decode(ids) for ids in batch]`"
        raise InputError(f"expected a flat sequence of IDs, found a batch; {cure}")
    array = np.asarray(given)
    if array.ndim == 1 and (array.dtype.kind in "iu" or not len(array)):
        return array
    if isinstance(given, list) and all(type(each) is int for each in given):  # Beyond 64 bits.
        return np.array(given, object)
    raise InputError("expected a flat sequence of whole numbers as IDs")


class Joiner:
    """Decodes a text's IDs a portion at a time."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._lead, self._held = decoder, decoder.lead, b""

    def add(self, ids: int | Iterable[int], position: int = 0) -> bytes:
        if not (data := self._decoder.decode(ids, position)):
            return data
        data = self._held + data.removeprefix(self._lead)
        given = data.removesuffix(self._decoder.tail)  # The tail counts only if more follows.
        self._lead, self._held = b"", data[len(given) :]
        return given


@kernel
def _measure(ids: Ids, offsets: Int64s) -> int:
    size = 0
    for i in range(len(ids.raw) // ids.width):
        token = get_id(ids, i)
        size += offsets[token + 1] - offsets[token]
    return size


@kernel
def _spell(ids: Ids, offsets: Int64s, data: Bytes, out: Bytes) -> None:
    at = 0
    for i in range(len(ids.raw) // ids.width):
        token = get_id(ids, i)
        start, size = offsets[token], offsets[token + 1] - offsets[token]
        copy_short(out, at, data, start, size)
        at += size
