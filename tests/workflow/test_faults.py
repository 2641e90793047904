"""After each fault the next run gives the clean result, or a message that names the cure."""

import contextlib
import os
import random
import resource
import shutil
import signal
import subprocess
import time

import psutil
import pytest

from tests import literal
from tests.support import BPESTAGE, bpestage, problem_text

pytestmark = pytest.mark.slow

DELAY = 0.3
OLD, NEW = (b"abababab abab", 5, [b"abba"]), (b"the cat and the hat", 5, [b"that"])


@pytest.fixture
def edited(project):
    """A finished problem, whose file has since been edited."""
    project.configure(problems="p.txt")
    project.write("p.txt", problem_text(*OLD))
    project.run()
    project.write("p.txt", problem_text(*NEW))
    return project


@contextlib.contextmanager
def running(project, *arguments):
    command = [*BPESTAGE, "run", *arguments, "--cores", "2"]
    with open(project.folder / "run.log", "w") as log:
        run = psutil.Popen(
            command,
            cwd=project.folder,
            env=os.environ | project.env,
            stdout=log,
            stderr=log,
            start_new_session=True,
            # A shell's background job ignores Ctrl-C, and its children would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield run
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)
        run.wait()


def wait_for_stage(run, stage):
    """The process that stands for a stage, as soon as it starts."""
    while run.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in run.children(recursive=True):
                if any(
                    word.startswith(f"bpestage.workflow.stages.{stage}") for word in child.cmdline()
                ):
                    return child
        time.sleep(0.002)
    pytest.fail(f"the stage {stage} never ran")


