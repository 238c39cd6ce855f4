"""What a monitor reads from: a set of files that grow and rotate, or a pipe.

Of a set of files, `listing` says which there are, `identity` what each holds, and `ledger` how far that was read.
`tracker` keeps the three in step, and `files` reads.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from streameval.inputs.errors import InputError
from streameval.monitor.events import Events

# Also the longest line.
BATCH_BYTES = 1 << 20


class MissingLogError(InputError):
    pass


class Log(ABC):
    """`Feed` explains the members."""

    has_read = False
    at_end = False
    ended = False

    @abstractmethod
    def stop_at_present_end(self, stop: bool) -> None: ...

    @abstractmethod
    def read(self) -> Iterator[Events]: ...

    @abstractmethod
    def record_progress(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
