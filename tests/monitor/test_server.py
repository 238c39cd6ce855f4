"""The monitor's server outlasts clients that idle, dawdle or hang up, and stops cleanly in the middle of a request."""

import json
import signal
import socket
import struct
import sys
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest

from streameval.monitor.server import serving
from tests.monitor.rig import FLAGS, append, events, running, wait_for

ANY_PORT = ("127.0.0.1", 0)

WITH_FEW_DESCRIPTORS = """
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
"""

# Whoever draws the page or works out a scrape says so, and then stays in the kernel until well after the stop.
WITH_SLOW_ANSWERS = """
import time
import numpy as np
import streameval as se
from streameval.monitor import page, prometheus

def slowly(work):
    def slow(*args):
        scores = np.random.default_rng(0).random(200_000)
        print("at work", flush=True)
        until = time.monotonic() + 3
        while time.monotonic() < until:
            se.BinaryAccumulator().update(scores, scores > 0.5)
        return work(*args)
    return slow

page.LivePage.html = slowly(page.LivePage.html)
prometheus._add_counts = slowly(prometheus._add_counts)
"""


def listening(prelude, log, *flags):
    script = f"{prelude}\nfrom streameval.cli import main\nmain()"
    return running(sys.executable, "-c", script, "monitor", "binary", log, *FLAGS, "--listen", "127.0.0.1:0", *flags)


def port_of(process):
    return int(process.stderr.readline().rpartition(b":")[2])


def connect(port, first_bytes=b""):
    client = socket.create_connection(("127.0.0.1", port), timeout=60)
    client.sendall(first_bytes)
    return client


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read()


def wait_for_alert(process, rule):
    assert any(json.loads(line)["rule"] == rule for line in process.stdout), process.stderr.read().decode()


@pytest.mark.long
@pytest.mark.parametrize("first_bytes", [b"", b"GET /metrics HTTP/1.1\r\nAccept: "], ids=["idle", "slow"])
def test_hundreds_of_clients_leave_room_for_the_logs_and_for_a_scrape(rig, first_bytes):
    never_timing_out = "from streameval.monitor import server\nserver._CLIENT_SECONDS = 3600"
    flags = "--alert", "n > 1", "--min-rows", 1
    with listening(WITH_FEW_DESCRIPTORS + never_timing_out, f"{rig.log}*", *flags) as monitor, ExitStack() as stack:
        port = port_of(monitor)
        clients = [stack.enter_context(connect(port, first_bytes)) for _ in range(300)]
        for client in clients:
            with suppress(ConnectionError):
                client.sendall(first_bytes[:1])
        append(rig.log.with_suffix(".jsonl.new"), *events(2))
        wait_for_alert(monitor, "n > 1")
        wait_for(lambda: b"streameval_predictions_total 2.0" in get(port, "/metrics")[1])
        monitor.terminate()
        assert (b"Traceback" in monitor.communicate(timeout=60)[1], monitor.returncode) == (False, 0)


def test_clients_that_never_read_their_answers_leave_room_too(rig, monkeypatch):
    monkeypatch.setattr("streameval.monitor.server._MAX_CONNECTIONS", 2)
    monkeypatch.setattr("streameval.monitor.server._CLIENT_SECONDS", 3600)
    monkeypatch.setattr("streameval.monitor.server.LivePage.html", lambda _: "x" * 20_000_000)
    with rig.monitor() as monitor, serving(monitor, ANY_PORT, 10, "") as port, ExitStack() as stack:
        for _ in range(4):
            assert stack.enter_context(connect(port, b"GET / HTTP/1.0\r\n\r\n")).recv(4) == b"HTTP"
        assert get(port, "/healthz") == (200, b"ok\n")


def test_a_client_that_hangs_up_prints_nothing(rig, monkeypatch, capfd):
    asked, gone = threading.Event(), threading.Event()

    def html(_):
        asked.set()
        gone.wait(60)
        return "x" * 1_000_000

    monkeypatch.setattr("streameval.monitor.server.LivePage.html", html)
    with rig.monitor() as monitor, serving(monitor, ANY_PORT, 10, "") as port:
        with connect(port, b"GET /met") as early, connect(port, b"GET / HTTP/1.0\r\n\r\n") as late:
            assert asked.wait(60)
            for client in (early, late):
                # Closing then resets the connection.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        gone.set()
        assert get(port, "/healthz") == (200, b"ok\n")
    assert capfd.readouterr().err == ""


@pytest.mark.long
@pytest.mark.parametrize(("path", "stop"), [("/", signal.SIGTERM), ("/metrics", signal.SIGINT)])
def test_a_stop_in_the_middle_of_a_request_is_clean(rig, path, stop):
    append(rig.log, *events(2))
    with listening(WITH_SLOW_ANSWERS, rig.log, "--alert", "n > 1", "--min-rows", 1) as monitor:
        port = port_of(monitor)
        wait_for_alert(monitor, "n > 1")
        with connect(port, f"GET {path} HTTP/1.0\r\n\r\n".encode()) as client:
            assert b"at work\n" in monitor.stdout
            monitor.send_signal(stop)
            assert (b"Traceback" in monitor.communicate(timeout=60)[1], monitor.returncode) == (False, 0)
            assert client.recv(12) == b"HTTP/1.0 200"
