import os
import re
from pathlib import Path

import pytest

from outputs import load, visible_files
from release.running import assert_matches, contents, expected, naon

JOBS = ["file", "folder", "parquet", "rejects", "options"]
JOBS_OF = {"v0.1.0": JOBS, "v0.2.0": [*JOBS, "pins", "repair", "insert", "text", "report"]}


def read(path):
    return Path(path).read_text() if path.endswith(".txt") else load(path)


def _less_new_repairs(found, stored, done):
    """`repair` weighs moves anew, so records after the checkpoint keep all but their verdicts."""
    for record in (*found[done:], *stored[done:]):
        result = record["naon"]
        for key in result.keys() & {"order", "sentences", "text"}:
            result[key] = sorted(result[key])
        if "moves" in result:
            result["moves"] = type(result["moves"])
    return found, stored


@pytest.mark.parametrize(
    ("release", "name"), [(release, name) for release in JOBS_OF for name in JOBS_OF[release]]
)
def test_a_half_finished_job_ends_as_it_did_under_the_release(name):
    job = expected(name)
    run = naon(f"{job['command']} --resume")
    assert run.status == job["status"], run.err
    # The counts show that it carried on from the stored checkpoint, and didn't start again.
    for part in job["summary"]:
        assert re.search(rf"(?<!\d){re.escape(part)}(?!\d)", run.err), part
    for output in job["outputs"]:
        found, stored = (read(f"{top}/{name}/{output}") for top in ("jobs", "expected"))
        if name == "repair":
            found, stored = _less_new_repairs(
                found, stored, int(re.search(r"(\d+) done earlier", run.err)[1])
            )
        assert_matches(found, stored, new_keys=False)
    left = [file for file in visible_files(f"jobs/{name}") if not file.endswith(".resume")]
    assert left == job["outputs"] + ["page.html"] * (name == "report")


def test_a_resumed_parquet_output_keeps_its_schema():
    from pyarrow.parquet import read_schema

    naon(f"{expected('parquet')['command']} --resume")
    found, stored = (read_schema(f"{top}/parquet/out.parquet") for top in ("jobs", "expected"))
    assert found == stored


# The job of 0.2.0 was stopped before its first file's parts were joined.
@pytest.mark.parametrize("release", ["v0.1.0"])
def test_a_folders_finished_output_is_not_written_again():
    finished, job = Path("jobs/folder/out/a.jsonl"), expected("folder")
    os.utime(finished, (1, 1))
    assert naon(f"{job['command']} --resume").status == job["status"]
    assert finished.stat().st_mtime == 1


@pytest.mark.parametrize("name", ["file", "folder"])
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("--decoder greedy", "--decoder"),
        ("--keep-first", "--keep-first"),
        ("--model models/packed", "model"),
    ],
)
def test_a_state_refuses_another_option_or_model(name, change, named):
    before = contents(f"jobs/{name}")
    run = naon(f"{expected(name)['command']} --resume {change}")
    assert run.status == 1
    assert f"{named} has changed" in run.err
    assert contents(f"jobs/{name}") == before


def test_a_state_refuses_an_input_that_changed_past_its_checkpoint():
    with open("data/mixed.jsonl", "a") as file:
        file.write('{"sentences": []}\n')
    run = naon(f"{expected('file')['command']} --resume")
    assert run.status == 1
    assert "the input has changed (mixed.jsonl)" in run.err


def test_a_state_begun_with_packaged_weights_opens_and_names_them():
    job = expected("fast")
    # A refusal names the stored fingerprint, whichever weights the package has by now.
    run = naon(f"{job['command']} --resume --model models/plain")
    assert run.status == 1
    assert job["fingerprint"][:12] in run.err
