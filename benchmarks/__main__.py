"""python -m benchmarks [SUITE...]: print each suite's table in Markdown."""

import compileall
import importlib
import sys

import bpestage

SUITES = ["problems", "training", "encoding", "batches", "splits", "others", "design"]
SLOW_SUITES = [
    "chats",
    "choosing",
    "code_split",
    "datasets",
    "families",
    "quality",
    "scale",
    "threads",
    "transplant",
]

chosen = sys.argv[1:] or SUITES
if unknown := set(chosen) - {*SUITES, *SLOW_SUITES}:
    sys.exit(f"no suite {unknown.pop()}; choose from {', '.join(SUITES + SLOW_SUITES)}")
compileall.compile_dir(bpestage.__path__[0], quiet=1)  # As pip has done for the peers.
for name in chosen:
    importlib.import_module(f"benchmarks.{name}").run()
