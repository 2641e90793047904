"""sample.parquet: the documents that an evaluation uses."""

from pathlib import Path

from bpestage.core.formats import parquet
from bpestage.corpus.batches import Batch


def write_sample(path: Path, sample: Batch) -> None:
    sources = [source.encode(errors="backslashreplace").decode() for source in sample.sources]
    parquet.write(
        path,
        "sample",
        {"source": parquet.strings(sources), "bytes": parquet.binaries(sample.documents)},
    )


def read_sample(path: Path) -> Batch:
    table = parquet.Table.read(path, "sample")
    return Batch(table.binaries("bytes"), table.strings("source"))
