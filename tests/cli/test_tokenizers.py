import fcntl
import gzip
import json
import os
import pty
import re
import shutil
import struct
import subprocess
import termios

import pytest

from tests.corpora import real_texts
from tests.support import BPESTAGE, bpestage, refusal


def test_train_encode_decode_and_inspect(project):
    text = real_texts()[1].encode() + b"\xff"
    project.write("data/a.py", text)
    project.write("data/skipped.txt", "zq" * 1000)
    options = [
        "--vocab-size",
        400,
        "--split",
        "gpt2",
        "--special-token",
        "<e>",
        "--include",
        "*.py",
    ]
    project.command("train", "data", *options, "-o", "model")
    manifest = json.loads((project.folder / "model/manifest.json").read_text())
    assert (manifest["special_tokens"], manifest["corpus"]["bytes"]) == ({"<e>": 399}, len(text))
    for output in ("out.bin", "out.parquet"):
        project.command("encode", "model", "data/a.py", "-o", output, "--end-of-text", "<e>")
        assert project.command("decode", "model", output).stdout == text + b"<e>"
        assert re.search('84(:| +)"T"', project.command("inspect", output, "--model", "model").out)
    ids = project.command("encode", "model", "--text", "é<e>", "--allow-special").stdout
    assert ids == b"195 169 399\n"
    assert project.command("decode", "model", "-", "33", stdin=ids).out == "é<e>!"
    assert '"<e>"' in project.command("inspect", "model/vocab.parquet", "--limit", 0).out


@pytest.mark.parametrize(
    ("source", "output"), [(".", "model"), ("*", "model"), (".", "."), ("*", ".")]
)
def test_an_earlier_model_among_the_sources_is_not_trained_on(project, source, output):
    project.write("notes [1].txt", "the cat and the hat")
    project.write("skipped.txt", "zzzzzzzz")
    manifests = []
    for _ in range(2):
        project.command("train", source, "--exclude", "skip*", "--vocab-size", 260, "-o", output)
        manifests.append(json.loads((project.folder / output / "manifest.json").read_text()))
    assert manifests[0] == manifests[1]
    assert manifests[1]["corpus"]["bytes"] == 19


@pytest.mark.slow
def test_a_found_name_that_starts_with_a_tilde_is_not_the_home_folder(project):
    project.write("~/notes.txt", "the cat and the hat")
    project.env = {"HOME": str(project.folder / ".home")}
    project.command("train", ".", "--vocab-size", 260, "-o", "model")
    assert json.loads((project.folder / "model/manifest.json").read_text())["corpus"]["bytes"] == 19


def test_verify(model_folder, tmp_path):
    folder = shutil.copytree(model_folder, tmp_path / "model")
    assert "all 5 files match" in bpestage("verify", folder).out
    (folder / "vocab.parquet").unlink()
    (folder / "tokenizer.json").write_text("{}")
    assert refusal("verify", folder).endswith(
        "tokenizer.json has changed; vocab.parquet is missing\n"
    )
    assert "no tokenizer or dataset" in refusal("verify", tmp_path)


def test_an_unknown_flag_gets_the_usage_of_its_command(tmp_path):
    shown = bpestage("verify", tmp_path, "--fast", status=2).err
    assert shown.startswith("usage: bpestage verify")
    assert shown.endswith("unrecognized arguments: --fast\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["encode", "a.txt", "-o", "out.bin", "--end-of-text", "<x>"],
            "'<x>' is not in the vocabulary",
        ),
        (["encode", "a.txt", "bad.jsonl", "-o", "out.bin", "--force"], "bad.jsonl, line 1"),
        (["encode", "a.txt", "-o", "out.bin"], "out.bin: it is another tool's file"),
        (["encode", "a.txt", "-o", "out.txt"], "must end in .parquet or .bin"),
        (["encode", "out.bin", "-o", "out.bin"], "among the sources"),
        (
            ["encode", "a.txt", "--end-of-text", "a", "--end-of-text", "b"],
            "--end-of-text is given twice",
        ),
        (["encode", "a.txt", "-o", "out.bin", "--text-field", "a"], "no source has fields"),
        (["encode", "--text", "a", "--text-field", "a"], "applies to sources, not to --text"),
        (["encode", "a.txt"], "give either"),
        (["decode", "5", "2000"], "ID 2000 at position 0 is outside the vocabulary"),
        (["decode", "out.bin"], "out.bin: its size is no multiple of 2"),
    ],
)
def test_a_refusal_leaves_earlier_output_whole(project, model_folder, arguments, message):
    files = {"a.txt": "text", "bad.jsonl": "{", "out.bin": "earlier"}
    for name, content in files.items():
        project.write(name, content)
    assert message in refusal(arguments[0], model_folder, *arguments[1:], cwd=project.folder)
    assert {path.name: path.read_text() for path in project.folder.iterdir()} == files


def test_words_reads_standard_input():
    assert bpestage("words", stdin=b"low lower newest\n2\n").out == "e low n r s t w\n"


def test_progress_shows_only_on_a_terminal(project):
    arguments = [
        "train",
        project.write("a.txt", real_texts()[1]),
        "--vocab-size",
        "300",
        "-o",
        project.folder / "m",
    ]
    assert bpestage(*arguments).err == ""
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run([*BPESTAGE, *arguments], stderr=terminal, check=True)
    assert b"Counting" in os.read(screen, 1 << 16)


def test_a_copy_of_links_names_the_cure(tmp_path):
    (tmp_path / "vocab.parquet").symlink_to("../store/gone")
    assert "copied with `cp -rL`" in refusal("encode", tmp_path, "--text", "hi")


@pytest.mark.parametrize(
    "arguments",
    [
        "encode m a.txt -o m/vocab.parquet",
        "encode m/tokenizer.json a.txt -o m/../m/merges.parquet",
        "train a.txt --extend m --vocab-size 2100 -o m",
        "train m/tokenizer.json --vocab-size 300 -o m",
    ],
)
def test_an_output_is_never_an_input(project, model_folder, arguments):
    folder = shutil.copytree(model_folder, project.folder / "m")
    project.write("a.txt", "text")
    assert "cannot be an output too" in refusal(*arguments.split(), cwd=project.folder)
    bpestage("verify", folder)


@pytest.mark.parametrize(
    ("piped", "options"),
    [(b"abab", []), (gzip.compress(b'{"t": "abab"}'), ["--text-field", "t"])],
    ids=["text", "packed records"],
)
def test_a_source_on_standard_input(project, piped, options):
    project.command("train", "-", "--vocab-size", 257, "-o", "m", *options, stdin=piped)
    project.command("encode", "m", "/dev/stdin", "-o", "out.bin", *options, stdin=piped)
    assert (project.folder / "out.bin").read_bytes() == struct.pack("<2H", 256, 256)
