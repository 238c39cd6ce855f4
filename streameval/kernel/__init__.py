"""The C++ loops.

The extension is installed as a top-level module, so that it is found even where a checkout's
``streameval`` folder shadows the installed package.
"""

from _streameval_kernel import *  # noqa: F403
