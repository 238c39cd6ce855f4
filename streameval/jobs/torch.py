"""Merges the accumulators of the ranks of ``torch.distributed``."""

from typing import Any, TypeVar, cast

from streameval import storage
from streameval.accumulators.accumulator import Accumulator
from streameval.inputs.errors import InputError, MergeError, StreamevalError, quoted
from streameval.inputs.extras import require

A = TypeVar("A", bound=Accumulator[Any])


def all_reduce(accumulator: A, group: object = None) -> A:
    """A new accumulator with the rows of every rank, the same bytes on each. The given one stays as it is.

    Every rank of `group` (by default, all) must call this, even one without rows. States merge up a
    binary tree and the total is broadcast, so time grows with the logarithm of the ranks and memory not
    at all. With NCCL, call ``torch.cuda.set_device`` first.

    Raises MergeError on every rank if two differ in kind, settings or labels.
    """
    distributed = require("torch.distributed", "torch")
    if not (distributed.is_available() and distributed.is_initialized()):
        raise InputError("all_reduce needs a process group; call torch.distributed.init_process_group first")
    if (position := distributed.get_rank(group)) < 0:
        raise InputError(f"rank {distributed.get_rank()} called all_reduce on a group that it is not in")
    ranks = distributed.get_process_group_ranks(distributed.group.WORLD if group is None else group)

    # A failure travels in place of the state: a rank that raised early would leave the others waiting.
    message = [_start(accumulator, ranks[position])]
    step = 1
    while step < len(ranks) and not position & step:
        if position + step < len(ranks):
            received: list[Any] = [None]
            distributed.recv_object_list(received, ranks[position + step], group)
            message = [_joined(message[0], received[0], ranks[position], ranks[position + step])]
        step *= 2
    if position:
        distributed.send_object_list(message, ranks[position - step], group)
    distributed.broadcast_object_list(message, ranks[0], group)

    if isinstance(message[0], StreamevalError):
        raise message[0]
    return cast(A, storage.from_bytes(message[0]))


def _start(accumulator: object, rank: int) -> bytes | StreamevalError:
    if isinstance(accumulator, Accumulator):
        return accumulator.to_bytes()
    return InputError(f"rank {rank}: all_reduce takes an accumulator, not {quoted(accumulator)}")


def _joined(
    mine: bytes | StreamevalError, theirs: bytes | StreamevalError, rank: int, sender: int
) -> bytes | StreamevalError:
    if isinstance(mine, StreamevalError):
        return mine
    if isinstance(theirs, StreamevalError):
        return theirs
    try:
        return storage.from_bytes(mine).merge(storage.from_bytes(theirs)).to_bytes()
    except MergeError as error:
        return MergeError(f"the states from rank {rank} and rank {sender}: {error}")
    except StreamevalError as error:
        return error
