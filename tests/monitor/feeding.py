"""A feed without a monitor, on files whose rows are told apart by their number."""

import json

from streameval.monitor.database import Database
from streameval.monitor.logs import Feed, FeedOptions
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions

NUMBER = Need("n", ReadAs.NUMBER)


def rows(numbers):
    """Every line has the same length."""
    return [{"n": n, "pad": "x" * (60 - len(str(n)))} for n in numbers]


def lines(numbers):
    return b"".join(json.dumps(row).encode() + b"\n" for row in rows(numbers))


def extend(path, data):
    with path.open("ab") as file:
        file.write(data)


class Reader:
    """With `restarts`, each `read` is that of a new process."""

    def __init__(self, folder, source, restarts=False, unwrap=None):
        self.numbers, self.faults, self.messages, self.rejects = [], [], [], []
        self._folder, self._source, self._restarts = folder, str(source), restarts
        self._options = FeedOptions(ReadOptions(), unwrap)
        self.feed = self.database = None

    def open(self):
        self.close()
        self.database = Database(self._folder)
        self.database.db.executescript("PRAGMA synchronous = OFF; BEGIN")
        self.feed = Feed(0, [self._source], [NUMBER], self._options, self.database, self._reject, self._fault)
        return self

    def step(self):
        for events in self.feed.read():
            self.numbers += map(int, events.columns[NUMBER].tolist())
        self.feed.record_progress()
        self.database.commit()

    def read(self, once=True):
        """Returns the numbers of all rows so far, sorted."""
        if self.feed is None or self._restarts:
            self.open()
        self.feed.stop_at_present_end(once)
        self.step()
        while not self.feed.at_end:
            self.step()
        return sorted(self.numbers)

    def close(self):
        for resource in filter(None, [self.feed, self.database]):
            resource.close()
        self.feed = self.database = None

    def _reject(self, name, reason, line):
        self.rejects.append(reason)

    def _fault(self, kind, message):
        self.faults.append(kind)
        self.messages.append(message)
