"""The jobs of the `datasets` section."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpestage.corpus.sources import describe_corpus
from bpestage.errors import naming
from bpestage.exchange.outline import is_token_list, read_definition
from bpestage.plan.builder import Plan
from bpestage.plan.names import check_name
from bpestage.plan.tokenizers import Tokenizers
from bpestage.store.job import Job
from bpestage.version import VERSION

_FLAT_FILES = {
    "bin": {"tokens.bin": "tokens.bin"},
    "megatron": {"megatron.bin": "tokens.bin", "megatron.idx": "megatron.idx"},
}
_MEMORY_MB = 256  # Beyond the threads' own; encoding does not grow with the shard.


def plan_datasets(
    plan: Plan, entries: Mapping[str, Mapping[str, Any]], tokenizers: Tokenizers
) -> None:
    for name, entry in entries.items():
        with naming(f"datasets.{check_name(name, 'datasets')}"):
            _plan_dataset(plan, name, entry, tokenizers)


def _plan_dataset(plan: Plan, name: str, entry: Mapping[str, Any], tokenizers: Tokenizers) -> None:
    formats = sorted(entry.get("formats", ["parquet"]))
    flat = {link: file for each in formats for link, file in _FLAT_FILES.get(each, {}).items()}
    encoding = {
        "encoder": entry.get("encoder", "bpe"),
        "end_of_text": entry.get("end_of_text"),
        "allow_special": entry.get("allow_special", False),
    }
    settings = {**encoding, "parquet": "parquet" in formats, "flat": bool(flat)}
    reference, inputs = entry["tokenizer"], {}
    if encoding["encoder"] == "longest_match" and _is_token_list(plan, reference, tokenizers):
        settings["token_list"] = plan.memo.digest(reference)
    else:
        inputs["model"] = tokenizers.model(reference).table
    shards = plan.shards(entry["sources"], entry)
    jobs = []
    for shard in shards:
        read = shard.contents | ({"names": shard.names} if settings["parquet"] else {})
        options = shard.job_options(_MEMORY_MB, tokenizer=reference)
        jobs.append(plan.add(Job.of("encode_shard", settings | read, inputs, **options)))

    tables = {
        f"data/train-{i:05}-of-{len(jobs):05}.parquet": job.file("tokens.parquet")
        for i, job in enumerate(jobs if settings["parquet"] else [])
    }
    described = {
        **encoding,
        "formats": formats,
        "corpus": describe_corpus(source for shard in shards for source in shard.sources),
    }
    assemble = Job.of(
        "assemble",
        {
            "fields": described,
            "tokenizer": reference,
            "tables": list(tables),
            "flat": flat,
            "version": VERSION,
        },
        {"shards": [job.file("shard.json") for job in jobs]},
        minutes=10 + (sum(shard.text_bytes for shard in shards) >> 30),
        mem_mb=1024,
    )
    manifest = plan.add(assemble).file("manifest.json")
    links = {
        "manifest.json": manifest,
        **tables,
        **{link: assemble.file(file) for link, file in flat.items()},
    }
    plan.publish(f"datasets/{name}", links, after=[manifest, *assemble.inputs["shards"]])


def _is_token_list(plan: Plan, reference: str, tokenizers: Tokenizers) -> bool:
    """Whether it is a JSON file of token to ID, and no tokenizer.json."""
    if reference in tokenizers or not Path(reference).is_file():
        return False
    _, answer = plan.memo.recall(
        reference,
        lambda path: json.dumps(is_token_list(read_definition(Path(path)))),
        "is_token_list",
    )
    return bool(json.loads(answer))
