"""The jobs of the `datasets` section."""

import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

from bpestage.core.version import VERSION
from bpestage.corpus.pieces import SMALLEST_PIECE_BYTES, Span, count_pieces, piece_bytes
from bpestage.datasets.arrangement import (
    SKIPPED,
    TOKENS,
    TRAIN,
    chunk_file,
    chunk_names,
    file_names,
)
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.description import assembling, chunk_counts, llmc_counts, provenance
from bpestage.datasets.frame import Frame
from bpestage.exchange.reference import Reference
from bpestage.text.pipeline import unknown_token
from bpestage.workflow.plan.builder import EntryPlan, Inputs, Needs, Plan
from bpestage.workflow.plan.config import DatasetEntry
from bpestage.workflow.plan.models import Model
from bpestage.workflow.plan.tokenizers import Tokenizers
from bpestage.workflow.store.job import Job
from bpestage.workflow.store.links import Publication

_MEMORY_MB = 256  # Memory beyond the threads' own. It does not grow with the shard.


class _Writer(NamedTuple):
    job: Job
    n_chunks: int  # How many Parquet files the job writes.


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
    sizes = [shard.text_bytes for shard in sharded]
    size, flat = piece_bytes(sum(sizes)), llmc_counts(spec, sizes, spec.shard_bytes)
    encoded = [
        [
            _Writer(
                entry.add(
                    "encode_shard",
                    {
                        **encoding,
                        **rendering,
                        **shard.contents,
                        "names": shard.names,
                        "piece_bytes": size,
                    },
                    inputs,
                    Needs.of_shard(shard, _MEMORY_MB, tokenizer=named.path),
                ),
                count_pieces(shard.sources, shard.reading, size),
            )
            for shard in corpus.shards
        ]
        for corpus in corpora
    ]
    needs = Needs(
        1024,
        minutes=10 + (max(sum(sizes), 4 * (spec.tokens or 0)) >> 30),
        hints={"tokenizer": named.path},
    )
    writers = {TRAIN: list(chain(*encoded))}
    read = {"shards": _folders(writers[TRAIN])}
    if wanted.is_needed:
        counts = chunk_counts(spec, sum(sizes))
        arranging = {**encoding, "arrangement": wanted.to_json(), "chunk_counts": counts}
        arranging["piece_counts"] = [sum(each.n_chunks for each in part) for part in encoded]
        read["arranged"] = [entry.add("arrange", arranging, {**inputs, **read}, needs).folder]
        writers = {
            split: _gathering(entry, chunk_names(split, count), min(flat[split], count), read)
            for split, count in counts.items()
        }
    gathered = {split: _folders(each) for split, each in writers.items()}
    assembled = entry.add("assemble", assembling(spec, flat), read | gathered, needs)
    made = provenance(spec, chats, plan.describe(corpora), commit, VERSION)
    described = entry.add("describe", made, {"figures": assembled.folder})

    tables = {
        split: [job.file(chunk_file(number, TOKENS)) for job, n in each for number in range(n)]
        for split, each in writers.items()
    }
    links = {"manifest.json": described.file("manifest.json")}
    links |= file_names(tables, flat, spec.formats, spec.has_chats, assembled.file)
    folders = [assembled.folder, *(folder for each in gathered.values() for folder in each)]
    publication = Publication(entry.entry, links, optional={SKIPPED: assembled.file(SKIPPED)})
    plan.publish(publication, [links["manifest.json"], *folders])


def _gathering(entry: EntryPlan, chunks: list[str], n_jobs: int, read: Inputs) -> list[_Writer]:
    writers = []
    for number in range(n_jobs):
        own = [chunks[at] for at in Span(number, n_jobs).among(len(chunks))]
        needs = Needs.of_text(len(own) * SMALLEST_PIECE_BYTES, _MEMORY_MB)
        needs = replace(needs, mem_mb=needs.mem_mb + 512, minutes=30)
        writers.append(_Writer(entry.add("gather", {"chunks": own}, read, needs), len(own)))
    return writers


def _folders(writers: list[_Writer]) -> list[str]:
    return [each.job.folder for each in writers]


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
