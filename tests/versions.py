"""For the few cases that an old, but allowed, dependency cannot make or read."""

import pyarrow as pa

PYARROW = int(pa.__version__.split(".")[0])
