"""Paths, folders and globs → the files to read."""

import glob
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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
    found, roots = [], []
    for given in inputs:
        if files.is_stream(given):
            found.append(Source(given, "stdin", None))
            continue
        root, matches = _expand(given, warn, markdown, pdf)
        roots.append(map(os.path.normcase, _steps(root)))
        if matches[0].path != given:
            ours = [out for out in outputs if _is_within(out, root) and not _is_within(root, out)]
            matches = [m for m in matches if not any(_is_within(m.path, out) for out in ours)]
        found += matches
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*roots, strict=False))))
    return [replace(each, name=each.name or "/".join(_steps(each.path)[shared:])) for each in found]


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
) -> tuple[str, list[Source]]:
    """The folder that `given` starts from, and its files, which have no names yet."""
    root, named, folders = given, {}, [given]
    if not files.is_folder(given):
        if files.exists(given):
            return os.path.dirname(given) or ".", [_describe(given)]
        globbed = _glob(given) if glob.has_magic(given) else ()
        matches = {path: file for path, file in globbed if not _is_state(path)}
        if not matches:
            raise NaonError(f"{given}: no such file or folder; check the path")
        named = {path: file for path, file in matches.items() if file}
        folders = [path for path in matches if path not in named]
        while glob.has_magic(root) and root != os.path.dirname(root):
            root = os.path.dirname(root) or "."
    inside = {file.path: file for folder in folders for file in _walk(folder)}
    others = [path for path in inside if not _is_data(path, markdown, pdf)]
    found = named | {path: inside[path] for path in inside.keys() - others}
    pages = any(format_suffix(path) in MARKDOWN for path in others)
    advice = "for Markdown, add --format markdown" if pages else "name the files themselves"
    if not found:
        suffixes = ", ".join(MARKDOWN if markdown else FORMATS)
        raise NaonError(f"{given} holds no {suffixes} file; {advice}")
    if others and not markdown:
        warn(f"passing over {len(others)} of the files in {given}, such as {min(others)}; {advice}")
    return root, [found[path] for path in sorted(found)]


def _is_data(path: str, markdown: bool, pdf: bool) -> bool:
    suffix = format_suffix(path)
    if markdown:
        return suffix in MARKDOWN
    return suffix in FORMATS or codec_for(path) is not None or (pdf and suffix == ".pdf")


def _describe(path: str, listed: dict | None = None) -> Source:
    """`listed` is what a remote store's listing said of the file, which saves a request."""
    if not files.is_remote(path):
        with files.explained(path):
            status = os.stat(files.local(path))
        return Source(path, "", status.st_size, str(status.st_mtime_ns))
    if listed is None:
        with files.storage(path) as (system, inner):
            listed = system.info(inner)
    marks = (listed.get(key) for key in ("ETag", "etag", "mtime", "last_modified"))
    return Source(path, "", listed.get("size") or 0, str(next(filter(None, marks), "")))


def _glob(pattern: str) -> Iterator[tuple[str, Source | None]]:
    """Each match, with None for a folder."""
    if not files.is_remote(pattern):
        for path in glob.glob(files.local(pattern), recursive=True):
            yield path, None if os.path.isdir(path) else _describe(path)
        return
    with files.storage(pattern) as (system, inner):
        listing = system.glob(inner, detail=True)
    for below, info in listing.items():
        path = f"{pattern.partition('://')[0]}://{below}"
        yield path, _describe(path, info) if info["type"] == "file" else None


def _is_state(path: str) -> bool:
    """Whether it is part of a run's own state, which is never an input."""
    steps = path.replace(os.sep, "/").split("/")
    return path.endswith((".resume", ".resume.parts")) or ".naon" in steps[:-1]


def _walk(folder: str) -> Iterator[Source]:
    """The files below a folder, less the hidden ones and the markers that Spark leaves."""

    def shown(name: str) -> bool:
        return not (name.startswith(".") or name in ("_SUCCESS", "_temporary") or _is_state(name))

    if files.is_remote(folder):
        with files.storage(folder) as (system, inner):
            listing = system.find(inner, detail=True)
        for path, info in listing.items():
            below = posixpath.relpath(path, inner)
            if all(map(shown, below.split("/"))) and not path.endswith("/"):
                yield _describe(posixpath.join(folder, below), info)
        return
    with files.explained(folder):
        entries = [entry for entry in os.scandir(files.local(folder)) if shown(entry.name)]
    for entry in entries:
        if not entry.is_dir():
            yield _describe(entry.path)
        # A link to a folder above would never end.
        elif not _is_within(folder, entry.path):
            yield from _walk(entry.path)
