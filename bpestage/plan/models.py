"""Tokenizers that other jobs use: an entry's, or one from outside the workflow."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from bpestage.code_digests import digest_code
from bpestage.exchange.outline import has_token, read_outline, tokenizer_files
from bpestage.inputs.pipeline import Pipeline
from bpestage.inputs.recipe import Outline
from bpestage.plan.builder import EntryPlan, Needs


class Model(NamedTuple):
    folder: str  # Within the store.
    outline: Outline
    may_have: Callable[[str], bool]  # False only if it is sure to lack this ordinary token.


def import_model(entry: EntryPlan, path: Path) -> Model:
    memo, code = entry.plan.memo, digest_code(read_outline.__module__)
    files = [(str(file), memo.digest(str(file))) for file in tokenizer_files(path)]
    definition = str(path / "tokenizer.json" if path.is_dir() else path)
    pipeline, size = json.loads(memo.recall(definition, _summarize, code)[1])
    outline = Outline(Pipeline.of_json(pipeline), size)

    def may_have(token: str) -> bool:
        def answer(file: str) -> str:
            return json.dumps(has_token(Path(file), token))

        return bool(json.loads(memo.recall(definition, answer, f"{code} {token!r}")[1]))

    settings = {"digests": [digest for _, digest in files], **regex_identity(outline.pipeline)}
    needs = Needs(1024, hints={"path": str(path), "files": files})
    return Model(entry.add("import_tokenizer", settings, {}, needs).folder, outline, may_have)


def regex_identity(pipeline: Pipeline) -> dict[str, str]:
    """A custom regex means what its package's Unicode tables say. Later jobs inherit this key."""
    return {"regex_version": version("regex")} if pipeline.split.regex else {}


def _summarize(path: str) -> str:
    pipeline, size = read_outline(Path(path))
    return json.dumps([pipeline.to_json(), size])
