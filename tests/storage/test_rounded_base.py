"""`default`'s base, which is packaged and rounded."""

import json
import shutil

import pytest
import torch

from naon import NaonError
from naon.backends.local.precision import served_modules
from naon.storage import locate
from naon.storage.folder import load_model, save_model
from naon.training.base import starting_model
from naon.training.settings import TrainingSettings

DEFAULT = locate.PACKAGED / "default"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """What training saves, before any step."""
    model = starting_model(TrainingSettings(("train",), ("val",), base="default"))
    save_model(model, folder := tmp_path_factory.mktemp("tuned"))
    return model, folder


def test_a_fine_tuned_copy_leaves_the_base_in_the_package(tuned):
    model, folder = tuned
    assert sum(file.stat().st_size for file in folder.iterdir()) < 50_000_000
    ids, lengths = torch.arange(100, 116).view(1, 16), torch.tensor([[7, 9]])
    with torch.no_grad():
        exact = model.network.eval().encoder(ids, lengths)
        merged = served_modules(load_model(folder, to_run=True), "fp32")[0](ids, lengths)
    torch.testing.assert_close(merged, exact, atol=2e-3, rtol=2e-3)


def test_a_damaged_installation_is_named(tuned, tmp_path, monkeypatch):
    (tmp_path / "default").mkdir()
    shutil.copy(DEFAULT / "base-3.safetensors", tmp_path / "default")
    monkeypatch.setattr(locate, "PACKAGED", tmp_path)
    with pytest.raises(NaonError, match="damaged or incomplete; install naon again"):
        load_model(tuned[1])


def test_the_base_never_changes():
    """Users' fine-tuned folders name it by this hash."""
    base = json.loads((DEFAULT / "config.json").read_bytes())["base"]
    assert base["sha256"] == "2080c97faab52cf419265292914589d7362f63ec61b60858c8552effe3b9546a"
