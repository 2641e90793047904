"""Chats beside `datasets.map` with `apply_chat_template`, and the cost of offsets."""

import json
import random
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import bpestage
from benchmarks.measure import (
    BPESTAGE,
    BRIEF_REPEATS,
    DATA,
    HERE,
    THREADS,
    Run,
    call,
    corpus,
    heading,
    peer,
    process,
    require_equal,
    row,
    side_by_side,
)
from tests import published

N_CHATS = 30_000


def run() -> None:
    heading("Chats")
    source, ours, theirs = chats_file(N_CHATS), DATA / "chats.parquet", DATA / "chats-peer.parquet"
    for name, style in [("smollm2", "smollm2"), ("qwen", "qwen3")]:
        folder = DATA / "published" / name
        (model := _load(name)).save(folder)
        template = published.stock_templates() / f"{style}_training.jinja"
        encode = [*BPESTAGE, "encode", folder, source, "-o", ours, "--threads", THREADS]
        own, other = side_by_side(
            partial(process, [*encode, "--chat", "messages", "--chat-template", template]),
            partial(_map_chats, folder, template, source, theirs),
        )
        _require_equal_rows(ours, theirs, model.special_tokens["<|im_end|>"])
        row(style, own, "datasets.map", other)

    heading("Offsets")
    for name in ("gpt2", "roberta", "qwen", "mistral"):
        model = _load(name)
        for language in ("english", "multi"):
            text = corpus(f"{language}.txt").read_text(errors="replace")[:10_000_000]
            calls = (
                partial(call, partial(f, text)) for f in (model.encode_with_offsets, model.encode)
            )
            with_offsets, plain = side_by_side(*calls, repeats=BRIEF_REPEATS)
            row(f"{name}, {language}", with_offsets, "encode", plain)


def _load(name: str) -> bpestage.BPE:
    return bpestage.load(published.own_file(name), **published.OPTIONS.get(name, {}))


def chats_file(n_chats: int) -> Path:
    """Chats of one to four exchanges. Questions are English, and answers English or C++."""
    rng, path = random.Random(0), DATA / "chats.jsonl"
    english, cpp = (
        corpus(f"{name}.txt").read_text(errors="replace") for name in ("english", "cpp")
    )

    def message(role: str, text: str, longest: int) -> dict[str, str]:
        at = rng.randrange(len(text) - longest)
        return {"role": role, "content": text[at : at + rng.randrange(longest)].strip() + "."}

    with open(path, "w") as file:
        for _ in range(n_chats):
            exchanges = [
                [
                    message("user", english, 500),
                    message("assistant", rng.choice([english, cpp]), 2000),
                ]
                for _ in range(rng.randint(1, 4))
            ]
            print(
                json.dumps({"messages": [each for pair in exchanges for each in pair]}), file=file
            )
    return path


def _map_chats(*arguments: Path) -> Run:
    return Run(
        float(peer("map_chats", *arguments, python=HERE.parent / ".venv-torch/bin/python").output)
    )


def _require_equal_rows(ours: Path, theirs: Path, end_of_turn: int) -> None:
    def column(path: Path, name: str) -> np.ndarray:
        return pq.read_table(path, columns=[name])[name].combine_chunks().flatten().to_numpy()

    ids, is_trained = column(theirs, "input_ids"), column(theirs, "assistant_masks") > 0
    is_trained[1:] &= ids[:-1] != end_of_turn  # The marks include the line break after a turn.
    require_equal(np.array_equal(column(ours, "input_ids"), ids), True, "the chats' IDs")
    labels = np.where(is_trained, ids, -100)
    require_equal(np.array_equal(column(ours, "labels"), labels), True, "the chats' labels")
