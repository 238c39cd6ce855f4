"""How files are to be read."""

import codecs
from dataclasses import dataclass
from typing import NamedTuple

from streameval.core import settings
from streameval.core.errors import InputError, quoted

_FORMATS = {
    **dict.fromkeys(("parquet", "parq", "pq"), "parquet"),
    **dict.fromkeys(("csv", "txt", "psv"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "csv"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "jsonl"),
    **dict.fromkeys(("arrow", "arrows", "feather", "ipc"), "arrow"),
}
_COMPRESSIONS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}

FORMAT_CHOICES = "parquet, csv, tsv, jsonl or arrow; for compressed text add .gz or .zst"


class Format(NamedTuple):
    name: str | None
    compression: str | None


def format_of(name: str) -> Format:
    """From the last extensions of a file's name, or from the same words given as the format."""
    *_, inner, outer = ["", *name.lower().split(".")]
    compression = _COMPRESSIONS.get(outer)
    return Format(_FORMATS.get(inner if compression else outer), compression)


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.format is not None and format_of(self.format).name is None:
            raise InputError(f"the format {quoted(self.format)} is unknown; choose {FORMAT_CHOICES}")
        if self.delimiter in ("\\t", "tab"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (
            len(self.delimiter) != 1 or self.delimiter in '"\r\n\0' or self.delimiter > "~"
        ):
            raise InputError(f"the delimiter must be one ASCII character other than a quote, not {self.delimiter!r}")
        if self.decimal is not None:
            settings.choice(self.decimal, "decimal", (".", ","))
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f"the encoding {quoted(self.encoding)} is unknown") from None

    @property
    def is_utf8(self) -> bool:
        return self.encoding is None or codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")
