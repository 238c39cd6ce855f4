"""Expands paths, globs, folders and URIs into files."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

import pyarrow as pa

from streameval.inputs.errors import InputError
from streameval.inputs.files import PathLike, real_path
from streameval.sources.files.buckets import Bucket
from streameval.sources.files.commit_logs import DELTA_LOG, refuse_table_log
from streameval.sources.files.file import File
from streameval.sources.options import format_of

# A secret key may hold a slash or an at sign, and people paste it unescaped.
_URI = re.compile(
    r"(?P<scheme>[a-z][a-z0-9]+://)(?:(?P<login>[^/@:?]*:[^@]*(?:@[^/?@]*)*|[^/?]*)@)?"
    r"(?P<path>.*?)(?P<query>\?\w[\w.-]*=.*)?",
    re.IGNORECASE | re.DOTALL,
)
_FILE_URI = re.compile(r"file:(?://(?:localhost)?|(?!//))(?P<path>/.*)", re.IGNORECASE | re.DOTALL)
_MARKER = re.compile(r"_SUCCESS|_temporary|_(common_|spark_)?metadata|_(started|committed)_\w+|.*\.crc")
WILDCARD = re.compile(r"[*?\[]")
# The endings of Hadoop's checksums and of its marks for folders.
SIDE_FILES = (".crc", "_$folder$")


def expand(paths: Sequence[PathLike]) -> list[File]:
    """In a stable order. A file that is there twice is refused, since its rows would count twice."""
    files: list[File] = []
    seen: dict[object, str] = {}
    buckets: dict[str, Bucket] = {}
    for path in [without_file_scheme(os.fspath(path)) for path in paths]:
        # The shell's own expansion of `output/*` includes Spark's markers.
        if len(paths) > 1 and is_marker(PurePath(path).name):
            continue
        try:
            found = list(remote_files(path, buckets) if is_remote(path) else _local(path))
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        shown = without_secrets(path)
        if not found and WILDCARD.search(shown):
            raise InputError(f"{shown}: the pattern matches no file")
        if not found:
            raise InputError(f"{shown}: there is no such file, or no data in it")
        for file in found:
            for stored in (file, *file.members):
                _refuse_duplicate(stored, seen)
        files += found
    return files


def local_paths(files: Iterable[File]) -> list[str]:
    return [stored.path for file in files if file.filesystem is None for stored in file.members or [file]]


def would_find(path: PathLike, file: Path) -> bool:
    """Whether a local folder or glob would take in this file, once it is written."""
    pattern = os.path.expanduser(without_file_scheme(os.fspath(path)))  # noqa: PTH111
    root = pattern if Path(pattern).is_dir() else fixed_part(pattern)
    if not real_path(file).is_relative_to(real_path(root)):
        return False
    parts, wanted = real_path(file).relative_to(real_path(root)).parts, PurePath(pattern).relative_to(root).parts
    return is_under(list(parts), list(wanted)) and not any(map(is_hidden, parts))


def natural_order(path: str) -> tuple[str, str]:
    """A sort key that puts part.2 before part.10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path), path


def is_alphabetical(paths: list[str]) -> bool:
    """Whether they are as a shell sorts them, and that misplaces a number. Most locales ignore punctuation."""
    in_a_locale = sorted(paths, key=lambda path: re.sub(r"[\W_]", "", path).lower())
    natural = sorted(paths, key=natural_order)
    return paths in (sorted(paths), in_a_locale) and natural not in (paths, sorted(paths))


def is_remote(path: str) -> bool:
    return bool(_URI.fullmatch(path))


def without_secrets(path: str) -> str:
    """A URI without its credentials and options, or a local path as it is."""
    return f"{uri['scheme']}{uri['path']}" if (uri := _URI.fullmatch(path)) else path


