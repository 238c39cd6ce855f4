"""One result of each kind, wrapper and job, made through the public API.

The rows come from a hash and the four operations of arithmetic, so they are the same on every machine.
"""

from hashlib import sha256

import numpy as np

import streameval as se

N = 240


def uniform(name, *shape):
    """Multiples of 1/1000, above 0 and below 1."""
    digests = (sha256(f"{name} {at}".encode()).hexdigest() for at in range(N * int(np.prod(shape))))
    return np.array([int(digest, 16) % 999 + 1 for digest in digests]).reshape(N, *shape) / 1000


def with_gaps(values, every):
    gappy = values.astype(float)
    gappy[every - 1 :: every] = np.nan
    return gappy


def blurred(values, name, share):
    return (1 - share) * values + share * uniform(name, *values.shape[1:])


def class_probabilities(name, lead):
    votes = uniform(name, 3) + lead * (ANIMAL[:, None] == CLASSES)
    return votes / (votes[:, 0] + votes[:, 1] + votes[:, 2])[:, None]


SCORE = uniform("score")
LABEL = (uniform("label") < SCORE).astype(int)
WEIGHT = 0.5 + 2 * uniform("weight")
SALES = 20 + 100 * uniform("sales")
FORECAST = SALES + 30 * (uniform("error") - 0.45)
QUANTILES = FORECAST[:, None] + [-10, 0, 10] + 12 * (uniform("spread", 3) - 0.5)
CLASSES = np.array(["cat", "dog", "owl"])
ANIMAL = CLASSES[(3 * uniform("animal")).astype(int)]
PROBABILITIES = class_probabilities("votes", 0.4)
GUESS = CLASSES[PROBABILITIES.argmax(axis=1)]
ITEM_SCORES = uniform("items", 4)
RELEVANCES = (3 * ITEM_SCORES * uniform("relevance", 4)).astype(int)
TAG_SCORES = uniform("tags", 2)
TAGS = (uniform("tagged", 2) < TAG_SCORES).astype(int)
SHOP = np.where(uniform("shop") < 0.6, "north", "south")
USER = np.arange(N) // 4
TIME = np.datetime64("2024-03-01T00:00") + (2 * 24 * 60 * uniform("time")).astype("timedelta64[m]")

BINARY = {"prediction": SCORE, "actual": LABEL}
REGRESSION = {"prediction": FORECAST, "actual": SALES}
KINDS = {
    "binary": (se.BinaryAccumulator, BINARY),
    "regression": (se.RegressionAccumulator, REGRESSION),
    "multiclass": (se.MulticlassAccumulator, {"prediction": GUESS, "actual": ANIMAL}),
    "multiclass-probabilities": (
        lambda: se.MulticlassAccumulator(classes=CLASSES.tolist()),
        {"prediction": PROBABILITIES, "actual": ANIMAL},
    ),
    "multilabel": (
        lambda: se.MultilabelAccumulator(labels=["spam", "toxic"]),
        {"prediction": TAG_SCORES, "actual": TAGS},
    ),
    "ranking": (lambda: se.RankingAccumulator(k=[1, 3]), {"prediction": ITEM_SCORES, "actual": RELEVANCES}),
    "forecast": (lambda: se.ForecastAccumulator(levels=[0.1, 0.5, 0.9]), {"prediction": QUANTILES, "actual": SALES}),
    "mean": (lambda: se.MeanAccumulator(quantiles=[0.5]), {"value": SALES - 60}),
    "scores": (se.ScoreAccumulator, {"prediction": SCORE}),
}
TABLE = {
    "label": LABEL,
    "old": blurred(SCORE, "old", 0.5),
    "new": SCORE,
    "other": blurred(SCORE, "other", 0.2),
    "sales": SALES,
    "old_forecast": FORECAST + 20 * (uniform("old error") - 0.5),
    "new_forecast": FORECAST,
    "animal": ANIMAL,
    "old_guess": CLASSES[class_probabilities("old votes", 0.2).argmax(axis=1)],
    "new_guess": GUESS,
    "shop": SHOP,
    "user": USER,
}
OLD_AND_NEW = {"baseline": "old", "candidate": "new", "actual": "label"}
FORECASTS = {"baseline": "old_forecast", "candidate": "new_forecast", "actual": "sales"}


def plain(kind):
    make, rows = KINDS[kind]
    return make().update(**rows)


def empty(kind):
    make, _ = KINDS[kind]
    return make()


def clustered(kind):
    make, rows = KINDS[kind]
    return se.Clustered(make()).update(**rows, cluster=USER)


