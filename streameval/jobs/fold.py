"""One pass over a source on several threads, each with a state of its own."""

import math
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Generic, TypeVar

from streameval.inputs import settings
from streameval.sources.chunks import CHUNK_ROWS, Chunk, Need, Piece
from streameval.sources.source import Source

T = TypeVar("T")


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return settings.whole(threads, "threads", 1, 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def fold(
    source: Source,
    needs: Sequence[Need],
    start: Callable[[], T],
    step: Callable[[T, Chunk], None],
    threads: int | None,
    chunk_rows: int = CHUNK_ROWS,
) -> list[T]:
    """Each thread's state. Of several errors, the one earliest in the source is raised."""

    def counted_step(state: T, chunk: Chunk) -> None:
        step(state, chunk)
        source.progress.advance(chunk.rows, chunk.size)

    count = thread_count(threads)
    source.progress.start(source.size)
    with closing(source.pieces(needs, count, chunk_rows)) as pieces:
        if count > 1 and not source.lends_buffers:
            return _Pool(start, counted_step, count).run(pieces)
        state = start()
        for piece in pieces:
            for chunk in piece:
                counted_step(state, chunk)
        return [state]


class _Pool(Generic[T]):
    """The caller's thread lists the pieces, so a source that is tied to it, or waits on a pipe, can be interrupted."""

    def __init__(self, start: Callable[[], T], step: Callable[[T, Chunk], None], threads: int) -> None:
        self._start, self._step, self._limit = start, step, threads
        self._waiting: queue.Queue[tuple[int, Piece] | None] = queue.Queue(threads)
        # Each worker sets its event when it ends. Unlike `Thread.join`, waiting for one can be resumed after Ctrl-C.
        self._workers: list[tuple[threading.Thread, threading.Event]] = []
        self._states: list[T] = []
        self._errors: dict[float, BaseException] = {}

    def run(self, pieces: Iterator[Piece]) -> list[T]:
        try:
            for item in enumerate(pieces):
                if len(self._workers) < self._limit:
                    self._hire()
                self._waiting.put(item)
                if self._errors:
                    break
            self._dismiss()
        except BaseException as error:
            # A fault in the source lets the pieces before it finish. An interrupt lets nothing finish.
            self._errors[math.inf if isinstance(error, Exception) else -1] = error
            self._dismiss()
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._states

    def _hire(self) -> None:
        self._states.append(self._start())
        ended = threading.Event()
        worker = threading.Thread(target=self._work, args=[self._states[-1], ended], name="streameval", daemon=True)
        worker.start()
        self._workers.append((worker, ended))

    def _dismiss(self) -> None:
        self._waiting.put(None)
        for worker, ended in self._workers:
            ended.wait()
            worker.join()

    def _work(self, state: T, ended: threading.Event) -> None:
        while item := self._waiting.get():
            number, piece = item
            try:
                while number < min(list(self._errors), default=math.inf) and (chunk := next(piece, None)):
                    self._step(state, chunk)
            except BaseException as error:
                self._errors[number] = error
        # Pass the word on to the next worker.
        with suppress(queue.Full):
            self._waiting.put_nowait(None)
        ended.set()
