import pytest

from bpestage.api.datasets import build_dataset
from bpestage.datasets.spec import FORMATS


@pytest.fixture
def small_buffers(monkeypatch, tiny_batches):
    """Puts the edges of tables, buckets, pages, row groups and parts into a small dataset."""
    for name, size in {
        "datasets.documents.GROUP_ROWS": 37,
        "datasets.documents.GROUP_BYTES": 3000,
        "datasets.gathering._PAGE_TOKENS": 150,
        "datasets.parquet_writer.writer._GROUP_TOKENS": 900,
        "datasets.assembly._PORTION": 70,
        "api.datasets.DEFAULT_SHARD_BYTES": 9000,
        "datasets.description.DEFAULT_SHARD_BYTES": 9000,
    }.items():
        monkeypatch.setattr(f"bpestage.{name}", size)


@pytest.fixture
def build(project, model_folder):
    def build(*sources, model=model_folder, threads=2, **settings):
        folder = project.folder / "out"
        build_dataset(model, sources, folder, threads=threads, **{"formats": FORMATS} | settings)
        return folder

    return build
