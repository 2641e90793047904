import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bpestage.core.errors import InputError
from bpestage.core.workers import Workers

# It has no `__main__` guard. Each worker says who it is, and then never ends.
SCRIPT = """
import os, time
from bpestage.core.workers import Workers
def work(_):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600)
try:
    Workers(3).map(work, range(9))
except KeyboardInterrupt:
    print("interrupted")
"""


def squares(n_workers=3):
    return Workers(n_workers).map(lambda n: n * n, range(50))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_results_and_calls_reach_the_parent(count):
    workers, taken, called, exits = Workers(count), [], [], []
    call, leave = workers.in_parent(called.append), workers.in_parent(exits.append)

    def work(n):
        call(n)
        time.sleep(0.02 * (n == 0))
        return n, bytes(100_000), os.getpid()

    results = workers.map(work, range(20), taken.append, lambda: leave(os.getpid()))
    assert [each[0] for each in results] == sorted(called) == list(range(20))
    assert taken == results
    assert len(set(exits)) == (count if count > 1 else 0)
    assert {each[2] for each in results} <= (set(exits) or {os.getpid()})


def test_the_first_error_in_order_is_raised_and_ends_the_other_workers():
    def work(n):
        time.sleep({3: 0.1, 5: 600}.get(n, 0))
        if n in (3, 4):
            raise InputError(f"item {n}")

    with pytest.raises(InputError, match=r"^item 3$"):
        Workers(3).map(work, range(9))
    with pytest.raises(ZeroDivisionError) as caught:
        Workers(2).map(lambda n: 1 / n, range(2))
    assert "1 / n" in caught.value.__notes__[0]


def test_surplus_workers_end_early_and_the_rest_do_their_items():
    workers, exits = Workers(4), []
    workers.reduce_to(0)
    leave = workers.in_parent(exits.append)
    assert len(set(workers.map(lambda _: os.getpid(), range(30), at_exit=lambda: leave(1)))) == 1
    assert len(exits) == 4


def test_a_killed_worker_is_an_error():
    def work(n):
        os.kill(os.getpid(), signal.SIGKILL) if n == 1 else time.sleep(600)

    with pytest.raises(ChildProcessError, match="a worker process was ended by 'Killed"):
        Workers(2).map(work, range(4))


def test_workers_start_from_threads_and_leave_nothing_open():
    squares()
    before = len(os.listdir("/dev/fd")), threading.active_count()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(squares, [3] * 12)) == [squares(1)] * 12
    assert (len(os.listdir("/dev/fd")), threading.active_count()) == before


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_workers_start_inside_a_daemon():
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    daemon = context.Process(target=lambda: answers.put(squares()), daemon=True)
    daemon.start()
    daemon.join()
    assert daemon.exitcode == 0
    assert answers.get() == squares(1)


@pytest.mark.parametrize("ending", ["Ctrl-C", "kill"])
def test_no_worker_outlives_its_parent(project, ending):
    command = [sys.executable, project.write("script.py", SCRIPT)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as parent:
        workers = {int(parent.stdout.readline()) for _ in range(3)}
        os.killpg(parent.pid, signal.SIGINT) if ending == "Ctrl-C" else parent.kill()
        # The output ends only when the last worker has closed it.
        assert parent.stdout.read() == ("interrupted\n" if ending == "Ctrl-C" else "")
    assert len(workers) == 3
