"""The rules of gates and of alerts, on a result of each shape."""

import functools
import operator

import numpy as np

import streameval as se
from streameval.monitor import Monitor
from streameval.monitor.monitor import state_of
from streameval.monitor.rules import AlertRule, Source
from streameval.results.findings import judge
from streameval.results.rules import Rule

START = 1_714_521_600
ROWS = np.arange(24)
SCORES, LABELS = (ROWS * 7 % 24 + 0.5) / 24, ROWS % 3 == 0
PAIRS = np.column_stack([SCORES, 1 - SCORES])
KEYS = {"shop": np.array(["a", "b"])[ROWS % 2], "band": np.array(["(0, 2]", "x=y"])[ROWS // 2 % 2]}
HOURS = {"time": START + ROWS * 400, "time_unit": "s"}


def hourly(prototype):
    return se.Windowed(se.Sliced(prototype), size="1h")


@functools.cache
def results():
    extra = ["huber@2", "tweedie_deviance@1.5"]
    accumulators = [
        se.BinaryAccumulator(max_buckets=16).update(np.linspace(0, 1, 99), np.arange(99) % 3 == 0),
        se.Sliced(se.RegressionAccumulator(quantiles=[0.5], extra=extra)).update(SCORES, ROWS, by=KEYS),
        se.Windowed(se.MulticlassAccumulator(classes=["a", 1])).update(["a"], [1], time=["1969-12-31T23:59:59Z"]),
        se.MeanAccumulator(quantiles=[0.5]).update([1, 2]),
        hourly(se.BinaryAccumulator(thresholds=[0.1, 0.5])).update(SCORES, LABELS, by=KEYS, **HOURS),
        se.Sliced(se.MultilabelAccumulator(["toxic", "a@b"])).update(PAIRS, PAIRS > 0.3, by=KEYS),
        se.ForecastAccumulator([0.25, 0.75]).update(np.sort(PAIRS), SCORES),
        se.RankingAccumulator(k=[1, 2]).update(SCORES, ROWS % 3, group=ROWS // 4),
        se.Sliced(se.Clustered(se.BinaryAccumulator())).update(SCORES, LABELS, by=KEYS, cluster=ROWS),
    ]
    reference = se.BinaryAccumulator().update(SCORES, LABELS)
    drift = se.drift(reference, se.ScoreAccumulator().update(SCORES**2))
    return [*(accumulator.compute() for accumulator in accumulators), drift]


@functools.cache
def outlooks():
    """What a monitor's alerts read, against a reference that moves and against a fixed one."""
    fixed = se.Sliced(se.BinaryAccumulator()).update(SCORES**2, LABELS, by=KEYS)
    fields = {"prediction": "score", "actual": "label", "by": list(KEYS), "time": "time", "time_unit": "s"}
    found = []
    for reference in "1h", fixed:
        with Monitor(None, hourly(se.BinaryAccumulator()), reference=reference, **fields) as monitor:
            monitor.add({"score": SCORES, "label": LABELS, "time": HOURS["time"], **KEYS})
            state = state_of(monitor)
            outlook = state.plan.judging.outlook(state.scorer, START + np.array([[0, 3600], [3600, 7200]]))
            assert all([outlook.metrics, outlook.drift, outlook.tallies])
        found.append(outlook)
    return found


COMPARISONS = {">=": "ge", "<=": "le", ">": "gt", "<": "lt", "==": "eq", "!=": "ne"}


def rule(data):
    """The first byte picks what the rule is about: 0 to 9 are results, and 10 and 11 are monitors."""
    place = sum(data[:1]) % (len(results()) + len(outlooks()))
    parsed = Rule.parse(data[1:].decode(errors="surrogateescape"))
    compare = getattr(operator, COMPARISONS[parsed.operator])
    if place < len(results()):
        gate(parsed, results()[place], compare)
    else:
        alert(parsed, outlooks()[place - len(results())], compare)


def gate(parsed, result, compare):
    [verdict] = result.check(parsed.text)
    assert verdict.reason
    findings = judge(parsed, result.breakdown(), 1)
    assert not np.logical_and(*parsed.decide(findings.estimates)).any()
    for finding in findings.at(np.arange(len(findings.groups))):
        assert finding.holds in (None, compare(finding.estimate.value, parsed.limit))


def alert(parsed, outlook, compare):
    own = AlertRule.parse(parsed.text, outlook, KEYS)
    for min_rows in (None, 1) if own.source is not Source.MONITOR else ():
        found = own.verdicts(outlook, min_rows, [own])
        holds = compare(found.estimates.value, parsed.limit)
        assert holds[found.is_true].all()
        assert not holds[found.is_false].any()


SEEDS = [
    bytes([place]) + text.encode()
    for place, texts in enumerate(
        [
            ["recall@0.1 >= 0.9", "auc_ci_low<1e-3"],
            ["quantile@0.5 == 1", "huber@2 < 1", "ratio.tweedie_deviance@1.5 > 0.8", "gap.mae[band=(0, 2]] < 1"],
            ["overall.macro.f1 != 0", "f1@a>0"],
            ["mean_ci_low > 0"],
            ["overall.gap.auc <= 0.05", "ratio.neg_rate[shop=a]@0.5 >= 0.8", "windows.group_auc > 0", "expired < 1"],
            ["auc@toxic >= 0.9", "gap.recall@a@b@0.5 < 1", "slices.macro.auc[shop=a,band=x=y] > 0"],
            ["pinball@0.25 < 1"],
            ["ndcg@2 > 0.5"],
            ["recall_ci_low@0.5 > 0", "gap.auc < 1"],
            ["psi < 0.25", "estimated.recall@0.5 > 0.6"],
            ["change.auc < -0.03", "drift.ks > 0.1", "ratio.scores.mean < 0.8", "silence > 600"],
            ["gap.estimated.recall@0.5 > 0.1", "gap.change.auc[shop=b] > 0", "overall.scores.n < 100", "js > 0.1"],
        ]
    )
    for text in texts
]
