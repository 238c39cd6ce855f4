"""Paired tests on two regressions' absolute and squared errors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval import kernel
from streameval.core.accumulator import Accumulator
from streameval.core.readout import Readout
from streameval.core.summaries import Summaries
from streameval.jobs.compare_lens import Method, add_losses, regression_like, too_few_note
from streameval.jobs.pairing import Rows, model_argument
from streameval.jobs.together import State
from streameval.metrics.comparison import ABOUT_REGRESSIONS, RegressionComparison
from streameval.metrics.paired_tests import Pairs

# The square of an error is itself squared for its variance.
MAX_ERROR = math.sqrt(kernel.MAX_VALUE) * (1 - 1e-15)


class PairedErrors(Method):
    about = ABOUT_REGRESSIONS

    def first_blanks(self, model: Accumulator[Any]) -> State:
        return [regression_like(model), regression_like(model)]

    def add_first(self, rows: Rows, pairs: Sequence[Accumulator[Any]]) -> None:
        # With `extra`, the predictions are the first column of a matrix.
        predictions = [batch.first[:, 0] if batch.first.ndim > 1 else batch.first for batch in rows.batches]
        errors = [np.abs(prediction - rows.batches[0].second) for prediction in predictions]
        for at, error in enumerate(errors):
            rows.selection.refuse(
                model_argument(at), error > MAX_ERROR, lambda _: "errors beyond 1e30 cannot be compared"
            )
        add_losses(rows, pairs, [(error, error * error) for error in errors])

    def read(self, readouts: Sequence[Readout[Any]], summaries: Summaries, confidence: float) -> RegressionComparison:
        kind = readouts[0].cells.kind
        critical = kind.critical_values(summaries, confidence)
        mae, mse = (Pairs(readout.summaries()).tested(critical) for readout in readouts[2:])
        notes = [too_few_note(mae.z, critical)]
        return kind.result(RegressionComparison, summaries, confidence, notes, mae=mae, mse=mse, about=self.about)