def has_exited(process):
    """An orphan that has exited stays a zombie until init reaps it, at a time of its own."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def slow_down(project):
    """Each stage waits a moment before it starts, so that a test can catch it."""
    hook = f"import os, time\nos.register_at_fork(after_in_child=lambda: time.sleep({DELAY}))"
    project.env = {"PYTHONPATH": str(project.write("slow/sitecustomize.py", hook).parent)}


@pytest.mark.parametrize("everything", [False, True], ids=["one job", "everything"])
def test_kill_9_at_spread_moments(edited, everything):
    rng = random.Random(everything)
    slow_down(edited)
    for stage in ("decode_corpus", "encode") if everything else ("train", "fold"):
        with running(edited) as run:
            job = wait_for_stage(run, stage)
            job.suspend()  # So that it cannot report success, however far the stage gets.
            time.sleep(DELAY + rng.random() * 0.02)
            os.killpg(run.pid, signal.SIGKILL) if everything else job.kill()
            assert run.wait() != 0
        assert edited.hash("p") == literal.solve(*OLD)
        if everything:
            edited.run(status=1)
            assert "--unlock" in edited.output
            edited.run("--unlock")
    edited.run()
    assert edited.hash("p") == literal.solve(*NEW)


def test_a_job_killed_while_it_writes_leaves_no_output(edited):
    edited.write(
        "hook/sitecustomize.py",
        "import os, pathlib\npathlib.Path.rename = lambda *_: os.kill(os.getpid(), 9)",
    )
    edited.env = {"PYTHONPATH": str(edited.folder / "hook")}
    edited.run(status=1)
    edited.env = {}
    assert list(edited.results.glob("store/*/*.tmp/corpus.bin"))
    shutil.rmtree(edited.folder / ".snakemake")
    edited.run()
    assert edited.hash("p") == literal.solve(*NEW)
    edited.command("gc")
    assert not list(edited.results.glob("store/*/*.tmp"))


@pytest.mark.parametrize("pause", [0, DELAY / 2], ids=["at once", "while the job starts"])
def test_ctrl_c_stops_the_jobs_and_needs_no_unlocking(edited, pause):
    slow_down(edited)
    with running(edited) as run:
        job = wait_for_stage(run, "train")
        time.sleep(pause)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait() != 0
        assert has_exited(job)
    shown = (edited.folder / "run.log").read_text()
    assert "results/problems/p  stopped" in shown
    assert shown.endswith("bpestage: interrupted; run again to go on from here\n")
    assert "killed" not in shown
    assert "Traceback" not in shown
    assert edited.hash("p") == literal.solve(*OLD)
    edited.run()
    assert edited.hash("p") == literal.solve(*NEW)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_a_rules_process_ends_its_stage(edited, number):
    hook = "import pathlib, time\npathlib.Path.rename = lambda *_: time.sleep(600)"
    edited.env = {"PYTHONPATH": str(edited.write("hook/sitecustomize.py", hook).parent)}
    with running(edited, "--resources", "mem_mb=300") as run:
        job = wait_for_stage(run, "decode_")
        while not list(edited.results.glob("store/*/*.tmp/.seal")):
            time.sleep(0.01)
        job.send_signal(number)
        assert run.wait(60) != 0  # The run waits for all its stages, so none is left.
    assert bool(list(edited.results.glob("store/*/*.tmp"))) == (number == signal.SIGKILL)


def test_a_full_disk(edited):
    """The real writer meets /dev/full, as it would meet a full disk."""
    hook = """if True:
        import builtins
        def open(file, *args, real=builtins.open, **kwargs):
            return real("/dev/full" if ".merges.parquet." in str(file) else file, *args, **kwargs)
        builtins.open = open
    """
    edited.write("hook/sitecustomize.py", hook)
    edited.env = {"PYTHONPATH": str(edited.folder / "hook")}
    edited.run(status=1)
    (message,) = edited.messages
    assert "merges.parquet: No space left on device; free some space" in message
    assert edited.hash("p") == literal.solve(*OLD)
    edited.env = {}
    edited.run()
    assert edited.hash("p") == literal.solve(*NEW)


def test_a_command_that_cannot_write_keeps_the_earlier_model(project, model_folder):
    folder = shutil.copytree(model_folder, project.folder / "model")
    arguments = ["train", __file__, "--vocab-size", 300, "-o"]
    bpestage(*arguments, project.folder / "warm")
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))}
    assert "File too large" in bpestage(*arguments, folder, status=2, **limit).err
    bpestage("verify", folder)
    assert len(list(folder.iterdir())) == 6


@pytest.mark.parametrize(
    ("section", "stage"), [("problems", "decode_corpus"), ("tokenizers", "count")]
)
def test_a_source_edited_in_mid_run_is_not_stored_and_gc_waits(project, section, stage):
    entry = {"t": {"corpus": "p.txt", "vocab_size": 260}}
    project.configure(**{section: "p.txt" if section == "problems" else entry})
    source = project.write("p.txt", problem_text(*OLD))
    target = "problems" if section == "problems" else "results/tokenizers/t/counts.parquet"
    with running(project, target) as run:
        job = wait_for_stage(run, "standby")
        job.suspend()
        wait_for_stage(run, stage)  # The plan is made, and this job cannot start.
        source.write_text(problem_text(*NEW))
        assert "a run is using it" in project.command("gc", status=2).err
        job.resume()
        assert run.wait() != 0
    assert "p.txt: it changed during the run; run again" in (project.folder / "run.log").read_text()
    source.write_text(problem_text(*OLD))
    assert stage in project.run(target)


def test_a_store_file_that_is_deleted_cut_or_edited_is_built_again(project):
    project.configure(problems="p.txt")
    project.write("p.txt", problem_text(*NEW))
    project.run()
    folder = project.results / "problems/p"
    clean = {path.name: path.read_bytes() for path in folder.iterdir()}
    for damage in [
        {"merges.parquet": None, "queries.parquet": clean["queries.parquet"][:50]},
        {"hash.txt": b"1" * len(clean["hash.txt"])},
    ]:
        for name, content in damage.items():
            stored = (folder / name).resolve()
            stored.chmod(0o644)
            stored.unlink() if content is None else stored.write_bytes(content)
        project.run()
        assert {path.name: path.read_bytes() for path in folder.iterdir()} == clean


def test_two_first_runs_compile_at_once_and_a_cut_cache_is_ignored(tmp_path):
    env = {"BPESTAGE_CACHE": str(tmp_path / "cache")}
    (tmp_path / "p.txt").write_text(problem_text(*NEW))
    command = [*BPESTAGE, "solve", tmp_path / "p.txt"]
    runs = [subprocess.Popen(command, env=os.environ | env, stdout=subprocess.PIPE) for _ in "12"]
    assert [int(run.communicate()[0]) for run in runs] == [literal.solve(*NEW)] * 2
    (code,) = tmp_path.glob("cache/fold-*")
    code.write_bytes(code.read_bytes()[:-9])
    assert int(bpestage("solve", tmp_path / "p.txt", env=env).out) == literal.solve(*NEW)


def test_a_file_in_place_of_a_link_is_named_and_kept(project):
    project.configure(words="w.txt")
    project.write("w.txt", "low lower\n2")
    project.run()
    clean, link = project.published(), project.results / "words/w/vocabulary.txt"
    link.unlink()
    link.write_text("my edit")
    assert "a file has replaced the link vocabulary.txt" in project.command("status").out
    project.run()
    (message,) = project.messages
    assert project.published() == clean
    project.command("gc")
    assert (project.folder / message.rpartition(" keeps ")[2]).read_text() == "my edit"


def test_jobs_start_afresh_if_the_fork_server_dies(edited):
    slow_down(edited)
    with running(edited) as run:
        server = wait_for_stage(run, "standby")
        server.kill()
        assert run.wait() == 0
    assert edited.hash("p") == literal.solve(*NEW)


def test_forceall_builds_the_stores_read_only_files_again(project):
    project.configure(problems="p.txt", tokenizers={"t": {"corpus": "p.txt", "vocab_size": 260}})
    project.write("p.txt", problem_text(*NEW))
    # Root may write to any file, so judge by the owner's permission, as for any other user.
    hook = """if True:
        import os
        def access(path, mode, real=os.access, **options):
            is_allowed = real(path, mode, **options)
            return is_allowed and (mode != os.W_OK or bool(os.stat(path).st_mode & 0o200))
        os.access = access
    """
    project.env = {"PYTHONPATH": str(project.write("hook/sitecustomize.py", hook).parent)}
    jobs, clean = project.run(), project.published()
    assert not (project.results / "problems/p/hash.txt").stat().st_mode & 0o222
    assert project.run("--forceall") == jobs
    assert project.published() == clean
    assert not project.run()


def test_a_run_goes_on_if_snakemake_renames_its_schedulers_timer(project):
    hook = """if True:
        from importlib.machinery import SourceFileLoader
        def get_code(loader, name, real=SourceFileLoader.get_code):
            if name != "snakemake.scheduling.job_scheduler":
                return real(loader, name)
            open("renamed", "w").close()
            old, source = "_schedule_reevalutation", loader.get_source(name)
            assert old in source
            return loader.source_to_code(source.replace(old, "_wake_after"), loader.path)
        SourceFileLoader.get_code = get_code
    """
    project.env = {"PYTHONPATH": str(project.write("hook/sitecustomize.py", hook).parent)}
    project.configure(problems="p.txt")
    project.write("p.txt", problem_text(*NEW))
    project.run()
    assert (project.folder / "renamed").exists()
    assert project.hash("p") == literal.solve(*NEW)
