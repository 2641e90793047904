"""A rule's command: `python -I -S launch.py MODULE ARGUMENT...` does what `python -m` would.

Where a run keeps a `standby`, the stage runs in a fork of that, and this process stands for it.
It is started for every job, so it imports only what is built into Python.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import os
import sys

ADDRESS = "_BPESTAGE_STANDBY"


def launch(arguments: list[str]) -> None:
    if ADDRESS not in os.environ:
        os.execv(sys.executable, [sys.executable, "-P", "-m", *arguments])
    link = _socket.socket(_socket.AF_UNIX)
    link.connect(os.environ[ADDRESS])
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    link.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    link.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)  # Ctrl-C reaches the stage by itself.
    _signal.signal(_signal.SIGTERM, lambda *_: link.send(b"\0"))
    status = link.recv(1)
    os._exit(status[0] if status else 128 + _signal.SIGKILL)


if __name__ == "__main__":
    launch(sys.argv[1:])
