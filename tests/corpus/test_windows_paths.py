"""Windows' rules for paths, from `ntpath`, over a list of files that stands for its disks."""

import fnmatch
import glob
import ntpath
from types import SimpleNamespace

import pytest

from naon.corpus import compression, files, sources

DISK = [r"C:\data\x.jsonl", r"C:\data\out\x.jsonl", r"C:\data\out\.naon\0.jsonl"]
DISK += [r"C:\data\outer\y.csv", r"D:\x.jsonl", r"\\host\share\z.jsonl"]


def absolute(path):
    return ntpath.normpath(ntpath.join("C:\\data", path))


def is_folder(path):
    start = ntpath.normcase(absolute(path)).rstrip("\\") + "\\"
    return any(name.lower().startswith(start) for name in DISK)


def scan(folder):
    start = absolute(folder).rstrip("\\") + "\\"
    below = (name[len(start) :] for name in DISK if name.lower().startswith(start.lower()))
    for name in {each.partition("\\")[0] for each in below}:
        path = ntpath.join(folder, name)
        yield SimpleNamespace(name=name, path=path, is_dir=lambda path=path: is_folder(path))


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    disk = {"abspath": absolute, "realpath": absolute, "isdir": is_folder}
    system = SimpleNamespace(
        path=SimpleNamespace(**vars(ntpath) | disk),
        sep="\\",
        scandir=scan,
        stat=lambda _: SimpleNamespace(st_size=1, st_mtime_ns=1),
    )
    for module in (compression, files, sources):
        monkeypatch.setattr(module, "os", system)
    monkeypatch.setattr(files, "is_stream", lambda _: False)
    monkeypatch.setattr(files, "is_folder", is_folder)
    monkeypatch.setattr(
        files, "exists", lambda path: absolute(path).lower() in map(str.lower, DISK)
    )
    monkeypatch.setattr(glob, "glob", lambda pattern, recursive: fnmatch.filter(DISK, pattern))


def names(inputs, outputs=()):
    found = sources.find_sources(inputs, print, [files.canonical(path) for path in outputs])
    return [source.name for source in found]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ([r"C:\data\x.jsonl"], ["x.jsonl"]),
        ([r"D:\x.jsonl"], ["x.jsonl"]),
        ([r"..\data\outer\y.csv"], ["y.csv"]),
        ([r"C:\data\o*\*.jsonl"], ["out/x.jsonl"]),
        ([r"c:\DATA\x.jsonl", "outer"], ["x.jsonl", "outer/y.csv"]),
        (["x.jsonl", r"D:\x.jsonl"], ["C/data/x.jsonl", "D/x.jsonl"]),
        ([r"\\host\share\z.jsonl", r"D:\x.jsonl"], ["host/share/z.jsonl", "D/x.jsonl"]),
    ],
)
def test_no_name_leads_out_of_the_output_folder(inputs, expected):
    assert names(inputs) == expected


@pytest.mark.parametrize("output", ["out\\", r"c:\Data\OUT", "C:/data/out/"])
def test_an_output_folder_inside_the_input_is_not_read(output):
    assert names([r"C:\data"], [output]) == ["outer/y.csv", "x.jsonl"]
