"""Join a dataset's shards into its flat files, and write its manifest."""

import shutil
from pathlib import Path

import numpy as np

from bpestage.datasets import megatron
from bpestage.errors import InputError
from bpestage.files import read_json
from bpestage.formats import manifest
from bpestage.stages.runner import Stage, main


def run(stage: Stage) -> None:
    settings, folders = stage.settings, [path.parent for path in stage.inputs["shards"]]
    shards = [read_json(path) for path in stage.inputs["shards"]]
    first, flat = shards[0], settings["flat"]
    dtype = np.dtype(first["dtype"])
    if flat:
        with open(stage.folder / "tokens.bin", "wb") as joined:
            for folder, shard in zip(folders, shards, strict=True):
                with open(
                    _whole(folder / "tokens.bin", shard["totals"]["tokens"] * dtype.itemsize), "rb"
                ) as part:
                    shutil.copyfileobj(part, joined, 1 << 20)
    if "megatron.idx" in flat:
        lengths = [
            np.fromfile(_whole(folder / "lengths.bin", 8 * shard["totals"]["documents"]), np.int64)
            for folder, shard in zip(folders, shards, strict=True)
        ]
        megatron.write_index(stage.folder / "megatron.idx", np.concatenate(lengths), dtype)
    digests = {
        file: manifest.file_digest(stage.folder / file, "xxh128") for file in set(flat.values())
    }
    files = {name: shards[i]["parquet"] for i, name in enumerate(settings["tables"])}
    fields = {
        "tokenizer": {"name": settings["tokenizer"], "digest": first["tokenizer"]},
        "dtype": dtype.name,
        **{total: sum(shard["totals"][total] for shard in shards) for total in first["totals"]},
        "end_of_text_id": first["end_of_text_id"],
        **settings["fields"],
    }
    manifest.write_manifest(
        stage.folder, "dataset", fields, files | {k: digests[v] for k, v in flat.items()}
    )


def _whole(path: Path, size: int) -> Path:
    if path.stat().st_size != size:
        raise InputError(f"{path}: it was cut short")
    return path


if __name__ == "__main__":
    main(run)
