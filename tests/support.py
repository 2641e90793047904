"""What many tests share: random text, the command line, and a folder to run the workflow in."""

import json
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.corpora import real_texts

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests/data"
BPESTAGE = [sys.executable, "-P", "-m", "bpestage"]


def runs_of(rng, alphabet, length):
    """Random symbols with long runs and repeats, where overlaps and ties are common."""
    symbols = []
    while len(symbols) < length:
        motif = rng.choices(alphabet, k=rng.choice([1, 1, 2, 3]))
        symbols += motif * rng.choice([1, 1, 1, 2, 3, 9])
    return symbols[:length]


def problem_text(corpus, k, queries):
    lines = [f"{len(corpus)} {k} {len(queries)}", corpus.hex()]
    lines += [line for query in queries for line in (str(len(query)), query.hex())]
    return "\n".join(lines) + "\n"


def write_documents(project, folder, n, start=0):
    """Write files of 400 characters of real text, and return their contents."""
    text = real_texts()[0][start:]
    texts = [text[400 * i : 400 * (i + 1)].encode() for i in range(n)]
    for i, each in enumerate(texts):
        project.write(f"{folder}/{i}.txt", each)
    return texts


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def bpestage(*arguments, status=0, stdin=b"", env=None, python=None, **options):
    done = subprocess.run(
        [python or BPESTAGE[0], *BPESTAGE[1:], *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        **options,
    )
    done.out, done.err = (each.decode(errors="replace") for each in (done.stdout, done.stderr))
    assert done.returncode == status, done.out + done.err
    assert "Traceback" not in done.err
    return done


def refusal(*arguments, **options):
    """The one message of a command that must refuse its input."""
    done = bpestage(*arguments, status=2, **options)
    assert done.err.count("\n") == 1, done.err
    return done.err


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        self.env = {}
        self.python = None  # Another environment's Python, to run bpestage in.

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, **sections):
        self.write("config/config.yaml", yaml.safe_dump(sections))

    def run(self, *arguments, status=0, **options):
        """Run real Snakemake. Returns how often each rule ran, or would under -n."""
        logs = self.folder / ".snakemake/log"
        earlier = set(logs.glob("*"))
        done = self.command("run", *arguments, "--cores", 2, status=status, **options)
        self.output = done.out + done.err
        self.messages = re.findall(r"^bpestage: (.*)", self.output, re.MULTILINE)
        if "-n" in arguments:
            table = self.output.partition("Job stats:")[2].partition("\ntotal")[0]
            rows = re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)
            rules = [rule for rule, count in rows for _ in range(int(count))]
        else:
            self.log = "".join(path.read_text() for path in set(logs.glob("*")) - earlier)
            rules = re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", self.log, re.MULTILINE)
        ran = Counter("publish" if rule.startswith("publish") else rule for rule in rules)
        targets = {"all", "problems", "words", "tokenizers", "datasets", "comparisons"}
        return {rule: count for rule, count in ran.items() if rule not in targets}

    def command(self, *arguments, **options):
        return bpestage(*arguments, cwd=self.folder, env=self.env, python=self.python, **options)

    def published(self):
        links = (path for path in self.results.rglob("*") if path.is_symlink())
        return {str(path.relative_to(self.results)): path.read_bytes() for path in links}

    def hash(self, name):
        return int((self.results / "problems" / name / "hash.txt").read_text())


def python_of(environment):
    """.venv-peers has tokenizers 1.0 and datasets. .venv-torch has bpestage with its `lm` extra."""
    python = ROOT / environment / "bin/python"
    if not python.exists():
        pytest.skip(f"`make test-all` installs {environment}")
    return python


def ask_peers(script, *arguments, environment=".venv-peers"):
    """Run a script in another environment, and parse what it prints."""
    python = python_of(environment)
    command = [python, "-c", "import json, sys\n" + textwrap.dedent(script), *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}))


@contextmanager
def skipping_offline():
    """Only an unreachable network skips a test, and in CI not even that."""
    from huggingface_hub.errors import LocalEntryNotFoundError, OfflineModeIsEnabled

    try:
        yield
    except (LocalEntryNotFoundError, OfflineModeIsEnabled, ConnectionError) as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"offline, so published tokenizers are not tested: {error}")


def merged(model):
    """What each merge spells, in order."""
    return [model.decode_bytes([token]) for token in model._vocabulary.merges.token]
