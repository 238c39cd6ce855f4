"""Refuses labels that lie among the predictions, where each line would be read as both."""

import itertools
from collections.abc import Sequence
from pathlib import Path, PurePath

from streameval.core.errors import InputError
from streameval.sources.paths import fixed_part, is_hidden, is_remote, is_under, without_file_scheme, without_secrets


def refuse_overlap(predictions: Sequence[str], labels: Sequence[str]) -> None:
    for one, other in itertools.product(map(_absolute, predictions), map(_absolute, labels)):
        if _takes_in(one, other) or _takes_in(other, one):
            raise InputError(
                f"the predictions, {one}, and the labels, {other}, share files; "
                "keep them in separate folders, or name each with a glob that leaves out the other"
            )


def _absolute(source: str) -> str:
    return (
        without_secrets(source) if is_remote(source) else str(Path(without_file_scheme(source)).expanduser().resolve())
    )


def _takes_in(pattern: str, other: str) -> bool:
    parts = PurePath(other).parts
    below = parts[len(PurePath(fixed_part(pattern)).parts) :]
    return is_under(list(parts), list(PurePath(pattern).parts)) and not any(map(is_hidden, below))
