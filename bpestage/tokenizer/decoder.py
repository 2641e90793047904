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
        decoded = decoded_tokens(vocabulary, skip_special)
        tokens, self.lead, self.tail, self._literal, self._repeats = decoded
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
        return self.decode_start(ids)[0].removesuffix(self.tail)

    def decode_start(self, ids: Any, position: int = 0) -> tuple[bytes, bool]:
        """The bytes of a text's first IDs, and whether the text is still at its start."""
        if not self._literal:  # Then the bytes alone tell.
            data = self.decode(ids, position)
            return data.removeprefix(self.lead), not data
        ids = ids if type(ids) is list or getattr(ids, "ndim", 0) == 1 else _as_array(ids)
        data, n_dropped = self.decode(ids, position), 0
        for token in map(int, ids):
            if size := self._offsets[token + 1] - self._offsets[token]:
                drops = token not in self._literal and data.startswith(self.lead, n_dropped)
                n_dropped += len(self.lead) * drops
                if not (drops and self._repeats and size == len(self.lead)):
                    return data[n_dropped:], False
        return b"", True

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
        self._decoder, self._is_at_start, self._held = decoder, True, b""

    def add(self, ids: int | Iterable[int], position: int = 0) -> bytes:
        if self._is_at_start:
            data, self._is_at_start = self._decoder.decode_start(ids, position)
        else:
            data = self._held + self._decoder.decode(ids, position)
        given = data.removesuffix(self._decoder.tail)  # The tail counts only if more follows.
        self._held = data[len(given) :]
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
