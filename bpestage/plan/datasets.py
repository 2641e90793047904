"""The jobs of the `datasets` section."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpestage.corpus.sources import describe_corpus
from bpestage.exchange.definition import read_object
from bpestage.exchange.reference import Reference, is_token_list
from bpestage.inputs.pipeline import unknown_token
from bpestage.plan.builder import EntryPlan, Needs, Plan
from bpestage.plan.models import Model
from bpestage.plan.tokenizers import Tokenizers
from bpestage.store.links import Publication
from bpestage.version import VERSION

_FLAT_FILES = {
    "bin": {"tokens.bin": "tokens.bin"},
    "megatron": {"megatron.bin": "tokens.bin", "megatron.idx": "megatron.idx"},
}
_MEMORY_MB = 256  # Beyond the threads' own; encoding does not grow with the shard.


def plan_dataset(entry: EntryPlan, settings: Mapping[str, Any], tokenizers: Tokenizers) -> None:
    plan, named = entry.plan, Reference.of(settings["tokenizer"])
    reference, commit = named.path, None
    formats = sorted(settings.get("formats", ["parquet"]))
    flat = {link: file for each in formats for link, file in _FLAT_FILES.get(each, {}).items()}
    encoding = {
        "encoder": settings.get("encoder", "bpe"),
        "end_of_text": settings.get("end_of_text"),
        "allow_special": settings.get("allow_special", False),
    }
    writing, inputs = {**encoding, "parquet": "parquet" in formats, "flat": bool(flat)}, {}
    if encoding["encoder"] == "longest_match" and _is_token_list(plan, reference, tokenizers):
        writing["token_list"] = plan.memo.digest(reference)
    else:
        model = tokenizers.model(named, entry)
        _check_known(encoding["end_of_text"], model)
        inputs["model"], commit = model.folder, model.commit
    shards = plan.shards(settings["sources"], settings)
    jobs = [
        entry.add(
            "encode_shard",
            writing | shard.contents | ({"names": shard.names} if writing["parquet"] else {}),
            inputs,
            Needs.of_shard(shard, _MEMORY_MB, tokenizer=reference),
        )
        for shard in shards
    ]
    tables = {
        f"data/train-{i:05}-of-{len(jobs):05}.parquet": job.file("tokens.parquet")
        for i, job in enumerate(jobs if writing["parquet"] else [])
    }
    corpus = describe_corpus(source for shard in shards for source in shard.sources)
    described = {
        "fields": {**encoding, "formats": formats, "corpus": corpus},
        "tokenizer": {"name": reference} | ({"commit": commit} if commit else {}),
        "tables": list(tables),
        "flat": flat,
        "version": VERSION,
    }
    folders = [job.folder for job in jobs]
    needs = Needs(1024, minutes=10 + (sum(shard.text_bytes for shard in shards) >> 30))
    assemble = entry.add("assemble", described, {"shards": folders}, needs)
    followers = tables | {link: assemble.file(file) for link, file in flat.items()}
    manifest = {"manifest.json": assemble.file("manifest.json")}
    plan.publish(Publication(entry.entry, manifest, followers), [assemble.folder, *folders])


def _check_known(token: str | None, model: Model) -> None:
    specials = model.outline.pipeline.specials
    if token is not None and token not in specials and not model.may_have(token):
        raise unknown_token("end_of_text", token, specials)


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
