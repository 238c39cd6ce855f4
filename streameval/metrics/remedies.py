"""What the notes of several kinds advise when many scores share a bucket."""

from streameval.results.estimate import WIDE
from streameval.results.text import LARGER_BUDGET, Text, Wording, setting

NO_BUCKET_LIMIT = setting("max_buckets=None", "--max-buckets none")
KEEP_EVERY_SCORE = Text("{} keeps every score, in memory that grows with them", NO_BUCKET_LIMIT)


def over_budget(subject: Text, limit: float) -> Text:
    words = (
        "{} are more than {} apart, because the budget leaves each histogram {:,.0f} buckets. "
        "To narrow them, score the rows again with {}."
    )
    return Text(words, subject, WIDE, limit, LARGER_BUDGET)


def focus_on(low: float, high: float) -> Wording:
    return setting(f"focus=[({low!r}, {high!r})]", f"--focus {low!r}:{high!r}")
