"""Tokenizers that other jobs use: an entry's, or one from outside the workflow."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from bpestage.core.code_digests import digest_code
from bpestage.core.digests import digest_bytes, digest_file, digest_value
from bpestage.core.strings import utf8
from bpestage.exchange.ancestors import Lineage, ancestors_in
from bpestage.exchange.reference import TABLES, Reference
from bpestage.text.pipeline import Pipeline
from bpestage.training.recipe import Outline
from bpestage.workflow.plan.builder import EntryPlan, Needs
from bpestage.workflow.plan.shards import Shard


class Model(NamedTuple):
    folder: str  # Its folder within the store.
    outline: Outline
    may_have: Callable[[str], bool]  # False only if the tokenizer is sure to lack this token.
    lineage: Lineage
    commit: str | None = None  # The commit, if the tokenizer is from the Hub.
    export: str | None = None  # For an entry, the folder whose manifest will list its ancestors.
    corpus: Sequence[Shard] = ()  # What this config trains the tokenizer and its bases on.


def import_model(entry: EntryPlan, reference: Reference) -> Model:
    """Add the job that copies an outside tokenizer into the store.

    The job's key covers only what decides IDs, so a new chat template does not rerun any encoding.
    """
    memo = entry.plan.memo
    files = [(str(file), memo.digest(str(file))) for file in reference.files]
    given = {**reference.to_json(), "path": str(reference.place)}

    def recall(question: str, answer: Callable[[], object]) -> Any:
        kind = digest_value([digest_code(__name__), files, given, question])
        return json.loads(memo.recall(files[0][0], lambda _: json.dumps(answer()), kind)[1])

    def may_have(token: str) -> bool:
        return bool(recall(f"has {token!r}", lambda: utf8(token) in reference.read().tokens))

    pipeline, size, meaning = recall("outline", lambda: _summarize(reference))
    outline = Outline(Pipeline.of_json(pipeline), size)
    settings = {"meaning": meaning, **regex_identity(outline.pipeline)}
    needs = Needs(2048, hints={"reference": given, "files": files})
    job = entry.add("import_tokenizer", settings, {}, needs)
    ancestors = ancestors_in(reference.manifest) if reference.is_plain else []
    lineage = Lineage(reference.name, ancestors)
    return Model(job.folder, outline, may_have, lineage, reference.commit)


def regex_identity(pipeline: Pipeline) -> dict[str, str]:
    """The `regex` package's version as a job setting, if the pipeline has a custom regex.

    A regex that we cannot compile runs through that package, so its version may change the result.
    Later jobs inherit the setting through their inputs' keys.
    """
    is_custom = any(step.regex for step in pipeline.split.steps)
    return {"regex_version": version("regex")} if is_custom else {}


def _summarize(reference: Reference) -> list[object]:
    """The pipeline, the size, and a digest of all that `import_tokenizer` would store."""
    definition = reference.read()
    merges: object = definition.merges or list(definition.ranking)
    if reference.file.name == TABLES:
        merges = digest_file(reference.file.with_name("merges.parquet"))
    pipeline = replace(definition.pipeline, kept={}).to_json()
    rest = digest_value(
        [pipeline, definition.kinds, definition.bands, merges, repr(definition.scores)]
    )
    meaning = digest_bytes(rest.encode(), *definition.tokens)
    return [definition.pipeline.to_json(), len(definition.tokens), meaning]
