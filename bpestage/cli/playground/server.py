"""The playground's HTTP server. It listens on loopback, and answers only its own page."""

import json
import os
import re
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from bpestage.cli.playground.answers import Explorer
from bpestage.core.errors import InputError
from bpestage.evaluation.report.page import TEMPLATES

MOST_BYTES = 1 << 20

_LOOPBACK = "127.0.0.1"
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")  # A tunnel may change the port.
_FILES = {
    "/": (Path(__file__).with_name("page.html"), "text/html"),
    "/page.css": (Path(__file__).with_name("page.css"), "text/css"),
    "/page.js": (Path(__file__).with_name("page.js"), "text/javascript"),
    "/line_ends.js": (Path(__file__).with_name("line_ends.js"), "text/javascript"),
    "/tokens.css": (TEMPLATES / "tokens.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(ThreadingHTTPServer):
    def __init__(self, explorers: list[Explorer], port: int) -> None:
        self.explorers = explorers
        self.run = os.urandom(8).hex()  # By this, an open page notices a restart.
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(f"--port {port}: {os.strerror(error.errno or 0)}") from None
        self.url = f"http://{_LOOPBACK}:{self.server_port}/"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # The browser only hung up.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def do_GET(self) -> None:
        if not self._is_from_our_page():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} instead.")
        elif self.path in _FILES:
            file, kind = _FILES[self.path]
            self._send(HTTPStatus.OK, kind, file.read_bytes())
        else:
            self._answer(b"")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not self._is_from_our_page():
            self._refuse(HTTPStatus.FORBIDDEN, f"Open {self.server.url} instead.")
        elif not re.fullmatch("[0-9]{1,9}", length) or int(length) > MOST_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The limit for a text is 1 MiB.")
        else:
            self._answer(self.rfile.read(int(length)))

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: each key that is pressed makes a request."""

    def _is_from_our_page(self) -> bool:
        """Another site can make a browser call us, even by pointing its own name at loopback."""
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        return bool(_OWN_HOST.fullmatch(host)) and self.headers.get("Origin", own) == own

    def _answer(self, body: bytes) -> None:
        try:
            address = urlsplit(self.path)
            numbers = {key: int(value) for key, value in parse_qsl(address.query)}
            answer = self._answer_to(address.path, numbers, body)
        except InputError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, str(error))
        except (LookupError, ValueError):
            self._refuse(HTTPStatus.NOT_FOUND, "There is no such page, tokenizer or token.")
        else:
            self._send(HTTPStatus.OK, "application/json", json.dumps(answer).encode())

    def _answer_to(self, path: str, numbers: dict[str, int], body: bytes) -> Any:
        explorers, allow_special = self.server.explorers, bool(numbers.get("special"))
        if min(numbers.values(), default=0) < 0:
            raise LookupError
        match path:
            case "/tokenizers":
                return [each.facts for each in explorers]
            case "/encode":
                return [
                    each.encode(body, allow_special, numbers.get("most", 0)) for each in explorers
                ]
            case "/search":
                return [each.search(body) for each in explorers]
            case "/ids":
                return explorers[numbers["column"]].ids(body, allow_special)
            case "/explain" if "id" in numbers:
                return explorers[numbers["column"]].explain_alone(numbers["id"])
            case "/explain":
                return explorers[numbers["column"]].explain(body, allow_special, numbers["place"])
        raise LookupError

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain", message.encode(errors="backslashreplace"))

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        self.send_response(status)
        headers = {
            "Content-Type": f"{kind}; charset=utf-8",
            "Content-Length": str(len(content)),
            "Playground-Run": self.server.run,
        }
        for name, value in (headers | _HEADERS).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
