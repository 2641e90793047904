"""hf://datasets/ through the real client, against a stand-in for three of the Hub's routes."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pytest

from tests.support import refusal

pytestmark = pytest.mark.server


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = unquote(urlsplit(self.path).path), self.server.files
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
    assert "no such object" in refusal("train", "hf://datasets/org/other", *flags)
