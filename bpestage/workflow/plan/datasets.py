"""The jobs of the `datasets` section."""

import json
from collections.abc import Mapping
from typing import Literal

from bpestage.core.version import VERSION
from bpestage.datasets.arrangement import SKIPPED, TRAIN, chunk_names, file_names
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.description import assembling, chunk_counts, provenance
from bpestage.datasets.frame import Frame
from bpestage.text.pipeline import unknown_token
from bpestage.tokenizer.exchange.reference import Reference
from bpestage.workflow.plan.builder import EntryPlan, Needs, Plan
from bpestage.workflow.plan.config import DatasetEntry
from bpestage.workflow.plan.models import Model
from bpestage.workflow.plan.tokenizers import Tokenizers
from bpestage.workflow.store.job import Job
from bpestage.workflow.store.links import Publication

_MEMORY_MB = 256  # Memory beyond the threads' own. It does not grow with the shard.


def plan_dataset(entry: EntryPlan, spec: DatasetEntry, tokenizers: Tokenizers) -> None:
    plan, named, wanted = entry.plan, Reference.named(spec.tokenizer), spec.arrangement
    encoding, inputs, commit = spec.encoding.to_json(), {}, None
    chats, frame = None, Frame()
    if spec.encoder == "longest_match" and _is_token_list(plan, named, tokenizers):
        encoding["token_list"] = plan.memo.digest(str(named.place))
    else:
        model = tokenizers.model(named, entry)
        marks = {"begin_of_text": spec.begin_of_text, "end_of_text": spec.end_of_text}
        _check_known({**marks, "pack.pad": wanted.pad}, model)
        inputs["model"], commit = model.folder, model.commit
        plan.require(list(filter(None, [spec.chat_template_file])))
        chats = ChatSettings.of(spec, model.outline.pipeline)
        frame = Frame.of(spec, model.outline.pipeline)
    corpora = [plan.corpus(p.paths, p.reading, spec.shard_bytes) for p in spec.parts.values()]
    sharded = [shard for corpus in corpora for shard in corpus.shards]
    rendering = {"chats": chats._asdict()} if chats else {"frame": frame._asdict()}
    encoded = [
        entry.add(
            "encode_shard",
            {**encoding, **rendering, **shard.contents, "names": shard.names},
            inputs,
            Needs.of_shard(shard, _MEMORY_MB, tokenizer=named.path),
        )
        for shard in sharded
    ]
    sizes = [shard.text_bytes for shard in sharded]
    counts = chunk_counts(spec, sizes, spec.shard_bytes)
    needs = Needs(
        1024,
        minutes=10 + (max(sum(sizes), 4 * (spec.tokens or 0)) >> 30),
        hints={"tokenizer": named.path},
    )
    read, chunks = {"shards": _folders(encoded)}, {TRAIN: encoded}
    if wanted.is_needed:
        arranging = {**encoding, "arrangement": wanted.to_json(), "chunk_counts": counts}
        arranging["shard_counts"] = [len(corpus.shards) for corpus in corpora]
        read["arranged"] = [entry.add("arrange", arranging, {**inputs, **read}, needs).folder]
        chunks = {
            split: [
                entry.add("gather", {"chunk": chunk}, read, Needs(1024, minutes=30))
                for chunk in chunk_names(split, count)
            ]
            for split, count in counts.items()
        }
    gathered = {split: _folders(jobs) for split, jobs in chunks.items()}
    assembled = entry.add("assemble", assembling(spec, counts), read | gathered, needs)
    made = provenance(spec, chats, plan.describe(corpora), commit, VERSION)
    described = entry.add("describe", made, {"figures": assembled.folder})

    tables = {split: [job.file("tokens.parquet") for job in jobs] for split, jobs in chunks.items()}
    links = {"manifest.json": described.file("manifest.json")}
    links |= file_names(tables, counts, spec.formats, spec.has_chats, assembled.file)
    folders = [assembled.folder, *(folder for each in gathered.values() for folder in each)]
    publication = Publication(entry.entry, links, optional={SKIPPED: assembled.file(SKIPPED)})
    plan.publish(publication, [links["manifest.json"], *folders])


def _folders(jobs: list[Job]) -> list[str]:
    return [job.folder for job in jobs]


def _check_known(tokens: Mapping[str, str | Literal[False] | None], model: Model) -> None:
    specials = model.outline.pipeline.specials
    for key, token in tokens.items():
        if token and token not in specials and not model.may_have(token):
            raise unknown_token(key, token, specials)


def _is_token_list(plan: Plan, named: Reference, tokenizers: Tokenizers) -> bool:
    if tokenizers.result_named(named.path):
        return False
    plan.require(named.path)
    if not named.place.is_file():
        return False
    answer = plan.memo.recall(str(named.place), lambda _: json.dumps(named.is_token_list), "list")
    return bool(json.loads(answer[1]))
