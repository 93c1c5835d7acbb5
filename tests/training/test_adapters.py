import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from naon import NaonError, Orderer
from naon.models.adapters import merge_adapters
from naon.storage import bases, locate
from naon.storage.folder import load_model
from naon.storage.pretrained import load_pretrained
from naon.training import base
from naon.training.run import train
from tiny import toy_documents, toy_settings

HUB_ID = "someone/tiny-bert"
DOCUMENTS = toy_documents(20, seed=5)
QKV = "encoder.transformer.layers.0.qkv.weight"


class Hub:
    """Gives a checkpoint folder under `HUB_ID`, and counts how often it is fetched."""

    def __init__(self, folder, monkeypatch, cache):
        self.folder, self.cached, self.fetches = folder, None, 0
        monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
        monkeypatch.setattr(locate, "_from_hub", lambda _: None)
        monkeypatch.setattr(bases, "load_pretrained", self.load)
        monkeypatch.setattr(base, "load_pretrained", self.load)

    def load(self, name, revision=None, afresh=False):
        assert name == HUB_ID
        self.fetches += 1
        self.revision = revision
        folder = self.folder if afresh else self.cached or self.folder
        return replace(load_pretrained(str(folder)), revision="c0ffee")


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("adapted")
    settings = toy_settings(folder, HUB_ID, adapter=True, adapter_rank=4, epochs=4, bits=(8, 8))
    with pytest.MonkeyPatch.context() as patch:
        Hub(tiny_bert, patch, folder / "cache")
        assert train(settings, folder / "model").best_tau > 0.9
    (folder / "model" / "checkpoint.safetensors").unlink()
    return folder / "model"


@pytest.fixture
def hub(tiny_bert, monkeypatch, tmp_path):
    return Hub(tiny_bert, monkeypatch, tmp_path / "cache")


def share_right(model, **options):
    with Orderer.from_pretrained(model, **options) as orderer:
        results = orderer.order_many(document[::-1] for document in DOCUMENTS)
        return sum(r.sentences == d for r, d in zip(results, DOCUMENTS, strict=True)) / 20


def test_only_what_was_trained_is_stored_and_the_base_is_fetched_once(adapted, hub):
    stored = [name for name in load_file(adapted / "model.safetensors") if "encoder.tr" in name]
    assert stored
    assert all("adapter_" in name for name in stored)
    assert share_right(adapted) >= 0.9
    assert share_right(adapted, precision="fp32") >= 0.9
    assert (hub.fetches, hub.revision) == (1, "c0ffee")
    frozen = load_pretrained(str(hub.folder)).weights["layers.0.qkv.weight"]
    assert torch.equal(load_model(adapted).network.state_dict()[QKV], frozen)


def test_merging_changes_no_result(adapted, hub):
    network = load_model(adapted).network
    ids, lengths = torch.arange(16).view(2, 8), torch.tensor([[3, 5], [4, 2]])
    before, weight = network(ids, lengths), network.state_dict()[QKV]
    merge_adapters(network)
    assert not torch.equal(network.state_dict()[QKV], weight)
    torch.testing.assert_close(network(ids, lengths), before, atol=1e-3, rtol=1e-3)


def test_a_packaged_one_leaves_a_folder_that_needs_no_hub_or_cache(
    adapted, hub, tmp_path, monkeypatch
):
    shutil.copytree(adapted, tmp_path / "packaged" / "fast")
    monkeypatch.setattr(locate, "PACKAGED", tmp_path / "packaged")
    fingerprint = Orderer.from_pretrained("fast").fingerprint
    (whole,) = (tmp_path / "cache" / "naon" / "models").glob("fast-*/")
    shutil.copytree(whole, tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "cache")
    hub.folder = tmp_path / "offline"
    assert Orderer.from_pretrained(tmp_path / "elsewhere").fingerprint == fingerprint


def test_offline_it_says_what_to_fetch(adapted, hub, tmp_path):
    hub.folder = tmp_path / "offline"
    with pytest.raises(NaonError, match=f"builds on {HUB_ID}.*network.*cache"):
        Orderer.from_pretrained(adapted)


