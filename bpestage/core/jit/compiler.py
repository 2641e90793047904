"""Compiles a Python function to LLVM through Numba. This is imported only on a cache miss."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, get_args
from unittest.mock import patch

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from bpestage.core.jit import cache, lowering

# Numba hands its module over as text, where a block is known only by its label. Labels spell out
# the types of inlined functions, and two labels could become equal if the parser truncated them.
llvm.set_option("bpestage", f"-non-global-value-max-name-size={(1 << 31) - 1}")

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True}
_registered: set[Callable[..., Any]] = set()

# Numba's functions return a status and write their result through a pointer. This wrapper returns
# the result directly, as a C function does.
_C_ENTRY = """
declare i32 @"{name}"(ptr, ptr, i64)
define i64 @{entry}(i64 %frame) {{
  %slot = alloca i64
  %exception = alloca ptr
  %status = call i32 @"{name}"(ptr %slot, ptr %exception, i64 %frame)
  %value = load i64, ptr %slot
  %fine = icmp eq i32 %status, 0
  %result = select i1 %fine, i64 %value, i64 {failure}
  ret i64 %result
}}
"""


def to_llvm(
    function: Callable[..., Any], kinds: Sequence[Any], inlined: Sequence[Callable[..., Any]]
) -> llvm.ModuleRef:
    """Compile a function whose arguments come packed as `calling._pack` leaves them."""
    for callee in {function, *inlined} - _registered:
        register_jitable(forceinline=True, **_OPTIONS)(callee)
        _registered.add(callee)
    unpack = _unpacker(types.Tuple([_numba_type(kind) for kind in kinds]))

    def packed_call(frame: int) -> Any:
        return function(*unpack(frame))

    def packed_call_without_result(frame: int) -> int:
        function(*unpack(frame))
        return 0

    entry = packed_call if function.__annotations__["return"] else packed_call_without_result
    with patch.object(numba.config, "DISABLE_JIT", False):  # Kernels cannot run without the JIT.
        compiled = numba.njit("int64(int64)", no_cfunc_wrapper=True, **_OPTIONS)(entry)
    module = _parse(compiled.inspect_llvm(compiled.signatures[0]))
    (name,) = (each.name for each in module.functions if entry.__name__ in each.name)
    module.link_in(
        _parse(_C_ENTRY.format(name=name, entry=cache.ENTRY, failure=cache.OUT_OF_BOUNDS))
    )
    for called in module.functions:
        if called.is_declaration and not called.name.startswith("llvm."):
            raise TypeError(f"{function.__name__} needs {called.name}, which only Numba provides")
    return module


def _parse(text: str) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.verify()
    return module


def _numba_type(kind: Any) -> Any:
    if kind is int:
        return types.int64
    if kind is bool:
        return types.boolean
    if isinstance(kind, type):
        return types.BaseTuple.from_types(
            list(map(_numba_type, kind.__annotations__.values())), kind
        )
    return lowering.Span(numba.from_dtype(get_args(kind)[1]))


def _unpacker(arguments: Any) -> Any:
    """An intrinsic that rebuilds the tuple of arguments from the address of its words."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        frame = builder.inttoptr(values[0], lowering.WORD.as_pointer())
        words = (builder.load(builder.gep(frame, [lowering.WORD(index)])) for index in count())
        return _rebuild(context, builder, arguments, words)

    return intrinsic(lambda _, frame: (arguments(frame), generate))


def _rebuild(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, lowering.Span):
        address = builder.inttoptr(next(words), lowering.BYTE_POINTER)
        return lowering.make_span(context, builder, kind, address, next(words))
    if isinstance(kind, types.BaseTuple):
        fields = [_rebuild(context, builder, field, words) for field in kind]
        return context.make_tuple(builder, kind, fields)
    return builder.trunc(next(words), ir.IntType(1)) if kind == types.boolean else next(words)
