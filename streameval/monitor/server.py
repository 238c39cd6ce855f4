"""Serves /metrics, /healthz and the report."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from streameval.inputs.errors import InputError, StreamevalError, quoted
from streameval.monitor.monitor import Monitor, state_of
from streameval.monitor.page import LivePage

_STALLED_SECONDS = 120
# Each takes a descriptor and a thread. Further ones wait in the system's backlog, where they take neither.
_MAX_CONNECTIONS = 32
# How long a client may stay silent, or take to read its answer.
_CLIENT_SECONDS = 10


class _Answer(NamedTuple):
    status: int
    body: bytes
    content_type: str = "text/plain"


def parse_address(text: str) -> tuple[str, int]:
    """Without a host, only this machine can connect."""
    host, _, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise InputError(f"--listen takes HOST:PORT, such as 127.0.0.1:9464, not {quoted(text)}")
    return host.strip("[]") or "127.0.0.1", int(port)


@contextmanager
def serving(
    monitor: Monitor, address: tuple[str, int], max_slices: int, about: str, command: str = ""
) -> Iterator[int]:
    """Gives the port, which the system picks if asked for 0. `about` heads the report, and `command` ends it."""
    collector = monitor.collector(max_slices=max_slices)
    from prometheus_client import CollectorRegistry, exposition

    registry = CollectorRegistry()
    registry.register(collector)
    monitor_state = state_of(monitor)
    page = LivePage(monitor_state, about, command)

    def answer(path: str, accept: str) -> _Answer:
        if path == "/healthz":
            is_alive = monitor_state.seconds_since_step < _STALLED_SECONDS
            return _Answer(200, b"ok\n") if is_alive else _Answer(503, b"stalled\n")
        if path == "/metrics":
            encode, content_type = exposition.choose_encoder(accept)
            return _Answer(200, encode(registry), content_type)
        if path != "/":
            return _Answer(404, b"there are /, /metrics and /healthz\n")
        try:
            return _Answer(200, page.html().encode(), "text/html; charset=utf-8")
        except StreamevalError as error:
            return _Answer(503, f"{error}\n".encode(errors="backslashreplace"))

    try:
        server = _Server(address, answer)
    except OSError as error:
        raise OSError(error.errno, error.strerror, f"{address[0]}:{address[1]}") from None
    threading.Thread(target=server.serve_forever, args=[0.1], name="streameval-server", daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        server.stop()


class _Server(socketserver.ThreadingTCPServer):
    """Has a bounded number of connections. When they are all taken, a new client displaces the slowest."""

    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, address: tuple[str, int], answer: Callable[[str, str], _Answer]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.answer = answer
        self._free_slots = threading.Semaphore(_MAX_CONNECTIONS)
        # The connections on which it is the client's turn, to ask or to read. The longest wait comes first.
        self._waiting: list[socket.socket] = []
        self._lock = threading.Lock()
        super().__init__(address, _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        has_slot = self._free_slots.acquire(blocking=False)
        while not has_slot:
            self._hang_up_on(1)
            has_slot = self._free_slots.acquire(timeout=0.1)
        with self._lock:
            self._waiting.append(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        with self._lock:
            self._waiting.remove(request)
        super().close_request(request)
        self._free_slots.release()

    @contextmanager
    def working_for(self, request: socket.socket) -> Iterator[None]:
        """A client is not displaced while it waits for the server."""
        with self._lock:
            self._waiting.remove(request)
        try:
            yield
        finally:
            with self._lock:
                self._waiting.append(request)

    def stop(self) -> None:
        """Waits for the answers in the making: a thread that is in the kernel when Python exits aborts the process."""
        self.shutdown()
        self._hang_up_on(_MAX_CONNECTIONS)
        self.server_close()

    def _hang_up_on(self, count: int) -> None:
        """Each connection's own thread then wakes, and closes it."""
        with self._lock:
            for request in self._waiting[:count]:
                with suppress(OSError):
                    request.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        self.connection.settimeout(_CLIENT_SECONDS)
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        # A hang-up ends the headers just as a blank line does. After one this write fails, which saves the work.
        self.wfile.write(b"")
        with self.server.working_for(self.request):
            answer = self.server.answer(self.path.partition("?")[0], self.headers.get("Accept", ""))
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.content_type)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *args: Any) -> None:
        pass
