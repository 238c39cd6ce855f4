"""What a kind's entry in the command is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import streameval as se
from streameval.cli.extras import Extras
from streameval.options import Option, Options, Topic
from streameval.options.shared import Prediction

_NAMED_COLUMNS = 5


class InputOption(Option):
    """Names the columns of an input of ``update``. An entry's other options are the accumulator's settings."""


def column(help: str) -> Option:
    return InputOption(Topic.SCORING, "COLUMN", help)


def setting(metavar: str, help: str, flag: str = "") -> Option:
    return Option(Topic.SCORING, metavar, help, flag)


@dataclass(frozen=True, kw_only=True)
class KindEntry(Options):
    """Its fields are the kind's flags in every command. Each has the name of its setting, or of its input."""

    name: ClassVar[str]
    help: ClassVar[str]
    monitor_help: ClassVar[str]
    # The public name of the class, which is imported only when the command runs.
    accumulator: ClassVar[str]
    extras: ClassVar[type[Extras]] = Extras
    # Which of `exact` and `grouped`, the job's options that suit only some kinds, suit this one.
    job_options: ClassVar[tuple[str, ...]] = ()
    # The prediction is one number, which a monitor can watch without an actual.
    has_scores: ClassVar[bool] = False

    frequency_weights: Annotated[bool, setting("", "Weights count repeats, so confidence intervals apply.")] = False
    missing: Annotated[
        str, Option(Topic.READING, "skip|error", "Count a row with a missing value as skipped, or stop.")
    ] = "skip"

    @classmethod
    def unsuited_options(cls) -> set[str]:
        return {"exact", "grouped"}.difference(cls.job_options)

    def inputs(self) -> dict[str, Any]:
        """The model's output comes first."""
        return self._given(are_inputs=True)

    def settings(self) -> dict[str, Any]:
        """A flag that is left out leaves its setting to the accumulator."""
        return self._given(are_inputs=False)

    def build(self) -> "se.Accumulator[Any]":
        accumulator: se.Accumulator[Any] = getattr(se, self.accumulator)(**self.settings())
        return accumulator

    def by_size(self) -> "se.Accumulator[Any] | None":
        """The accumulator for each band of the prediction, if this kind's page shows such bands."""
        return None

    def output_columns(self, text: str) -> Prediction:
        """What a model's --baseline or --candidate stands for."""
        return text

    def _given(self, are_inputs: bool) -> dict[str, Any]:
        names = {name for name, option in self.declared().items() if isinstance(option, InputOption) == are_inputs}
        return {name: value for name, value in self.given().items() if name in names}


def heading(inputs: Mapping[str, Prediction], weight: str | None) -> str:
    """What was scored against what."""
    (_, output), *others = inputs.items()
    return _column_names(output) + beside_output(dict(others)) + (f", weighted by {weight}" if weight else "")


def beside_output(inputs: Mapping[str, Prediction]) -> str:
    """The inputs that follow the model's output, as the rest of a sentence."""
    words = {"group": ", for each", "scale": ", scaled by"}
    return "".join(f"{words.get(name, ' against')} {_column_names(columns)}" for name, columns in inputs.items())


def _column_names(columns: Prediction) -> str:
    names = (
        [columns] if isinstance(columns, str) else list(columns.values() if isinstance(columns, Mapping) else columns)
    )
    more = f" and {len(names) - _NAMED_COLUMNS:,} more" if len(names) > _NAMED_COLUMNS else ""
    return ", ".join(names[:_NAMED_COLUMNS]) + more
