"""Puts an accumulator inside the `Clustered`, `Sliced` and `Windowed` that `cluster`, `by` and `time` call for."""

from typing import Any

from streameval.accumulators.accumulator import Accumulator, description_of, layers_of, store_of
from streameval.accumulators.clustered import Clustered
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.windowed import Windowed
from streameval.inputs.errors import InputError
from streameval.options.shared import GroupingOptions

# For each wrapper, from the innermost: the option that names its column, and its settings by their options.
_WRAPPERS: dict[type[Accumulator[Any]], tuple[str, dict[str, str]]] = {
    Clustered: ("cluster", {}),
    Sliced: ("by", {"max_slices": "max_slices"}),
    Windowed: ("time", {"window": "size", "step": "step", "keep": "keep", "timezone": "timezone"}),
}


def wrapped(accumulator: Accumulator[Any], options: GroupingOptions) -> Accumulator[Any]:
    """A wrapper that it already has keeps its own settings. If it has them all, it is itself returned."""
    given, layers = options.given(), {type(layer): layer for layer in layers_of(accumulator)}
    if "time" in given and "window" not in given and Windowed not in layers:
        raise InputError("time (--time) needs the length of a window too, such as window='1d' (--window 1d)")
    plans: dict[Any, dict[str, Any]] = {}
    for wrapper, (column, names) in _WRAPPERS.items():
        chosen = [option for option in names if option in given]
        if wrapper in layers:
            if column not in given:
                raise InputError(f"`{column}` and {wrapper.__name__} go together: name its column with {column}=")
            if chosen:
                raise InputError(f"{chosen[0]} has no effect, since the accumulator's {wrapper.__name__} has its own")
            plans[wrapper] = description_of(layers[wrapper])["settings"]
        elif column in given:
            plans[wrapper] = {names[option]: given[option] for option in chosen}
            if store_of(accumulator).rows_seen:
                raise InputError(f"the accumulator already has rows, which lack `{column}`; pass accumulator.empty()")
    if plans.keys() <= layers.keys():
        return accumulator
    inner = layers_of(accumulator)[-1]
    for wrapper, settings in plans.items():
        inner = wrapper(**settings | {"prototype": inner})
    return inner
