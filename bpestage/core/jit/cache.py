"""Loads a kernel's machine code from the disk cache, and compiles it if it is missing."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

from bpestage.core import user_cache
from bpestage.core.code_digests import digest_code
from bpestage.core.collecting import no_collecting
from bpestage.core.digests import digest_value
from bpestage.core.errors import InputError
from bpestage.core.lazy import no_fork

ENTRY = "bpestage_entry"
OUT_OF_BOUNDS = -(1 << 63)
CHECKS_BOUNDS = os.environ.get("NUMBA_BOUNDSCHECK") == "1"

_FIRST_USE = "compiling for this processor; that happens once for each inner loop, on its first use"

_engines: list[object] = []  # Kept alive, since each engine owns its machine code.


def load(function: Callable[..., Any], to_llvm: Callable[[], Any]) -> Callable[[Any], int]:
    """Load the function's machine code. `to_llvm` compiles it unless it is cached on disk."""
    with no_fork:
        import llvmlite.binding as llvm

        code = user_cache.read(_file_name(function, _installed_numba()))
        if code is None:
            _tell_once()
            with no_collecting():
                code = target_machine().emit_object(to_llvm())
            # Compute the name again: compiling imports more code, which an upgrade may have
            # replaced.
            user_cache.write(_file_name(function, sys.modules["numba"].__version__), code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)
        function_pointer = ctypes.CFUNCTYPE(ctypes.c_int64)(engine.get_function_address(ENTRY))
        function_pointer.argtypes = None  # type: ignore[assignment]  # Checking them is slow.
        return function_pointer


def checked(call: Callable[[], int]) -> Callable[[], int]:
    """Under NUMBA_BOUNDSCHECK=1, wrap a kernel call to raise IndexError when out of bounds."""

    def call_and_check() -> int:
        result = call()
        if result == OUT_OF_BOUNDS:
            raise IndexError("a kernel went out of bounds")
        return result

    return call_and_check if CHECKS_BOUNDS else call


def is_cold() -> bool:
    """Whether this installation has yet to compile its first kernel on this processor."""
    return user_cache.read(_first_use_mark()) is None


def _tell_once() -> None:
    if is_cold():
        user_cache.write(_first_use_mark(), b"")
        if sys.stderr and sys.stderr.isatty():
            print(f"\r\x1b[Kbpestage: {_FIRST_USE}", file=sys.stderr, flush=True)  # Clears a bar.


def _first_use_mark() -> str:
    compiler = digest_code("bpestage.core.jit.compiler")
    return f"used-{digest_value([compiler, _installed_numba(), _host()])}"


def _file_name(function: Callable[..., Any], numba_version: str) -> str:
    source = digest_code(function.__module__)
    name = f"{function.__module__}.{function.__name__}"
    identity = [source, name, numba_version, _host(), CHECKS_BOUNDS]
    return f"{function.__name__.strip('_')}-{digest_value(identity)}.o"


@cache
def _installed_numba() -> str:
    """The installed Numba's version. It is cached, because asking takes longer than many stages."""

    def ask() -> bytes:
        from importlib.metadata import version

        return version("numba").encode()

    spec = find_spec("numba")
    assert spec and spec.origin  # noqa: PT018
    status = os.stat(spec.origin)
    installation = [spec.origin, status.st_ino, status.st_ctime_ns]
    return user_cache.remembered(f"version-{digest_value(installation)}", ask).decode()


@cache
def _host() -> tuple[str, str, str, tuple[int, ...]]:
    import llvmlite.binding as llvm

    if sys.byteorder != "little" or sys.maxsize < 1 << 32:
        raise InputError("the kernels need a 64-bit, little-endian processor")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    # The CPU's name alone would imply features that a virtual machine may hide.
    except RuntimeError:
        cpu, features = "generic", ""
    cpu = os.environ.get("NUMBA_CPU_NAME", cpu)
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu == "generic" else features)
    return llvm.get_process_triple(), cpu, features, llvm.llvm_version_info


def target_machine() -> Any:
    import llvmlite.binding as llvm

    triple, cpu, features, _ = _host()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu=cpu, features=features, opt=3, jit=True)
