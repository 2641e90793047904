"""Has Numba translate each function to LLVM once, and leaves all optimizing until the end.

By itself, Numba optimizes every function and makes its machine code, and then does both again
inside each caller. That took most of the time to compile a kernel.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import CodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

# Numba hands its module over as text, where a block is known only by its label. Labels spell out
# the types of inlined functions, and two labels could become equal if the parser truncated them.
llvm.set_option("bpestage", f"-non-global-value-max-name-size={(1 << 31) - 1}")


@cache
def translated(function: Callable[..., Any], kinds: tuple[Any, ...]) -> Any:
    """Numba's result of compiling the function for arguments of these types."""
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.forceinline = True
    flags.nrt, flags.error_model = False, "numpy"
    typing, target = cpu_target.typing_context, cpu_target.target_context
    code = _Code(target.codegen(), function.__name__)
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, code, _Compiler)


@cache
def allow_calling(function: Callable[..., Any]) -> None:
    def typer(*kinds: Any) -> Any:
        # Literal types would make a copy of the function for each constant that it is given.
        return translated(function, tuple(map(types.unliteral, kinds))).signature

    def lower(context: Any, builder: Any, call: Any, args: Any) -> Any:
        callee = translated(function, call.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, call, args)

    typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)


def modules_of(code: Any, seen: set[Any]) -> Iterator[llvm.ModuleRef]:
    """The LLVM of a function and of all that it calls, which may be Numba's own, such as `min`."""
    if code in seen:
        return
    seen.add(code)
    if not isinstance(code, _Code):
        yield llvm.parse_assembly(code.get_llvm_str())
        return
    yield from (module.clone() for module in code.modules)
    for callee in code.callees:
        yield from modules_of(callee, seen)


class _Code(CodeLibrary):
    """Collects a function's LLVM as it is."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[llvm.ModuleRef] = []
        self.callees: list[Any] = []

    def add_ir_module(self, module: Any) -> None:
        self.modules.append(llvm.parse_assembly(str(module)))

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def finalize(self) -> None:
        pass

    def get_function(self, *_: object) -> Any:
        raise NotImplementedError("only a whole kernel becomes machine code")

    get_llvm_str = get_asm_str = get_function


class _Compiler(compiler.CompilerBase):
    """Numba's compiler, without the passes for what kernels do not have, such as closures."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("kernel")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.IRLegalization,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]
