import subprocess
import sys

import pytest

from bpestage import code_digests, digests
from tests.support import ROOT

STAGES = sorted(path.stem for path in (ROOT / "bpestage/stages").glob("[a-z]*.py"))


def files_behind(module, monkeypatch):
    read, content = set(), code_digests._content
    monkeypatch.setattr(code_digests, "_content", lambda path: read.add(path) or content(path))
    code_digests._files_and_digest.__wrapped__(module)
    return {path.relative_to(ROOT).as_posix() for path in read}


def test_a_stages_digest_covers_every_module_that_it_loads(monkeypatch):
    script = """if True:
        import importlib, sys
        for stage in sys.argv[1:]:
            for name in [name for name in sys.modules if name.startswith("bpestage")]:
                del sys.modules[name]
            import bpestage
            before = set(sys.modules)
            importlib.import_module("bpestage.stages." + stage)
            new = [sys.modules[name] for name in set(sys.modules) - before if "bpestage" in name]
            print(*(module.__name__ for module in new if "__init__" not in module.__file__))
    """
    lines = subprocess.check_output([sys.executable, "-c", script, *STAGES], text=True, cwd=ROOT)
    for stage, line in zip(STAGES, lines.splitlines(), strict=True):
        loaded = {name.replace(".", "/") + ".py" for name in line.split()}
        assert loaded <= files_behind(f"bpestage.stages.{stage}", monkeypatch), stage


@pytest.mark.parametrize("part", ["bpestage/report", "bpestage/cli"])
def test_training_does_not_depend_on_presentation(part, monkeypatch):
    for stage in [stage for stage in STAGES if stage.startswith(("train", "count"))]:
        assert not [f for f in files_behind(f"bpestage.stages.{stage}", monkeypatch) if part in f]


def test_parts_are_not_confused_with_their_concatenation():
    assert digests.digest_bytes(b"ab", b"") != digests.digest_bytes(b"a", b"b")


@pytest.mark.parametrize(
    "statement",
    [
        "from .helper import x",
        "from . import helper",
        "from ..stages.helper import (\n    x,  # )\n)",
        "import bpestage.stages.helper as h",
        "import os; import bpestage.stages.helper",
        "def f():\n\ttry: pass\n\texcept OSError: from .helper import *",
    ],
)
def test_every_form_of_import_is_followed(project, statement):
    for name in ("code_digests", "digests", "errors", "files", "installed", "user_cache"):
        project.write(f"bpestage/{name}.py", (ROOT / f"bpestage/{name}.py").read_bytes())
    project.write("bpestage/__init__.py", "")
    project.write("bpestage/stages/new.py", statement)
    script = "from bpestage.code_digests import *; print(digest_code('bpestage.stages.new'))"
    seen = set()
    for value in (1, 2):
        project.write("bpestage/stages/helper.py", f"x = {value}")
        seen.add(subprocess.check_output([sys.executable, "-c", script], cwd=project.folder))
    assert len(seen) == 2
