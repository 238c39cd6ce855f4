"""A few rows of numbers go in without the lock, so they must keep out of the way of whoever has it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import streameval as se
from streameval.accumulators.accumulator import store_of
from tests import shapes


def test_one_row_waits_while_the_lock_is_held():
    acc = se.BinaryAccumulator().update(0.2, 0)
    store = store_of(acc)
    writer = threading.Thread(target=acc.update, args=(0.7, 1))
    with store.lock:
        writer.start()
        writer.join(0.1)
        assert store.rows_used == 1
    writer.join()
    assert acc == se.BinaryAccumulator().update([0.2, 0.7], [0, 1])


def test_one_row_keeps_out_of_a_store_that_a_merge_has_replaced():
    acc = se.BinaryAccumulator()
    store = store_of(acc)
    offer = store.offer
    acc.merge(se.BinaryAccumulator().update(0.2, 0))
    assert not offer(0.7, 1, None)
    assert store.offer(0.7, 1, None)


def test_single_rows_beside_chunks_from_another_thread():
    scores, labels = shapes.rows("ordinary", 20_000)
    acc, expected = se.BinaryAccumulator(max_buckets=500), se.BinaryAccumulator(max_buckets=500)
    with ThreadPoolExecutor(1) as pool:
        chunks = [pool.submit(acc.update, scores, labels) for _ in range(30)]
        for score, label in zip(scores.tolist(), labels.tolist(), strict=True):
            acc.update(score, label)
    for _ in range(len(chunks) + 1):
        expected.update(scores, labels)
    assert acc == expected
