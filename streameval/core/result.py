"""What every result can do: print itself, draw itself and turn into JSON-safe values."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeAlias, TypeVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Interval: TypeAlias = tuple[float, float]
UNDEFINED: Interval = (math.nan, math.nan)


K = TypeVar("K")
V = TypeVar("V")


class FrozenDict(dict[K, V]):
    """Prints, compares and pickles as a dict does, but cannot be changed."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a result cannot be changed")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


@cache
def _public_fields(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]


class Record:
    """The base of frozen dataclasses whose public fields make up a result."""

    # In a record that is one of several, the field that tells it from the others.
    _tag: ClassVar[str] = ""

    @classmethod
    def _names(cls) -> list[str]:
        return _public_fields(cls)  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """The fields by name, safe for JSON: NaN and infinity become None, and tuples lists."""
        return {name: plain(getattr(self, name)) for name in self._names()}

    def __eq__(self, other: object) -> bool:
        return self.to_dict() == other.to_dict() if isinstance(other, type(self)) else NotImplemented


class Result(Record):
    notes: tuple[str, ...]

    def __str__(self) -> str:
        from streameval.report.text import describe

        return describe(self)

    def plot(
        self, kind: str, ax: "Axes | None" = None, *, metric: str | None = None, threshold: float | None = None
    ) -> "Axes":
        """Draw on `ax`, or on a new pyplot figure, and return the axes. Needs the extra `report`.

        Args:
            kind: For a binary result "roc", "precision_recall", "calibration", "scores", "gains" or "confusion";
                multiclass, "confusion" or "classes"; regression, "errors"; a comparison, "differences".
                A sliced result adds "slices", and a windowed one "time".
            metric: What "slices" and "time" show, named as in a rule: "log_loss", "recall@0.5".
            threshold: Of a binary "confusion", in place of the lowest declared one.
        """
        from streameval.report.extra import require_extra

        require_extra("matplotlib")
        from streameval.report.plots import plot

        options = {"metric": metric, "threshold": threshold}
        return plot(self, kind, ax, {name: value for name, value in options.items() if value is not None})

    def to_html(self, *, title: str | None = None) -> str:
        """A report as one page that needs no network, to be saved as UTF-8. Needs the extra `report`."""
        from streameval.report.extra import require_extra

        require_extra()
        from streameval.report.page import page

        return page(self, title)

    def _repr_html_(self) -> str:
        from streameval.report.notebook import notebook

        return notebook(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook stores this text beside the tables; `repr` would store every slice."""
        printer.text(str(self))


def is_interval(name: str) -> bool:
    return name == "ci" or name.endswith(("_ci", "_bounds"))


def plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, Record):
        return value.to_dict()
    return {str(key): plain(item) for key, item in value.items()} if isinstance(value, Mapping) else value
