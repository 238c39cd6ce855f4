"""Numbers and verdicts by their names in rules."""


def number(result, name):
    return result[name]


def verdict(result, rule):
    """One of "true", "false" or "unknown"."""
    [only] = result.check(rule)
    return only.verdict
