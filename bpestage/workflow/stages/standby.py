"""A process that has done the stages' imports once, and forks for each job of a local run.

Imports take longer than most jobs. This module is run with the number of a listening socket as its
argument, and serves that socket until its standard input ends.
"""

import contextlib
import gc
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import threading
import time
import warnings
from importlib import import_module
from importlib.util import find_spec
from typing import NoReturn

from bpestage.core.code_digests import digest_code
from bpestage.core.collecting import no_collecting
from bpestage.core.jit import cache
from bpestage.workflow import stages

_ALWAYS_NEEDED = (
    "bpestage.workflow.stages.runner",
    "bpestage.core.formats.parquet",
    "llvmlite.binding",
)


def serve(listener: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Each job gets Ctrl-C from its launcher.
    # The only threads are those of Arrow's allocator, which is safe to fork.
    warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
    for module in _ALWAYS_NEEDED:
        import_module(module)
    _prepare_to_compile()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        link, _ = listener.accept()
        streams: list[int] = []
        with link, contextlib.suppress(EOFError, OSError):  # The launcher may have been killed.
            streams = socket.recv_fds(link, 1, 3)[1]
            with link.makefile("rb") as request:
                arguments, folder, environment = marshal.load(request)
            _prepare(arguments[0])
            if not os.fork():
                listener.close()
                _become_job(link, streams, arguments, folder, environment)
        for stream in streams:
            os.close(stream)
        _reap(os.WNOHANG)
    _reap(0)


def _prepare_to_compile() -> None:
    """Start Numba before a first run, where each job would take a second to do that."""
    with contextlib.suppress(Exception), no_collecting():  # A job reports any fault.
        if cache.is_cold():
            from bpestage.core.jit import compiler

            compiler.warm_up()
            gc.freeze()


def _prepare(module: str) -> None:
    with contextlib.suppress(Exception):  # The job meets the same fault, and reports it.
        import_module(module)
        # Digest the sources before the fork: cached kernels are found by digest.
        digest_code(module)


def _reap(options: int) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _become_job(
    link: socket.socket,
    streams: list[int],
    arguments: list[str],
    folder: str,
    environment: dict[bytes, bytes],
) -> NoReturn:
    status = 1
    try:
        link.send(b"\0")  # The job has started, so its launcher must not start it again.
    except OSError:  # Ctrl-C has ended the launcher meanwhile.
        os._exit(status)
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.chdir(folder)
        os.environ.clear()
        os.environb.update(environment)
        threading.Thread(target=_follow, args=[link], daemon=True).start()
        sys.argv, stages.started = arguments, time.monotonic()
        spec = find_spec(arguments[0])
        assert spec and spec.origin  # noqa: PT018
        runpy.run_path(spec.origin, run_name="__main__")
    except SystemExit as ending:
        status = int(ending.code or 0)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        with contextlib.suppress(OSError):
            sys.stderr.flush()
            link.send(bytes([status]))
        os._exit(status)


def _follow(link: socket.socket) -> None:
    """Stop this job when its launcher is signalled, and kill it if the launcher dies."""
    with contextlib.suppress(OSError):
        while link.recv(1):
            os.kill(os.getpid(), signal.SIGTERM)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # The run waits for this exit, and Python's cleanup would take a tenth of a second.
