"""A folder of logs to which anything may happen, in random order, and a follower that is held to account.

Every line has its own number. What is on disk is read back with gzip and json alone.
"""

import gzip
import json
import os
import random
import shutil
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta

from streameval.monitor.database import Database
from streameval.monitor.logs import Feed, FeedOptions
from streameval.sources.chunks import Need, ReadAs
from streameval.sources.options import ReadOptions

NUMBER = Need("n", ReadAs.NUMBER)
WRITERS = 3
# Files may also be a line or two long, have lines of one length, or all start with the same banner.
STYLES = ["varied", "tiny", "even", "banner"]
BANNER = b"".join(b"Loading layer %d\n" % layer for layer in range(20))


class Follower:
    """A monitor without its scoring. A restart drops what was not committed."""

    def __init__(self, folder, sources):
        self._folder = folder
        self._sources = sources
        self._committed = Counter()
        self.faults = []
        self._open()

    def _open(self):
        self.counted = self._committed.copy()
        self._database = Database(self._folder)
        self._database.db.executescript("PRAGMA synchronous = OFF; BEGIN")
        options, on_fault = FeedOptions(ReadOptions(), None), lambda *fault: self.faults.append(fault)
        self._feed = Feed(0, self._sources, [NUMBER], options, self._database, lambda *_: None, on_fault)
        self.commit()

    def step(self):
        for events in self._feed.read():
            self.counted.update(map(int, events.columns[NUMBER].tolist()))

    def catch_up(self):
        self.step()
        while not self._feed.at_end:
            self.step()
        self.commit()

    def commit(self):
        self._feed.record_progress()
        self._database.commit()
        self._committed = self.counted.copy()

    def restart(self):
        self.close()
        self._open()

    def close(self):
        self._feed.close()
        self._database.close()


class Replica:
    """One log, with writers that keep their file open until they choose to reopen it."""

    def __init__(self, folder, name, numbers, rng, style):
        self._style = style
        self.log = folder / f"{name}.jsonl"
        self._numbers = numbers
        self._rng = rng
        self._is_dated = rng.random() < 0.5
        self._day = date(2024, 5, 1)
        # Oldest first.
        self._rotated = []
        self._writers = [self._opened() for _ in range(WRITERS)]
        # The writer that is in the middle of a line, and the rest of that line.
        self._unfinished = None

    def _opened(self):
        return self.log.open("ab", buffering=0)

    def _line(self):
        if self._style == "even":
            return b'{"n": %9d}\n' % next(self._numbers)
        return json.dumps({"n": next(self._numbers), "pad": "x" * self._rng.randrange(200)}).encode() + b"\n"

    def _begin_line(self):
        self.finish_line()
        if self._style == "banner":
            self.reopen(range(WRITERS))
            if not self.log.stat().st_size:
                self._writers[0].write(BANNER)

    def write(self):
        self._begin_line()
        count = self._rng.choice([1, 1, 1, 2] if self._style == "tiny" else [1, 1, 3, 20, 60])
        self._rng.choice(self._writers).write(b"".join(self._line() for _ in range(count)))

    def write_half_a_line(self):
        self._begin_line()
        writer, line = self._rng.choice(self._writers), self._line()
        cut = self._rng.randrange(1, len(line))
        writer.write(line[:cut])
        self._unfinished = writer, line[cut:]

    def finish_line(self):
        if self._unfinished:
            writer, rest = self._unfinished
            writer.write(rest)
            self._unfinished = None

    def reopen(self, which=None):
        self.finish_line()
        for number in which or [self._rng.randrange(WRITERS)]:
            self._writers[number].close()
            self._writers[number] = self._opened()

    def rename(self):
        target = yield from self._make_room()
        self.log.rename(target)
        yield
        self.log.touch()

    def copy_and_truncate(self):
        target = yield from self._make_room()
        yield from self._write_slowly(target, self.log.read_bytes())
        os.truncate(self.log, 0)

    def compress(self):
        plain = [at for at, path in enumerate(self._rotated) if path.suffix != ".gz"]
        if plain:
            self.reopen(range(WRITERS))
            at = self._rng.choice(plain)
            path = self._rotated[at]
            self._rotated[at] = path.with_name(path.name + ".gz")
            yield from self._write_slowly(self._rotated[at], gzip.compress(path.read_bytes()))
            path.unlink()

    def back_up(self):
        path = self._rng.choice([self.log, *self._rotated])
        ending = ".gz" if path.suffix == ".gz" else ""
        shutil.copyfile(path, f"{self.log}.{self._rng.choice(['bak', 'old', '20200101'])}{ending}")

    def link(self):
        link = self.log.with_name(f"{self.log.stem}-latest.jsonl")
        link.unlink(missing_ok=True)
        link.symlink_to(self._rng.choice([self.log, *(path for path in self._rotated if path.suffix != ".gz")]).name)

    def wipe(self):
        """Truncates the log without a copy, and removes its backups."""
        self.finish_line()
        if self._style == "even":
            # Filled again to the very same length, it would be a changed file.
            self._style = "varied"
        for path in self.log.parent.glob(f"{self.log.name}.[bo2][al0]*"):
            if path not in self._rotated:
                path.unlink()
        os.truncate(self.log, 0)

    def on_disk(self):
        numbers = set()
        for path in (self.log, *self._rotated):
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            for line in data.splitlines():
                with suppress(ValueError):
                    numbers.add(json.loads(line)["n"])
        return numbers

    def close(self):
        for writer in self._writers:
            writer.close()

    def _make_room(self):
        """Returns the name for the next rotation."""
        if self._is_dated:
            self._day += timedelta(1)
            self._rotated.append(self.log.with_name(f"{self.log.stem}-{self._day}.jsonl"))
            return self._rotated[-1]
        for at, path in enumerate(self._rotated):
            name = f"{self.log.name}.{len(self._rotated) - at + 1}{'.gz' * (path.suffix == '.gz')}"
            self._rotated[at] = path.rename(path.with_name(name))
            yield
        self._rotated.append(self.log.with_name(f"{self.log.name}.1"))
        return self._rotated[-1]

    def _write_slowly(self, path, data):
        cut = self._rng.randrange(len(data) + 1)
        with path.open("wb", buffering=0) as file:
            for part in (data[:cut], data[cut:]):
                file.write(part)
                yield


