"""Stores that ignore fsspec's `autocommit`. Arrow's wrapper is the one behind hdfs://."""

import errno
import os
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.arrow import ArrowFSWrapper

from naon.corpus import files
from naon.jobs.formats import Format
from outputs import ids, visible_files

arrow = pytest.importorskip("pyarrow.fs")


class Disk(ArrowFSWrapper):
    def __init__(self, **options):
        super().__init__(arrow.LocalFileSystem(), **options)


@pytest.fixture
def store(tmp_path):
    """The URL of the working folder."""
    fsspec.register_implementation("arrowdisk", Disk, clobber=True)
    return f"arrowdisk://{tmp_path}"


@pytest.mark.parametrize(
    ("output", "written"),
    [("o/a.jsonl.gz", "o/a.jsonl.gz"), ("o/a[1].parquet", "o/a[1].parquet"), ("o/", "o/in.jsonl")],
)
def test_an_output_is_written_checked_and_leaves_no_parts(naon, corpus, store, output, written):
    corpus(count=9)
    line = f"order {store}/in.jsonl -o {store}/{output} --resume"
    assert naon(line).status == 0
    assert ids(written) == list(range(9))
    assert not [path for path in Path("o").rglob("*") if path.suffix in (".parts", ".partial")]
    assert "9 done earlier" in naon(line).err
    os.truncate(written, 10)
    assert naon(line).status == 0
    assert ids(written) == list(range(9))


def test_an_output_has_its_name_only_once_it_is_whole(naon, corpus, store, monkeypatch):
    corpus(count=9)
    line, seen = f"order in.jsonl -o {store}/o/a.jsonl --resume", []

    def interrupted(format, parts, file):
        file.write(b"{}\n")
        file.flush()
        seen.extend(visible_files("o"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Format, "join", interrupted)
        assert naon(line).status == 1
    assert seen == visible_files("o")
    assert "a.jsonl" not in seen
    assert "9 done earlier" in naon(line).err
    assert ids("o/a.jsonl") == list(range(9))


@pytest.mark.parametrize("says_so", [False, True])
def test_a_store_that_moves_onto_no_file_still_replaces_one(store, monkeypatch, says_so):
    def move(system, source, target):
        if not os.path.exists(target):
            os.rename(source, target)
        elif says_so:
            raise OSError(errno.EEXIST, "it exists")

    monkeypatch.setattr(Disk, "mv", move)
    for data in (b"old", b"new"):
        with files.committing(f"{store}/a") as file:
            file.write(data)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"a": b"new"}


def test_a_store_with_no_move_of_its_own_takes_any_name(tmp_path):
    folder = f"memory://{tmp_path.name}/[a]"
    with files.committing(f"{folder}/[b]") as file:
        file.write(b"whole")
    assert fsspec.filesystem("memory").find(folder) == [f"/{tmp_path.name}/[a]/[b]"]
    assert files.size(f"{folder}/[b]") == 5
    files.remove_folder(folder)
    assert not files.exists(folder)
