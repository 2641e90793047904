"""Tokenizers that other jobs use: an entry's, or one from outside the workflow."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from bpestage.code_digests import digest_code
from bpestage.exchange.outline import read_outline, tokenizer_files
from bpestage.inputs.recipe import Outline
from bpestage.inputs.splits import Split
from bpestage.plan.builder import Plan
from bpestage.store.job import Job


class Model(NamedTuple):
    table: str  # Its vocab.parquet in the store. A stage reads the folder that holds it.
    outline: Outline


def import_model(plan: Plan, path: Path) -> Model:
    files = [(str(file), plan.memo.digest(str(file))) for file in tokenizer_files(path)]
    definition = str(path / "tokenizer.json" if path.is_dir() else path)
    _, summary = plan.memo.recall(definition, _summarize, digest_code(read_outline.__module__))
    pattern, specials, size = json.loads(summary)
    split = Split.of_pattern(pattern)
    settings = {"digests": [digest for _, digest in files], **regex_identity(split)}
    job = Job.of(
        "import_tokenizer", settings, hints={"path": str(path), "files": files}, mem_mb=1024
    )
    return Model(plan.add(job).file("vocab.parquet"), Outline(split, specials, size))


def regex_identity(split: Split) -> dict[str, str]:
    """A custom regex means what its package's Unicode tables say. Later jobs inherit this key."""
    return {"regex_version": version("regex")} if split.regex else {}


def _summarize(path: str) -> str:
    split, specials, size = read_outline(Path(path))
    return json.dumps([split.pattern, specials, size])
