"""Kernels compile and give the same results under any tuning, not only this machine's."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

from tests import literal
from tests.support import ROOT, Project

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors"),
]

PROCESSORS = ["generic", "haswell", "icelake-server", "sapphirerapids", "alderlake"]
PROCESSORS += [f"znver{generation}" for generation in range(2, 6)]

LOAD_EVERY_KERNEL = """
import importlib, pkgutil
import bpestage
from bpestage.core.jit import kernel

names = (module.name for module in pkgutil.walk_packages(bpestage.__path__, "bpestage."))
names = (name for name in names if ".language_model." not in name)  # They may need PyTorch.
values = (value for name in names for value in vars(importlib.import_module(name)).values())
kernels = {value for value in values if isinstance(value, kernel)}
print(sum(bool(each.load()) for each in kernels))
"""


@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_kernel_compiles(processor):
    env = os.environ | {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    loaded = subprocess.check_output([sys.executable, "-c", LOAD_EVERY_KERNEL], env=env, cwd=ROOT)
    sources = [path.read_text() for path in (ROOT / "bpestage").rglob("*.py")]
    assert int(loaded) == sum(
        text.count("\n@kernel\n") + text.count("= kernel(") for text in sources
    )


def test_the_examples_give_the_same_bytes_under_several_tunings(tmp_path):
    results = []
    for tuning in (None, "generic", "icelake-server", "znver3"):
        project = Project(tmp_path / str(tuning))
        project.env = {"NUMBA_CPU_NAME": tuning} if tuning else {}
        shutil.copytree(ROOT / "config", project.folder / "config")
        project.run("problems", "words", "datasets", "results/tokenizers/example_code/audit.json")
        assert project.hash("runs") == literal.solve_file(ROOT / "config/problems/runs.txt")
        results.append(project.published())
    assert all(each == results[0] for each in results)
