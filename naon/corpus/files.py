"""Files on this machine or, by URL, in any storage that fsspec reaches."""

import errno
import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from naon.errors import NaonError
from naon.extras import require
from naon.storage.atomic import replacing

STANDARD_INPUT = "-"
# Any store accepts a transaction, and many ignore it. These are known to heed it.
_COMMITTING_PACKAGES = ("s3fs", "gcsfs")


def is_remote(path: str) -> bool:
    return "://" in path and not path.startswith("file://")


def local(path: str) -> str:
    return path.removeprefix("file://")


def canonical(path: str) -> str:
    """One spelling for a place, whatever the working folder and the links on the way."""
    return path.rstrip("/") if is_remote(path) else os.path.realpath(local(path))


def is_stream(path: str) -> bool:
    """Whether it is standard input, a pipe or a device, which can be used only once."""
    if path == STANDARD_INPUT:
        return True
    here = local(path)
    return os.path.exists(here) and not (os.path.isfile(here) or os.path.isdir(here))


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turns a failure to reach `path` into one line that names it."""
    try:
        yield
    except (NaonError, BrokenPipeError):
        raise
    except Exception as error:
        # Each storage's client has exceptions of its own.
        if not isinstance(error, OSError) and not is_remote(path):
            raise
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if isinstance(error, FileNotFoundError):
            reason = "no such file or folder; check the path"
        elif isinstance(error, FileExistsError):
            reason = "a folder is needed, and this is a file; choose another path"
        elif getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            reason += "; make room, then rerun, with --resume if you gave -o"
        raise NaonError(f"{path}: {reason}") from error


@contextmanager
def storage(path: str) -> Iterator[tuple[Any, str]]:
    """The fsspec file system that holds `path`, and the path inside it."""
    import fsspec

    with explained(path):
        if not is_remote(path):
            yield fsspec.filesystem("file"), os.path.abspath(local(path))
            return
        if path.startswith(("s3://", "s3a://")):
            require("s3fs", "s3")
        # Other runs write beside this one, so a remembered listing would be wrong.
        yield fsspec.url_to_fs(path, use_listings_cache=False)


def exists(path: str) -> bool:
    with storage(path) as (system, inner):
        return system.exists(inner)


def is_folder(path: str) -> bool:
    with storage(path) as (system, inner):
        return system.isdir(inner)


def size(path: str) -> int | None:
    """None if there is no such file."""
    with storage(path) as (system, inner), suppress(FileNotFoundError):
        return system.size(inner)
    return None


def hidden_beside(path: str, suffix: str) -> str:
    """A name in the same folder that no reader of the folder takes for data."""
    rules = posixpath if is_remote(path) else os.path
    folder, name = rules.split(canonical(path))
    return rules.join(folder, f".{name}{suffix}")


def open_bytes(path: str, read_ahead: int | None = None) -> BinaryIO:
    """Without `read_ahead`, a remote store fetches as much more than is read as it likes."""
    with explained(path):
        if path == STANDARD_INPUT:
            return open(0, "rb", closefd=False)
        if not is_remote(path):
            return open(local(path), "rb")
    with storage(path) as (system, inner):
        return system.open(inner, "rb", block_size=read_ahead)


def remove(path: str) -> None:
    with storage(path) as (system, inner), suppress(FileNotFoundError):
        system.rm_file(inner)


def remove_folder(path: str) -> None:
    with storage(path) as (system, inner), suppress(FileNotFoundError):
        if is_remote(path):
            # `rm` would read brackets in the name as a glob.
            for name in system.find(inner):
                system.rm_file(name)
            # Object stores have no folders of their own, and others do.
            if system.isdir(inner):
                for name in sorted({inner, *system.find(inner, withdirs=True)}, reverse=True):
                    system.rmdir(name)
        else:
            system.rm(inner, recursive=True)


def make_parent(path: str) -> None:
    if not is_remote(path):
        with explained(os.path.dirname(path)):
            Path(local(path)).parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def committing(path: str) -> Iterator[BinaryIO]:
    """A file to write, which appears at `path`, whole, when the block ends without error."""
    if not is_remote(path):
        make_parent(path)
        with explained(path), replacing(Path(local(path))) as partial, partial.open("wb") as file:
            yield file
        return
    with storage(path) as (system, inner):
        if type(system).__module__.partition(".")[0] in _COMMITTING_PACKAGES:
            with system.transaction, system.open(inner, "wb") as file:
                yield file
            return
        folder, name = posixpath.split(inner)
        hidden = posixpath.join(folder, f".{name}.partial")
        system.makedirs(folder, exist_ok=True)
        try:
            with system.open(hidden, "wb") as file:
                yield file
            _move(system, hidden, inner)
        finally:
            with suppress(Exception):
                system.rm_file(hidden)


def _move(system: Any, source: str, target: str) -> None:
    from fsspec import AbstractFileSystem

    if type(system).mv is AbstractFileSystem.mv:
        # That `mv` copies too, but would read brackets in the name as a glob.
        system.cp_file(source, target)
        return
    try:
        system.mv(source, target)
    except OSError as error:
        if error.errno != errno.EEXIST:
            raise
    # SMB won't move onto a file, and WebHDFS doesn't even say so.
    if system.exists(source):
        system.rm_file(target)
        system.mv(source, target)


def identity(file: str | int) -> object:
    """Equal for two names of one file; None for a pipe or a device."""
    with suppress(OSError):
        status = os.stat(local(file) if isinstance(file, str) else file)
        return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
    return canonical(file) if isinstance(file, str) else None
