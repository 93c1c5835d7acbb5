import json
import shutil

import pytest
import torch

from naon import NaonError
from naon.backends.local.precision import served_modules
from naon.storage.atomic import replacing
from naon.storage.folder import WORDS, load_model, save_model
from naon.storage.packing import pack, unpack
from naon_export.scripting import script


@pytest.fixture
def copied(tiny_model, tmp_path):
    return shutil.copytree(tiny_model, tmp_path / "copy")


@pytest.mark.parametrize("bits", range(2, 9))
def test_packing_errs_by_half_a_step_and_takes_the_bits_it_says(bits):
    weight = torch.randn(32, 128, generator=torch.Generator().manual_seed(bits))
    packed = pack(weight, bits)
    step = (weight.max() - weight.min()) / (2**bits - 1)
    assert (unpack(packed) - weight).abs().max() < 0.6 * step
    assert sum(part.nbytes for part in packed.values()) == weight.numel() * (bits + 0.5) / 8
    assert torch.equal(unpack(pack(unpack(packed), bits)), unpack(packed))


def test_a_saved_model_comes_back_the_same_with_the_same_fingerprint(tiny_model, tmp_path):
    model = load_model(tiny_model)
    save_model(model, tmp_path)
    again = load_model(tmp_path)
    torch.testing.assert_close(
        again.network.state_dict(), model.network.state_dict(), rtol=0, atol=0
    )
    assert again.manifest == model.manifest


def test_rounding_shrinks_the_folder_and_changes_the_fingerprint(tiny_model, tmp_path):
    model = load_model(tiny_model)
    save_model(model, tmp_path, bits=(6, 4))
    sizes = [(folder / "model.safetensors").stat().st_size for folder in (tmp_path, tiny_model)]
    assert sizes[0] < 0.7 * sizes[1]
    assert load_model(tmp_path).fingerprint != model.fingerprint


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
def test_word_embeddings_left_packed_give_the_same_vectors(tiny_model, tmp_path, precision):
    save_model(load_model(tiny_model), tmp_path, bits=(6, 4))
    ids, lengths = torch.arange(16, dtype=torch.int32).view(2, 8), torch.tensor([[3, 5], [4, 2]])
    packed, plain = (load_model(tmp_path, to_run=to_run) for to_run in (True, False))
    assert WORDS not in packed.network.state_dict()
    with torch.no_grad():
        found = script(served_modules(packed, precision)[0])(ids, lengths)
        assert torch.equal(found, served_modules(plain, precision)[0](ids, lengths))


def test_a_later_format_is_refused(copied):
    config = json.loads((copied / "config.json").read_text())
    (copied / "config.json").write_text(json.dumps(config | {"naon_format": 99}))
    with pytest.raises(NaonError, match=r"format 99.*upgrade"):
        load_model(copied)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
def test_a_file_cut_short_is_a_clear_error(copied, name):
    (copied / name).write_bytes((copied / name).read_bytes()[:200])
    with pytest.raises(NaonError, match="damaged or incomplete"):
        load_model(copied)


def test_a_calibration_of_the_wrong_size_is_refused_on_loading(copied):
    config = json.loads((copied / "config.json").read_text())
    config["calibration"]["confidence"].pop()
    (copied / "config.json").write_text(json.dumps(config))
    with pytest.raises(NaonError, match=r"damaged.*weights for confidence"):
        load_model(copied)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "file"
    target.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(target) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
