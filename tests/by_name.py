"""Numbers and verdicts by their names in rules."""

import numpy as np

from streameval.results.rules import Rule


def number(result, name):
    return result[name]


def verdict(result, rule):
    """Of a rule about one part of a result: "true", "false" or "unknown"."""
    [check] = Rule.parse(rule).verdicts(result).checks(np.arange(1))
    return {True: "true", False: "false", None: "unknown"}[check.verdict]
