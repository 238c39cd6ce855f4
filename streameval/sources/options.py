"""How files are to be read."""

import codecs
import string
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from streameval.inputs import settings
from streameval.inputs.errors import InputError, quoted
from streameval.options.job import SourceOptions
from streameval.sources import missing
from streameval.sources.dialect import NO_MARK, WHITESPACE, Dialect

_FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "txt", "psv"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), "xlsx"),
    "npy": "npy",
}
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}

FORMAT_CHOICES = "parquet, csv, tsv, jsonl, arrow, xlsx or npy; for compressed text add .gz or .zst"


class Format(NamedTuple):
    name: str | None
    compression: str | None


def format_of(name: str) -> Format:
    """From the last extensions of a file's name, or from the same words given as the format."""
    *_, inner, outer = ["", *name.lower().split(".")]
    compression = _COMPRESSIONS.get(outer)
    return Format(_FORMATS.get(inner if compression else outer), compression)


class Allow(StrEnum):
    """Input that is refused because it is more often a mistake than not, unless the user vouches for it."""

    TITLES = "titles"
    NUMERIC_HEADER = "numeric-header"
    TOTAL = "total"
    TABLE_FILES = "table-files"
    UNFINISHED = "unfinished"
    SIMILAR_IDS = "similar-ids"
    LOOKALIKES = "lookalikes"

    @property
    def flag(self) -> str:
        return f"allow (--allow {self})"


@dataclass(frozen=True, kw_only=True)
class ReadOptions(SourceOptions):
    """Checked, and each in the one form that the readers take."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format is not None and format_of(self.format).name is None:
            raise InputError(f"the format {quoted(self.format)} is unknown; choose {FORMAT_CHOICES}")
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if (
            self.delimiter is not None
            and self.delimiter != "whitespace"
            and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0' or self.delimiter > "~")
        ):
            raise InputError(
                "the delimiter must be one ASCII character other than a quote, or 'tab' or 'whitespace', "
                f"not {self.delimiter!r}"
            )
        self._check_quoting()
        settings.flag(self.grouped, "grouped")
        object.__setattr__(self, "missing_values", missing.words_of(self.missing_values))
        allowed = tuple(settings.choice(name, "allow", list(map(str, Allow))) for name in settings.several(self.allow))
        object.__setattr__(self, "allow", allowed)
        if self.decimal is not None:
            settings.choice(self.decimal, "decimal", (".", ","))
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"the encoding {quoted(self.encoding)} is unknown") from None

    def _check_quoting(self) -> None:
        marks = set(string.punctuation) - {self.delimiter}
        if self.quote not in (None, "none", *marks):
            raise InputError(
                f"the quote must be 'none' or one punctuation mark other than the delimiter, not {quoted(self.quote)}"
            )
        if self.escape not in (None, *marks):
            raise InputError(
                f"the escape must be one punctuation mark other than the delimiter, not {quoted(self.escape)}"
            )
        if self.quote == "none" and self.escape is not None:
            raise InputError("an escape counts only inside quoted cells; leave out --escape or --quote none")

    def dialect(self, delimiter: str) -> Dialect:
        quote = NO_MARK if self.quote == "none" else self.quote or '"'
        # A quote that escapes itself is a doubled quote, which is always understood.
        escape = NO_MARK if self.escape is None or self.escape == quote else self.escape
        return Dialect(WHITESPACE if delimiter == "whitespace" else delimiter, quote, escape)

    @property
    def is_utf8(self) -> bool:
        return self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
