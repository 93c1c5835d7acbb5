"""Windows' rules for paths, from `ntpath`, over a list of files that stands for its disks."""

import fnmatch
import glob
import ntpath
from types import SimpleNamespace

import pytest

from naon.corpus import compression, files, sources
from naon.engine import Engine
from naon.jobs import planning
from naon.jobs.job import Job
from naon.tasks.score import ScoreTask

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
    for module in (compression, files, sources, planning):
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


@pytest.mark.parametrize("output", ["new\\", "out", "D:\\new\\", "\\\\host\\share\\new\\"])
@pytest.mark.parametrize(
    "inputs", [[r"C:\data\x.jsonl"], [r"..\data\outer"], [r"D:\x.jsonl", r"\\host\share\z.jsonl"]]
)
def test_all_that_a_job_writes_lies_in_its_folders(monkeypatch, inputs, output):
    monkeypatch.setattr(planning, "_check_clashes", lambda *_: None)
    job = Job(ScoreTask(), inputs, Engine(), output=output, rejects="low\\")
    plan = planning.make_plan(job, print)
    assert len(plan.pieces) == len(inputs)
    for piece in plan.pieces:
        lock = files.hidden_beside(piece.state, ".lock")
        for path in (piece.output, piece.state, piece.spool, plan.state, lock):
            assert absolute(path).startswith(absolute(output) + "\\")
        assert absolute(piece.rejects).startswith("C:\\data\\low\\")


def test_backslashes_in_a_remote_name_do_not_lead_out(monkeypatch):
    listing = [sources.Source("s3://b/in/..\\..\\..\\x.jsonl", "", 1)]
    monkeypatch.setattr(sources, "_expand", lambda *_: ("s3://b/in", listing))
    assert ntpath.dirname(absolute(names(["s3://b/in"])[0])) == "C:\\data"
