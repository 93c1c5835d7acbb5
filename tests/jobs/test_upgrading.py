"""Resuming a job that an earlier release began."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from naon.engine import Engine
from naon.jobs.job import Job
from naon.tasks.order import OrderTask
from outputs import ids, load


@pytest.fixture
def begun(naon, corpus):
    """Stops a job halfway, and gives its command with `--resume`, and a way to edit its header."""

    def begin(output, *options):
        corpus(count=40)
        with open("in.jsonl", "a") as file:
            file.write('{"id": 40}\n{"id": 41, "sentences": ["Second, a pie.", "First, a hat."]}\n')
        line = " ".join(["order in.jsonl -o", output, *options])
        assert naon(f"{line} --on-error stop").status == 1
        (path,) = Path().glob("*.resume")

        def edit(change):
            header, *rest = path.read_text().splitlines()
            change(fields := json.loads(header))
            path.write_text("\n".join([json.dumps(fields), *rest, ""]))

        return f"{line} --resume --max-error-rate 1", edit

    return begin


@pytest.mark.parametrize("option", ["--max-sentences", "--keep-first", "--unit", "--shard"])
def test_an_option_that_the_state_lacks_had_its_default(naon, begun, option):
    line, edit = begun("out.jsonl")
    edit(lambda header: header["settings"].pop(option))
    assert "40 done earlier" in naon(line).err
    assert ids("out.jsonl") == list(range(42))


def test_an_option_that_the_state_lacks_cannot_be_given_now(naon, begun):
    line, edit = begun("out.jsonl")
    edit(lambda header: header["settings"].pop("--max-sentences"))
    assert "--max-sentences has changed from 256 to 9" in naon(f"{line} --max-sentences 9").err


def test_replaced_weights_are_refused_and_a_flag_finishes_with_the_new_ones(naon, begun):
    line, edit = begun("out.jsonl", "--model fast")
    edit(lambda header: header.update(model="0123456789abcdef"))
    refused = naon(line)
    assert refused.status == 1
    assert "with an upgrade; add --allow-new-model" in refused.err
    assert "40 done earlier" in naon(f"{line} --allow-new-model").err
    assert ids("out.jsonl") == list(range(42))
    assert naon(line).status == 0


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_a_job_keeps_the_keys_that_it_began_with(naon, begun, monkeypatch, output):
    with monkeypatch.context() as earlier:
        fewer = Job(OrderTask(), [], Engine()).result_types
        del fewer["confidence"]
        earlier.setattr(Job, "result_types", fewer)
        line, _ = begun(output)
    assert naon(line).status == 0
    results = [record["naon"] for record in load(output)]
    assert results[-1]["order"] == [1, 0]
    assert not any("confidence" in result for result in results)


def test_every_key_of_a_result_is_one_of_its_fields(orderer):
    """A job writes no other."""
    text = f"First, a pie. Second, {'a ' * 200}hat."
    for result in (
        orderer.order(text, alternatives=1, candidates=[[0, 1]]),
        orderer.repair(text),
        orderer.insert(text, "Third, a cup."),
        orderer.score(text, transitions=True),
    ):
        assert replace(result, foreign=True).to_dict().keys() <= vars(result).keys()
