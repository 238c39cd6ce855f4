"""How predictions are to meet their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.inputs import settings
from streameval.inputs.errors import InputError


@dataclass(frozen=True)
class JoinOptions:
    # Any source, or None.
    labels: Any = None
    id: str | Sequence[str] | None = None
    label_id: str | Sequence[str] | None = None
    by_position: bool = False
    default_label: Any = None
    # For a comparison, any source that holds the candidates' columns.
    candidate_source: Any = None

    def __post_init__(self) -> None:
        has_default, says_how = self.default_label is not None, bool(self.ids or self.by_position)
        if (says_how and not self.is_join) or ((_names(self.label_id) or has_default) and not self.has_labels):
            raise InputError(
                "id, label_id, by_position and default_label (--id, --label-id, --by-position, --default-label) "
                "are about a join, so they need labels (--labels)"
            )
        if self.is_join and bool(self.ids) == settings.flag(self.by_position, "by_position"):
            raise InputError(
                f"say how the {'labels' if self.has_labels else 'candidates'} meet the predictions: either by a key, "
                "with id (--id COLUMN), or row by row, with by_position (--by-position)"
            )
        if self.by_position and (self.label_ids or has_default):
            raise InputError("label_id and default_label (--label-id, --default-label) need a join by id (--id)")
        if len(self.ids) != len(self.label_ids):
            raise InputError("label_id (--label-id) must name one column for each id (--id), in the same order")

    @property
    def has_labels(self) -> bool:
        return self.labels is not None

    @property
    def is_join(self) -> bool:
        return self.has_labels or self.candidate_source is not None

    @property
    def ids(self) -> list[str]:
        return _names(self.id)

    @property
    def label_ids(self) -> list[str]:
        return _names(self.label_id) or self.ids


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [] if given is None else list(map(str, settings.several(given)))
