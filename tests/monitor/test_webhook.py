"""Alerts reach a real HTTP server on the loopback address, however it misbehaves."""

import json
import logging
import socket
import sqlite3
import sys
import threading
import time
import traceback
from contextlib import ExitStack, closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import streameval as se
from streameval.monitor.chat import chat_line
from streameval.monitor.outbox import Outbox
from streameval.monitor.receivers import receivers_of
from tests.monitor.rig import FLAGS, HOUR, append, events, hourly, wait_for

SECRET = "T0KEN"
RULE = {"alerts": ["n > 1"], "min_rows": 1}
TABLE = (
    "CREATE TABLE outbox (number INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, "
    "receiver TEXT NOT NULL DEFAULT 'webhook', refusal TEXT)"
)


class Endpoint(ThreadingHTTPServer):
    """Answers as `plan` says, and then as `judge` does. `url` is for a webhook, and `notify` for Apprise."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{SECRET}"
        self.notify = self.url.replace("http", "json")
        self.plan, self.tried, self.taken, self.logins = [], [], [], []
        self.judge = lambda text: 200
        self.retry_after = None
        self.released = threading.Event()

    def heard(self):
        """The rule of each message that was taken, or "notice"."""
        texts = (post.get("text") or post["message"] for post in self.taken)
        return [text.split()[1].rstrip(".") if text.startswith("Firing") else "notice" for text in texts]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, text = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        alert = json.loads(text)
        answer = server.plan.pop(0) if server.plan else server.judge(text)
        server.tried.append(alert)
        server.logins.append(self.headers["Authorization"])
        if answer == "hang":
            server.released.wait()
        elif answer != "close":
            server.taken += [alert] * (answer == 200)
            self.send_response(answer)
            self.send_header("Location", "/elsewhere")
            if server.retry_after:
                self.send_header("Retry-After", server.retry_after)
            self.end_headers()
            # Slack's client takes nothing else for a success.
            self.wfile.write(b"ok")

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    look_up = socket.getaddrinfo

    def only_this_machine(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_this_machine)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def new_endpoint(monkeypatch):
    monkeypatch.setattr("streameval.monitor.outbox._FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr("streameval.monitor.outbox._LONGEST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr("streameval.monitor.outbox._LAST_WAIT_SECONDS", 60)
    with ExitStack() as stack:

        def start():
            server = stack.enter_context(Endpoint())
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            stack.callback(server.released.set)
            return server

        yield start


@pytest.fixture
def endpoint(new_endpoint):
    return new_endpoint()


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(TABLE)
        yield db


def alert_of(rule="auc < 0.7", **fields):
    usual = {"status": "firing", "start": "14:00", "end": "15:00", "key": {}, "value": 0.5, "n": 9, "latest": True}
    return {"rule": rule, **usual, **fields}


def opened(db, webhook=None, notify=None):
    return closing(Outbox(receivers_of(webhook, notify), db))


def deliver(db, alerts, **urls):
    """A run that ends once nothing waits."""
    with opened(db, **urls) as outbox:
        outbox.add(alerts)
        outbox.finish(threading.Lock())
        assert outbox.undelivered() == 0


def leave(db, alerts, **urls):
    """A run that ends before it has sent anything."""
    with opened(db, **urls) as outbox:
        outbox.add(alerts)


def rows(db):
    query = "SELECT json_extract(body, '$.rule'), receiver, refusal FROM outbox ORDER BY number"
    return db.execute(query).fetchall()


def flapping(hours):
    """The rule's verdict changes with every hour."""
    return [{**record, "at": hour * HOUR} for hour in range(hours) for record in events(2 - hour % 2)]


def without_extras(alerts):
    return [{name: value for name, value in alert.items() if name not in ("id", "text")} for alert in alerts]


def test_alerts_come_in_order_through_failures(rig, endpoint, monkeypatch, caplog):
    monkeypatch.setattr("streameval.monitor.receivers._TIMEOUT_SECONDS", 1)
    monkeypatch.setattr("streameval.monitor.outbox._ALERTS_IN_MEMORY", 2)
    endpoint.plan = [500, 302, 200, "close", "hang", 429]
    append(rig.log, *flapping(5))
    for _ in range(2):
        rig.run(webhook=endpoint.url, **RULE)
    assert without_extras(endpoint.taken) == rig.alerts
    ids = [alert["id"] for alert in endpoint.taken]
    assert [ids.index(alert["id"]) for alert in endpoint.tried] == [0, 0, 0, 1, 1, 1, 1, 2, 3, 4]
    assert ("status 500" in caplog.text, SECRET in caplog.text, "127.0.0.1" in caplog.text) == (True, False, False)


