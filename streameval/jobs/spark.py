"""Map-reduce over a Spark DataFrame, through ``mapInArrow``.

The functions that Spark ships are nested and name nothing of this package; `workers.portable` says why.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from typing import Any, TypeAlias

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.inputs.extras import require
from streameval.jobs import workers
from streameval.sources.chunks import Need
from streameval.sources.names import FieldPath, dotted, field_path

Stage: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]

_STATES = "origin long, state binary"
_FAN_IN = 16
# For so few states, one more stage would take longer than merging them here.
_DRIVER_STATES = 4
_ASSUMED_PARTITIONS = 512
# Every error of `sources` is an InputError too.
_INPUT_ERROR = r"streameval\.(?:inputs\.errors\.Input|sources\.[\w.]+)Error"
_RAISED = re.compile(rf"^(?:{_INPUT_ERROR}: (.+)|ImportError: (a worker cannot .+))$", re.M)


def reduced(frame: Any, needs: Sequence[Need], summarise: workers.Summarise, combine: workers.Combine) -> bytes:
    """The state that `combine` makes of what `summarise` makes of each partition."""
    _require_batch_frame(frame)
    known = list(_paths(frame.schema))
    paths = list(dict.fromkeys(field_path(need.name, known, "the data") for need in needs))
    rows = _select(frame, paths)
    if groups := [need for need in needs if need.is_group]:
        keying = _keying(workers.portable(partial(workers.shuffle_keys, groups)), dotted(paths))
        keyed = rows.mapInArrow(keying, rows.selectExpr("*", "string(null) as key").schema)
        rows = keyed.repartition("key").sortWithinPartitions("key").drop("key")
    states = rows.mapInArrow(_summarising(workers.portable(summarise), dotted(paths)), _STATES)
    combining, width = _combining(workers.portable(combine)), _partitions(rows)
    while width > _DRIVER_STATES:
        width = -(-width // _FAN_IN)
        # By key and not round-robin, so that a task that runs again sends its state to the same place.
        states = states.repartition(width, "origin").mapInArrow(combining, _STATES)
    return combine(_collect(states))


def _require_batch_frame(frame: Any) -> None:
    if not hasattr(type(frame), "mapInArrow"):
        hint = ", from its to_spark()" if hasattr(type(frame), "to_spark") else ""
        raise InputError(f"cannot read Spark's {type(frame).__name__}; pass a pyspark.sql.DataFrame{hint}")
    if frame.isStreaming:
        raise InputError("a streaming DataFrame has no end; accumulate each of its batches inside foreachBatch")
    # Spark asks for pandas even where only Arrow is used.
    require("pandas", "spark")


def _select(frame: Any, paths: list[FieldPath]) -> Any:
    """Under plain aliases, since ``mapInArrow`` takes a dot in a name for a nested field."""
    quoted = (".".join(f"`{part.replace('`', '``')}`" for part in path) for path in paths)
    return frame.select([frame[path].alias(f"c{at}") for at, path in enumerate(quoted)])


def _paths(struct: Any, parent: FieldPath = ()) -> Iterator[FieldPath]:
    for field in getattr(struct, "fields", ()):
        yield (*parent, field.name)
        yield from _paths(field.dataType, (*parent, field.name))


def _partitions(rows: Any) -> int:
    """Sets the shape of the tree, and so only its speed.

    Spark Connect does not tell, and an adaptive plan would run all its shuffles an extra time to find out.
    """
    if not hasattr(rows, "_jdf") or rows._jdf.queryExecution().executedPlan().nodeName() == "AdaptiveSparkPlan":
        return _ASSUMED_PARTITIONS
    return int(rows.rdd.getNumPartitions())


def _keying(shuffle_keys: Callable[..., pa.ChunkedArray], names: list[str]) -> Stage:
    def stage(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        origin, first_row = import_module("pyspark").TaskContext.get().partitionId(), 0
        for batch in batches:
            keys = shuffle_keys(batch.rename_columns(names), origin, first_row)
            yield batch.append_column("key", keys.cast(pa.string()).combine_chunks())
            first_row += len(batch)

    return stage


def _summarising(summarise: Callable[..., bytes], names: list[str]) -> Stage:
    def stage(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        origin = import_module("pyspark").TaskContext.get().partitionId()
        state = summarise((batch.rename_columns(names) for batch in batches), origin)
        yield pa.record_batch({"origin": [origin], "state": [state]})

    return stage


def _combining(combine: Callable[..., bytes]) -> Stage:
    def stage(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        origin = import_module("pyspark").TaskContext.get().partitionId()
        state = combine(cell.as_py() for batch in batches for cell in batch.column("state"))
        yield pa.record_batch({"origin": [origin], "state": [state]})

    return stage


def _collect(states: Any) -> list[bytes | bytearray]:
    """Spark hands back a task's error only as the text of its traceback."""
    try:
        return [row.state for row in states.collect()]
    except Exception as error:
        if not (raised := _RAISED.search(str(error))):
            raise
        raise (InputError(raised[1]) if raised[1] else ImportError(raised[2])) from error
