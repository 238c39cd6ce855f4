"""python -m tests.fuzz state|header|rule|duration|registry [SECONDS] searches with atheris, in 2 GB of memory.

An input that fails is written to the current folder, as finding-<target>-*.
"""

import gc
import sys
import tempfile
import warnings
from pathlib import Path
from types import FunctionType

import atheris

from tests.fuzz import targets

# Atheris's import hook would miss an editable install.
for function in gc.get_objects():
    if type(function) is FunctionType and str(function.__module__).startswith("streameval"):
        atheris.instrument_func(function)

name, seconds = [*sys.argv[1:], 600][:2]
warnings.simplefilter("error", RuntimeWarning)
with tempfile.TemporaryDirectory() as corpus:
    for at, seed in enumerate(targets.seeds(name)):
        Path(corpus, str(at)).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-rss_limit_mb=2048", "-timeout=60", f"-artifact_prefix=finding-{name}-"]
    atheris.Setup([sys.argv[0], corpus, *flags], lambda data: targets.run(name, data))
    atheris.Fuzz()
