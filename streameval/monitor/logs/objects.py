"""Lists the objects that some URIs name, no more often than a store should be asked."""

from collections.abc import Callable, Sequence
from time import monotonic

from streameval.inputs.errors import InputError
from streameval.monitor.logs import MissingLogError
from streameval.monitor.logs.found import Found, Stamp
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.commit_logs import DELTA_LOG, refuse_table_log
from streameval.sources.files.paths import WILDCARD, remote_files, without_secrets

LIST_SECONDS = 10.0


class Objects:
    def __init__(self, uris: Sequence[str], warn: Callable[[str], None]) -> None:
        self.found: dict[str, Found] = {}
        self.stamps: dict[str, Stamp] = {}
        self._uris = uris
        self._warn = warn
        self._buckets: dict[str, Bucket] = {}
        self._empty: list[str] = []
        self._due = 0.0

    def refresh(self) -> None:
        """If it is time to. While the store is out of reach, the last listing stands."""
        if self._uris and monotonic() >= self._due:
            try:
                self.list_now()
            except InputError as error:
                self._warn(f"{error}; the listing will be tried again")

    def list_now(self) -> None:
        found, stamps, empty = {}, {}, []
        for bucket in self._buckets.values():
            bucket.forget()
        try:
            for uri in self._uris:
                if not (files := remote_files(uri, self._buckets)):
                    empty.append(without_secrets(uri))
                for file in files:
                    assert file.filesystem is not None
                    if file.members:
                        refuse_table_log(file.name, [DELTA_LOG])
                    found[file.name] = Found(file.name, file.name, file.name, bucket=file.filesystem)
                    stamps[file.name] = 0, file.size or 0, file.filesystem.times[file.path]
        finally:
            self._due = monotonic() + LIST_SECONDS
        self.found, self.stamps, self._empty = found, stamps, empty

    def require_named(self) -> None:
        """A store has no empty folders, so only a final slash or a wildcard says that objects are yet to come."""
        for uri in self._empty:
            if not uri.endswith("/") and not WILDCARD.search(uri):
                raise MissingLogError(f"{uri}: there is no such object; end it with / if it is a folder yet to fill")