def is_hidden(name: str) -> bool:
    """Whether a file or folder is of those that Spark and Hive write beside the data."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_marker(name: str) -> bool:
    """Whether a file is never data, even if it is named among others."""
    return bool(_MARKER.fullmatch(name))


def _refuse_duplicate(file: File, seen: dict[object, str]) -> None:
    """Adds the file to those that have been `seen`, which maps identities to names."""
    identity: object = file.name
    path = file.name
    if file.filesystem is None and file.path != "-":
        status, path = Path(file.path).stat(), os.path.abspath(file.path)  # noqa: PTH100
        # Some network file systems number no inodes.
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file.path)
    if seen.get(identity) == file.name:
        raise InputError(f"{file.name} is given twice, so its rows would count twice")
    if identity in seen:
        raise InputError(f"{file.name} is given twice, also as {seen[identity]}, so its rows would count twice")
    uncompressed = "uncompressed", path.rpartition(".")[0] if format_of(path).compression else path
    if uncompressed in seen:
        raise InputError(
            f"{seen[uncompressed]} and {file.name} differ only in compression, so their rows would count twice; "
            "name one of them with a glob, or if their rows differ, rename one"
        )
    seen[identity] = seen[uncompressed] = file.name


def without_file_scheme(path: str) -> str:
    if not (uri := _FILE_URI.fullmatch(path)):
        return path
    from urllib.request import url2pathname

    # A question mark here is a wildcard, and must not be taken for the start of a query.
    return url2pathname(uri["path"].replace("?", "%3F").replace("#", "%23"))


def _is_named_as_part(path: str) -> bool:
    return PurePath(path).name.startswith("part-")


def _local(path: str) -> Iterator[File]:
    if path == "-":
        yield File("standard input", path, None)
        return
    path = os.path.expanduser(path)  # noqa: PTH111
    if not path or not (os.path.lexists(path) or WILDCARD.search(path)):
        raise InputError(f"{path or repr(path)}: there is no such file")
    if os.path.lexists(path) and not Path(path).is_dir():
        size = Path(path).stat().st_size
        yield File(path, path, size if Path(path).is_file() else None, is_part=_is_named_as_part(path))
        return
    if _is_delta_table(path):
        yield _delta_table(path, path, [File(name, name, Path(name).stat().st_size) for name in _walk(path)])
        return
    if Path(path).is_dir():
        root, matched = path, [path]
    else:
        root, matched = fixed_part(path), glob.glob(path, recursive=True)  # noqa: PTH207
    below = {found for match in matched for found in _walk(match)}
    for name in _data_files(below, root, path):
        yield File(name, name, Path(name).stat().st_size, is_part=True)


def _is_delta_table(path: str) -> bool:
    return Path(path, DELTA_LOG).is_dir() and any(Path(path, DELTA_LOG).iterdir())


def _delta_table(name: str, path: str, members: Sequence[File]) -> File:
    size = sum(member.size or 0 for member in members)
    return File(name, path, size, members[0].filesystem, members=tuple(members))


def _walk(path: str) -> Iterator[str]:
    if Path(path).is_dir():
        with os.scandir(path) as entries:
            for entry in entries:
                yield from _walk(entry.path)
    else:
        yield path


def remote_files(path: str, buckets: dict[str, Bucket]) -> list[File]:
    """`buckets` holds those already opened, so that many URIs share a connection and what it has learned."""
    uri = _URI.fullmatch(path)
    assert uri is not None
    scheme, pattern = uri["scheme"].lower(), uri["path"].rstrip("/")
    if scheme not in ("s3://", "gs://", "gcs://"):
        raise InputError(f"{scheme}{pattern}: only local paths, file:///, s3:// and gs:// can be read")
    if not fixed_part(pattern):
        raise InputError(f"{scheme}{pattern}: name one bucket, without wildcards")
    login = ":".join(quote(unquote(part), safe="") for part in uri["login"].split(":", 1)) + "@" if uri["login"] else ""
    address = f"{scheme}{login}{pattern.split('/')[0]}/{uri['query'] or ''}"
    try:
        if address not in buckets:
            buckets[address] = Bucket(scheme, address)
        return _objects(buckets[address], pattern, asks_for_folder=uri["path"].endswith("/"))
    except (OSError, pa.ArrowException) as error:
        reason = str(error).replace(address, scheme + pattern).replace(login, "")
        raise InputError(f"{scheme}{pattern}: {reason}") from None


def _objects(bucket: Bucket, pattern: str, asks_for_folder: bool) -> list[File]:
    """As on a disk, an object or folder of exactly this name wins over its reading as a glob."""
    size = bucket.size_of(pattern)
    named = [] if size is None else [File(bucket.scheme + pattern, pattern, size, bucket, _is_named_as_part(pattern))]
    # Some tools mark a folder with an empty object of its name.
    if size and not asks_for_folder:
        return named
    root, sizes = pattern, bucket.sizes_below(pattern)
    if any(path.startswith(f"{pattern}/{DELTA_LOG}/") for path in sizes):
        members = [File(bucket.scheme + path, path, size, bucket) for path, size in sizes.items()]
        return [_delta_table(bucket.scheme + pattern, pattern, members)]
    if not sizes and not named and WILDCARD.search(pattern):
        root = fixed_part(pattern)
        below = bucket.sizes_below(root)
        sizes = {path: size for path, size in below.items() if is_under(path.split("/"), pattern.split("/"))}
    paths = _data_files(sizes, root, pattern)
    return [File(bucket.scheme + path, path, sizes[path], bucket, is_part=True) for path in paths] or named


def fixed_part(pattern: str) -> str:
    """The folder above the first wildcard."""
    wildcard = WILDCARD.search(pattern)
    return os.path.dirname(pattern[: wildcard.start()]) if wildcard else pattern  # noqa: PTH120


def is_under(parts: list[str], pattern: list[str]) -> bool:
    """Whether a path, or a folder above it, matches a glob."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return is_under(parts, pattern[1:]) or is_under(parts[1:], pattern)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and is_under(parts[1:], pattern[1:])


def _data_files(paths: Iterable[str], root: str, pattern: str) -> Iterator[str]:
    """Leaves out what Spark and Hive write beside the data: names with a leading dot or underscore not asked for."""
    depth = len(PurePath(root).parts)
    asked = [part for part in PurePath(pattern).parts[depth:] if part.startswith((".", "_"))]
    for path in sorted(paths, key=natural_order):
        parts = PurePath(path).parts[depth:]
        refuse_table_log(root, parts)
        hidden = filter(is_hidden, parts)
        wanted = all(any(fnmatch.fnmatchcase(part, name) for name in asked) for part in hidden)
        if wanted and not path.endswith(SIDE_FILES):
            yield path