def test_scoring_goes_on_while_the_endpoint_hangs_and_a_restart_delivers(rig, endpoint, monkeypatch, caplog):
    monkeypatch.setattr("streameval.monitor.receivers._TIMEOUT_SECONDS", 600)
    endpoint.plan = ["hang"]
    append(rig.log, *flapping(2))
    with monkeypatch.context() as patch, rig.monitor(webhook=endpoint.url, **RULE) as monitor:
        patch.setattr("streameval.monitor.outbox._LAST_WAIT_SECONDS", 0)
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


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        (
            {"status": "resolved", "rule": "recall@0.5 <= 0.6", "latest": False},
            "Resolved: recall@0.5 <= 0.6. The value is 0.5 from 14:00 to 15:00. "
            "This is about an earlier window, not the latest.",
        ),
        (
            {"status": "unknown", "bounds": [0.25, 0.75], "reason": "The bounds lie on both sides."},
            "Unknown: auc < 0.7. `The bounds lie on both sides.` The value is 0.5 from 14:00 to 15:00. "
            "Its bounds are 0.25 and 0.75.",
        ),
        (
            {"value": None, "reason": "`<b>.log` is gone.", "lowest": None, "highest": None},
            "Firing: auc < 0.7. `'&lt;b&gt;.log' is gone.` There is no value from 14:00 to 15:00.",
        ),
        (
            {"rule": "n[to=@here] > 1"},
            "Firing: `n[to=@\u200bhere] &gt; 1`. The value is 0.5 from 14:00 to 15:00.",
        ),
    ],
)
def test_chat_lines(fields, line):
    assert chat_line(alert_of(**fields)) == line


def test_a_post_is_small_however_long_the_keys_are(db, endpoint):
    key = {"url": f"first{'x' * 100_000}last"}
    alert = alert_of(key=key, lowest={"key": key, "n": 1}, highest={"key": key, "n": 2}, reason="y" * 100_000)
    whole = json.dumps(alert)
    deliver(db, [alert], webhook=endpoint.url)
    (post,) = endpoint.taken
    assert len(post["text"]) < 1000
    assert len(json.dumps(post)) < 2000
    assert post["key"] == post["lowest"]["key"] == {"url": f"first{'x' * 67}...{'x' * 21}last"}
    assert json.dumps(alert) == whole


@pytest.mark.parametrize(
    ("header", "pause"),
    [
        ("120", 120),
        (formatdate(1_000_000_090, usegmt=True), 90),
        ("Sunday, 09-Sep-01 01:48:10 GMT", 90),
        (formatdate(0, usegmt=True), 0.01),
        ("9" * 400, 3600),
        ("-5", 0.01),
        ("soon", 0.01),
        ("Sun, 09 Sep 99999999999999999999 01:48:10 GMT", 0.01),
    ],
    ids=lambda value: str(value)[:16],
)
def test_retry_after_sets_the_pause(db, endpoint, monkeypatch, header, pause):
    pauses, wait = [], threading.Event.wait

    def skip_pauses(event, timeout=None):
        return (
            pauses.append(timeout) if threading.current_thread().name == "streameval-outbox" else wait(event, timeout)
        )

    monkeypatch.setattr(threading.Event, "wait", skip_pauses)
    monkeypatch.setattr(time, "time", lambda: 1_000_000_000)
    endpoint.plan, endpoint.retry_after = [429], header
    deliver(db, [alert_of("a")], webhook=endpoint.url)
    assert (pauses, endpoint.heard()) == ([pause], ["a"])


@pytest.mark.parametrize("status", [400, 413, 422])
def test_an_alert_that_is_refused_for_good_is_set_aside(db, endpoint, caplog, status):
    endpoint.plan = [status]
    deliver(db, map(alert_of, "ab"), webhook=endpoint.url)
    deliver(db, [alert_of("c")], webhook=endpoint.url)
    assert (endpoint.heard(), rows(db)) == (["b", "c"], [("a", "webhook", f"status {status}")])
    assert f"refused an alert for good (status {status})" in caplog.text


