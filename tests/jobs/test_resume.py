import gzip
import os
import resource
import shutil
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naon.backends.local.backend import LocalBackend
from naon.backends.protocol import BatchError
from naon.engine import Engine
from naon.jobs.state import Checkpoint, State, locked
from naon.manifest import Manifest
from outputs import ids, load, visible_files, without_warnings

SPLIT = "score in.jsonl --min-score 0.5 --resume"


class Crash(BaseException):
    """Passes every handler, as `kill -9` does."""


def wait_for_growth(path, size, process):
    while not (os.path.exists(path) and os.path.getsize(path) > size):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    return os.path.getsize(path)


@pytest.mark.slow
def test_three_kills_and_two_signals_lose_and_repeat_nothing(spawn, corpus):
    corpus(count=6000)
    line = f"{SPLIT} -o out.jsonl.gz --rejects low.jsonl --workers 1"
    size = 0
    for sent in [signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGKILL]:
        # A shell that starts the tests in the background has them ignore SIGINT.
        process = spawn(line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        size = wait_for_growth("out.jsonl.gz", size + 1000, process)
        process.send_signal(sent)
        if sent == signal.SIGKILL:
            assert process.wait() == -signal.SIGKILL
        else:
            assert process.wait() == 1
            assert without_warnings(process.stderr.read().decode()).splitlines() == [
                "error: interrupted; the same command with --resume finishes the job"
            ]
    process = spawn(line)
    assert process.wait() == 0
    assert b"done earlier" in process.stderr.read()
    kept, low = ids("out.jsonl.gz"), ids("low.jsonl")
    assert (kept, low) == (sorted(kept), sorted(low))
    assert sorted(kept + low) == list(range(6000))


@settings(max_examples=25)
@given(st.sampled_from(["jsonl", "jsonl.gz", "jsonl.zst"]), st.data())
def test_a_cut_at_any_point_resumes_to_the_same_records(naon, corpus, suffix, data):
    corpus(count=100)
    line = f"{SPLIT} -o out.{suffix} --rejects low.{suffix}"
    assert naon(line).status == 0
    for path in data.draw(st.sets(st.sampled_from([f"out.{suffix}", f"low.{suffix}"]), min_size=1)):
        os.truncate(path, data.draw(st.integers(0, 1000)) * os.path.getsize(path) // 1000)
    run = naon(line)
    assert "50 dropped" in run.err
    assert ids(f"out.{suffix}") == list(range(0, 100, 2))
    assert ids(f"low.{suffix}") == list(range(1, 100, 2))


@contextmanager
def crash_at(step):
    """Crash just before the file system's `step`-th rename or removal, and do none after it."""
    steps = iter(range(step))

    def counted(real):
        def call(*arguments, **options):
            if next(steps, None) is None:
                raise Crash
            return real(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", counted(Path.replace))
        patch.setattr(os, "unlink", counted(os.unlink))
        yield


@pytest.mark.parametrize(
    ("output", "rejects", "written"),
    [
        ("o/out.jsonl", "o/low.jsonl.xz", ["o/out.jsonl", "o/low.jsonl.xz"]),
        ("o/out.parquet", "o/low.jsonl", ["o/out.parquet", "o/low.jsonl"]),
        ("o/out/", "o/low/", ["o/out/in.jsonl", "o/low/in.jsonl"]),
    ],
)
def test_a_crash_at_every_step_resumes_to_the_same_records(
    naon, corpus, monkeypatch, output, rejects, written
):
    if output.endswith("parquet"):
        pytest.importorskip("pyarrow")
    monkeypatch.setattr("naon.jobs.pieces.PART_SECONDS", 0)
    corpus(count=30)
    line = f"{SPLIT} -o {output} --rejects {rejects}"
    for step in range(100):
        shutil.rmtree("o", ignore_errors=True)
        try:
            with crash_at(step):
                naon(line)
            break
        except Crash:
            if not output.endswith("jsonl") and os.path.exists(written[0]):
                assert ids(written[0]) == list(range(0, 30, 2))
        assert naon(line).status == 0
        assert ids(*written) == [*range(0, 30, 2), *range(1, 30, 2)]
    assert 5 < step < 99


def set_aside():
    return b"".join(path.read_bytes() for path in Path().rglob(".*.aside-*"))


@pytest.mark.parametrize("tail", [b'{"id": 6', b'{"mine": 1}\n'])
def test_what_follows_the_checkpoint_of_an_unfinished_job_is_set_aside(naon, corpus, tail):
    corpus(count=5)
    with open("in.jsonl", "a") as file:
        file.write('{"id": 5}\n')
    naon("order in.jsonl -o out.jsonl --on-error stop")
    with open("out.jsonl", "ab") as file:
        file.write(tail)
    assert "kept in " in naon("order in.jsonl -o out.jsonl --resume").stderr
    assert (ids("out.jsonl"), set_aside()) == (list(range(6)), tail)


EDITS = {
    "add": lambda lines: [*lines, b'{"mine": 1}\n'],
    "remove the first": lambda lines: lines[1:],
    "remove a late one": lambda lines: [*lines[:-2], lines[-1]],
    "shorten the last": lambda lines: [*lines[:-1], b'{"mine": 1}\n'],
    "replace all": lambda lines: [b'{"mine": 1}\n'],
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("count", [5, 100])
@pytest.mark.parametrize("path", ["out.jsonl", "out.jsonl.gz", "out.txt", "out/in.jsonl"])
def test_resume_leaves_a_finished_output_as_its_user_edited_it(naon, corpus, path, count, edit):
    corpus(count=count)
    line = f"order in.jsonl -o {path.removesuffix('in.jsonl')} --resume"
    naon(line)
    unpack, pack = (gzip.decompress, gzip.compress) if path.endswith("gz") else (bytes, bytes)
    edited = pack(b"".join(EDITS[edit](unpack(Path(path).read_bytes()).splitlines(True))))
    Path(path).write_bytes(edited)
    for _ in range(2):
        run = naon(line)
        assert Path(path).read_bytes() == edited
        assert (run.status, edit) == (0, "add") or (run.status, "was changed" in run.err) == (1, 1)


@pytest.mark.parametrize("mine", ["low.parquet", "page.html"])
def test_a_file_that_took_an_unfinished_jobs_place_is_set_aside(naon, corpus, mine):
    corpus(count=5)
    with open("in.jsonl", "a") as file:
        file.write('{"id": 5}\n')
    line = f"{SPLIT} -o out.jsonl --rejects low.parquet --report page.html"
    naon(f"{line} --on-error stop")
    Path(mine).write_text("mine")
    assert [naon(line).status, naon(line).status] == [3, 3]
    assert set_aside() == b"mine"


def test_starting_afresh_without_the_output_sets_the_rejects_aside(naon, corpus):
    corpus(count=5)
    naon(line := f"{SPLIT} -o out.jsonl --rejects low.jsonl")
    os.remove("out.jsonl")
    Path("low.jsonl").write_text("mine")
    assert (naon(line).status, set_aside()) == (0, b"mine")


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_a_broken_back_end_stops_the_job_resumably(naon, corpus, monkeypatch, output):
    corpus(count=200)
    run, batches = LocalBackend._run, iter(range(3))

    def sticky(backend, batch):
        if next(batches, None) is None:
            raise BatchError("CUDA error: an illegal memory access was encountered")
        return run(backend, batch)

    with monkeypatch.context() as patch:
        patch.setattr(LocalBackend, "_run", sticky)
        stopped = naon(line := f"order in.jsonl -o {output} --resume")
    assert (stopped.status, stopped.err.count("\n")) == (1, 1)
    assert "illegal memory" in stopped.err and "--resume" in stopped.err
    resumed = naon(line)
    assert (resumed.status, "done earlier), 0 errors" in resumed.err) == (0, True)
    assert ids(output) == list(range(200))


def test_a_full_disk_stops_cleanly_and_resumes(naon, corpus):
    corpus(count=600)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        run = naon("order in.jsonl -o out.jsonl")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "--resume" in run.err
    done = len(load("out.jsonl"))
    assert f"({done} done earlier)" in naon("order in.jsonl -o out.jsonl --resume").err
    assert ids("out.jsonl") == list(range(600))


@pytest.mark.parametrize("output", ["out.jsonl", "out/"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--decoder greedy", "--decoder has changed from not given to greedy"),
        ("--keep-fields id", "--keep-fields has changed"),
        ("--on-error skip", "--on-error has changed from keep to skip"),
        ("other.jsonl", "the list of input files has changed"),
        ("edit", "the input has changed (in.jsonl)"),
        ("model", "the model has changed"),
        ("version", "format version 99"),
        ("damage", "is damaged"),
    ],
)
def test_resume_refuses_a_change_and_says_why(naon, corpus, monkeypatch, output, change, message):
    corpus(count=5)
    corpus("other.jsonl", count=5)
    naon(f"order in.jsonl -o {output}")
    state = Path("out.jsonl.resume" if output == "out.jsonl" else "out/.naon/00000-of-00001.resume")
    edits = {
        "edit": (Path("in.jsonl"), '"id": 4', '"id": 5'),
        "version": (state, '"version": 1', '"version": 99'),
        "damage": (state, '"settings"', ""),
    }
    if change in edits:
        path, old, new = edits[change]
        path.write_text(path.read_text().replace(old, new))
    if change == "model":
        monkeypatch.setattr(Manifest, "fingerprint", property(lambda _: "another"), raising=False)
    line = f"order in.jsonl -o {output} {'' if change in [*edits, 'model'] else change}"
    run = naon(f"{line} --resume")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert message in run.err
    assert naon(f"{line} --overwrite").status == 0


def test_a_large_input_is_known_by_its_size_and_time(naon, corpus, monkeypatch):
    monkeypatch.setattr("naon.jobs.state._HASHED_BYTES", 0)
    corpus(count=5)
    naon("order in.jsonl -o out.jsonl")
    assert naon("order in.jsonl -o out.jsonl --resume").status == 0
    os.utime("in.jsonl", (1, 1))
    assert "the input has changed" in naon("order in.jsonl -o out.jsonl --resume").err


def test_resume_allows_what_leaves_results_alone(naon, corpus):
    corpus(count=5)
    with open("in.jsonl", "a") as file:
        file.write("{\n")
    assert naon("order in.jsonl -o out.jsonl --on-error stop").status == 1
    os.utime("in.jsonl", (1, 1))
    run = naon("order ./in.jsonl -o out.jsonl --resume --workers 3")
    assert run.status == 3
    assert "6 documents (5 done earlier), 1 error" in run.err


def test_resume_starts_afresh_once_the_output_is_deleted(naon, corpus):
    corpus(count=5)
    naon("order in.jsonl -o out.jsonl")
    os.remove("out.jsonl")
    assert naon("score in.jsonl -o out.jsonl --resume").status == 0
    assert all("score" in record["naon"] for record in load("out.jsonl"))


def test_resume_leaves_an_output_that_someone_replaced(naon, corpus):
    corpus(count=5)
    naon("order in.jsonl -o out.jsonl")
    Path("out.jsonl").write_text("mine\n" * 1000)
    assert "was changed" in naon("order in.jsonl -o out.jsonl --resume").err
    assert Path("out.jsonl").read_text() == "mine\n" * 1000


@pytest.mark.parametrize("same", [True, False])
def test_a_pipe_resumes_only_if_it_brings_the_same_records(naon, corpus, same):
    def piped(data):
        reader, writer = os.pipe()
        os.write(writer, data)
        os.close(writer)
        with open(reader):
            return naon(f"order /dev/fd/{reader} -o out.jsonl --resume")

    corpus(count=100)
    data = Path("in.jsonl").read_bytes()
    piped(data)
    os.truncate("out.jsonl", os.path.getsize("out.jsonl") - 1)
    run = piped(data if same else data.replace(b"First", b"first", 1))
    assert ("done earlier" if same else "the input has changed") in run.err
    assert not same or ids("out.jsonl") == list(range(100))


def test_a_folder_redoes_only_what_is_missing(naon, corpus):
    corpus("in/a.jsonl", count=5)
    corpus("in/b.jsonl", count=7, first=5)
    naon("order in -o out/")
    assert "exists; add --resume" in naon("order in -o out/").err
    before = os.stat("out/a.jsonl")
    os.remove("out/b.jsonl")
    assert "12 documents (5 done earlier)" in naon("order in -o out/ --resume").err
    assert os.stat("out/a.jsonl") == before
    assert visible_files("out") == ["a.jsonl", "b.jsonl"]
    assert ids("out/b.jsonl") == list(range(5, 12))


def test_two_runs_cannot_write_one_output(naon, corpus):
    corpus(count=5)
    with locked("out.jsonl.resume", "out.jsonl"):
        run = naon("order in.jsonl -o ./out.jsonl --overwrite")
    assert "another run is writing" in run.err
    assert not os.path.exists("out.jsonl")


def test_the_state_stays_small_however_long_the_run():
    state = State(None)
    for number in range(1, 10_000):
        state.save(Checkpoint([], checksum=number))
    assert len(state.checkpoints) <= 32
    assert [kept.checksum for kept in state.checkpoints[-16:]] == list(range(9984, 10_000))


WHOLE_OUTPUTS = [
    ("o.parquet", "r.parquet", ["o.parquet", "r.parquet"]),
    ("o.jsonl", "r.parquet", ["o.jsonl", "r.parquet"]),
    ("o/", "r/", ["o/in.jsonl", "r/in.jsonl"]),
]


@pytest.mark.parametrize(("output", "rejects", "written"), WHOLE_OUTPUTS)
@pytest.mark.parametrize("cut", [0, 1])
@pytest.mark.parametrize("left", [0, 0.99])
def test_a_finished_output_cut_short_is_redone(naon, corpus, output, rejects, written, cut, left):
    pytest.importorskip("pyarrow")
    corpus(count=10)
    line = f"{SPLIT} -o {output} --rejects {rejects}"
    naon(line)
    os.truncate(written[cut], int(left * os.path.getsize(written[cut])))
    run = naon(line)
    assert (run.status, "was cut short" in run.stderr) == (0, True)
    assert ids(*written) == [*range(0, 10, 2), *range(1, 10, 2)]
    before = [os.stat(path).st_mtime_ns for path in written]
    assert "10 done earlier" in naon(line).err
    assert [os.stat(path).st_mtime_ns for path in written] == before


def test_a_finished_output_that_grew_is_left_alone(naon, corpus):
    corpus(count=5)
    naon("order in.jsonl -o out/")
    Path("out/in.jsonl").write_text("mine\n" * 1000)
    run = naon("order in.jsonl -o out/ --resume")
    assert (run.status, "out/in.jsonl was changed" in run.err) == (1, True)
    assert Path("out/in.jsonl").read_text() == "mine\n" * 1000


@pytest.mark.parametrize("output", ["-o 1.jsonl", "-o 1.jsonl --overwrite", ""])
def test_a_second_shard_cannot_write_the_rejects_of_a_running_one(
    naon, corpus, monkeypatch, output
):
    corpus(count=8)
    line, second, opened = "score in.jsonl --min-score 0.5 --rejects", [], Engine.open

    def start_the_second(engine):
        monkeypatch.setattr(Engine, "open", opened)
        second.append(naon(f"{line} ./low.jsonl --shard 0/2 {output}"))
        return opened(engine)

    monkeypatch.setattr(Engine, "open", start_the_second)
    assert naon(f"{line} low.jsonl --shard 1/2 -o 0.jsonl").status == 0
    assert (second[0].status, second[0].out) == (1, "")
    assert "another run is writing ./low.jsonl" in second[0].err
    assert ids("low.jsonl") == [1, 3, 5, 7]


@pytest.mark.parametrize(("first", "flag"), [(0, "--resume"), (1, "--overwrite")])
def test_a_second_shard_cannot_take_the_rejects_of_a_finished_one(naon, corpus, first, flag):
    corpus(count=8)

    def shard(k):
        options = f"--shard {k}/2 -o {k}.jsonl {flag}"
        return naon(f"score in.jsonl --min-score 0.5 --rejects low.jsonl {options}")

    assert shard(first).status == 0
    before = ids("low.jsonl")
    refused = shard(1 - first)
    assert (refused.status, f"the rejects of shard {first}" in refused.err) == (1, True)
    assert (shard(first).status, ids("low.jsonl")) == (0, before)
    os.remove("low.jsonl")
    assert shard(1 - first).status == 0
