"""A rule's command: `python -I -S launch.py MODULE ARGUMENT...` does what `python -m` would.

If the run has a `standby` process, the stage runs in a fork of that process, and this launcher
passes on signals and the exit status. The launcher starts for every job, so it imports only what is
built into Python.
"""

import _signal  # type: ignore[import-not-found]
import marshal
import posix
import sys

ADDRESS = b"_BPESTAGE_STANDBY"


def launch(arguments: list[str]) -> None:
    endings = [_signal.SIGTERM]
    if _signal.getsignal(_signal.SIGINT) != _signal.SIG_IGN:  # A background job ignores SIGINT.
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
        endings.append(_signal.SIGINT)
    posix.dup2(3, 2)  # Restore standard error, which `snakefile.commands` set aside.
    posix.close(3)
    if ADDRESS in posix.environ:
        _run_in_standby(arguments, endings)
    posix.execv(sys.executable, [sys.executable, "-P", "-m", *arguments])


def _run_in_standby(arguments: list[str], endings: list[int]) -> None:
    """Have the standby run the job, and exit with the job's status.

    Returns only if the standby died before it started the job.
    """
    import _socket

    link = _socket.socket(_socket.AF_UNIX)
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    try:
        link.connect(posix.environ[ADDRESS])
        link.sendmsg([b"\0"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        link.sendall(marshal.dumps((arguments, posix.getcwd(), posix.environ)))
        if not link.recv(1):
            return
    except OSError:
        return
    try:
        for number in endings:
            _signal.signal(number, lambda *_: link.send(b"\0"))
        status = link.recv(1)
    except ConnectionError:
        status = b""
    posix._exit(status[0] if status else 128 + _signal.SIGKILL)


if __name__ == "__main__":
    launch(sys.argv[1:])
