"""One script for each rule: `python -m bpestage.stages.NAME JOB_FILE THREADS LOG`."""

import sys
import time

STARTED = time.monotonic()  # Before a stage's imports, which are part of its time.

# Ctrl-C may come during those imports, before anything can catch it.
sys.excepthook = lambda kind, *rest: kind is KeyboardInterrupt or sys.__excepthook__(kind, *rest)
