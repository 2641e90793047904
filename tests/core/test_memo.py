import os

import pytest

from bpestage.core import memo
from bpestage.core.digests import digest_file


@pytest.fixture
def recall(tmp_path):
    def recall(path):
        """The digest as a new run sees it, and whether the file had to be read."""
        reads, records = [], memo.Memo(tmp_path / "memo.json")
        _, digest = records.recall(str(path), lambda path: reads.append(1) or digest_file(path))
        records.save()
        return digest, bool(reads)

    return recall


def test_a_settled_file_is_read_once_and_any_edit_is_seen(project, recall, monkeypatch):
    monkeypatch.setattr(memo, "_SETTLE_NS", -(10**9))
    path = project.write("file", "one")
    before = path.stat()
    digest, _ = recall(path)
    assert recall(path) == (digest, False)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert recall(path) == (digest_file(path), True)


def test_a_fresh_file_is_not_remembered(project, recall, monkeypatch):
    monkeypatch.setattr(memo, "_SETTLE_NS", 3600 * 10**9)
    path = project.write("file", "one")
    assert recall(path) == recall(path) == (digest_file(path), True)
