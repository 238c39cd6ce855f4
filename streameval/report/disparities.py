"""The table of gaps, ratios and averages, with the lowest and the highest slice of each."""

from collections.abc import Mapping

from streameval.inputs.key_columns import key_phrase
from streameval.report.formatting import UNDEFINED, TextTable, amount, span
from streameval.results.disparity import Disparity, Extreme


def disparity_table(disparities: Mapping[str, Disparity]) -> TextTable:
    rows = [
        (name, _cell(each.lowest), _cell(each.highest), amount(each.slices), _value(each))
        for name, each in disparities.items()
    ]
    header = "", "lowest", "highest", "slices", "value"
    return TextTable(rows, header, title="Between slices, over all rows", align="<<<", noun="comparison")


def _cell(extreme: Extreme | None) -> str:
    return UNDEFINED if extreme is None else f"{amount(extreme.value)} for {key_phrase(extreme.key.items())}"


def _value(disparity: Disparity) -> str:
    low, high = disparity.bounds
    return span(disparity.bounds, 6) if low < high else amount(disparity.value)
