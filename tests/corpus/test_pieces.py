"""A corpus in pieces reads as it does whole."""

import gzip
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bpestage.core.errors import InputError
from bpestage.core.memo import Memo
from bpestage.corpus.listing import examine_contents, examine_starts, list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.pieces import Piece, count_pieces, piece_bytes, pieces_of
from bpestage.corpus.reader import Reader
from bpestage.corpus.sources import Sources
from bpestage.corpus.traversal import Traversal
from tests.support import json_lines

pytestmark = pytest.mark.usefixtures("tiny_pieces")

BEFORE_SPACES = np.zeros((256, 256), bool)
BEFORE_SPACES[:, [ord(" "), 0xEF, 0xFF]] = True


def some_records(rng, n=150):
    sizes = rng.choices([0, 5, 200, 5000], [3, 20, 20, 1], k=n)
    return [{"text": "".join(rng.choices("ab é\n\ufeff", k=size)) or None} for size in sizes]


def traversal_of(paths, cores=3, advance=lambda _: None, **keys):
    reading = Reading.among(keys)
    sources = Sources.of(list_corpus(paths, reading).sources)
    return Traversal(pieces_of(sources, reading, 2000, divides_text=True), cores, advance)


def read(traversal):
    return traversal.map(lambda _, batches: list(batches), BEFORE_SPACES)


def documents_in(batches, before=0):
    return [
        (source, before + record, text)
        for batch in batches
        for source, record, text in zip(
            batch.sources, batch.records, batch.documents.to_bytes(), strict=True
        )
    ]


@pytest.mark.parametrize("seed", range(4))
def test_spans_hold_each_record_once_under_its_own_number(project, seed):
    rng = random.Random(seed)
    lines = json_lines(records := some_records(rng))
    loose = "".join(line + rng.choice(["\r\n", "\n\n", "\n\ufeff"]) for line in lines.splitlines())
    paths = [
        project.write("a.jsonl", lines.rstrip()),
        project.write("b.jsonl", ("\n" * 3000 + loose + "{}").encode("utf-8-sig")),
        project.write("c.jsonl", lines.encode("utf-16")),
        project.write("d.jsonl", json.dumps(records, indent=1)),
        project.write("e.jsonl.gz", gzip.compress(lines.encode())),
        project.folder / "f.parquet",
        *(project.write(f"{i}.jsonl", '{"text": "small"}') for i in range(40)),
    ]
    pq.write_table(pa.Table.from_pylist(records), paths[5], row_group_size=rng.choice([3, 60]))
    progress = []
    traversal = traversal_of(paths, 1 + seed, progress.append, missing_text="skip")
    found = zip(read(traversal), traversal.records_before, strict=True)

    reading = traversal.pieces[0].reading
    whole = Reader(BEFORE_SPACES, reading)
    expected = documents_in(whole.batches(list_corpus(paths, reading).sources))
    assert [each for pair in found for each in documents_in(*pair)] == expected
    assert traversal.sources == whole.sources
    assert sum(progress) == sum(path.stat().st_size for path in paths)
    digests = [each[1] for each in examine_contents(Memo(None), list(map(str, paths)), 2)]
    assert digests == [source.digest for source in whole.sources]
    divided = {piece.sources[0].path for piece in traversal.pieces if piece.span.total > 1}
    assert divided == {str(paths[i]) for i in (0, 1, 5)}


@pytest.mark.parametrize("seed", range(4))
def test_spans_of_plain_text_meet_at_cuts(project, seed):
    rng = random.Random(seed)
    words = [b" a", b"b" * 3000, b"\xef\xbb\xbf", b"\xff\xfe", b" \x1f\x8b\x08"]
    text = b"a" * 20 + b"".join(rng.choices(words, [100, 1, 100, 100, 100], k=3000))
    traversal = traversal_of(project.write("a.txt", b"\xef\xbb\xbf" * (seed % 2) + text))
    parts = [batch.documents.values.tobytes() for each in read(traversal) for batch in each]
    assert len(traversal.pieces) > 5
    assert b"".join(parts) == text
    assert all(BEFORE_SPACES[0, part[0]] for part in parts[1:] if part)


