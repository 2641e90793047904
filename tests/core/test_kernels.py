import os
import pty
import random
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from bpestage.core.arrays import Bytes, Int64s
from bpestage.core.jit import functions, inline, intrinsics, kernel, prepacked
from tests import literal
from tests.support import ROOT, bpestage

ONE_BYTE = b"1 5 1\n61\n1\n61\n"


@inline
def use_each_intrinsic(a: int, b: int, data: Bytes, out: Int64s) -> None:
    out[0] = intrinsics.wrapping_add(a, b)
    out[1] = intrinsics.wrapping_multiply(a, b)
    out[2] = intrinsics.shift_right(a, b & 63)
    out[3] = intrinsics.trailing_zeros(a)
    out[4] = intrinsics.count_ones(a)
    out[5] = intrinsics.reverse_bits(a)
    out[6] = intrinsics.load_word(data, b & 31)
    out[7] = intrinsics.bytes_between(data, b & 31, min(a & 255, b & 255), max(a & 255, b & 255))
    out[10] = intrinsics.leading_zeros(a)
    out[9] = intrinsics.select(a < b, a, b)
    intrinsics.prefetch(data, a)
    intrinsics.copy_bytes(out, 65, data, b & 31, a & 7)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """Cached code is keyed by the package's source, which does not cover kernels in tests."""
    monkeypatch.setattr("bpestage.core.jit.cache.digest_code", lambda _: "")
    monkeypatch.setattr("bpestage.core.user_cache._folders", lambda: [tmp_path])


def test_intrinsics_do_what_their_python_bodies_say(own_cache):
    compiled, rng = kernel(use_each_intrinsic), random.Random(0)
    for a in [0, 1, -1, -(2**63), 2**63 - 1, *(rng.getrandbits(64) - 2**63 for _ in range(200))]:
        b, data = rng.getrandbits(64) - 2**63, np.frombuffer(rng.randbytes(96), np.uint8)
        fast, slow = np.zeros(11, np.int64), np.zeros(11, np.int64)
        compiled(a, b, data, fast)
        use_each_intrinsic(a, b, data, slow)
        assert fast.tolist() == slow.tolist()


def test_blocks_whose_long_labels_differ_only_at_the_end_stay_apart():
    labels = ["x" * 5000 + ending for ending in ("", ".1")]
    text = "define void @f() {{\nbr label %{0}\n{0}:\nbr label %{1}\n{1}:\nret void\n}}"
    blocks = functions.llvm.parse_assembly(text.format(*labels)).get_function("f").blocks
    assert [block.name for block in blocks] == ["", *labels]


def test_kernels_compile_where_numbas_jit_is_disabled(tmp_path):
    script = "import bpestage.problems.fold as f; e = f.np.zeros(0, 'i4')"
    script += "; print(f._fold(e, e, e, f.np.zeros(1, 'i8')) % 2**64)"
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "BPESTAGE_CACHE": str(tmp_path)}
    assert int(subprocess.check_output([sys.executable, "-c", script], env=env)) == literal.fold(
        [], [], []
    )


@pytest.mark.parametrize(
    "wrong",
    [np.zeros(9, "i4"), np.zeros(18, "i8")[::2], [0] * 9, np.zeros(73, "u1")[1:].view("i8")],
)
def test_a_wrong_array_never_reaches_machine_code(wrong):
    with pytest.raises(TypeError, match="flat array of int64"):
        kernel(use_each_intrinsic)(0, 0, np.zeros(96, np.uint8), wrong)


def test_bounds_are_checked_on_request():
    script = (
        "import numpy as np; from bpestage.bpe import engine;"
        " from bpestage.core.arrays import Ragged;"
        "engine.Engine(Ragged(np.zeros(4, 'u1'), np.array([0, 9])), 0)"
    )
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, cwd=ROOT)
    assert b"IndexError: a kernel went out of bounds" in done.stderr


def test_a_warm_start_does_not_import_numba():
    bpestage("solve", stdin=ONE_BYTE)
    done = bpestage("solve", stdin=ONE_BYTE, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "llvmlite" in done.err
    assert "numba" not in done.err


def test_a_terminal_is_told_once_that_kernels_are_compiled(tmp_path):
    def terminal_of(script):
        ours, theirs = pty.openpty()
        env = os.environ | {"BPESTAGE_CACHE": str(tmp_path)}
        subprocess.run([sys.executable, "-c", script], stderr=theirs, env=env, check=True)
        os.write(theirs, b"end")
        return os.read(ours, 1000).decode()

    script = "from bpestage.bpe import engine; engine.{}.load()"
    assert terminal_of(script.format("_load")).count("happens once") == 1
    assert terminal_of(script.format("_unload")) == "end"


class Arrays(NamedTuple):
    data: Bytes
    out: Int64s


def copy_first(arrays: Arrays) -> None:
    arrays.out[0] = arrays.data[0]


def test_a_changed_copy_of_a_prepacked_tuple_is_packed_anew(own_cache):
    first = prepacked(Arrays(np.array([7], np.uint8), np.zeros(1, np.int64)))
    second, compiled = first._replace(out=np.zeros(1, np.int64)), kernel(copy_first)
    compiled(second)
    assert (first.out[0], second.out[0]) == (0, 7)
    compiled(first)
    assert first.out[0] == 7
