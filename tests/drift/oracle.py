"""Drift and estimated performance from raw rows, by NumPy, SciPy and scikit-learn."""

import numpy as np
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression


def shares(scores, cuts, weight=None):
    counts = np.bincount(np.searchsorted(cuts, scores.astype(float)), weight, len(cuts) + 1)
    return counts / counts.sum()


def distances(old, new, cuts, old_weight=None, new_weight=None):
    """Each bin includes its upper cut. Weights are whole."""
    p, q = shares(old, cuts, old_weight), shares(new, cuts, new_weight)
    floored_p, floored_q = np.maximum(p, 1e-4), np.maximum(q, 1e-4)
    old, new = (x if w is None else np.repeat(x, w.astype(int)) for x, w in ((old, old_weight), (new, new_weight)))
    # Only the order matters, and SciPy 1.13 takes a sample with both infinities for one with NaN.
    ranks = np.unique(np.concatenate([old, new]).astype(float), return_inverse=True)[1]
    with np.errstate(all="ignore"):
        ks = ks_2samp(ranks[: len(old)], ranks[len(old) :], method="asymp").statistic
    psi = np.sum((floored_q - floored_p) * np.log(floored_q / floored_p))
    return {"psi": psi, "js": np.nan_to_num(jensenshannon(p, q, base=2)), "ks": ks}


def cuts_of(result):
    return np.array([entry.high for entry in result.bins[:-1]])


def estimates(old, labels, new, threshold, sign=1, old_weight=None, new_weight=None):
    """By the names that rules use. Each new row is a positive of weight c and a negative of weight 1 - c."""
    fit = IsotonicRegression(increasing=sign > 0, out_of_bounds="clip").fit(old.astype(float), labels, old_weight)
    new = new.astype(float)
    chance = fit.predict(new)
    weight = np.concatenate([chance, 1 - chance]) * (1 if new_weight is None else np.tile(new_weight, 2))
    actual, scores = np.repeat([1, 0], len(new)), sign * np.tile(new, 2)
    tn, fp, fn, tp = metrics.confusion_matrix(actual, scores >= sign * threshold, sample_weight=weight).ravel()
    total, at = weight.sum(), f"@{float(threshold)!r}"
    return {
        "estimated.auc": metrics.roc_auc_score(actual, scores, sample_weight=weight),
        "estimated.base_rate": np.average(chance, weights=new_weight),
        f"estimated.accuracy{at}": (tp + tn) / total,
        f"estimated.recall{at}": tp / (tp + fn),
        f"estimated.precision{at}": tp / (tp + fp),
        f"estimated.specificity{at}": tn / (tn + fp),
        f"estimated.fpr{at}": fp / (tn + fp),
        f"estimated.npv{at}": tn / (tn + fn),
        f"estimated.f1{at}": 2 * tp / (2 * tp + fp + fn),
        f"estimated.balanced_accuracy{at}": (tp / (tp + fn) + tn / (tn + fp)) / 2,
        f"estimated.neg_rate{at}": (tn + fn) / total,
    }
