"""Refuses labels that lie among the predictions, where each line would be read as both."""

import itertools
import os
from collections.abc import Sequence
from pathlib import PurePath

from streameval.inputs.errors import InputError
from streameval.inputs.files import real_path
from streameval.sources.files.paths import (
    fixed_part,
    is_hidden,
    is_remote,
    is_under,
    without_file_scheme,
    without_secrets,
)


def refuse_overlap(predictions: Sequence[str], labels: Sequence[str]) -> None:
    for one, other in itertools.product(map(_absolute, predictions), map(_absolute, labels)):
        if _takes_in(one, other) or _takes_in(other, one):
            raise InputError(
                f"the predictions, {one}, and the labels, {other}, share files; "
                "keep them in separate folders, or name each with a glob that leaves out the other"
            )


def _absolute(source: str) -> str:
    if is_remote(source):
        return without_secrets(source)
    return str(real_path(os.path.expanduser(without_file_scheme(source))))


def _takes_in(pattern: str, other: str) -> bool:
    parts = PurePath(other).parts
    below = parts[len(PurePath(fixed_part(pattern)).parts) :]
    return is_under(list(parts), list(PurePath(pattern).parts)) and not any(map(is_hidden, below))
