import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from release.running import contents, expected, naon, succeed


@pytest.fixture
def stopped():
    return expected("training")


def assert_reports(run, stored):
    assert re.findall(r"epoch ([\d.]+): validation", run.err) == stored["epochs"]
    assert stored["best"] in run.err
    assert stored["seen"] in Path("training/README.md").read_text()


def flattened(tensors, names):
    return np.concatenate([tensors[name].ravel() for name in names])


def test_a_checkpoint_resumes_to_the_weights_that_the_release_reached(stopped, original):
    assert_reports(succeed(f"{stopped['command']} --resume"), stopped["finished"])
    checkpoint = load_file(original / "training/checkpoint.safetensors")
    names = [key.removeprefix("weight/") for key in checkpoint if key.startswith("weight/")]
    start = flattened(checkpoint, [f"weight/{name}" for name in names])
    goal = flattened(load_file("models/plain/model.safetensors"), names)
    reached = flattened(load_file("training/model.safetensors"), names)
    # In bf16, which some CPUs train in, this ratio is about 0.2. Without Adam's state it is 4.
    assert np.linalg.norm(reached - goal) / np.linalg.norm(start - goal) < 0.6


def test_a_checkpoint_remembers_its_best_tau_and_the_epochs_without_a_better_one(stopped):
    assert_reports(succeed(f"{stopped['command']} --resume --patience 1"), stopped["impatient"])


@pytest.mark.parametrize("change", ["--lr 1e-3", "--seed 0", "--train data/val.jsonl"])
def test_a_checkpoint_refuses_other_settings_and_data(stopped, change):
    before = contents("training")
    run = naon(f"{stopped['command']} --resume {change}")
    assert run.status == 1
    assert f"{change.split()[0]} was" in run.err
    assert contents("training") == before
