"""How predictions are to meet their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from streameval.core import settings
from streameval.core.errors import InputError


@dataclass(frozen=True)
class JoinOptions:
    # Any source. None means that there is no join.
    labels: Any = None
    id: str | Sequence[str] | None = None
    label_id: str | Sequence[str] | None = None
    by_position: bool = False
    default_label: Any = None

    def __post_init__(self) -> None:
        has_default = self.default_label is not None
        if self.labels is None:
            if self.ids or self.label_ids or self.by_position or has_default:
                raise InputError(
                    "id, label_id, by_position and default_label (--id, --label-id, --by-position, --default-label) "
                    "are about a join, so they need labels (--labels)"
                )
        elif bool(self.ids) == settings.flag(self.by_position, "by_position"):
            raise InputError(
                "say how the labels meet the predictions: either by a key, with id (--id COLUMN), "
                "or row by row, with by_position (--by-position)"
            )
        elif self.by_position and (self.label_ids or has_default):
            raise InputError("label_id and default_label (--label-id, --default-label) need a join by id (--id)")
        elif len(self.ids) != len(self.label_ids):
            raise InputError("label_id (--label-id) must name one column for each id (--id), in the same order")

    @property
    def ids(self) -> list[str]:
        return _names(self.id)

    @property
    def label_ids(self) -> list[str]:
        return _names(self.label_id) or self.ids


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [] if given is None else list(map(str, settings.several(given)))
