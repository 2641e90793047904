"""No held-out figure comes from a document that a training has read."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bpestage.corpus.options import Reading
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Source
from bpestage.evaluation.samples.fingerprints import unseen, write_fingerprints
from bpestage.evaluation.samples.sampling import draw, sample_cuts
from tests.corpora import real_texts
from tests.support import json_lines


@pytest.mark.usefixtures("tiny_batches")
@pytest.mark.parametrize("length", [20, 3000])
@pytest.mark.parametrize("corpus", ["txt", "txt.gz", "jsonl"])
@pytest.mark.parametrize("holdout", ["txt", "jsonl"])
def test_a_document_is_recognized_in_any_format(project, length, corpus, holdout):
    def read(name, ending, text):
        content = (json_lines([{"text": text}]) if ending == "jsonl" else text).encode()
        path = project.write(
            f"{name}.{ending}", gzip.compress(content) if "gz" in ending else content
        )
        return Reader(sample_cuts(), Reading()).batches([Source(str(path), path.stat().st_size)])

    seen, new = real_texts()[0][:length], real_texts()[0][length : 2 * length]
    write_fingerprints(hashes := project.folder / "hashes", read("a", corpus, seen), sample_cuts())
    sample = draw([*read("b", holdout, seen), *read("c", holdout, new)], 1 << 20)
    left = unseen(sample, [hashes])
    assert sorted(b"".join(left.documents.to_bytes())) == sorted(new.encode())
    assert len(left.skipped) == sum(f"b.{holdout}" in source for source in sample.sources)


@pytest.mark.slow
def test_leaked_records_are_left_out_for_all_candidates(project):
    text = real_texts()[0]
    own, leaked, new = ([text[at + 99 * i :][:99] for i in range(30)] for at in (0, 3000, 6000))
    project.write("clean.jsonl", json_lines({"text": each} for each in own))
    pq.write_table(pa.table({"text": own + leaked}), project.folder / "leaky.parquet")
    project.write("dev.jsonl", json_lines({"text": each} for each in leaked + new))
    entry = {"vocab_size": 400, "holdout": "dev.jsonl"}
    tokenizers = {
        "clean": entry | {"corpus": "clean.jsonl"},
        "leaky": entry | {"corpus": "leaky.parquet"},
        "beside": entry | {"corpus": "clean.jsonl", "compare": "leaky"},
    }
    comparison = {"tokenizers": ["clean", "leaky"], "holdout": "dev.jsonl"}
    project.configure(tokenizers=tokenizers, comparisons={"c": comparison})
    assert project.run()["fingerprint"] == 2
    assert "left out 30 documents that a training read too" in project.output
    for name in ("tokenizers/clean", "tokenizers/leaky", "tokenizers/beside", "comparisons/c"):
        measured = json.loads((project.results / name / "metrics.json").read_text())["text"]
        kept = leaked + new if name.endswith("clean") else new
        assert (measured["seen_in_training"], measured["documents"]) == (60 - len(kept), len(kept))
        assert measured["bytes"] == len("".join(kept).encode())
    assert "left out 30 documents" in (project.results / "comparisons/c/report.html").read_text()

    project.write("dev.jsonl", json_lines({"text": each} for each in leaked))
    assert "fingerprint" not in project.run("tokenizers")
    measured = json.loads((project.results / "tokenizers/leaky/metrics.json").read_text())
    assert measured["tokenizers"][0]["bytes_per_token"]["overall"] is None
    project.run(status=1)
    assert "a candidate's corpus has every document" in project.output
