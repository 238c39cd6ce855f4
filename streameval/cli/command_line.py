"""The command as it was typed, for a page that others will read."""

import shlex
import sys
from pathlib import PurePath

from streameval.cli.options import JobFlags
from streameval.options.monitor import MonitorOptions
from streameval.report.names import short
from streameval.sources.files.paths import without_file_scheme, without_secrets

_SECRET_FLAGS = {
    group.flag(name) for group in (JobFlags, MonitorOptions) for name, it in group.declared().items() if it.is_secret
}
_HIDDEN = "..."
# The shell may have expanded a glob into thousands of files.
_MAX_LENGTH = 2000


def command_line() -> str:
    """Without the values of secret flags, the credentials in a URI, or the folders of an absolute path."""
    words = ["streameval"]
    for word in sys.argv[1:]:
        flag, equals, value = word.partition("=")
        if words[-1] in _SECRET_FLAGS:
            words.append(_HIDDEN)
        elif flag.startswith("--") and equals:
            words.append(f"{flag}={_HIDDEN if flag in _SECRET_FLAGS else _discreet(value)}")
        else:
            words.append(_discreet(word))
    return short(shlex.join(words), _MAX_LENGTH)


def _discreet(word: str) -> str:
    path = PurePath(without_file_scheme(word))
    return f"{_HIDDEN}/{path.name}" if path.is_absolute() else without_secrets(word)
