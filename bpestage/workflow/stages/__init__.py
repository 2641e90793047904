"""One script for each rule: `python -m bpestage.workflow.stages.NAME JOB_FILE THREADS LOG`.

`launch` and `standby` start them, and `runner`, `dataset_encoder` and `drawn` are what they share.
"""

import sys
import time
from typing import Any

started = time.monotonic()  # Taken before a stage's imports, which count towards its time.


def _unless_interrupted(kind: type[BaseException], *rest: Any) -> None:
    """Print an uncaught exception, unless it is a Ctrl-C during a stage's imports."""
    if kind is not KeyboardInterrupt:
        sys.__excepthook__(kind, *rest)


sys.excepthook = _unless_interrupted
