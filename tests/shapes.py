"""Distributions of scores: those that models give every day, and two that defeat any bounded summary."""

import numpy as np

EVERYDAY = (
    "ordinary",
    "rare",
    "saturated",
    "overconfident",
    "logits",
    "narrow",
    "offset",
    "rounded",
    "float32",
    "spike",
)
HARD = ("crowd", "cluster")

# Every score is slope x evidence + intercept, left as it is or taken as log odds.
_LINEAR = {"logits": (4, -3), "narrow": (1e-6, 0.5), "offset": (40, 650)}
_LOG_ODDS = {"rare": (0.7, -8), "saturated": (2, 12), "overconfident": (9, -6.3), "float32": (14, -9.8)}


def rows(shape: str, n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Scores and boolean labels. The evidence for a positive row is 1.5 standard deviations higher."""
    if shape not in EVERYDAY + HARD:
        raise ValueError(f"unknown shape {shape!r}")
    rng = np.random.default_rng(seed)
    labels = rng.binomial(1, 0.002 if shape == "rare" else 0.3, n).astype(bool)
    evidence = rng.normal(np.where(labels, 1.5, 0.0))
    if shape in _LINEAR:
        return np.polyval(_LINEAR[shape], evidence), labels

    scores = np.reciprocal(1 + np.exp(-np.polyval(_LOG_ODDS.get(shape, (1, -1)), evidence)))
    match shape:
        case "rounded":
            scores = scores.round(3)
        case "float32":
            scores = scores.astype(np.float32)
        case "spike":
            scores[rng.uniform(size=n) < 0.4] = 0.137
        case "crowd":
            crowd = rng.uniform(size=n) < 0.4
            scores[crowd] = 0.137 + rng.integers(100, size=crowd.sum()) / 1e12
        case "cluster":
            crowd = rng.uniform(size=n) < 0.95
            scores[crowd] = 0.3 + evidence[crowd] / 1e7
    return scores, labels


def focus_on(scores, rng: np.random.Generator) -> list[tuple[float, float]]:
    """Up to two nests of ranges, each up to four deep. Their ends are some of the scores, or floats next to those."""
    with np.errstate(over="ignore"):
        near = np.unique([scores, np.nextafter(scores, np.inf), np.nextafter(scores, -np.inf)])
    ranges = set()
    for half in np.array_split(near, 2):
        ends = np.sort(rng.choice(half, 2 * rng.integers(0, 5))).tolist()
        ranges |= {(ends[at], ends[-1 - at]) for at in range(len(ends) // 2)}
    return sorted(ranges)


def colliding(count: int) -> np.ndarray:
    """About `count` scores whose level-0 keys, times the golden ratio of the index, agree in all the upper bits."""
    keys = np.arange(1, 2 * count, dtype=np.uint64) * np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))
    values = (keys[keys >> np.uint64(63) == 1] ^ np.uint64(2**63)).view(np.float64)
    return values[np.isfinite(values)]
