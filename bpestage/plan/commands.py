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


def keep_standby() -> None:
    """Start `stages.standby` for the jobs of this process, and end it at the exit."""
    folder = tempfile.TemporaryDirectory(prefix="bpestage-")  # Only we can enter it.
    address = os.path.join(folder.name, "socket")
    # Where no socket can be made, as under a very long TMPDIR, each job starts afresh.
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        standby = subprocess.Popen(
            [sys.executable, "-P", "-m", "bpestage.stages.standby", str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        os.environ[_ADDRESS] = address
        atexit.register(folder.cleanup)
        atexit.register(standby.communicate)
