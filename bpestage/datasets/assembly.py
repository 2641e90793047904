"""Joins a dataset's shards into its flat files, and describes the whole."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from bpestage.datasets import megatron
from bpestage.errors import InputError
from bpestage.files import read_json
from bpestage.formats import manifest


def assemble(folder: Path, shard_folders: list[Path], settings: dict[str, Any]) -> dict[str, Any]:
    """Write the flat files and the manifest. Returns the manifest's fields."""
    shards = {each: read_json(each / "shard.json") for each in shard_folders}
    in_order = [(each, shards[each]["totals"]) for each in shard_folders]
    first, flat = shards[shard_folders[0]], settings["flat"]
    dtype = np.dtype(first["dtype"])
    if flat:
        with open(folder / "tokens.bin", "wb") as joined:
            for shard, totals in in_order:
                path = _whole(shard / "tokens.bin", totals["tokens"] * dtype.itemsize)
                with open(path, "rb") as part:
                    shutil.copyfileobj(part, joined, 1 << 20)
    if "megatron.idx" in flat:
        lengths = [
            np.fromfile(_whole(shard / "lengths.bin", 8 * totals["documents"]), np.int64)
            for shard, totals in in_order
        ]
        megatron.write_index(folder / "megatron.idx", np.concatenate(lengths), dtype)
    digests = {file: manifest.file_digest(folder / file, "xxh128") for file in set(flat.values())}
    files = {name: shards[shard_folders[i]]["parquet"] for i, name in enumerate(settings["tables"])}
    fields = {
        "tokenizer": {**settings["tokenizer"], "digest": first["tokenizer"]},
        "dtype": dtype.name,
        **{total: sum(totals[total] for _, totals in in_order) for total in first["totals"]},
        "end_of_text_id": first["end_of_text_id"],
        **settings["fields"],
    }
    files |= {link: digests[file] for link, file in flat.items()}
    manifest.write_manifest(folder, "dataset", fields, files)
    return fields


def _whole(path: Path, size: int) -> Path:
    if path.stat().st_size != size:
        raise InputError(f"{path}: it was cut short")
    return path
