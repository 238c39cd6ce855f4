"""Several candidates, each compared with one baseline on the same rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streameval.inputs.arrays import arrow_texts, packed_texts
from streameval.inputs.errors import InputError, quoted
from streameval.results.about import About
from streameval.results.record import Record
from streameval.results.result import Result
from streameval.results.text import Text
from streameval.results.verdicts import Verdicts
from streameval.results.windowed_result import whole_of

if TYPE_CHECKING:
    from _typeshed import DataclassInstance


@dataclass(frozen=True, eq=False)
class Candidate(Record):
    """`result` is the comparison of this candidate with the baseline. Its fields can be read from here too."""

    name: str
    result: Any

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name.startswith("_") else getattr(self.result, name)

    __iter__ = None

    def __getitem__(self, name: str) -> float:
        number: float = self.result[name]
        return number

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.result.to_dict()}


@dataclass(frozen=True, eq=False)
class Candidates(Result):
    """In the order in which they were given. Their p-values and intervals are not adjusted for their number."""

    candidates: tuple[Candidate, ...]

    @property
    def about(self) -> About:
        title = f"{len(self.candidates):,} candidates compared with a baseline"
        return replace(whole_of(self.candidates[0].result).about, title=title)

    @property
    def notes(self) -> tuple[str, ...]:
        """One that holds for only some candidates starts with their names."""
        holders = defaultdict(list)
        for candidate in self.candidates:
            for note in candidate.result.notes:
                holders[note].append(candidate.name)
        everyone = len(self.candidates)
        return tuple(
            note if len(names) == everyone else Text("{}: {}", ", ".join(names), note)
            for note, names in holders.items()
        )

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """A list of the `candidates`, safe for JSON. With `flat`, each one's finite numbers, as ``NAME.auc.z``."""
        return super().to_dict(flat=flat)

    def numbers(self) -> dict[str, float]:
        return {f"{it.name}.{name}": value for it in self.candidates for name, value in it.result.numbers().items()}

    def __getitem__(self, name: str) -> float:
        """A candidate's number, with its name first, as in "v2.auc.p_value"."""
        result, own_name = self._owner(name)
        return result[own_name]

    def doubt(self, name: str) -> str | None:
        result, own_name = self._owner(name)
        return result.doubt(own_name)

    def check(self, *rules: str, min_rows: int = 1, join: "DataclassInstance | None" = None) -> Verdicts:
        """Every rule must hold for every candidate. A verdict says whose it is in `candidate`."""
        verdicts = (
            replace(verdict, candidate=candidate.name)
            for candidate in self.candidates
            for verdict in candidate.result.check(*rules, min_rows=min_rows, join=join)
        )
        return Verdicts(tuple(verdicts))

    def to_table(self, names: Sequence[str] | str | None = None) -> pa.Table:
        """A row for each candidate, or for each slice of each."""
        tables = []
        for candidate in self.candidates:
            table = candidate.result.to_table(names)
            own = arrow_texts(*packed_texts([candidate.name] * len(table))).cast(pa.string())
            tables.append(table.add_column(0, _free_name(table), own))
        return pa.concat_tables(tables, promote_options="permissive")

    def _owner(self, name: str) -> tuple[Result, str]:
        """Of the candidates whose name starts this one, that with the longest, since theirs may hold dots."""
        owners = [it for it in self.candidates if isinstance(name, str) and name.startswith(f"{it.name}.")]
        if not owners:
            example = f"{self.candidates[0].name}.{name}"
            raise InputError(f"each candidate has its own {quoted(name)}; put its name first, as in {quoted(example)}")
        owner = max(owners, key=lambda it: len(it.name))
        return owner.result, name.removeprefix(f"{owner.name}.")


def _free_name(table: pa.Table) -> str:
    """A key column may be named candidate."""
    name = "candidate"
    while name in table.column_names:
        name += ".name"
    return name
