"""Paths, folders and globs → the files to read."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from naon.corpus import files
from naon.corpus.compression import codec_for, format_suffix
from naon.errors import NaonError

FORMATS = {
    **dict.fromkeys((".jsonl", ".json", ".ndjson"), "json"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    ".csv": "csv",
    ".txt": "text",
}


@dataclass(frozen=True)
class Source:
    path: str
    name: str
    """The path below the folder that all the inputs share."""
    size: int | None
    """None for a stream."""
    version: str = ""
    """Changes when the file does: its time or its ETag."""

    @property
    def identity(self) -> object:
        return files.identity(0 if self.path == "-" else self.path)


_Found = tuple[str, int | None, str]


def find_sources(
    inputs: Sequence[str], warn: Callable[[str], None], outputs: Sequence[str] = ()
) -> list[Source]:
    """Inputs stay in the order given, and the files of each are sorted.

    A folder or a glob leaves out `outputs`, which are what an earlier run wrote inside it.
    """
    found: list[_Found] = []
    roots = []
    for given in inputs:
        if files.is_stream(given):
            found.append((given, None, ""))
            continue
        root, matches = _expand(given, warn)
        roots.append(_absolute(root))
        if matches[0][0] != given:
            inner = [f"{out}/" for out in outputs if out.startswith(files.canonical(root) + "/")]
            if inner:
                ours = tuple(inner)
                matches = [m for m in matches if not f"{files.canonical(m[0])}/".startswith(ours)]
        found += matches
    shared = posixpath.commonpath(roots or ["/"])
    return [
        Source(path, "stdin" if size is None else _below(shared, path), size, version)
        for path, size, version in found
    ]


def _absolute(path: str) -> str:
    if files.is_remote(path):
        return "/" + path.partition("://")[2]
    return os.path.abspath(files.local(path)).replace(os.sep, "/")


def _below(root: str, path: str) -> str:
    return posixpath.relpath(_absolute(path), root)


def _expand(given: str, warn: Callable[[str], None]) -> tuple[str, list[_Found]]:
    """The folder that `given` starts from, and its files."""
    if files.exists(given) and not files.is_folder(given):
        return posixpath.dirname(given) or ".", [_describe(given)]
    if files.is_folder(given):
        root, folders, found = given, [given], {}
    else:
        steps = takewhile(lambda step: not glob.has_magic(step), given.split("/"))
        root, matches = "/".join(steps) or ".", _glob(given)
        if not matches:
            raise NaonError(f"{given}: no such file or folder; check the path")
        folders = [path for path, entry in matches.items() if entry is None]
        found = {path: entry for path, entry in matches.items() if entry}
    inside = [entry for folder in folders for entry in _walk(folder)]
    others = sorted(entry[0] for entry in inside if not _is_data(entry[0]))
    found |= {entry[0]: entry for entry in inside if _is_data(entry[0])}
    if not found:
        raise NaonError(f"{given} holds no {', '.join(FORMATS)} file; name the files themselves")
    if others:
        warn(f"passing over {len(others)} in {given} with no known suffix, such as {others[0]}")
    return root, sorted(found.values())


def _is_data(path: str) -> bool:
    return format_suffix(path) in FORMATS or codec_for(path) is not None


def _describe(path: str) -> _Found:
    if files.is_remote(path):
        with files.storage(path) as (system, inner):
            return _from_listing(path, system.info(inner))
    with files.explained(path):
        status = os.stat(files.local(path))
    return path, status.st_size, str(status.st_mtime_ns)


def _from_listing(path: str, info: dict) -> _Found:
    marks = (info.get(key) for key in ("ETag", "etag", "mtime", "last_modified"))
    return path, info.get("size") or 0, str(next(filter(None, marks), ""))


def _glob(pattern: str) -> dict[str, _Found | None]:
    """Each match, with None for a folder. A run's own state is never a match."""
    if not glob.has_magic(pattern):
        return {}
    matches: dict[str, _Found | None]
    if files.is_remote(pattern):
        scheme = pattern.partition("://")[0]
        with files.storage(pattern) as (system, inner):
            listing = {f"{scheme}://{k}": v for k, v in system.glob(inner, detail=True).items()}
        matches = {
            path: _from_listing(path, info) if info["type"] == "file" else None
            for path, info in listing.items()
        }
    else:
        paths = glob.glob(files.local(pattern), recursive=True)
        matches = {path: None if os.path.isdir(path) else _describe(path) for path in paths}
    return {path: entry for path, entry in matches.items() if not _is_state(path)}


def _is_state(path: str) -> bool:
    return path.endswith((".resume", ".resume.parts")) or "/.naon/" in path


def _walk(folder: str) -> Iterator[_Found]:
    """The files below a folder, less the hidden ones and the markers that Spark leaves."""

    def shown(name: str) -> bool:
        return not (name.startswith(".") or name in ("_SUCCESS", "_temporary") or _is_state(name))

    if files.is_remote(folder):
        with files.storage(folder) as (system, inner):
            listing = system.find(inner, detail=True)
        for path, info in listing.items():
            below = posixpath.relpath(path, inner)
            if all(map(shown, below.split("/"))) and not path.endswith("/"):
                yield _from_listing(posixpath.join(folder, below), info)
        return
    with files.explained(folder):
        entries = [entry for entry in os.scandir(files.local(folder)) if shown(entry.name)]
    for entry in entries:
        if not entry.is_dir():
            yield _describe(entry.path)
        # A link to a folder above would never end.
        elif not f"{os.path.realpath(folder)}/".startswith(f"{os.path.realpath(entry.path)}/"):
            yield from _walk(entry.path)
