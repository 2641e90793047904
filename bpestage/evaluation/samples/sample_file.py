"""sample.parquet: the documents that an evaluation uses.

A sample's `skipped` lists the documents that it has lost because a training read them too.
"""

from pathlib import Path

from bpestage.core.formats import parquet
from bpestage.corpus.batches import Batch, Skip


def write_sample(path: Path, sample: Batch) -> None:
    sources = [source.encode(errors="backslashreplace").decode() for source in sample.sources]
    parquet.write(
        path,
        "sample",
        {"source": parquet.strings(sources), "bytes": parquet.binaries(sample.documents)},
        seen_in_training=[each.source for each in sample.skipped],
    )


def read_sample(path: Path) -> Batch:
    table = parquet.Table.read(path, "sample")
    seen = seen_in_training(table.details["seen_in_training"])
    return Batch(table.binaries("bytes"), table.strings("source"), skipped=seen)


def seen_in_training(sources: list[str]) -> list[Skip]:
    return [Skip(source, 0, "seen_in_training") for source in sources]
