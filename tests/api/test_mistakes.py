"""Common slips in Python get the right result or an error that names the cure."""

import copy
import os
import pickle
import resource
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest

import bpestage
from bpestage.core.lazy import cached_property
from tests.corpora import real_texts
from tests.support import merged, refusal


def results_of(model):
    return [
        model.encode("a b"),
        model.encode("a b" * 30_000)[:2],
        model.encode("a b", add_special_tokens=True),
        model.encode_batch(["a b"])[0],
        model.encode_with_offsets("a b")[0],
    ]


def test_adding_a_list_to_ids_is_refused(model):
    for ids in results_of(model):
        with pytest.raises(TypeError, match=r"write `\[\*ids, eos\]`"):
            ids + [1]  # noqa: RUF005
        with pytest.raises(TypeError, match="eos"):
            [1] + ids  # noqa: RUF005
        with pytest.raises(TypeError, match="eos"):
            ids += [1]
        with pytest.raises(TypeError, match="eos"):
            ids + model.encode("<|eos|>", allow_special=True)
        with pytest.raises(TypeError, match="eos"):
            ids + ids


def test_ids_are_an_array_in_all_else(model):
    for ids in results_of(model):
        plain = np.array(ids.tolist(), np.uint16)
        assert repr(ids) == repr(plain)
        for use in [
            lambda a: a + 1,
            lambda a: a + np.arange(len(a)),
            np.sum,
            np.max,
            lambda a: a == 97,
        ]:
            assert (type(use(ids)), use(ids).tolist()) == (type(use(plain)), use(plain).tolist())
        assert b"bpestage" not in pickle.dumps(ids)
        assert copy.deepcopy(ids).tolist() == plain.tolist()


def test_messages_name_the_cure(model):
    with pytest.raises(ValueError, match="write hf:openai-community/gpt2"):
        bpestage.load("openai-community/gpt2")
    for batch in ([[1], [2, 3]], np.ones((2, 2), int), model.encode_batch(["a", "b c"])):
        with pytest.raises(ValueError, match="for ids in batch"):
            model.decode(batch)


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(UserWarning, match="ran out of pairs") as caught:
        bpestage.train(texts=["ab"], vocab_size=300)
    assert caught[0].filename == __file__


def test_names_are_accepted_in_any_letter_case():
    texts, options = real_texts(), {"split": "gpt2", "normalize": "nfc", "layout": "cpp"}
    shouted = {key: value.upper() for key, value in options.items()}
    lower, upper = (bpestage.train(texts=texts, vocab_size=6000, **o) for o in (options, shouted))
    assert merged(lower) == merged(upper)
    assert lower._origin.fields == upper._origin.fields


def test_a_child_can_compute_what_a_thread_of_its_parent_was_computing():
    parent, started, done = os.getpid(), threading.Event(), threading.Event()

    class Slow:
        @cached_property
        def value(self):
            started.set()
            return os.getpid() != parent or done.wait()

    slow = Slow()
    threading.Thread(target=lambda: slow.value).start()
    started.wait()
    if not (child := os.fork()):
        os._exit(not slow.value)
    done.set()
    assert os.waitpid(child, 0)[1] == 0


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def test_inputs_that_would_fill_the_memory_are_refused(project):
    options = {"cwd": project.folder, "preexec_fn": capped, "env": {"OPENBLAS_NUM_THREADS": "1"}}
    train = ["train", project.write("a.txt", "a"), "--vocab-size", 300, "-o", "t"]
    assert "limit of 100,000" in refusal(*train, "--regex", "((a{1000}){1000}){1000}", **options)
    levels = [f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 9)]
    bomb = project.write("config/config.yaml", "\n".join(["a0: &a0 [x]", *levels]))
    for command in (["status"], ["run", "--configfile", bomb], [*train, "--layout", bomb]):
        assert "its aliases repeat more than the limit" in refusal(*command, **options)
    with open(project.write("a.csv", 'text\n"'), "ab") as file:
        file.writelines([b"a" * 1023 + b"\n"] * (300 << 10))
    train[1] = "a.csv"
    assert "a.csv, line 2: the row is larger than the limit" in refusal(*train, **options)


def test_code_that_was_upgraded_in_mid_run_is_stored_under_no_key(project):
    shutil.copytree(os.path.dirname(bpestage.__file__), project.folder / "bpestage")
    script = """if True:
        import pathlib, sys, numpy as np, bpestage.problems.fold as fold
        path, none = pathlib.Path(fold.__file__), np.zeros(0, "i4")
        new = "@kernel\\ndef _fold(a: Int32s, b: Int32s, c: Int32s, d: Int64s) -> int: return 7"
        if sys.argv[1:]:
            path.write_text(path.read_text() + new)
        print(fold._fold(none, none, none, np.zeros(1, "i8")))
    """
    env = os.environ | {"BPESTAGE_CACHE": str(project.folder / "cache")}
    old, new = (
        int(
            subprocess.check_output(
                [sys.executable, "-c", script, *more], cwd=project.folder, env=env
            )
        )
        for more in (["upgrade"], [])
    )
    assert old != new == 7
