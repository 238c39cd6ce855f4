"""Serves /metrics, /healthz and the report."""

import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from typing import Any

from streameval.inputs.errors import InputError, StreamevalError, quoted
from streameval.monitor.monitor import Monitor, state_of
from streameval.monitor.page import LivePage

_STALLED_SECONDS = 120


def parse_address(text: str) -> tuple[str, int]:
    """Without a host, only this machine can connect."""
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:9464, not {quoted(text)}")
    return host.strip("[]") or "127.0.0.1", int(port)


@contextmanager
def serving(monitor: Monitor, address: tuple[str, int], max_slices: int, about: str) -> Iterator[int]:
    """Gives the port, which the system picks if asked for 0. `about` heads the report."""
    collector = monitor.collector(max_slices=max_slices)
    from prometheus_client import CollectorRegistry, exposition

    registry = CollectorRegistry()
    registry.register(collector)
    monitor_state = state_of(monitor)
    page = LivePage(monitor_state, about)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/healthz":
                is_alive = monitor_state.seconds_since_step < _STALLED_SECONDS
                self._answer(*((200, b"ok\n") if is_alive else (503, b"stalled\n")))
            elif path == "/":
                self._answer_with_page()
            elif path != "/metrics":
                self._answer(404, b"there are /, /metrics and /healthz\n")
            else:
                encode, kind = exposition.choose_encoder(self.headers.get("Accept", ""))
                self._answer(200, encode(registry), kind)

        def _answer_with_page(self) -> None:
            try:
                html = page.html()
            except StreamevalError as error:
                self._answer(503, f"{error}\n".encode(errors="backslashreplace"))
            else:
                self._answer(200, html.encode(), "text/html; charset=utf-8")

        def _answer(self, status: int, body: bytes, kind: str = "text/plain") -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args: Any) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise OSError(error.errno, error.strerror, f"{address[0]}:{address[1]}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
