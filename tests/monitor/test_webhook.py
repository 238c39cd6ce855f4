"""Alerts reach a real HTTP server on the loopback address, however it misbehaves."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streameval as se
from tests.monitor.rig import FLAGS, HOUR, append, events, hourly, wait_for

SECRET = "T0KEN"
RULE = {"alerts": ["n > 1"]}


class Endpoint(ThreadingHTTPServer):
    """Answers as `plan` says, and then with 200."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"
        self.plan, self.tried, self.taken, self.logins = [], [], [], []
        self.released = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, alert = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = server.plan.pop(0) if server.plan else 200
        server.tried.append(alert)
        server.logins.append(self.headers["Authorization"])
        if answer == "hang":
            server.released.wait()
        elif answer != "close":
            server.taken += [alert] * (answer == 200)
            self.send_response(answer)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("streameval.monitor.webhook._FIRST_PAUSE_SECONDS", 0.01)
    with Endpoint() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def flapping(hours):
    """The rule's verdict changes with every hour."""
    return [{**record, "at": hour * HOUR} for hour in range(hours) for record in events(2 - hour % 2)]


def without_extras(alerts):
    return [{name: value for name, value in alert.items() if name not in ("id", "text")} for alert in alerts]


def test_alerts_come_in_order_through_failures(rig, endpoint, monkeypatch, caplog):
    monkeypatch.setattr("streameval.monitor.webhook._TIMEOUT_SECONDS", 1)
    monkeypatch.setattr("streameval.monitor.webhook._LAST_WAIT_SECONDS", 60)
    monkeypatch.setattr("streameval.monitor.webhook._ALERTS_IN_MEMORY", 2)
    endpoint.plan = [500, 302, 200, "close", "hang", 429]
    append(rig.log, *flapping(5))
    for _ in range(2):
        rig.run(webhook=endpoint.url, **RULE)
    assert without_extras(endpoint.taken) == rig.alerts
    ids = [alert["id"] for alert in endpoint.taken]
    assert [ids.index(alert["id"]) for alert in endpoint.tried] == [0, 0, 0, 1, 1, 1, 1, 2, 3, 4]
    assert ("status 500" in caplog.text, SECRET in caplog.text, "127.0.0.1" in caplog.text) == (True, False, False)


def test_scoring_goes_on_while_the_endpoint_hangs_and_a_restart_delivers(rig, endpoint, monkeypatch, caplog):
    monkeypatch.setattr("streameval.monitor.webhook._TIMEOUT_SECONDS", 600)
    endpoint.plan = ["hang"]
    append(rig.log, *flapping(2))
    with monkeypatch.context() as patch, rig.monitor(webhook=endpoint.url, **RULE) as monitor:
        patch.setattr("streameval.monitor.webhook._LAST_WAIT_SECONDS", 0)
        monitor.run(once=True)
        wait_for(lambda: endpoint.tried)
        append(rig.log, *events(2, 300))
        monitor.run(once=True)
        assert (monitor.compute().overall.n, endpoint.taken) == (5, [])
    assert "has not taken 3 alerts" in caplog.text
    rig.run(webhook=endpoint.url, **RULE)
    assert without_extras(endpoint.taken) == rig.journal("alerts")
    assert endpoint.taken[0] == endpoint.tried[0]


def test_a_key_stays_text_in_a_chat(rig, endpoint):
    shop = "<!channel> @all `x`\n[a](b)"
    append(rig.log, *({**record, "shop": shop} for record in events(2)))
    rig.run(hourly(se.Sliced(se.BinaryAccumulator())), by="shop", webhook=endpoint.url, alerts=["slices.n > 1"])
    (alert,) = endpoint.taken
    assert alert["key"] == {"shop": shop}
    assert alert["text"] == (
        "Firing: slices.n > 1 for `shop=&lt;!channel&gt; @\u200ball 'x'\\n[a](b)`. "
        "The value is 2 from 1970-01-01T00:00:00+00:00 to 1970-01-01T01:00:00+00:00."
    )


def test_the_url_may_come_from_the_environment_with_a_login(rig, endpoint, cli, monkeypatch):
    monkeypatch.setenv("STREAMEVAL_WEBHOOK", endpoint.url.replace("//", "//me:p%40ss@"))
    append(rig.log, *events(2))
    assert cli("monitor", "binary", rig.log, *FLAGS, "--once", "--alert", "n > 1").code == 0
    assert (len(endpoint.taken), endpoint.logins) == (1, ["Basic bWU6cEBzcw=="])
    assert SECRET not in cli("monitor", "binary", "--help").out
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in rig.log.parent.rglob("*") if path.is_file())


@pytest.mark.parametrize("url", [SECRET, f"file:///{SECRET}", f"http://127.0.0.1:{SECRET}/", f"http://[{SECRET} x"])
def test_a_url_that_is_refused_is_not_printed(rig, cli, url):
    done = cli("monitor", "binary", rig.log, *FLAGS, "--once", "--webhook", url, "--webhook", url)
    assert (done.code, "http://" in done.err, SECRET in done.out + done.err) == (2, True, False)
