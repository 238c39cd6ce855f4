"""Class scores in lists or vectors, and labels with a word for a missing value, as each engine must read them."""

import numpy as np

import streameval as se

MATRIX = np.array([[0.75, 0.25], [0, 1], [1, 0], [np.nan, np.nan], [0.5, 0.5]])
LABELS = [0, 1, 1, 0, -999]
KNOWN = [0, 1, 1, 0, None]


def check(source, name):
    options = {"actual": "y", "missing_values": -999}
    found = se.accumulate(source, se.BinaryAccumulator(), prediction=f"{name}[1]", **options)
    assert found.to_bytes() == se.BinaryAccumulator().update(MATRIX[:, 1], KNOWN).to_bytes()
    found = se.accumulate(source, se.MulticlassAccumulator(classes=[0, 1]), prediction=name, **options)
    assert found.to_bytes() == se.MulticlassAccumulator(classes=[0, 1]).update(MATRIX, KNOWN).to_bytes()
