"""The array that `encode` returns."""

from typing import Any

import numpy as np

from bpestage.core.arrays import Array
from bpestage.core.errors import InputTypeError


class TokenIds(np.ndarray[Any, Any]):
    """A numpy array that refuses `ids + [eos]` and `ids + other_ids`, which would add numbers.

    Otherwise it prints, pickles and computes like a plain array.
    """

    __slots__ = ()

    def __add__(self, other: Any) -> Any:
        return super().__add__(self._addend(other))

    def __radd__(self, other: Any) -> Any:
        return super().__radd__(self._addend(other))

    def __iadd__(self, other: Any) -> Any:
        super().__iadd__(self._addend(other))
        return self

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array

    def __repr__(self) -> str:
        return repr(self._plain)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._plain.__reduce_ex__(protocol)

    @property
    def _plain(self) -> Array:
        return self.view(np.ndarray)

    def _addend(self, other: Any) -> Any:
        if isinstance(other, TokenIds | list | tuple):
            raise InputTypeError(
                "token IDs are a numpy array, so `+` would add to every ID and not join the two;"
                " write `[*ids, eos]`, or use `ids.tolist()`"
            )
        return other
