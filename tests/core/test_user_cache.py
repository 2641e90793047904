import os
import shutil

import pytest

from bpestage.core import user_cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BPESTAGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(user_cache, "_folders", user_cache._folders.__wrapped__)
    user_cache.write("a", b"first")
    return tmp_path / "cache"


def test_a_file_that_was_copied_over_another_is_not_taken_for_it(folder):
    shutil.copy(folder / "a", folder / "b")
    assert (user_cache.read("a"), user_cache.read("b")) == (b"first", None)


@pytest.mark.parametrize("name", [".", "a"])
def test_what_anyone_can_write_is_not_trusted(folder, name):
    (folder / name).chmod(0o777)
    assert user_cache.remembered("a", lambda: b"again") == user_cache.read("a") == b"again"


def test_an_unreadable_file_is_made_again(folder):
    (folder / "b").mkdir()
    assert user_cache.remembered("b", lambda: b"again") == b"again"


def test_a_read_only_cache_is_still_used(folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != folder)
    assert user_cache.read("a") == b"first"
