"""Where alerts are sent: a webhook, or a service that Apprise knows.

A receiver's URL is a secret. So no name, message, log record or error here holds any of it, not even its host.
"""

import json
import logging
import re
import time
import urllib.request
import warnings
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from streameval.inputs.errors import InputError
from streameval.inputs.extras import require
from streameval.monitor.chat import without_entities

if TYPE_CHECKING:
    from apprise import Apprise

_TIMEOUT_SECONDS = 10.0
# These statuses find fault with what was sent, so sending it again cannot help.
_REFUSALS = (400, 413, 422)
_NOTICE = "An alert from streameval is not getting through to this channel. Please look at the monitor's own output."
# How many notices must get through, each between two failures of an alert, to show that the fault is the alert's.
# After a refusal, one is enough.
_NOTICES_AS_PROOF = 2


class Failure(NamedTuple):
    reason: str
    is_for_good: bool = False
    # The seconds for which the receiver has asked to be left alone.
    retry_after: float = 0.0


class Receiver(Protocol):
    # Its name in the outbox and in warnings.
    name: str
    # The seconds that it leaves between two messages.
    pace: float

    def send(self, body: str, is_stuck: bool) -> Failure | None:
        """`body` is an alert as JSON. It `is_stuck` if it has been failing for long."""


def receivers_of(webhook: str | None, notify: str | Sequence[str] | None) -> list[Receiver]:
    """A service is named by its kind and its place among those of that kind, as in "slack 2".

    Even a hash of its URL would let a guess be checked, and would strand its alerts when a token is replaced.
    """
    receivers: list[Receiver] = [] if webhook is None else [Webhook(webhook)]
    urls = [notify] if isinstance(notify, str) else [] if notify is None else notify
    if not isinstance(urls, Sequence) or not all(isinstance(url, str) for url in urls):
        raise InputError("notify must be a URL, or a list of them")
    kinds = Counter[str]()
    for url in dict.fromkeys(urls):
        apprise = _apprise_for(url)
        if len(apprise) != 1:
            raise InputError(
                f"URL {urls.index(url) + 1} of notify is not one that Apprise can use; "
                "give one service in each, as in slack://TOKEN_A/TOKEN_B/TOKEN_C"
            )
        kind = type(apprise[0]).__name__.removeprefix("Notify").lower()
        kinds[kind] += 1
        receivers.append(AppriseService(f"{kind} {kinds[kind]}", apprise))
    return receivers


class Webhook:
    name = "webhook"
    pace = 0.0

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

    def send(self, body: str, is_stuck: bool) -> Failure | None:
        try:
            request = urllib.request.Request(self._url, body.encode(), self._headers)
            self._opener.open(request, timeout=_TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            retry_after = _seconds_of(error.headers.get("Retry-After", ""))
            return Failure(f"status {error.code}", error.code in _REFUSALS, retry_after)
        except (OSError, HTTPException, ValueError) as error:
            # The error's own text may hold the host's name.
            return Failure(type(getattr(error, "reason", error)).__name__)
        return None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST would arrive as a GET without its body, and seem to have been delivered."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


def _seconds_of(retry_after: str) -> float:
    """The header holds seconds or a date. Anything else counts as 0."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after.strip()):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after):
            return mktime_tz(date) - time.time()
    return 0.0


class AppriseService:
    """Apprise's result says only that a message failed, and not whether the message or the service is at fault.

    Its log mostly gives the status, but some services answer 400 to a wrong token too. So an alert is given up only
    if it fails again after the service has taken a short notice, which it cannot do during an outage.
    """

    def __init__(self, name: str, apprise: "Apprise") -> None:
        self.name = name
        self.pace = float(apprise[0].request_rate_per_sec)
        self._apprise = apprise
        self._notices_taken = 0

    def send(self, body: str, is_stuck: bool) -> Failure | None:
        alert = json.loads(body)
        severity = {"firing": "failure", "resolved": "success"}.get(alert["status"], "warning")
        failure = self._notify(without_entities(alert["text"]), severity)
        notices_taken, self._notices_taken = self._notices_taken, 0
        if failure is None:
            return None
        if notices_taken >= (1 if failure.is_for_good else _NOTICES_AS_PROOF):
            return failure._replace(is_for_good=True)
        if (failure.is_for_good or is_stuck) and self._notify(_NOTICE, "warning") is None:
            self._notices_taken = notices_taken + 1
        return failure._replace(is_for_good=False)

    def _notify(self, text: str, severity: str) -> Failure | None:
        with _diverted_logs() as messages:
            try:
                if self._apprise.notify(text, notify_type=severity, body_format="text"):
                    return None
            except Exception as error:
                return Failure(type(error).__name__)
        if found := re.search(r"\berror=([1-5][0-9][0-9])\b", "\n".join(messages)):
            return Failure(f"status {found[1]}", int(found[1]) in _REFUSALS)
        return Failure("Apprise could not send it")


def _apprise_for(url: str) -> "Apprise":
    """It holds no service if the URL is bad."""
    library = require("apprise", "notify")
    with _diverted_logs():
        # With a pool or a time limit Apprise would send from threads of its own, for which an exit would have to wait.
        asset = library.AppriseAsset(async_mode=False, service_timeout=0, http_redirects=False)
        apprise: Apprise = library.Apprise(asset=asset)
        # An error from one of its many parsers could quote the URL.
        with suppress(Exception):
            if not apprise.add(url):
                apprise.clear()
    if len(apprise) == 1 and not apprise[0].verify_certificate:
        # The URL asks for this with verify=no, and urllib3's warning about it names the host.
        warnings.filterwarnings("ignore", "Unverified HTTPS request")
    return apprise


_diverted: ContextVar[list[str] | None] = ContextVar("diverted", default=None)


@contextmanager
def _diverted_logs() -> Iterator[list[str]]:
    """Keeps whatever this thread logs from every handler, and gives the text of its warnings.

    Apprise and the libraries under it log URLs through many loggers, and a filter serves only one. But the record
    factory sees them all.
    """
    if not isinstance(factory := logging.getLogRecordFactory(), _DivertingFactory):
        logging.setLogRecordFactory(_DivertingFactory(factory))
    messages: list[str] = []
    token = _diverted.set(messages)
    try:
        yield messages
    finally:
        _diverted.reset(token)


class _DivertingFactory:
    def __init__(self, factory: Callable[..., logging.LogRecord]) -> None:
        self._factory = factory

    def __call__(self, *args: Any, **kwargs: Any) -> logging.LogRecord:
        record = self._factory(*args, **kwargs)
        if (messages := _diverted.get()) is not None:
            if record.levelno >= logging.WARNING:
                messages.append(record.getMessage())
            record.msg, record.args, record.exc_info = "", (), None
            # No handler takes a record below its own level.
            record.levelno = logging.NOTSET - 1
        return record
