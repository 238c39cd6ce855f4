"""Writing a file so that it appears whole or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

# The name of a file that is still being written. Only a process that was killed leaves one behind.
DRAFT = re.compile(r"\.streameval-[0-9a-f]{16}\.tmp")


def real_path(path: PathLike) -> Path:
    """As `Path.resolve`, which before Python 3.13 raises RuntimeError for links that lead in a circle."""
    return Path(os.path.realpath(path))


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends well, and leaves no trace if not."""
    if Path(path).exists() and not Path(path).is_file():
        # A pipe or device must not be replaced; for a folder, this gives the natural error.
        with Path(path).open("wb") as file:
            yield file
        return
    target = real_path(path)
    draft = target.with_name(f".streameval-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        draft.unlink(missing_ok=True)
