import ast
import os
import subprocess
import sys

import pytest

from bpestage.core import code_digests, digests
from tests.support import ROOT

STAGES = sorted(path.stem for path in (ROOT / "bpestage/workflow/stages").glob("[a-z]*.py"))


def files_behind(module):
    return {os.path.relpath(path, ROOT) for path in code_digests._files_and_digest(module)[0]}


def test_a_stages_digest_covers_every_module_that_it_loads():
    script = """if True:
        import importlib, sys
        for stage in sys.argv[1:]:
            for name in [name for name in sys.modules if name.startswith("bpestage")]:
                del sys.modules[name]
            import bpestage
            before = set(sys.modules)
            importlib.import_module("bpestage.workflow.stages." + stage)
            new = [sys.modules[name] for name in set(sys.modules) - before if "bpestage" in name]
            print(*(module.__name__ for module in new if "__init__" not in module.__file__))
    """
    lines = subprocess.check_output([sys.executable, "-c", script, *STAGES], text=True, cwd=ROOT)
    for stage, line in zip(STAGES, lines.splitlines(), strict=True):
        loaded = {name.replace(".", "/") + ".py" for name in line.split()}
        assert loaded <= files_behind(f"bpestage.workflow.stages.{stage}"), stage


@pytest.mark.parametrize("part", ["bpestage/evaluation/report", "bpestage/cli"])
def test_training_does_not_depend_on_presentation(part):
    for stage in [stage for stage in STAGES if stage.startswith(("train", "count"))]:
        assert not [f for f in files_behind(f"bpestage.workflow.stages.{stage}") if part in f]


def test_parts_are_not_confused_with_their_concatenation():
    assert digests.digest_bytes(b"ab", b"") != digests.digest_bytes(b"a", b"b")


@pytest.mark.parametrize(
    "statement",
    [
        "from .helper import x",
        "from . import helper",
        "from ..stages.helper import (\n    x,  # )\n)",
        "import bpestage.workflow.stages.helper as h",
        "import os; import bpestage.workflow.stages.helper",
        "def f():\n\ttry: pass\n\texcept OSError: from .helper import *",
    ],
)
def test_every_form_of_import_is_followed(project, statement):
    for name in ("code_digests", "digests", "errors", "files", "installed", "user_cache"):
        project.write(f"bpestage/core/{name}.py", (ROOT / f"bpestage/core/{name}.py").read_bytes())
    project.write("bpestage/__init__.py", "")
    project.write("bpestage/workflow/stages/new.py", statement)
    script = (
        "from bpestage.core.code_digests import *;"
        " print(digest_code('bpestage.workflow.stages.new'))"
    )
    seen = set()
    for value in (1, 2):
        project.write("bpestage/workflow/stages/helper.py", f"x = {value}")
        seen.add(subprocess.check_output([sys.executable, "-c", script], cwd=project.folder))
    assert len(seen) == 2


def test_an_unknown_module_has_no_digest():
    for module in ("bpestage.core.no_such", "elsewhere.core.digests"):
        with pytest.raises(ModuleNotFoundError):
            code_digests.digest_code(module)


def test_only_an_edit_of_meaning_changes_a_digest():
    def meaning(source):
        return digests.digest_value(code_digests._meaning(ast.parse(source)))

    plain = meaning("def f(a=0): return g(a, 'x')")
    assert meaning('"Doc."\ndef f(a=0):  # Why.\n  "Doc."\n  return g(a, "x", help="y")') == plain
    edits = ["a=1", "a=False", "a=0.0", "a=None", "a", "*, a=0", "a=0, /", "a: int = 0"]
    sources = [f"def f({edit}): return g(a, 'x')" for edit in edits]
    assert len({plain, *map(meaning, sources)}) == len(edits) + 1


def test_no_stage_depends_on_the_version_number():
    for stage in STAGES:
        assert "bpestage/core/version.py" not in files_behind(f"bpestage.workflow.stages.{stage}")
