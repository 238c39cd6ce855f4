"""Where bad lines go."""

import logging
from collections import Counter

from streameval.monitor.journal import Journal

logger = logging.getLogger("streameval")

MAX_FILE_BYTES = 16 << 20
_MAX_LINE_BYTES = 64 << 10
_WARNINGS = 5


class Rejects:
    """Every one is counted, the first few are logged, and as many as fit are written with their reason."""

    def __init__(self, journal: Journal | None) -> None:
        self.journal = journal
        self.counts = Counter[str]()
        # The file and the reason of the last bad line.
        self.latest = "", ""
        self._warned = 0
        self._is_full = False

    def add(self, log: str, reason: str, line: bytes | None) -> None:
        """Without a line it is about a whole file, of which its reader has warned."""
        self.counts["rejected"] += 1
        self.latest = log, reason
        if line is not None and self._warned < _WARNINGS:
            self._warned += 1
            if self._warned < _WARNINGS:
                logger.warning("%s: a line is rejected: %s", log, reason)
            else:
                logger.warning("%s: a line is rejected: %s (more are not logged)", log, reason)
        if self.journal is not None:
            text = (line or b"")[:_MAX_LINE_BYTES].rstrip().decode(errors="backslashreplace")
            if not self.journal.add({"log": log, "reason": reason, "line": text}) and not self._is_full:
                self._is_full = True
                logger.warning("the file of rejected lines is full; they are only counted until it is emptied")
