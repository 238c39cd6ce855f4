"""The key columns of slices and clusters, and the order of slices."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from streameval import kernel
from streameval.inputs.arrays import Integers, Mask, arrow_texts, column, packed_texts, unwrap
from streameval.inputs.errors import InputError, listed
from streameval.inputs.keys import is_plain_text, key_arrays, key_text, laid_out, texts_at
from streameval.inputs.places import AnyKeyArrays, KeyArrays

UNNAMED = "key"

_BAND = re.compile(r"[(\[](-inf|-?[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?), [^,]+[)\]]")


def by_name(columns: Any, unnamed: str | None) -> Mapping[Any, Any]:
    """The columns of a table or a mapping, or one column under the name `unnamed`."""
    if hasattr(type(columns), "columns"):
        names = columns.column_names if hasattr(type(columns), "column_names") else columns.columns
        return {name: columns[name] for name in names}
    return columns if isinstance(columns, Mapping) else {unnamed: columns}


class KeyColumns:
    """The `by` of one call of ``update``."""

    def __init__(self, by: object) -> None:
        named = by_name(by, UNNAMED)
        columns = {key_text(name): column(values, "by") for name, values in named.items()}
        if not 0 < len(columns) == len(named):
            raise InputError(f"by needs at least one column, each with a name of its own, but has [{listed(named)}]")
        self._columns = dict(sorted(columns.items()))

    @property
    def lengths(self) -> dict[str, int]:
        return {name: len(values) for name, values in self._columns.items()}

    def arrays(self, rows: Mask | None) -> list[KeyArrays]:
        return [key_arrays(values, rows) for values in self._columns.values()]

    def texts(self, rows: Mask) -> list[pa.Array]:
        """The keys of these rows, as a result's slices have them."""
        return [texts_at(arrays, rows) for arrays in self.arrays(rows)]


class ClusterColumn:
    """The `cluster` of one call of ``update``."""

    def __init__(self, cluster: object) -> None:
        self._values = column(cluster, "cluster")

    @property
    def lengths(self) -> dict[str, int]:
        return {"cluster": len(self._values)}

    def arrays(self, rows: Mask | None) -> list[AnyKeyArrays]:
        """Clusters are many, and only hashed, so finding the distinct ones of plain text would waste time."""
        values = self._values
        if isinstance(values, pa.Array) and is_plain_text(values.type) and not values.null_count:
            starts, data = laid_out(values.cast(pa.large_string()))
            if data.max(initial=0) < 128:
                return [(None, starts, data)]
        return [key_arrays(values, rows, "cluster")]


def keys_in_order(store: kernel.Store, columns: int) -> Integers:
    """The store's numbers of its keys. 2 comes before 10, digits before other text, and (2, 10] before (10, 20]."""
    keys = store.keys_in_order()
    if not store.may_have_bands:
        return keys
    # The kernel's order is that of stored states, which knows nothing of bands.
    rows = [list(map(text_order, arrow_texts(*store.key_texts(at, keys)).to_pylist())) for at in range(columns)]
    return keys[sorted(range(len(keys)), key=list(zip(*rows, strict=True)).__getitem__)]


def text_order(text: str) -> tuple[int, float, bool, str]:
    """Of two bands that start at one number, the one that includes it comes first."""
    if text.isascii() and text.isdigit():
        return 0, len(text), False, text
    band = _BAND.fullmatch(text)
    return (1, float(band[1]), text[0] == "(", text) if band else (2, 0, False, text)


def key_phrase(pairs: Iterable[tuple[str, str]]) -> str:
    return " and ".join(f"{name}={text!r}" for name, text in pairs)


def are_bands(texts: pa.Array) -> bool:
    """Whether a key column holds bands, and nothing else but the empty key."""
    distinct = set(texts.to_pylist()) - {""}
    return bool(distinct) and all(map(_BAND.fullmatch, distinct))


def texts_among(texts: pa.Array, wanted: Iterable[str]) -> Mask:
    import pyarrow.compute as pc

    is_wanted: Mask = unwrap(pc.is_in(texts, arrow_texts(*packed_texts(list(wanted)))), "by")
    return is_wanted
