"""Several candidates, each compared with one baseline on the same rows."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from streameval.inputs.arrays import arrow_texts, packed_texts
from streameval.results.fields import About
from streameval.results.record import Record
from streameval.results.result import Result


@dataclass(frozen=True, eq=False)
class Candidate(Record):
    """`result` is the comparison of this candidate with the baseline. Its fields can be read from here too."""

    name: str
    result: Any

    def __getattr__(self, name: str) -> Any:
        return object.__getattribute__(self, name) if name.startswith("_") else getattr(self.result, name)

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **self.result.to_dict()}


@dataclass(frozen=True, eq=False)
class Candidates(Result):
    """In the order in which they were given. Their p-values and intervals are not adjusted for their number."""

    candidates: tuple[Candidate, ...]
    about: About = field(repr=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """One that holds for only some candidates starts with their names."""
        holders = defaultdict(list)
        for candidate in self.candidates:
            for note in candidate.result.notes:
                holders[note].append(candidate.name)
        everyone = len(self.candidates)
        return tuple(
            note if len(names) == everyone else f"{', '.join(names)}: {note}" for note, names in holders.items()
        )

    def to_dict(self, *, flat: bool = False) -> dict[str, Any]:
        """A list of the `candidates`, safe for JSON. With `flat`, each one's finite numbers, as ``NAME.auc.z``."""
        if not flat:
            return super().to_dict()
        numbers = {candidate.name: candidate.result.to_dict(flat=True) for candidate in self.candidates}
        return {f"{name}.{number}": value for name, own in numbers.items() for number, value in own.items()}

    def to_table(self) -> pa.Table:
        """A row for each candidate, or for each slice of each."""
        tables = []
        for candidate in self.candidates:
            table = candidate.result.to_table()
            names = arrow_texts(*packed_texts([candidate.name] * len(table))).cast(pa.string())
            tables.append(table.add_column(0, _free_name(table), names))
        return pa.concat_tables(tables, promote_options="permissive")


def _free_name(table: pa.Table) -> str:
    """A key column may be named candidate."""
    name = "candidate"
    while name in table.column_names:
        name += ".name"
    return name
