"""Servers on loopback, and an environment from which a client can reach nothing else."""

import os
import threading
from http.server import ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("AWS_", "FSSPEC_", "HF_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "FSSPEC_CONFIG_DIR", "HF_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "no settings" / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def serve():
    servers = []

    def serve(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
