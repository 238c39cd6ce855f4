"""Brings Arrow's rarer types to the common ones, for which Arrow has every function that we need."""

import json
from typing import Any

import pyarrow as pa

from streameval.inputs.errors import ColumnError, InputError

UUID_TYPE = "arrow.uuid"
BAND_TYPE = "pandas.interval"
PERIOD_TYPE = "pandas.period"
# As ``np.datetime_data`` gives them. Arrow has no other unit, and ignores a multiple such as that of M8[10s].
TIME_UNITS = [(unit, 1) for unit in ("D", "s", "ms", "us", "ns")]
_BOOLEAN_TYPE = "arrow.bool8"
# The stored values of these extension types mean nothing without the type. Any other is read as what it stores.
_MEANINGFUL_TYPES = (UUID_TYPE, BAND_TYPE, PERIOD_TYPE)


class _UnregisteredType(pa.ExtensionType):  # type: ignore[misc]
    """Stands in for an extension type of pandas, which Arrow knows only once pandas has registered it."""

    def __init__(self, storage: pa.DataType, name: str, parameters: bytes) -> None:
        self._parameters = parameters
        super().__init__(storage, name)

    def __arrow_ext_serialize__(self) -> bytes:
        return self._parameters

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, parameters: bytes) -> "_UnregisteredType":
        return cls(storage, PERIOD_TYPE if pa.types.is_integer(storage) else BAND_TYPE, parameters)


def with_declared_type(array: pa.Array, field: pa.Field) -> pa.Array:
    """Restores bands and periods, which Arrow without pandas reads as bare numbers with a note in the field."""
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode(errors="replace")
    if name not in (BAND_TYPE, PERIOD_TYPE) or extension_name(array.type):
        return array
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, with_declared_type(array.dictionary, field))
    kind = _UnregisteredType(array.type, name, notes.get(b"ARROW:extension:metadata", b""))
    return pa.ExtensionArray.from_storage(kind, array)


def extension_name(kind: pa.DataType) -> str | None:
    return kind.extension_name if isinstance(kind, pa.BaseExtensionType) else None


def extension_parameters(kind: pa.ExtensionType) -> Any:
    """The frequency of periods, or the side on which bands are closed."""
    return json.loads(kind.__arrow_ext_serialize__())


def simplified(array: pa.Array) -> pa.Array:
    """The same values in a common type. An array of a common type is returned as it is."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == _BOOLEAN_TYPE:
            return array.storage.cast(pa.bool_())
        return array if kind.extension_name in _MEANINGFUL_TYPES else simplified(array.storage)
    if isinstance(kind, pa.DictionaryType):
        values = without_views(simplified(array.dictionary))
        if values.type == kind.value_type:
            return array
        return pa.DictionaryArray.from_arrays(array.indices, values, safe=False)
    if isinstance(kind, pa.RunEndEncodedType):
        from pyarrow.compute import run_end_decode

        return simplified(run_end_decode(array))
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return array.cast(pa.decimal128(kind.precision, kind.scale))
    return array


def without_views(array: pa.Array) -> pa.Array:
    """Polars holds text as views, from which Arrow can neither take rows nor parse times."""
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if pa.types.is_binary_view(array.type) else array


def unreadable(name: str, error: Exception) -> InputError:
    return ColumnError(name, f"cannot be read ({error}); convert it to plain numbers, text or timestamps")
