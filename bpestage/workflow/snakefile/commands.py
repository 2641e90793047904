"""How a rule starts its stage."""

import atexit
import contextlib
import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_LAUNCHER = Path(__file__).parent.parent / "stages/launch.py"
# Python would answer a Ctrl-C during its start with a traceback. So standard error is set aside as
# descriptor 3, and the launcher restores it.
_QUIET_START = "3>&2 2>/dev/null"
_ADDRESS = "_BPESTAGE_STANDBY"  # Must equal `ADDRESS` in stages/launch.py.


def command_of(stage: str) -> str:
    """The shell command that runs a stage.

    Users' settings and source paths stay in the job file, and never reach the shell.
    """
    launch = shlex.join([sys.executable, "-I", "-S", str(_LAUNCHER)])
    launch = launch.replace("{", "{{").replace("}", "}}")
    arguments = "{params.job:q} {threads} {log:q}"
    return f"{launch} bpestage.workflow.stages.{stage} {arguments} {_QUIET_START}"


class Standby:
    """Starts and stops the process of `bpestage.workflow.stages.standby` for this run's jobs.

    The process starts early, so that it does its imports while the plan is made.
    """

    def __init__(self, is_wanted: bool) -> None:
        self._address, self._is_used = "", False
        self._process: subprocess.Popen[bytes] | None = None
        if is_wanted:
            # Where no socket can be made, as under a very long TMPDIR, each job starts afresh.
            with contextlib.suppress(OSError):
                self._start()

    def use(self, is_local: bool) -> None:
        if not is_local:
            self._end()
        elif self._process:
            os.environ[_ADDRESS], self._is_used = self._address, True

    def _start(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="bpestage-")  # Only we can enter it.
        atexit.register(folder.cleanup)
        self._address = os.path.join(folder.name, "socket")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self._address)
            listener.listen(socket.SOMAXCONN)
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "bpestage.workflow.stages.standby",
                    str(listener.fileno()),
                ],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        atexit.register(self._end)

    def _end(self) -> None:
        if self._process:
            if not self._is_used:
                self._process.kill()
            self._process.communicate()
            self._process = None
