"""What a gate says: a verdict on each rule, with its reason."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from streameval.results.record import Record
from streameval.results.text import Text


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Record):
    """On one `rule`, over all the slices and windows that it is about. It is true only if `verdict` is "true".

    "false" is certain, for at least one of them. "unknown" says that the numbers are no evidence either way.
    """

    rule: str
    verdict: Literal["true", "false", "unknown"]
    # The ends of sentences that start with the rule: one for each of the worst failures, or one in its support.
    grounds: tuple[str, ...]
    # How many failures follow those.
    unlisted: int = 0
    # How many of all the failures are unknown rather than false. They are the last.
    unknown: int = 0
    # What must not go unsaid even if the rule holds.
    note: str = ""
    # Whose verdict it is, if several candidates were compared.
    candidate: str | None = None

    @property
    def reason(self) -> str:
        return self.explanation(len(self.grounds))

    @property
    def heading(self) -> str:
        return self.rule if self.candidate is None else f"candidate {self.candidate}: {self.rule}"

    def explanation(self, most: int) -> str:
        """With no more than this many failures."""
        sentences = [Text("It {}.", ground) for ground in self._first(most)]
        return Text.joined(" ", filter(None, [*sentences, self.note]))

    def lines(self) -> list[str]:
        """One for each failure, as the command prints them."""
        return [f"{'Passed' if self else 'Failed'}: {self.heading} {it}" for it in self._first(len(self.grounds))]

    def __bool__(self) -> bool:
        return self.verdict == "true"

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _first(self, most: int) -> tuple[str, ...]:
        more = self.unlisted + len(self.grounds[most:])
        unknown = min(more, self.unknown)
        counts = {"false": more - unknown, "unknown": unknown}
        rest = " and ".join(f"{verdict} for {count:,} more" for verdict, count in counts.items() if count)
        return (*self.grounds[:most], f"is also {rest}") if more else self.grounds

    def _public_names(self) -> list[str]:
        return ["rule", "verdict", "reason", *([] if self.candidate is None else ["candidate"])]


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(Record):
    """Reads as a tuple of its `requirements`, in the order of the rules. It is true only if every one of them is."""

    requirements: tuple[Verdict, ...]

    @property
    def passed(self) -> bool:
        return all(self.requirements)

    def __bool__(self) -> bool:
        return self.passed

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.requirements)

    def __len__(self) -> int:
        return len(self.requirements)

    def __getitem__(self, at: int) -> Verdict:
        return self.requirements[at]

    def __repr__(self) -> str:
        """A failed ``assert`` shows this."""
        return "\n".join([*(f"Note: {it.note}" for it in self if it.note), *map(repr, self)])

    def _public_names(self) -> list[str]:
        return ["passed", "requirements"]
