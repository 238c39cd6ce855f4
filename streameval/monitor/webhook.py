"""Posts alerts to a URL, in order and at least once, from a thread of its own.

An alert enters the table `outbox` in the commit that records it, and leaves once the endpoint has taken it.
The URL is often a secret, so nothing here puts it in a message.
"""

import html
import json
import logging
import queue
import re
import sqlite3
import threading
import time
import urllib.request
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from streameval.inputs.errors import InputError
from streameval.report.formatting import amount, printable

logger = logging.getLogger("streameval")

_TIMEOUT_SECONDS = 10.0
# The pause after a failure starts at the first of these, and doubles up to the second.
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300.0
# How long the end of a run waits for alerts that are still on their way.
_LAST_WAIT_SECONDS = 5.0
_ALERTS_IN_MEMORY = 100


class Endpoint:
    def __init__(self, url: str) -> None:
        is_valid = False
        with suppress(ValueError):
            parts = urlsplit(url if isinstance(url, str) and re.fullmatch("[!-~]+", url) else "")
            is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        if not is_valid:
            raise InputError("webhook must be an http:// or https:// URL, in ASCII and without spaces")
        self._url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "streameval"}
        if parts.username is not None:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        self._opener = urllib.request.build_opener(_NoRedirects)

    def post(self, body: str) -> str | None:
        """Why the endpoint did not take it, if it did not."""
        try:
            request = urllib.request.Request(self._url, body.encode(), self._headers)
            self._opener.open(request, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            return f"it answered with status {error.code}"
        except (OSError, HTTPException, ValueError) as error:
            # The error's own text may hold the host's name.
            return type(getattr(error, "reason", error)).__name__
        return None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would arrive as a GET without its body, and seem to have been delivered."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


class Webhook:
    """Only the monitor's loop uses the database. The thread is handed alerts, and says how far it has come."""

    def __init__(self, endpoint: Endpoint, db: sqlite3.Connection) -> None:
        self._endpoint = endpoint
        self._db = db
        self._to_send: queue.SimpleQueue[tuple[int, str] | None] = queue.SimpleQueue()
        # The numbers of the last alert that was handed over, that was delivered, and that has left the table.
        self._handed = self._delivered = self._removed = 0
        self._is_closed = threading.Event()
        threading.Thread(target=self._deliver, name="streameval-webhook", daemon=True).start()

    def add(self, alerts: Iterable[dict[str, Any]]) -> None:
        """Just before a commit."""
        bodies = (json.dumps({"id": uuid4().hex, "text": chat_line(alert), **alert}) for alert in alerts)
        self._db.executemany("INSERT INTO outbox (body) VALUES (?)", zip(bodies))

    def exchange(self) -> bool:
        """Hand over committed alerts, and remove delivered ones. Returns whether that left something to commit."""
        delivered = self._delivered
        if delivered == self._handed:
            query = "SELECT number, CAST(body AS TEXT) FROM outbox WHERE number > ? ORDER BY number LIMIT ?"
            for number, body in self._db.execute(query, (delivered, _ALERTS_IN_MEMORY)):
                self._handed = number
                self._to_send.put((number, body))
        if delivered == self._removed:
            return False
        self._db.execute("DELETE FROM outbox WHERE number <= ?", [delivered])
        self._removed = delivered
        return True

    def undelivered(self) -> int:
        count: int = self._db.execute("SELECT count(*) FROM outbox").fetchone()[0]
        return count

    def finish(self, lock: Any) -> None:
        """Wait a little for what is left. `lock` guards the database."""
        deadline = time.monotonic() + _LAST_WAIT_SECONDS
        while True:
            with lock:
                self.exchange()
                left = self.undelivered()
            if not left or time.monotonic() > deadline:
                break
            time.sleep(0.01)
        if left:
            logger.warning(f"the webhook has not taken {left:,} alerts yet; a state folder keeps them for the next run")

    def close(self) -> None:
        self._is_closed.set()
        self._to_send.put(None)

    def _deliver(self) -> None:
        while (alert := self._to_send.get()) and not self._is_closed.is_set():
            number, body = alert
            pause = _FIRST_PAUSE_SECONDS
            while failure := self._endpoint.post(body):
                if pause == _FIRST_PAUSE_SECONDS and not self._is_closed.is_set():
                    logger.warning(f"the webhook did not take an alert ({failure}); it is tried until it does")
                if self._is_closed.wait(pause):
                    return
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self._delivered = number


def chat_line(alert: dict[str, Any]) -> str:
    keys = _key_text(alert["key"])
    value = "undefined" if alert["value"] is None else amount(alert["value"])
    # A rule has only one < or >, which alone is no markup, unless it names a slice.
    rule = _as_text(alert["rule"]) if "[" in alert["rule"] else alert["rule"]
    subject = f"{rule} for {keys}" if keys else rule
    line = f"{alert['status'].capitalize()}: {subject}. The value is {value} from {alert['start']} to {alert['end']}."
    if "lowest" not in alert:
        return line
    lowest, highest = (_key_text(alert[end]["key"]) for end in ("lowest", "highest"))
    return f"{line} The lowest is {lowest}, and the highest {highest}."


def _key_text(key: dict[str, str]) -> str:
    return " and ".join(_as_text(f"{name}={text}") for name, text in key.items())


def _as_text(words: str) -> str:
    """Chat services find no markup in a span of code. Some still read < and >, or @, there."""
    return "`" + html.escape(printable(words), quote=False).replace("`", "'").replace("@", "@\u200b") + "`"
