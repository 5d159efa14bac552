"""A loopback HTTP server that stands where GPURADAR_ENDPOINT points."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class ReceivedRequest:
    method: str
    path: str  # "HOST/PATH", decoded
    query: dict[str, str]
    headers: Mapping[str, str]  # lower-case names
    body: bytes


@dataclass(frozen=True)
class Response:
    body: Any  # bytes and text go as they are, anything else as JSON
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


Route = Callable[[ReceivedRequest], Response | None]


class Server:
    """Answers each request from the first of `routes` that returns a response, or with 404."""

    def __init__(self, *routes: Route) -> None:
        self.routes = list(routes)
        self.requests: list[ReceivedRequest] = []
        self._server = _Listener(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request: ReceivedRequest) -> Response:
        self.requests.append(request)
        answers = (route(request) for route in list(self.routes))
        return next((answer for answer in answers if answer), Response("not found", 404))


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128


def _handler_for(server: Server) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            target = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            path, query = unquote(target.path).lstrip("/"), dict(parse_qsl(target.query))
            with suppress(ConnectionError):  # the client gave up waiting
                self.respond(server.answer(ReceivedRequest(self.command, path, query, headers, body)))

        do_POST = do_DELETE = do_GET

        def respond(self, response: Response) -> None:
            body, kind = response.body, "text/plain"
            if not isinstance(body, str | bytes):
                body, kind = json.dumps(body), "application/json"
            data = body.encode() if isinstance(body, str) else body
            self.send_response(response.status)
            for name, value in {"Content-Type": kind, "Content-Length": str(len(data)), **response.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_: Any) -> None:
            pass

    return Handler