def test_offline_mode_is_named_as_the_cause(adapted, hub, tmp_path, monkeypatch):
    hub.folder = tmp_path / "offline"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(NaonError, match="HF_HUB_OFFLINE is set"):
        Orderer.from_pretrained(adapted)


def test_a_base_that_changed_on_the_hub_is_refused_and_not_kept(adapted, hub, tmp_path):
    hub.folder = shutil.copytree(hub.folder, tmp_path / "changed")
    weights = load_file(hub.folder / "model.safetensors")
    weights["embeddings.LayerNorm.bias"] = weights["embeddings.LayerNorm.bias"] + 1e-3
    save_file(weights, hub.folder / "model.safetensors")
    with pytest.raises(NaonError, match="isn't the one that this model was trained on"):
        Orderer.from_pretrained(adapted)
    assert not list((tmp_path / "cache").rglob("*.safetensors"))


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-4] + b"\1\2\3\4"])
def test_a_damaged_cache_heals_itself(adapted, hub, tmp_path, monkeypatch, damage):
    shutil.copytree(adapted, tmp_path / "packaged" / "fast")
    monkeypatch.setattr(locate, "PACKAGED", tmp_path / "packaged")
    folder = locate.locate_model("fast")
    sound = {file: file.read_bytes() for file in folder.iterdir()}
    for file, data in sound.items():
        file.write_bytes(damage(data))
    assert share_right("fast") >= 0.9
    assert share_right("fast") >= 0.9
    assert {file: file.read_bytes() for file in folder.iterdir()} == sound
    assert hub.fetches == 2


def test_a_damaged_download_is_fetched_afresh(adapted, hub, tmp_path):
    hub.cached = shutil.copytree(hub.folder, tmp_path / "download")
    (hub.cached / "model.safetensors").write_bytes(b"cut short")
    assert share_right(adapted) >= 0.9


@pytest.mark.parametrize("adapter", [None, True, False])
def test_training_goes_on_from_one_with_or_without_adapters(adapted, hub, tmp_path, adapter):
    slow = {"epochs": 0.05, "lr": 1e-7, "head_lr": 1e-7}
    train(toy_settings(tmp_path, adapted, adapter=adapter, **slow), tmp_path / "tuned")
    config = json.loads((tmp_path / "tuned" / "config.json").read_text())
    assert (config["model"]["adapter_rank"], "base" in config) == (
        (0, False) if adapter is False else (4, True)
    )
    assert share_right(tmp_path / "tuned") >= 0.9


def test_adapters_on_a_local_model_are_stored_with_it(tiny_model, tmp_path):
    start = shutil.copytree(tiny_model, tmp_path / "start")
    settings = toy_settings(tmp_path, start, adapter=True, epochs=0.1)
    train(settings, tmp_path / "tuned")
    with pytest.raises(NaonError, match="--adapter was True"):
        train(replace(settings, adapter=False), tmp_path / "tuned", resume=True)
    shutil.rmtree(start)
    assert share_right(tmp_path / "tuned") >= 0.9


def test_a_run_resumes_after_an_upgrade_replaced_its_packaged_base(
    adapted, hub, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(locate, "PACKAGED", tmp_path / "packaged")
    shutil.copytree(tiny_model, packaged := tmp_path / "packaged" / "fast")
    settings, out = toy_settings(tmp_path, "fast", epochs=0.1), tmp_path / "tuned"
    seen = train(settings, out).documents
    shutil.rmtree(packaged)
    shutil.copytree(adapted, packaged)
    assert seen < (seen := train(replace(settings, epochs=0.2), out, resume=True).documents)
    # As if it had stopped before its first validation.
    (out / "config.json").unlink()
    with pytest.raises(NaonError, match="give that model's folder as --base"):
        train(settings, out, resume=True)
    moved = replace(settings, base=str(tiny_model), epochs=0.3)
    assert train(moved, out, resume=True).documents > seen
