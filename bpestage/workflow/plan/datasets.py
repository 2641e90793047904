"""The jobs of the `datasets` section."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpestage.core.version import VERSION
from bpestage.datasets.arrangement import TRAIN, Arrangement, chunk_names, flat_links, table_links
from bpestage.text.pipeline import unknown_token
from bpestage.tokenizer.exchange.definition import read_object
from bpestage.tokenizer.exchange.reference import Reference, is_token_list
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.models import Model
from bpestage.workflow.plan.shards import DEFAULT_SHARD_BYTES, Shard
from bpestage.workflow.plan.tokenizers import Tokenizers
from bpestage.workflow.store.job import Job
from bpestage.workflow.store.links import Publication

_MARKS = ("begin_of_text", "end_of_text")
_MEMORY_MB = 256  # Beyond the threads' own; encoding does not grow with the shard.


def plan_dataset(entry: EntryPlan, settings: Mapping[str, Any], tokenizers: Tokenizers) -> None:
    plan, named, wanted = entry.plan, Reference.of(settings["tokenizer"]), Arrangement.of(settings)
    encoding, inputs, commit = _encoding(settings), {}, None
    if encoding["encoder"] == "longest_match" and _is_token_list(plan, named.path, tokenizers):
        encoding["token_list"] = plan.memo.digest(named.path)
    else:
        model = tokenizers.model(named, entry)
        _check_known({key: settings.get(key) for key in _MARKS} | {"pack.pad": wanted.pad}, model)
        inputs["model"], commit = model.folder, model.commit
    corpus = plan.corpus(settings["sources"], settings)
    shards = corpus.shards
    encoded = [
        entry.add(
            "encode_shard",
            {**encoding, **shard.contents, "names": shard.names},
            inputs,
            Needs.of_shard(shard, _MEMORY_MB, tokenizer=named.path),
        )
        for shard in shards
    ]
    described = description(settings, shards, plan.describe([corpus]), named.path, commit)
    minutes = 10 + (sum(shard.text_bytes for shard in shards) >> 30)
    needs = Needs(1024, minutes, hints={"tokenizer": named.path})
    of_shards, splits = {"shards": _folders(encoded)}, {TRAIN: encoded}
    if wanted.is_needed:
        arranging = {**encoding, "arrangement": wanted.to_json(), "parts": described["parts"]}
        arranged = entry.add("arrange", arranging, {**inputs, **of_shards}, needs)
        read = {**of_shards, "arranged": [arranged.folder]}
        splits = {
            split: [
                entry.add("gather", {"part": chunk}, read, Needs(1024, minutes=30))
                for chunk in chunk_names(split, count)
            ]
            for split, count in described["parts"].items()
        }
    chunks = {split: _folders(jobs) for split, jobs in splits.items()}
    assemble = entry.add("assemble", described, of_shards | chunks, needs)
    _publish(entry, assemble, splits)


def description(
    settings: Mapping[str, Any],
    shards: list[Shard],
    corpus: Mapping[str, object],
    tokenizer: str,
    commit: str | None,
) -> dict[str, Any]:
    """What assembling needs to know beforehand."""
    wanted, reading = Arrangement.of(settings), shards[0].reading
    size, chunk_bytes = (
        sum(s.text_bytes for s in shards),
        settings.get("shard_bytes", DEFAULT_SHARD_BYTES),
    )
    # A tiny `shard_bytes` asks for a shard for each file, and not for a part for each byte.
    n_chunks = 1 + min(size // chunk_bytes, max(size // DEFAULT_SHARD_BYTES, len(shards) - 1))
    fields = {
        **_encoding(settings),
        "text_field": reading.text_field,
        "missing_text": reading.missing_text,
        **({"quoting": reading.quoting} if reading.quoting else {}),
        **wanted.to_json(),
        "formats": sorted(settings.get("formats", ["parquet"])),
        "corpus": corpus,
    }
    return {
        "fields": fields,
        "tokenizer": {"name": tokenizer} | ({"commit": commit} if commit else {}),
        "parts": wanted.chunks(n_chunks),
        "version": VERSION,
    }


def _encoding(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "encoder": settings.get("encoder", "bpe"),
        **{key: settings.get(key) for key in _MARKS},
        "allow_special": settings.get("allow_special", False),
    }


def _publish(entry: EntryPlan, assemble: Job, splits: dict[str, list[Job]]) -> None:
    formats, followers = assemble.settings["fields"]["formats"], {}
    for split, jobs in splits.items() if "parquet" in formats else ():
        for link, job in zip(table_links(split, len(jobs)), jobs, strict=True):
            followers[link] = job.file("tokens.parquet")
    for link, file in flat_links(assemble.settings["parts"], formats).items():
        followers[link] = assemble.file(file)
    links = {"manifest.json": assemble.file("manifest.json")}
    needs = [assemble.folder, *(job.folder for jobs in splits.values() for job in jobs)]
    entry.plan.publish(Publication(entry.entry, links | followers), needs)


def _folders(jobs: list[Job]) -> list[str]:
    return [job.folder for job in jobs]


def _check_known(tokens: Mapping[str, str | None], model: Model) -> None:
    specials = model.outline.pipeline.specials
    for key, token in tokens.items():
        if token is not None and token not in specials and not model.may_have(token):
            raise unknown_token(key, token, specials)


def _is_token_list(plan: Plan, reference: str, tokenizers: Tokenizers) -> bool:
    """Whether it is a JSON file of token to ID, and no tokenizer.json."""
    if tokenizers.result_named(reference):
        return False
    plan.require(reference)
    if not Path(reference).is_file():
        return False
    _, answer = plan.memo.recall(
        reference,
        lambda path: json.dumps(_holds_a_token_list(Path(path))),
        "is_token_list",
    )
    return bool(json.loads(answer))


def _holds_a_token_list(path: Path) -> bool:
    is_binary = path.suffix == ".model" or Reference(str(path)).is_rank_file
    return not is_binary and is_token_list(read_object(path))
