"""Slow textbook forms that look at every pair of rows."""

import numpy as np


def placements(scores, labels):
    """For each positive, and each negative, the share of its pairs that are in the right order."""
    positives, negatives = scores[labels][:, None], scores[~labels][None, :]
    pairs = (positives > negatives) + (positives == negatives) / 2
    return pairs.mean(axis=1), pairs.mean(axis=0)


def delong(labels, *models):
    """Each model's AUC, and their covariance matrix."""
    of_positives, of_negatives = zip(*(placements(scores, labels) for scores in models), strict=True)
    covariance = np.cov(of_positives) / labels.sum() + np.cov(of_negatives) / (~labels).sum()
    return np.mean(of_positives, axis=1), np.atleast_2d(covariance)