@pytest.mark.parametrize("cores", [1, 4])
def test_an_error_is_the_first_in_the_corpus_and_names_its_line(project, cores):
    records = [{"text": None if line in (777, 779, 900) else "a" * 40} for line in range(1, 1000)]
    pq.write_table(pa.Table.from_pylist(records), project.folder / "a.parquet", row_group_size=50)
    bad = project.write("b.jsonl", "{")
    for name, place in [("a.jsonl", "line"), ("a.parquet", "row")]:
        project.write("a.jsonl", json_lines(records))
        with pytest.raises(InputError, match=f"{name}, {place} 777: "):
            read(traversal_of([project.folder / name, bad], cores))


def test_a_file_is_all_skipped_only_if_all_of_its_spans_are(project):
    path = project.write("a.jsonl", json_lines([{"other": "a" * 40}] * 500))
    with pytest.raises(InputError, match="all 500 would be skipped"):
        read(traversal_of(path, missing_text="skip"))
    path.write_text(path.read_text() + '{"text": "a"}')
    batches = [batch for each in read(traversal_of(path, missing_text="skip")) for batch in each]
    assert [text for *_, text in documents_in(batches)] == [b"a"]


@pytest.mark.parametrize("text", ["b" * 40, "b" * 41])
def test_a_file_that_changes_between_its_spans_is_refused(project, text):
    path = project.write("a.jsonl", json_lines([{"text": "a" * 40}] * 500))

    def edit(_):
        project.write("new", json_lines([{"text": text}] * 500)).replace(path)

    with pytest.raises(InputError, match=r"a\.jsonl: it changed while it was read"):
        traversal_of(path, 1).map(lambda _, batches: list(batches), BEFORE_SPACES, edit)


def test_files_are_examined_alike_on_any_number_of_cores(project, monkeypatch):
    monkeypatch.setattr("bpestage.corpus.listing._PORTION_BYTES", 200_000)
    contents = [b"text", b"\0" * 300, b"a" * 300_000] * 7
    paths = [str(project.write(f"{i}.dat", content)) for i, content in enumerate(contents)]
    assert list(examine_starts(paths, 3)) == list(examine_starts(paths))
    found = list(examine_contents(Memo(None), paths, 3))
    assert found == list(examine_contents(Memo(None), paths)) == found[:3] * 7


def test_pieces_cover_the_files_in_order(project):
    rng = random.Random(0)
    for i in range(200):
        project.write(f"data/{i:03}.jsonl", '{"text":"a"}\n' * rng.choice([0, 1, 50, 160, 700]))
    sources = Sources.of(list_corpus(project.folder / "data", Reading()).sources)
    pieces = pieces_of(sources, Reading(), 2000)
    assert [s for piece in pieces if not piece.span.number for s in piece.sources] == list(sources)
    assert count_pieces(sources, Reading(), 2000) == len(pieces)
    assert max(piece.weight for piece in pieces) < 4200


def test_pieces_grow_with_the_corpus(monkeypatch):
    monkeypatch.undo()
    assert [piece_bytes(n << 30) >> 20 for n in (0, 3, 4, 15, 16, 999)] == [8, 8, 32, 32, 128, 128]


@pytest.mark.parametrize(
    ("weights", "cores", "expected"),
    [
        ([1] * 100, 16, (16, 1)),
        ([1] * 3, 16, (3, 5)),
        ([1], 16, (1, 16)),
        ([90, *[1] * 10], 16, (1, 16)),
        ([1] * 100, 1, (1, 1)),
    ],
)
def test_workers_and_their_threads_share_the_cores(weights, cores, expected):
    traversal = Traversal([Piece([], Reading(), weight) for weight in weights], cores)
    assert (traversal.workers.count, traversal.threads) == expected
