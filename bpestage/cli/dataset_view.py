"""A dataset at a glance: its train and validation sets, its lengths and its first row."""

from collections.abc import Iterator
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.cli import token_texts
from bpestage.core.arrays import Array
from bpestage.core.display import aligned, counted, printable
from bpestage.core.errors import InputError
from bpestage.core.formats import manifest
from bpestage.datasets.arrangement import TRAIN
from bpestage.datasets.description import losses
from bpestage.datasets.parquet_writer.writer import IGNORED
from bpestage.datasets.reading import Dataset
from bpestage.exchange.reference import Reference

_FIGURES = ("documents", "rows", "tokens", "trained_tokens", "padding", "cuts")
_BAR_WIDTH = 40


def view(folder: Path, limit: int | None, model: Reference | None) -> Iterator[str]:
    described = manifest.read_manifest(folder)
    spelled = token_texts.spellings(folder / manifest.NAME, model)
    tokenizer = printable(described["tokenizer"]["name"].encode(errors="backslashreplace"))
    totals = [counted(described[f"{noun}s"], noun) for noun in ("document", "token", "byte")]
    yield f"dataset: {', '.join(totals)}; {described['dtype']} IDs of {tokenizer}"
    yield from losses(described)
    if splits := described.get("splits"):  # Older manifests lack these figures.
        keys = [key for key in _FIGURES if key in splits["train"]]
        rows = [[name, *(f"{each[key]:,}" for key in keys)] for name, each in splits.items()]
        yield from aligned([["split", *keys], *rows], right=range(1, 7))
        yield ""
        if (sources := described.get("sources")) and _tell_more(sources):
            yield from _accounts(sources)
            yield ""
        yield from _histogram(splits, "segments" if described["pack"] else "documents")
    has_rows = splits or described["formats"] != ["bin"]  # An older flat file has none.
    if has_rows and len(dataset := Dataset(folder, TRAIN)):
        yield ""
        yield from _row(folder, dataset, 0, "first row", limit, spelled)


def _tell_more(sources: dict[str, Any]) -> bool:
    """Whether the sources' figures say anything that the totals do not."""
    return len(sources) > 1 or any(s["dropped"] or s["passes"] != 1 for s in sources.values())


def _accounts(sources: dict[str, Any]) -> Iterator[str]:
    """What became of each source's documents, and its share of the train set."""
    trained = {n: s["taken"]["tokens"] + s["repeated"]["tokens"] for n, s in sources.items()}
    rows = [["source", "", "documents", "tokens", ""]]
    for name, each in sources.items():
        share = trained[name] / max(sum(trained.values()), 1)
        notes = {"taken": f"{share:.1%} of the train set, in {each['passes']:g} passes"}
        dropped = {f"dropped: {k.replace('_', ' ')}": v for k, v in each["dropped"].items()}
        others = {key: each[key] for key in ("validation", "taken", "repeated")}
        for fate, amount in {"read": each["read"], **dropped, **others}.items():
            if amount["documents"] or fate in ("read", "taken"):
                figures = [f"{amount[key]:,}" for key in ("documents", "tokens")]
                rows.append([name if fate == "read" else "", fate, *figures, notes.get(fate, "")])
    return aligned(rows, right={2, 3})


def _histogram(splits: dict[str, Any], noun: str) -> Iterator[str]:
    found = [each["lengths_up_to"] for each in splits.values()]
    bits = [int(length).bit_length() for each in found for length in each]
    lengths = [1 << bit for bit in range(min(bits, default=1) - 1, max(bits, default=0))]
    counts = [sum(each.get(str(length), 0) for each in found) for length in lengths]
    rows = [
        [f"{length:,}", f"{n:,}", "█" * -(-_BAR_WIDTH * n // max(counts))]
        for length, n in zip(lengths, counts, strict=True)
    ]
    return aligned([["tokens up to", noun, ""], *rows], right={0, 1})


def view_row(
    folder: Path, split: str, number: int, limit: int | None, model: Reference | None
) -> Iterator[str]:
    """One row, after the records that it comes from."""
    if number >= len(dataset := Dataset(folder, split)):
        raise InputError(f"{folder}: its {split} set has {counted(len(dataset), 'row')}, from 0 on")
    spelled = token_texts.spellings(folder / manifest.NAME, model)
    origins = dataset.origins(number)
    for source, record in origins[:limit]:
        yield f"from {source}" + (f", record {record}" if record else "")
    if limit and len(origins) > limit:
        yield f"… {len(origins) - limit:,} more; --limit 0 shows all"
    yield from _row(folder, dataset, number, f"row {number}", limit, spelled)


def _row(
    folder: Path,
    dataset: Dataset,
    number: int,
    title: str,
    limit: int | None,
    spelled: token_texts.Spellings,
) -> Iterator[str]:
    row = dataset.row(number, limit + 1 if limit and not dataset.has_chats else None)
    ids = row["input_ids"]
    spelled.check(folder, ids.tolist())
    if dataset.has_chats:
        yield f"{title}, with text in quotes and special tokens bare:"
        yield from _stretches(ids, row["labels"] != IGNORED, spelled, limit)
    else:
        cut = " …" if limit and len(ids) > limit else ""
        yield f'{title}: "{spelled.text(ids[:limit].tolist(), is_whole=True)}"{cut}'


def _stretches(
    ids: Array, is_trained: Array, spelled: token_texts.Spellings, limit: int | None
) -> Iterator[str]:
    """A line for each stretch that is trained on, and for each that is not."""
    edges = [0, *(np.flatnonzero(np.diff(is_trained)) + 1).tolist(), len(ids)]
    for start, stop in islice(pairwise(edges), limit):
        own = ids[start:stop].tolist()
        shown = _ends(own, limit, spelled) if limit and len(own) > limit else [own]
        text = " … ".join(_with_tokens_bare(each, spelled) for each in shown)
        yield f"{'trained' if is_trained[start] else 'masked':7}  {text}"
    if limit and len(edges) - 1 > limit:
        yield f"… {len(edges) - 1 - limit:,} more; --limit 0 shows all"


def _ends(ids: list[int], limit: int, spelled: token_texts.Spellings) -> list[list[int]]:
    """A long stretch's first and last tokens, where masks go wrong. No character is cut."""

    def starts_a_character(at: int) -> bool:
        return at == len(ids) or not b"\x80" <= spelled.tokens.get(ids[at], b"") < b"\xc0"

    head = next(filter(starts_a_character, range(limit // 2, 0, -1)), 0)
    tail = next(filter(starts_a_character, range(len(ids) + limit // 2 - limit, len(ids) + 1)))
    return [ids[:head], ids[tail:]]


def _with_tokens_bare(ids: list[int], spelled: token_texts.Spellings) -> str:
    words = []
    for are_added, run in groupby(ids, spelled.added.__contains__):
        if are_added:
            words += [spelled.text([token]) for token in run]
        else:
            words.append('"' + spelled.text(list(run)).replace('"', '\\"') + '"')
    return " ".join(words)