def sliced(kind):
    make, rows = KINDS[kind]
    return se.Sliced(make()).update(**rows, by={"shop": SHOP})


def windowed(kind):
    make, rows = KINDS[kind]
    return se.Windowed(make(), size="1d").update(**rows, time=TIME)


def windowed_sliced(kind):
    make, rows = KINDS[kind]
    return se.Windowed(se.Sliced(make()), size="1d").update(**rows, time=TIME, by={"shop": SHOP})


def accumulators():
    for kind in KINDS:
        yield kind, plain(kind)
    for kind in "binary", "regression", "multiclass", "multilabel", "ranking", "forecast", "mean", "scores":
        yield f"sliced-{kind}", sliced(kind)
    for kind in "binary", "regression", "multiclass", "ranking", "mean":
        yield f"empty-{kind}", empty(kind)
        yield f"clustered-{kind}", clustered(kind)
    for kind in "binary", "regression", "multiclass":
        yield f"windowed-{kind}", windowed(kind)
    for kind in "binary", "mean":
        yield f"windowed-sliced-{kind}", windowed_sliced(kind)
    yield "empty-sliced", se.Sliced(se.RegressionAccumulator())
    yield "empty-windowed", se.Windowed(se.RegressionAccumulator())
    yield "binary-thresholds", se.BinaryAccumulator(thresholds=[0.2, 0.5, 1]).update(with_gaps(SCORE, 50), LABEL)
    yield "binary-coarse", se.BinaryAccumulator(max_buckets=16).update(**BINARY)
    yield "binary-weighted", se.BinaryAccumulator().update(**BINARY, weight=WEIGHT)
    yield "binary-lower-is-positive", se.BinaryAccumulator(higher_is_positive=False).update(1 - SCORE, LABEL)
    yield "binary-not-probabilities", se.BinaryAccumulator(thresholds=[600]).update(300 + 500 * SCORE, LABEL)
    yield "binary-one-class", se.BinaryAccumulator().update(SCORE[:9], np.zeros(9))
    yield (
        "regression-extra",
        se.RegressionAccumulator(quantiles=[0.5, 0.9], extra=["rmsle", "huber@2", "mase"], predictors=2).update(
            FORECAST, with_gaps(np.r_[0, SALES[1:]], 60), scale=4 * WEIGHT, weight=WEIGHT
        ),
    )
    yield (
        "sliced-clustered-regression",
        se.Sliced(se.Clustered(se.RegressionAccumulator())).update(**REGRESSION, by={"shop": SHOP}, cluster=USER),
    )
    # One slice has a single class, and one has no key.
    yield (
        "sliced-awkward",
        se.Sliced(se.BinaryAccumulator(max_buckets=16)).update(
            with_gaps(SCORE, 70),
            LABEL,
            by={"shop": np.where(np.arange(N) % 5, "north", None), "new": (LABEL == 1) & (np.arange(N) % 5 == 1)},
        ),
    )


def drifts():
    later = blurred(SCORE, "later", 0.3)
    unlabelled = se.ScoreAccumulator().update(later)
    yield "drift", se.drift(plain("scores"), unlabelled)
    yield "drift-labelled-reference", se.drift(plain("binary"), unlabelled)
    by_shop = se.Sliced(se.ScoreAccumulator()).update(later, by={"shop": np.where(USER < 3, "west", SHOP)})
    yield "drift-sliced", se.drift(sliced("binary"), by_shop)
    by_day = se.Windowed(se.ScoreAccumulator(), size="1d").update(later, time=TIME)
    yield "drift-windowed", se.drift(plain("scores"), by_day)


def comparisons():
    binary, regression = se.BinaryAccumulator(), se.RegressionAccumulator()
    yield "compare-binary", se.compare(TABLE, binary, **OLD_AND_NEW)
    yield "compare-regression", se.compare(TABLE, regression, **FORECASTS)
    yield (
        "compare-multiclass",
        se.compare(TABLE, se.MulticlassAccumulator(), baseline="old_guess", candidate="new_guess", actual="animal"),
    )
    yield "compare-clustered", se.compare(TABLE, binary, **OLD_AND_NEW, cluster="user")
    yield "compare-sliced", se.compare(TABLE, regression, **FORECASTS, by="shop")
    yield "compare-several", se.compare(TABLE, binary, baseline="old", candidates=["new", "other"], actual="label")


def results():
    """Each result under the name of its file."""
    computed = {name: accumulator.compute() for name, accumulator in accumulators()}
    return computed | dict(drifts()) | dict(comparisons())
