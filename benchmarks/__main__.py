"""python -m benchmarks [SUITE...]: print each suite's table in Markdown."""

import importlib
import sys

SUITES = ["problems", "training", "encoding", "batches", "splits", "others", "design"]
SLOW_SUITES = ["code_split", "datasets", "quality", "scale"]

chosen = sys.argv[1:] or SUITES
if unknown := set(chosen) - {*SUITES, *SLOW_SUITES}:
    sys.exit(f"no suite {unknown.pop()}; choose from {', '.join(SUITES + SLOW_SUITES)}")
for name in chosen:
    importlib.import_module(f"benchmarks.{name}").run()