def test_only_the_latest_refusals_are_kept(db, endpoint, monkeypatch):
    monkeypatch.setattr("streameval.monitor.outbox._KEPT_REFUSALS", 2)
    endpoint.judge = lambda text: 400
    deliver(db, map(alert_of, "abcde"), webhook=endpoint.url)
    assert [rule for rule, *_ in rows(db)] == ["d", "e"]


def test_without_receivers_nothing_happens(db):
    threads = set(threading.enumerate())
    with opened(db) as outbox:
        outbox.add([alert_of()])
        outbox.exchange()
        assert (outbox.undelivered(), rows(db)) == (0, [])
        assert set(threading.enumerate()) <= threads


def test_a_receiver_that_is_down_neither_delays_nor_repeats_the_others(db, new_endpoint):
    hook, down, up = new_endpoint(), new_endpoint(), new_endpoint()
    urls = {"webhook": hook.url, "notify": [down.notify, up.notify]}
    down.judge = lambda text: 503
    with opened(db, **urls) as outbox:
        outbox.add(map(alert_of, "abc"))
        wait_for(lambda: (outbox.exchange(), outbox.undelivered())[1] == 3)
        assert rows(db) == [(rule, "json 1", None) for rule in "abc"]
    back = new_endpoint()
    deliver(db, [alert_of("d")], webhook=hook.url, notify=[back.notify, up.notify])
    assert hook.heard() == up.heard() == back.heard() == list("abcd")


@pytest.mark.parametrize(
    "answer", [503, *(pytest.param(answer, marks=pytest.mark.long) for answer in (400, 302, "close"))]
)
def test_apprise_loses_nothing_in_a_long_outage(db, endpoint, answer):
    # Past the ninth try, or after a 400, each try is followed by a notice. So the outage ends just before a try.
    endpoint.plan = [answer] * (30 if answer == 400 else 29)
    deliver(db, map(alert_of, "ab"), notify=endpoint.notify)
    assert (endpoint.heard(), rows(db)) == (["a", "b"], [])


@pytest.mark.parametrize("plan", [[503] * 10, [400]])
def test_an_outage_that_ends_just_before_a_notice_loses_nothing(db, endpoint, plan):
    endpoint.plan = list(plan)
    deliver(db, map(alert_of, "ab"), notify=endpoint.notify)
    assert (endpoint.heard(), rows(db)) == (["notice", "a", "b"], [])


@pytest.mark.parametrize(
    ("answer", "notices", "refusal"),
    [(413, 1, "status 413"), (500, 2, "status 500"), ("close", 2, "Apprise could not send it")],
)
def test_apprise_gets_past_alerts_that_never_go_through(db, endpoint, answer, notices, refusal):
    endpoint.judge = lambda text: answer if "poison" in text else 200
    deliver(db, map(alert_of, ["a", "poison", "poison", "b"]), notify=endpoint.notify)
    assert endpoint.heard() == ["a", *["notice"] * 2 * notices, "b"]
    assert rows(db) == [("poison", "json 1", refusal)] * 2


def test_a_short_run_gets_past_the_alert_on_which_the_last_one_ended(db, endpoint):
    endpoint.judge = lambda text: 500 if "poison" in text else 200
    leave(db, map(alert_of, ["poison", "a"]), notify=endpoint.notify)
    deliver(db, [], notify=endpoint.notify)
    assert (endpoint.heard(), len(endpoint.tried)) == (["notice", "notice", "a"], 6)


def test_alerts_wait_for_a_receiver_that_is_left_out(db, new_endpoint, caplog):
    hook, service = new_endpoint(), new_endpoint()
    leave(db, [alert_of("a")], notify=service.notify)
    deliver(db, [alert_of("b")], webhook=hook.url)
    assert "1 alerts wait for the receiver 'json 1'" in caplog.text
    deliver(db, [], notify=[service.notify, service.notify])
    assert (hook.heard(), service.heard(), rows(db)) == (["b"], ["a"], [])


