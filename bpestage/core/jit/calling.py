"""The `kernel` and `inline` decorators, and how Python's arguments reach machine code."""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_args

import numpy as np

from bpestage.core.jit import cache

Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., Any])
Named = TypeVar("Named", bound=tuple[Any, ...])

_inlined: list[Callable[..., Any]] = []


def inline(function: Function) -> Function:
    """Let kernels call this function. It is inlined, so small functions cost nothing."""
    _inlined.append(function)
    return function


class Kernel(Generic[Arguments]):
    """A function that runs as machine code, without the interpreter lock, and returns an int.

    Its annotations are its one signature: `int`, `bool`, the types of `bpestage.core.arrays`, and
    named tuples of those.
    """

    def __init__(self, function: Callable[Arguments, int | None]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._machine_code: Callable[[Any], int] | None = None
        self._kinds = [each.annotation for each in inspect.signature(function).parameters.values()]
        self._shapes = list(map(_shape_of, self._kinds))

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> int:
        return self.bind(*args, **kwargs)()

    def bind(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Callable[[], int]:
        """Check and pack the arguments once, for a call that is made many times."""
        words: list[int] = []
        _pack(self._shapes, args, words)
        frame = (ctypes.c_int64 * len(words))(*words)
        call = partial(self.load(), ctypes.byref(frame))
        call.keep_alive = args  # type: ignore[attr-defined]
        return cache.checked(call)

    def load(self) -> Callable[[Any], int]:
        """The machine code, which is compiled if no process has saved it yet."""
        if self._machine_code is None:
            self._machine_code = cache.load(self._function, self._compile)
        return self._machine_code

    def _compile(self) -> Any:
        from bpestage.core.jit import compiler

        return compiler.to_llvm(self._function, self._kinds, _inlined)


kernel = Kernel


def prepacked(value: Named) -> Named:
    """A copy of a named tuple that is checked and packed now, and not in each call of a kernel.

    It holds its arrays' addresses, so it must not be deep-copied or pickled.
    """
    copy = _with_words(type(value))._make(value)
    copy.packed_words = []
    _pack(_shape_of(type(value)), value, copy.packed_words)
    return cast(Named, copy)


@lru_cache
def _with_words(kind: Any) -> Any:
    return type(kind.__name__, (kind,), {})  # Unlike a named tuple, a subclass takes attributes.


def _shape_of(kind: Any) -> Any:
    """How to pack a type: None for a number, a dtype for an array, a list for a named tuple."""
    if kind is int or kind is bool:
        return None
    if isinstance(kind, type):
        return list(map(_shape_of, kind.__annotations__.values()))
    return get_args(kind)[1]


def _pack(shapes: Sequence[Any], values: Sequence[Any], words: list[int]) -> None:
    """Flatten values into 64-bit words. An array becomes its address and its length."""
    for shape, value in zip(shapes, values, strict=True):
        if shape is None:
            words.append(value)
        elif hasattr(value, "packed_words"):
            words += value.packed_words
        elif isinstance(shape, list):
            _pack(shape, value, words)
        else:
            fits = isinstance(value, np.ndarray) and value.dtype == shape and value.ndim == 1
            if not (fits and value.flags.c_contiguous and value.flags.aligned):
                raise TypeError(f"a kernel needs a flat array of {shape}, not {value!r}")
            words += value.ctypes.data, len(value)
