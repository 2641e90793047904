"""hf://datasets/ through the real client, against a stand-in for three of the Hub's routes."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import refusal

pytestmark = pytest.mark.server

OLD, NEW = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
        self.server.requests.append(path)
        if path.startswith("/datasets/org/set/resolve/"):
            first, last = map(int, self.headers["range"].removeprefix("bytes=").split("-"))
            body = files[path.rpartition("/")[2]][first : last + 1]
            files.update(self.server.next_files)
            self._send(206, body)
        elif path.startswith("/api/datasets/org/set/tree/"):
            tree = [
                {"type": "file", "path": k, "size": len(v), "oid": hashlib.sha1(v).hexdigest()}
                for k, v in files.items()
            ]
            self._send(200, json.dumps(tree).encode())
        elif path.startswith("/api/datasets/org/set"):
            self._send(200, b'{"id": "org/set"}')
        else:
            self._send(404, b"{}", **{"X-Error-Code": "RepoNotFound"})

    def _send(self, status, body, **headers):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def test_a_dataset_on_the_hub(serve, project, monkeypatch):
    hub = serve(Hub)
    hub.requests = []
    hub.files, hub.next_files = {"a.jsonl": b'{"text": "ab ab ab"}\n', ".gitattributes": b"*"}, {}
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    flags = "--vocab-size", 257, "-o", project.folder / "t"

    def corpus(source):
        project.command("train", source, *flags)
        return json.loads((project.folder / "t/manifest.json").read_text())["corpus"]

    first = corpus("hf://datasets/org/set")
    assert (first["files"], first["bytes"]) == (1, 21)
    assert corpus("hf://datasets/org/set/*.jsonl") == first
    assert corpus("hf://datasets/org/set@v1/a.jsonl")["bytes"] == 21
    hub.next_files = {"a.jsonl": b'{"text": "cd cd cd"}\n'}
    assert "it changed during the run" in refusal("train", "hf://datasets/org/set", *flags)
    assert corpus("hf://datasets/org/set")["digest"] != first["digest"]
    assert "HF_TOKEN" in refusal("train", "hf://datasets/org/other", *flags)

    hub.files, hub.next_files, hub.requests = (
        {f"{i}.jsonl": b'{"text": "ab"}' for i in range(40)},
        {},
        [],
    )
    assert corpus("hf://datasets/org/set")["files"] == 40
    assert sum("/tree/" in path for path in hub.requests) <= 4


class Mirror(Hub):
    """Serves a model's files by name, and has no listing. Its branch moves after one file."""

    def do_HEAD(self):
        *_, revision, name = self.path.split("/")
        commit = self.server.head if revision == "main" else revision
        self.body = self.server.commits[commit].get(name)
        self.send_response_only(404 if self.body is None else 200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("Content-Length", len(self.body or b""))
        if self.body is not None:
            self.send_header("ETag", hashlib.sha1(self.body).hexdigest())
            self.server.head = NEW
        self.end_headers()

    def do_GET(self):
        if self.path.startswith("/api/"):
            return self._send(404, b"")
        *_, revision, name = self.path.split("/")
        return self._send(200, self.server.commits.get(revision, self.server.commits[OLD])[name])


def test_a_tokenizer_comes_from_one_commit_of_a_mirror_without_listings(
    serve, project, model_folder, monkeypatch
):
    mirror, definition = serve(Mirror), (model_folder / "tokenizer.json").read_bytes()
    mirror.head = OLD
    mirror.commits = {
        commit: {"tokenizer.json": definition, "added_tokens.json": b'{"<%s>": 2000}' % name}
        for commit, name in [(OLD, b"old"), (NEW, b"new")]
    }
    monkeypatch.setenv("HF_ENDPOINT", mirror.url)
    assert project.command("encode", "hf:org/model", "--text", "<old>").out.split() == ["2000"]
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert project.command("encode", "hf:org/model", "--text", "<old>").out.split() == ["2000"]
