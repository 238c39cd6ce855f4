"""Score a model's predictions as a stream.

>>> import streameval as se
>>> left = se.BinaryAccumulator().update([0.1, 0.4], [0, 0])
>>> right = se.BinaryAccumulator().update([0.35, 0.8], [1, 1])
>>> (left + right).compute().auc
0.75
"""

import lazy_loader

__version__ = "0.1.0"

# The names in `__init__.pyi` are loaded on first use, so that the command's help needs neither NumPy nor pyarrow.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
