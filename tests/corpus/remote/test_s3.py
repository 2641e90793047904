"""s3:// against SeaweedFS, through a relay that counts bytes and can drop connections."""

import gzip
import http.client
import io
import json
import os
import random
import socket
import subprocess
import time
import zipfile
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bpestage.core.errors import InputError
from bpestage.corpus.listing import list_corpus
from bpestage.corpus.options import Reading
from bpestage.corpus.paths import find_files
from bpestage.corpus.reader import Reader
from tests.support import ROOT, refusal

pytestmark = pytest.mark.server

KEY, SECRET = "dummy-key-id", "dummy-secret-key"
TEXTS = [f"text number {i} " * 9 for i in range(300)]
LINES = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS).encode()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": "a", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    (folder / "s3.json").write_text(json.dumps({"identities": [{**user, "actions": ["Admin"]}]}))
    parts = ("master", "volume", "filer", "s3")
    with ExitStack() as held:
        ports = {
            f"{part}.port{kind}": held.enter_context(
                socket.create_server(("127.0.0.1", 0))
            ).getsockname()[1]
            for part in parts
            for kind in ("", ".grpc")
        }
    flags = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "dir": ".",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 64,
        "master.electionTimeout": "1s",
        "volume.max": 200,
        "filer.localSocket": "filer.sock",
        "s3.localSocket": "s3.sock",
        "s3.config": "s3.json",
        "s3.port.iceberg": 0,
    }
    weed = os.environ.get("WEED", ROOT / ".venv-s3/bin/weed")
    command = [weed, "server", "-s3", *(f"-{flag}={value}" for flag, value in flags.items())]
    with open(folder / "log", "w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env={})
    try:
        for _ in range(600):
            assert server.poll() is None, (folder / "log").read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                break
            time.sleep(0.2)
        yield ports["s3.port"]
    finally:
        server.kill()
        server.wait()


class Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        relay, upstream = self.server, http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        upstream.request(self.command, self.path, headers=dict(self.headers))
        answer = upstream.getresponse()
        body = answer.read()
        upstream.close()
        relay.paths.append(self.path)
        if "Range" in self.headers:
            relay.fetched += len(body)
            if relay.drops:
                body, relay.drops = body[: len(body) // 2], relay.drops - 1
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() not in ("transfer-encoding", "connection"):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def s3(port, serve, monkeypatch, _isolated):
    """The relay, with an empty bucket `data` behind it, and `put` to fill that."""
    from s3fs import S3FileSystem

    relay = serve(Relay)
    relay.upstream, relay.paths, relay.fetched, relay.drops = port, [], 0, 0
    monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    S3FileSystem.clear_instance_cache()
    direct = S3FileSystem(endpoint_url=f"http://127.0.0.1:{port}", use_listings_cache=False)
    if not direct.exists("data"):
        direct.mkdir("data")
    elif left := direct.find("data"):
        direct.rm(left)
    relay.put = lambda files: direct.pipe({f"data/{k}": v for k, v in files.items()}, batch_size=16)
    return relay


def batches_in(paths, **keys):
    reading = Reading.among(keys)
    found = list_corpus(paths, reading).sources
    return Reader(np.zeros((256, 256), bool), reading).batches(found)


def texts_in(batches):
    return [text.decode() for batch in batches for text in batch.documents.to_bytes()]


def parquet(**columns):
    sink = io.BytesIO()
    pq.write_table(pa.table(columns), sink, row_group_size=100)
    return sink.getvalue()


def test_objects_are_found_and_read_as_files_are(s3, project):
    packed, arrow = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("a.jsonl", LINES)
    with pa.ipc.new_stream(arrow, (table := pa.table({"text": TEXTS})).schema) as writer:
        writer.write_table(table)
    files = {
        "c/a b.txt": b"plain",
        "c/empty.txt": b"",
        "c/a/x.jsonl.gz": gzip.compress(LINES),
        "c/a-b/y.parquet": parquet(text=TEXTS),
        "c/test/z.zip": packed.getvalue(),
        "c/.git/config": b"hidden",
        "c/saved/data.arrow": arrow.getvalue(),
        "c/saved/cache-1.arrow": arrow.getvalue(),
        "c/saved/state.json": b'{"_data_files": [{"filename": "data.arrow"}]}',
        "c/saved/dataset_info.json": b"{}",
        "c2/other.txt": b"beside the prefix",
    }
    s3.put(files)
    for name, content in files.items():
        project.write(name, content)
    for pattern, keys in [
        ("c", {}),
        ("c/", {"exclude": "test"}),
        ("c", {"include": "*.txt", "exclude": "*.zip"}),
        ("c/*.txt", {}),
        ("c/**/*.parquet", {}),
        ("c/a*", {}),
        ("c/a/x.jsonl.gz", {"include": "*.txt"}),
    ]:
        places = f"s3://data/{pattern}", f"{project.folder}/{pattern}"
        remote, local = (find_files(place, Reading.among(keys)) for place in places)
        assert [file.name for file in remote] == [file.name for file in local]
        assert len({list_corpus(place, Reading.among(keys)).total_bytes for place in places}) == 1
        assert texts_in(batches_in(places[0], **keys)) == texts_in(batches_in(places[1], **keys))
    assert len(find_files("s3://data", Reading.among({"exclude": "s3://data/c"}))) == 1


def test_a_listing_of_several_pages(s3):
    names = [f"{i:04}.txt" for i in range(1010)]
    s3.put({f"many/{name}": b"" for name in names})
    assert [file.name for file in find_files("s3://data/many")] == names
    assert any("continuation-token" in path for path in s3.paths)


def test_only_what_is_needed_is_fetched_and_once(s3):
    rng = random.Random(0)
    texts = [rng.randbytes(5000).hex() for _ in range(300)]
    content = parquet(text=texts, id=range(300), other=[rng.randbytes(10_000) for _ in texts])
    s3.put({"a.parquet": content, "a.jsonl": LINES * 200})
    assert texts_in(batches_in("s3://data/a.parquet", keep="id")) == texts
    assert s3.fetched < 0.55 * len(content)
    s3.fetched = 0
    assert texts_in(batches_in("s3://data/a.jsonl")) == TEXTS * 200
    assert s3.fetched == len(LINES) * 200


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_a_dropped_connection(s3, name):
    s3.put({name: LINES if name == "a.jsonl" else parquet(text=TEXTS)})
    s3.drops = 2
    assert texts_in(batches_in(f"s3://data/{name}")) == TEXTS
    assert not s3.drops
    s3.drops = 100
    with pytest.raises(InputError, match=f"^s3://data/{name}: cannot be read: "):
        texts_in(batches_in(f"s3://data/{name}"))


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("has_begun", [False, True])
def test_an_object_that_changes_is_an_error(s3, name, has_begun):
    content = LINES * 200 if name == "a.jsonl" else parquet(text=[t * 99 for t in TEXTS])
    s3.put({name: content})
    batches = batches_in(f"s3://data/{name}")
    if has_begun:
        next(batches)
    s3.put({name: content.replace(b"text n", b"text N")})
    with pytest.raises(InputError, match=f"^s3://data/{name}: it changed during the run"):
        texts_in(batches)


def test_each_failure_gets_one_message_without_keys(s3, project):
    s3.put({"a.jsonl": LINES})

    def train(source, **env):
        message = refusal("train", source, "--vocab-size", 260, "-o", project.folder / "t", env=env)
        assert "dummy" not in message
        return message

    assert "s3://absent/a: no such object, folder, bucket" in train("s3://absent/a")
    assert "no object matches it" in train("s3://data/*.csv")
    assert "access is denied" in train("s3://data/a.jsonl", AWS_SECRET_ACCESS_KEY="dummy-wrong")
    assert "access is denied" in train("s3://data/*", AWS_ACCESS_KEY_ID="dummy-wrong")
    assert "must hold no keys" in train(f"s3://{KEY}:{SECRET}@data/a.jsonl")
    without = project.write("without/s3fs.py", "raise ImportError").parent
    assert "bpestage[s3]" in train("s3://data", PYTHONPATH=f"{without}:{ROOT}")


def test_the_workflow_fetches_only_what_changed(s3, project):
    s3.put({"c/a.jsonl": LINES, "c/b.parquet": parquet(text=TEXTS), "held.txt": b"held out"})
    corpus = {"corpus": "s3://data/c", "holdout": "s3://data/held.txt", "shard_bytes": 1}
    project.configure(
        tokenizers={"t": {**corpus, "vocab_size": 270}},
        datasets={"d": {"tokenizer": "t", "sources": "s3://data/c/*.jsonl"}},
    )
    assert project.run()["count"] == 2
    project.command("train", "s3://data/c", "--vocab-size", 270, "-o", "t")
    manifest = (project.results / "tokenizers/t/manifest.json").read_text()
    assert (project.folder / "t/manifest.json").read_text() == manifest
    project.command("encode", "t", "s3://data/c/a.jsonl", "-o", "a.parquet")
    (table,) = project.results.glob("datasets/d/data/*.parquet")
    assert (
        pq.read_table(table).to_pydict() == pq.read_table(project.folder / "a.parquet").to_pydict()
    )
    s3.fetched = 0
    assert (project.run(), s3.fetched) == ({}, 0)
    s3.put({"c/a.jsonl": LINES.replace(b"number", b"NUMBER")})
    assert project.run()["count"] == 1
    written = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    assert KEY.encode() not in written
    assert SECRET.encode() not in written