@pytest.mark.parametrize(
    "url",
    [
        f"discord://{'1' * 18}/{'a' * 64}",
        f"discord://{'1' * 18}/{'a' * 64}?format=markdown",
        "gchat://space/key/token",
        f"slack://TAAAAAAAA/BAAAAAAAA/{'a' * 24}",
        "workflows://127.0.0.1:1/flow/signature",
    ],
    ids=["discord", "discord embed", "google chat", "slack", "teams"],
)
def test_a_mention_stays_text_in_each_service(db, endpoint, monkeypatch, url):
    """Each service's own message goes to the endpoint instead."""
    import requests

    send = requests.Session.request
    monkeypatch.setattr(
        requests.Session, "request", lambda session, method, url, **more: send(session, method, endpoint.url, **more)
    )
    mentions = ["@everyone", "@here", "<!channel>", "<@U123>", "<@&123>", "<users/all>", "<at>Ann</at>"]
    deliver(db, [alert_of(key={"shop": " ".join(mentions)}, reason=" ".join(mentions))], notify=url)
    (post,) = endpoint.taken
    sent = json.dumps(post, ensure_ascii=False).replace("\\", "")
    assert ("everyone" in sent, [mention for mention in [*mentions, "mention"] if mention in sent]) == (True, [])
    assert "auc < 0.7" in sent.replace("&lt;", "<")


def test_no_log_record_holds_an_apprise_url(db, endpoint, caplog, recwarn):
    caplog.set_level(1)
    endpoint.plan = [500, "close", 413, 200, 413]
    deliver(db, map(alert_of, "ab"), notify=endpoint.notify.replace("//", f"//me:{SECRET}@"))
    # The endpoint speaks no TLS.
    (secure,) = receivers_of(None, endpoint.notify.replace("json", "jsons") + "?verify=no&cto=0.2&rto=0.2")
    assert secure.send(json.dumps({"status": "firing", "text": "a"}), False)
    logging.getLogger("urllib3.connectionpool").debug("the program's own request")
    assert {record.name for record in caplog.records[:-1]} == {"streameval"}
    said = caplog.text + "".join(db.iterdump()) + "".join(str(warning.message) for warning in recwarn)
    assert ("own request" in said, SECRET in said, "127.0.0.1" in said) == (True, False, False)


def test_apprise_urls_may_come_from_the_environment(rig, new_endpoint, cli, monkeypatch):
    endpoints = new_endpoint(), new_endpoint()
    monkeypatch.setenv("STREAMEVAL_NOTIFY", " ".join(endpoint.notify for endpoint in endpoints))
    append(rig.log, *events(2))
    flags = "--once", "--alert", "n > 1", "--min-rows", 1, "--state-dir", rig.state
    assert cli("monitor", "binary", rig.log, *FLAGS, *flags).code == 0
    for endpoint in endpoints:
        (post,) = (post for post in endpoint.taken if "n > 1" in post["message"])
        assert (post["type"], post["message"][:30]) == ("failure", "Firing: n > 1. The value is 2 ")
    assert SECRET not in cli("monitor", "binary", "--help").out
    assert SECRET.encode() not in b"".join(path.read_bytes() for path in rig.state.iterdir())


BAD_URLS = [SECRET, "", f"nosuch://{SECRET}", f"slack://{SECRET}", f"json://[{SECRET}", f"json://a/{SECRET} json://b/"]


@pytest.mark.parametrize("url", BAD_URLS)
def test_a_bad_apprise_url_is_not_shown(rig, cli, caplog, url):
    caplog.set_level(1)
    done = cli("monitor", "binary", rig.log, *FLAGS, "--once", "--notify", "json://127.0.0.1:1/", "--notify", url)
    assert (done.code, "URL 2 of notify" in done.err) == (2, True)
    with pytest.raises(se.InputError) as caught:
        receivers_of(None, url)
    assert SECRET not in done.out + done.err + caplog.text + "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("notify", [5, [None], b"json://127.0.0.1/"])
def test_notify_takes_only_text(notify):
    with pytest.raises(se.InputError, match="a URL, or a list"):
        receivers_of(None, notify)


def test_only_notify_needs_apprise(monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)
    assert len(receivers_of("http://127.0.0.1/", [])) == 1
    with pytest.raises(ImportError, match=r"\[notify\]"):
        receivers_of(None, "json://127.0.0.1/")
