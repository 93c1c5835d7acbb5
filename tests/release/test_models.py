import json
from pathlib import Path

import pytest

from naon import NaonError, Orderer
from release.running import answers, assert_matches, expected, hub_with_base, succeed


def assert_unchanged(name):
    stored = expected(name)
    with Orderer.from_pretrained(f"models/{name}", device="cpu", precision="fp32") as orderer:
        assert orderer.fingerprint == stored["fingerprint"]
        assert_matches(answers(orderer, stored["documents"]), stored["answers"])


@pytest.mark.parametrize("name", ["plain", "packed"])
def test_a_model_folder_keeps_its_fingerprint_and_its_answers(name):
    assert_unchanged(name)


@pytest.mark.parametrize("release", ["v0.2.0"])
class TestAdapters:
    @pytest.fixture(autouse=True)
    def offline(self, monkeypatch, tmp_path):
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)

    def test_they_find_their_base_in_the_releases_cache(self, monkeypatch):
        monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
        assert_unchanged("adapted")

    def test_they_find_their_base_in_their_own_folder(self):
        (base,) = Path("cache/naon/bases").glob("*.safetensors")
        base.rename("models/adapted/base.safetensors")
        assert_unchanged("adapted")

    def test_they_fetch_their_base_though_they_name_no_revision(self, tmp_path):
        with hub_with_base(tmp_path / "hub"):
            assert_unchanged("adapted")


def test_a_model_folders_ranges_still_serve_for_int8():
    import torch

    if not torch.cpu._is_vnni_supported():
        pytest.skip("int8 may not run on this CPU")
    stored = expected("packed")
    # The first four are documents like those that it learned from.
    with Orderer.from_pretrained("models/packed", device="cpu", precision="int8") as orderer:
        found = [result.order for result in orderer.order_many(stored["documents"][:4])]
    assert found == [result["order"] for result in stored["answers"]["order"][:4]]


def test_a_model_folder_is_a_base_for_fine_tuning():
    data = "--train data/val.jsonl --val data/val.jsonl"
    succeed(f"train --base models/packed {data} --epochs 1 --lr 1e-6 --head-lr 1e-6 --out tuned")
    measured = succeed("eval data/val.jsonl --model tuned --precision fp32 --json")
    # Two such small steps teach nothing, so this is what the base knew.
    assert json.loads(measured.out)["tau"] > 0.95


def test_a_model_folders_format_is_still_read():
    config = Path("models/plain/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"naon_format": 99}))
    with pytest.raises(NaonError, match="format 99"):
        Orderer.from_pretrained("models/plain")
