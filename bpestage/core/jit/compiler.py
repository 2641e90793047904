"""Compiles a Python function to LLVM through Numba. This is imported only on a cache miss."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any, get_args
from unittest.mock import patch

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from bpestage.core.jit import cache, functions, lowering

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
    for callee in (function, *inlined):
        functions.allow_calling(callee)
    unpack = _unpacker(types.Tuple([_numba_type(kind) for kind in kinds]))

    def packed_call(frame: int) -> Any:
        return function(*unpack(frame))

    def packed_call_without_result(frame: int) -> int:
        function(*unpack(frame))
        return 0

    entry = packed_call if function.__annotations__["return"] else packed_call_without_result
    # Kernels cannot run without the JIT.
    with global_compiler_lock, patch.object(numba.config, "DISABLE_JIT", False):
        result = functions.translated(entry, (types.int64,))
    module, *others = functions.modules_of(result.library, set())
    name = result.fndesc.mangled_name
    c_entry = _C_ENTRY.format(name=name, entry=cache.ENTRY, failure=cache.OUT_OF_BOUNDS)
    for other in (*others, llvm.parse_assembly(c_entry)):
        module.link_in(other)
    _optimize(module)
    for called in module.functions:
        if called.is_declaration and not called.name.startswith("llvm."):
            raise TypeError(f"{function.__name__} needs {called.name}, which only Numba provides")
    return module


def warm_up() -> None:
    """Have Numba load and compile what every kernel needs, so that a fork finds that done."""

    def clamp(number: int) -> int:
        return min(max(number, 0), 1)

    to_llvm(clamp, [int], [])


def _optimize(module: llvm.ModuleRef) -> None:
    module.verify()
    for each in module.functions:
        if not each.is_declaration and each.name != cache.ENTRY:
            each.linkage = "internal"
    machine = cache.target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(3))
    passes.getModulePassManager().run(module, passes)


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
