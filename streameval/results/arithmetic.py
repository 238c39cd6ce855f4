"""Division for formulas: NaN where there is nothing to divide by, and no warning."""

import numpy as np
from numpy.typing import ArrayLike

from streameval.inputs.arrays import Floats


def ratio(part: ArrayLike, whole: ArrayLike) -> Floats:
    with np.errstate(all="ignore"):
        quotient: Floats = np.true_divide(part, whole)
    # Nearly every division by zero is 0 / 0, which is NaN already.
    return np.where(np.equal(whole, 0), np.nan, quotient) if np.isinf(quotient).any() else quotient
