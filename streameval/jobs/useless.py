"""Finds the options that could have no effect, whatever rows a source holds. They are mistakes, and so are refused.

Each function gives such options by name, with the end of the sentence that refuses them.
"""

import math
import os
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from streameval.accumulators.accumulator import Accumulator, store_of
from streameval.inputs import settings
from streameval.inputs.errors import InputError
from streameval.jobs.executors import is_on_engine
from streameval.jobs.opening import Query
from streameval.options import Options
from streameval.options.job import JobOptions
from streameval.sources.frames import is_frame
from streameval.sources.options import Allow, format_of

_FILES = {
    "csv": "delimited text",
    "jsonl": "JSON",
    "xlsx": "a workbook",
    "arrow": "an Arrow file",
    "parquet": "Parquet",
    "npy": "a NumPy file",
}


def refuse_useless(options: Options, useless: Mapping[str, str]) -> None:
    if found := [name for name in options.given() if name in useless]:
        raise InputError(f"{options.spelled(found[0])} has no effect {useless[found[0]]}; leave it out")


def useless_for_job(source: object, accumulator: Accumulator[Any], options: JobOptions) -> dict[str, str]:
    kind, given = store_of(accumulator).kind, options.given()
    formats = possible_formats(options.format, source, options.labels, options.candidate_source)
    useless = useless_for_formats(options, formats)
    is_query, joins_by_id, has_groups = isinstance(source, Query), "id" in given, "group" in kind.inputs

    allowances = {
        **dict.fromkeys([Allow.TITLES, Allow.NUMERIC_HEADER, Allow.TOTAL], bool(formats & {"csv", "xlsx"})),
        Allow.TABLE_FILES: bool(formats) or is_query,
        Allow.UNFINISHED: "arrow" in formats,
        Allow.SIMILAR_IDS: joins_by_id,
        Allow.LOOKALIKES: options.removed == "keep",
    }
    if not any(allowances.get(word, True) for word in settings.several(options.allow)):
        useless["allow"] = "here, since what it names cannot be found in this source"
    if "actual" not in kind.inputs:
        useless["default_label"] = "without a kind of metric that has an actual"
    if not has_groups:
        useless["grouped"] = "except on a ranking"
    if not (joins_by_id or has_groups or is_query or options.exact):
        useless["memory"] = "without a join by id, a ranking, a query or the exact ranking"
    if is_on_engine(source):
        useless |= dict.fromkeys(
            ["threads", "memory", "grouped"], "on Dask or Spark, which arrange the work themselves"
        )

    has_auc = "actual" in kind.inputs and "focus" in kind.settings and kind.settings.get("auc", True)
    if options.exact:
        useless["tolerance"] = "on the exact ranking (--exact), which makes the passes that it needs"
    elif options.tolerance != math.inf and options.save_each is not None:
        useless["tolerance"] = "with save_each, which reads each file once"
    # Infinity asks for one pass, which every kind can promise.
    elif options.tolerance != math.inf and not (has_auc and kind.settings["max_buckets"]):
        useless["tolerance"] = "on an accumulator that has no AUC in buckets"
    return useless


def useless_for_formats(options: Options, formats: set[str]) -> dict[str, str]:
    useless = {} if formats else {"format": "on a frame or a query"}
    for name, option in options.declared().items():
        if option.formats and formats.isdisjoint(option.formats):
            useless[name] = f"except on {' or '.join(_FILES[each] for each in option.formats)}, which is not read here"
    return useless


def possible_formats(given: str | None, source: object, *joined: object) -> set[str]:
    """Those of the files that could be read. `given` wins over the names of the source's files, but not of others."""
    chosen = format_of(given or "").name
    formats: set[str] = set()
    for named in _named_formats(source):
        formats.update([chosen] if chosen else [named] if named else _FILES)
    for named in (named for other in joined if other is not None for named in _named_formats(other)):
        formats.update(filter(None, [named, chosen]) if named or chosen else _FILES)
    return formats


def _named_formats(data: object) -> set[str | None]:
    """None stands for files whose names do not tell, such as a folder's, or those that an iterator may give."""
    if isinstance(data, str | os.PathLike):
        path = PurePath(data)
        return {format_of(path.name).name if path.suffix else None}
    if isinstance(data, list | tuple) and data:
        return set().union(*map(_named_formats, data))
    return set() if is_frame(data) or is_on_engine(data) or isinstance(data, Query) else {None}
