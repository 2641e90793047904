"""What the jobs of a language model ask for, and which GPU each gets. The GPUs are stand-ins."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest

from tests.corpora import real_texts
from tests.support import python_of, write_documents

pytestmark = pytest.mark.slow

# PyTorch, as far as the choice of a device goes, on a machine with two GPUs.
TWO_GPUS = """
import os, types
cuda = types.SimpleNamespace(
    is_available=lambda: True,
    device_count=lambda: 2,
    get_device_properties=lambda index: types.SimpleNamespace(uuid=f"{__file__}-{index}", name=""),
    set_device=lambda index: print(index, flush=True),
)
"""
# The transformer, as far as the forecast goes.
INSTANT_TRANSFORMER = """
import sys, unittest.mock
module = sys.modules["bpestage.evaluation.language_model.transformer"] = unittest.mock.Mock()
module.Transformer.return_value.configure_mock(rows_at_once=1, device_name="stand-in")
"""


def configure(project, size, tokens):
    project.write("data/corpus.txt", real_texts()[0][:60_000])
    write_documents(project, "dev", 2, 60_000)
    training = {"corpus": "data", "size": size, "tokens": tokens, "seeds": 2}
    project.configure(
        tokenizers={"t": {"corpus": "data", "vocab_size": 400}},
        comparisons={"c": {"tokenizers": "t", "holdout": "dev", "language_model": training}},
    )


def pretend_two_gpus(project):
    project.write("hook/torch.py", TWO_GPUS)
    project.write("hook/transformers.py", "")
    project.write("hook/sitecustomize.py", INSTANT_TRANSFORMER)
    project.env = {"PYTHONPATH": str(project.folder / "hook")}


def test_each_training_gets_its_own_gpu_or_waits_for_one(project):
    pretend_two_gpus(project)
    script = "import bpestage.evaluation.language_model.gpus as g; print(); g.own_device(); input()"

    with ExitStack() as stack:

        def start():
            job = subprocess.Popen(
                [sys.executable, "-u", "-c", script],
                env=os.environ | project.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
            stack.enter_context(job)
            stack.callback(job.kill)
            job.stdout.readline()  # The imports are done.
            return job

        holders = {int(job.stdout.readline()): job for job in (start(), start())}
        assert sorted(holders) == [0, 1]
        third = start()
        time.sleep(0.5)  # If the third job did not wait, it would take a GPU by now.
        os.set_blocking(third.stdout.fileno(), False)
        assert third.stdout.read() is None
        os.set_blocking(third.stdout.fileno(), True)
        holders[1].kill()
        assert int(third.stdout.readline()) == 1


def test_a_local_run_shares_its_cores_among_its_gpus(project):
    pretend_two_gpus(project)
    configure(project, "small", 10**6)
    shown = project.command("run", "-n", "--verbose", "--cores", 6)
    jobs = (shown.out + shown.err).split("rule train_language_model:")[1:]
    assert ["threads: 3\n" in job.partition("\n\n")[0] for job in jobs] == [True, True]


@pytest.mark.parametrize(
    ("size", "tokens", "gpus", "minutes"),
    [("tiny", 10**6, None, 10), ("small", 2 * 10**8, 1, 102), ("medium", 2 * 10**8, 1, 452)],
)
def test_a_cluster_is_asked_for_a_gpu_and_for_the_time_that_a_gpu_takes(
    project, size, tokens, gpus, minutes
):
    pretend_two_gpus(project)
    configure(project, size, tokens)
    project.run("--omit-from", "train_language_model")
    project.write("submit.sh", "sed -n 's/^# properties = //p' \"$1\" >>requests; exit 1")
    executor = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", "bash submit.sh"]
    project.run("comparisons", *executor, "--jobs", 2, status=1)
    requests = list(map(json.loads, (project.folder / "requests").read_text().splitlines()))
    assert {request["rule"] for request in requests} == {"train_language_model"}
    for request in requests:
        assert request["resources"].get("gpu") == gpus
        assert request["resources"]["runtime"] == minutes
    assert ("asks for a GPU" in project.output) == bool(gpus)


def test_a_model_that_asks_for_a_gpu_also_trains_on_a_machine_without_one(project):
    project.python, project.env = python_of(".venv-torch"), {"CUDA_VISIBLE_DEVICES": ""}
    configure(project, "small", 1)
    assert project.run("--config", "comparisons={c: {language_model: {seeds: 1}}}")["rank"] == 1
    (trial,) = project.results.glob("store/train_language_model/*/trial.json")
    assert json.loads(trial.read_text())["device"] == "CPU"
    assert "threads: 2\n" in project.log.partition("rule train_language_model:")[2].split("\n\n")[0]
