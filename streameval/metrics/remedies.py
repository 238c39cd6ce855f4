"""What the notes of several kinds advise when many scores share a bucket."""

from streameval.results.text import Text, Wording, setting

NO_BUCKET_LIMIT = setting("max_buckets=None", "--max-buckets none")
KEEP_EVERY_SCORE = Text("{} keeps every score, in memory that grows with them", NO_BUCKET_LIMIT)


def focus_on(low: float, high: float) -> Wording:
    return setting(f"focus=[({low!r}, {high!r})]", f"--focus {low!r}:{high!r}")