class World:
    """The follower is given the first replica by name, both by a glob, or their folder."""

    def __init__(self, folder, given, seed, style):
        self._rng = rng = random.Random(seed)
        logs = folder / "logs"
        logs.mkdir(parents=True)
        numbers = iter(range(10**9))
        self._replicas = [Replica(logs, name, numbers, rng, style) for name in ("app", "app-2")]
        self._followed = self._replicas[:1] if given == "name" else self._replicas
        source = {"name": self._replicas[0].log, "glob": logs / "*.jsonl", "folder": logs}[given]
        self._follower = Follower(folder / "state", [str(source)])
        self.faults = self._follower.faults
        self.history = []

    def act(self):
        replica = self._rng.choice(self._replicas)
        name = self._rng.choice(
            ["write"] * 5
            + ["write_half_a_line", "finish_line", "reopen", "reopen", "back_up", "link"]
            + ["rename", "copy_and_truncate", "compress"]
        )
        self.history.append(f"{replica.log.stem} {name}")
        # The follower may also look between the parts of a rotation.
        for _ in getattr(replica, name)() or ():
            self._maybe_follow()
        self._maybe_follow()

    def _maybe_follow(self):
        while self._rng.random() < 0.3:
            name = self._rng.choice(["step", "step", "catch_up", "commit", "restart"])
            self.history.append(name)
            getattr(self._follower, name)()

    def check(self):
        self.history.append("check")
        self._follower.catch_up()
        counted = self._follower.counted
        assert [number for number, times in counted.items() if times > 1] == []
        for replica in self._replicas:
            if replica in self._followed:
                assert replica.on_disk() - set(counted) == set()
            else:
                assert replica.on_disk() & set(counted) == set()

    def lose_lines(self):
        """Lines are written to a log that the follower knows, and wiped before it looks again."""
        replica = self._rng.choice(self._followed)
        replica.reopen(range(WRITERS))
        replica.write()
        self.check()
        replica.write()
        replica.wipe()
        if self._rng.random() < 0.5:
            self._follower.restart()
        replica.write()
        self.check()

    def close(self):
        self._follower.close()
        for replica in self._replicas:
            replica.close()
