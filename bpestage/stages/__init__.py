"""One script for each rule: `python -m bpestage.stages.NAME JOB_FILE THREADS LOG`."""

import time

STARTED = time.monotonic()  # Before a stage's imports, which are part of its time.
