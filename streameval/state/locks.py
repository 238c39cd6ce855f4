"""The accumulators' locks, which a fork waits for.

A child process has only the thread that forked. If another thread was updating at that moment, the child would
inherit half an update, under a lock that nobody will release, or half a compaction that nobody will finish.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterable
from operator import methodcaller
from typing import Protocol

from streameval import kernel


class Locked(Protocol):
    lock: threading.Lock
    # The last that writers were given to help with. They do so without the lock.
    compaction: kernel.Tasks | None


_STORES: "weakref.WeakValueDictionary[int, Locked]" = weakref.WeakValueDictionary()
_forking = threading.local()


def rest_during_forks(store: Locked) -> None:
    _STORES[id(store)] = store


def while_holding(locks: Iterable[threading.Lock], work: Callable[[], None]) -> None:
    """Ctrl-C can strike between any two Python calls, so the locks are all taken in one call and released in one."""
    held: list[threading.Lock] = []
    releases = map(methodcaller("release"), held)
    try:
        _take(locks, held)
        work()
    finally:
        list(releases)


def _take(locks: Iterable[threading.Lock], held: list[threading.Lock]) -> None:
    """Every thread takes several locks in the same order, so that no two can wait for each other."""
    held.extend(filter(methodcaller("acquire"), sorted(set(locks), key=id)))


def _before_fork() -> None:
    stores = [store for reference in _STORES.valuerefs() if (store := reference()) is not None]
    _forking.held = []
    _take((store.lock for store in stores), _forking.held)
    for store in stores:
        if store.compaction:
            store.compaction.finish()


def _after_fork() -> None:
    while _forking.held:
        _forking.held.pop().release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
