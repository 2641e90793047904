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
_ADDRESS = "_BPESTAGE_STANDBY"  # As the launcher has it.


def command_of(stage: str) -> str:
    """Users' settings and paths stay in the job file, and never reach the shell."""
    launch = shlex.join([sys.executable, "-I", "-S", str(_LAUNCHER)])
    launch = launch.replace("{", "{{").replace("}", "}}")
    return f"{launch} bpestage.stages.{stage} {{params.job:q}} {{threads}} {{log:q}}"


class Standby:
    """`stages.standby` for the jobs of this process. It does its imports while the plan is made."""

    def __init__(self, is_wanted: bool) -> None:
        self._address, self._is_used = "", False
        if is_wanted:
            # Where no socket can be made, as under a very long TMPDIR, each job starts afresh.
            with contextlib.suppress(OSError):
                self._start()

    def use(self) -> None:
        if self._address:
            os.environ[_ADDRESS], self._is_used = self._address, True

    def _start(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="bpestage-")  # Only we can enter it.
        atexit.register(folder.cleanup)
        address = os.path.join(folder.name, "socket")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen(socket.SOMAXCONN)
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "bpestage.stages.standby", str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
        atexit.register(self._end, process)
        self._address = address

    def _end(self, process: "subprocess.Popen[bytes]") -> None:
        if not self._is_used:
            process.kill()
        process.communicate()
