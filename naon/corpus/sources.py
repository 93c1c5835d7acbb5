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
# A folder's Markdown is read only when asked for, since data sets come with a README.
MARKDOWN = (".md", ".markdown", ".mdx", ".qmd", ".rmd", ".mdown", ".mkd")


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
    inputs: Sequence[str],
    warn: Callable[[str], None],
    outputs: Sequence[str] = (),
    markdown: bool = False,
    pdf: bool = False,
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
        root, matches = _expand(given, warn, markdown, pdf)
        roots.append(_steps(root))
        if matches[0][0] != given:
            ours = [out for out in outputs if _is_within(out, root) and not _is_within(root, out)]
            matches = [m for m in matches if not any(_is_within(m[0], out) for out in ours)]
        found += matches
    levels = zip(*roots, strict=False)
    shared = len(list(takewhile(lambda names: len(set(map(os.path.normcase, names))) == 1, levels)))
    return [
        Source(path, "stdin" if size is None else "/".join(_steps(path)[shared:]), size, version)
        for path, size, version in found
    ]


def _steps(path: str) -> list[str]:
    """The names on the way to a file, from its bucket or drive. None can lead out of a folder."""
    if files.is_remote(path):
        whole = posixpath.normpath("/" + path.partition("://")[2])
        # On Windows a key's backslashes would be steps of their own.
        whole = whole.replace("\\", "%5C") if os.sep == "\\" else whole
    else:
        drive, rest = os.path.splitdrive(os.path.abspath(files.local(path)))
        whole = (drive.replace(":", "").replace("?", "") + rest).replace(os.sep, "/")
    return [step for step in whole.split("/") if step not in ("", ".")]


def _is_within(path: str, folder: str) -> bool:
    """Whether it is `folder` or lies below it, however the two are spelled."""
    inner, outer = (
        os.path.normcase(files.canonical(p).rstrip(os.sep) + "/") for p in (path, folder)
    )
    return inner.startswith(outer)


def _expand(
    given: str, warn: Callable[[str], None], markdown: bool, pdf: bool
) -> tuple[str, list[_Found]]:
    """The folder that `given` starts from, and its files."""
    if files.exists(given) and not files.is_folder(given):
        return os.path.dirname(given) or ".", [_describe(given)]
    if files.is_folder(given):
        root, folders, found = given, [given], {}
    else:
        root, matches = given, _glob(given)
        while glob.has_magic(root) and root != os.path.dirname(root):
            root = os.path.dirname(root) or "."
        if not matches:
            raise NaonError(f"{given}: no such file or folder; check the path")
        folders = [path for path, entry in matches.items() if entry is None]
        found = {path: entry for path, entry in matches.items() if entry}
    inside = [entry for folder in folders for entry in _walk(folder)]
    others = sorted(entry[0] for entry in inside if not _is_data(entry[0], markdown, pdf))
    found |= {entry[0]: entry for entry in inside if _is_data(entry[0], markdown, pdf)}
    pages = any(_is_data(path, markdown=True) for path in others)
    advice = "for Markdown, add --format markdown" if pages else "name the files themselves"
    if not found:
        suffixes = ", ".join(MARKDOWN if markdown else FORMATS)
        raise NaonError(f"{given} holds no {suffixes} file; {advice}")
    if others and not markdown:
        warn(f"passing over {len(others)} of the files in {given}, such as {others[0]}; {advice}")
    return root, sorted(found.values())


def _is_data(path: str, markdown: bool, pdf: bool = False) -> bool:
    if markdown:
        return format_suffix(path) in MARKDOWN
    suffix = format_suffix(path)
    return suffix in FORMATS or codec_for(path) is not None or (pdf and suffix == ".pdf")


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
    return path.endswith((".resume", ".resume.parts")) or "/.naon/" in "/" + path.replace(
        os.sep, "/"
    )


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
        elif not _is_within(folder, entry.path):
            yield from _walk(entry.path)
