"""Records that are held as text in a field of other records, as in Docker's log."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from streameval.inputs.errors import quoted
from streameval.monitor.events import Events
from streameval.monitor.logs.json_lines import JsonLines
from streameval.monitor.logs.request import Request
from streameval.sources.chunks import Need, ReadAs


class Unwrapper:
    def __init__(self, field: str, request: Request) -> None:
        self._field = Need(field, ReadAs.TEXT)
        self._request = request
        # What is asked of the files themselves.
        self.outer_request = Request([self._field], request.options, request.reject)

    def events(self, outer: Events) -> Iterator[Events]:
        column = outer.columns[self._field]
        values = column.to_pylist() if isinstance(column, pa.Array) else column.tolist()
        is_text = np.equal(np.fromiter(map(type, values), object, len(values)), np.array(str))
        outer.without(~is_text, lambda row: f"{self._field.name}: {quoted(values[row])} is not a record as text")
        texts = np.fromiter(values, object, len(values))[is_text].tolist()
        # JSON allows a line break only between values, where a space means the same.
        lines = "\n".join(map(str.replace, texts, ["\n"] * len(texts), [" "] * len(texts))).replace("\r", " ")
        return JsonLines(outer.origin, self._request).parse(lines.encode(errors="surrogatepass"))
