import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from naon import Orderer
from naon.errors import UsageError
from naon.models import transformer
from naon.models.attention import masked
from naon.models.encoders import merge_tokens
from naon.storage.folder import load_model, save_model
from naon.training.base import starting_model
from naon.training.run import train
from naon_export.scripting import script
from tiny import toy_documents, toy_settings

ROWS = st.lists(st.lists(st.integers(2, 20), min_size=1, max_size=6), min_size=1, max_size=4)


def padded(rows, spare=0):
    n = max(map(len, rows)) + spare
    return torch.tensor([row + [0] * (n - len(row)) for row in rows]), max(map(sum, rows)) + spare


@given(ROWS, st.integers(0, 9))
def test_tokens_merge_in_threes_between_each_sentences_marks(rows, spare):
    lengths, width = padded(rows, spare)
    hidden = torch.rand(len(rows), width, 2)
    merged, _, counts = merge_tokens(hidden, lengths)
    for row, own, found, count in zip(rows, hidden, merged, counts, strict=True):
        groups = [
            group.mean(dim=0)
            for tokens in own[: sum(row)].split(row)
            for group in (tokens[:1], *tokens[1:-1].split(3), tokens[-1:])
            if len(group)
        ]
        torch.testing.assert_close(found[: count.sum()], torch.stack(groups))


@pytest.fixture(scope="module")
def pooled(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("pooled")
    changes = {"local_layers": 1, "pooled_layers": 1, "stray_share": 0.2, "epochs": 3}
    train(toy_settings(folder, tiny_bert, **changes), folder / "model")
    return folder / "model"


def test_a_model_with_local_and_pooled_layers_learns_among_strays(pooled):
    documents = toy_documents(20, seed=9)
    results = Orderer.from_pretrained(pooled).order_many(d[::-1] for d in documents)
    assert [result.sentences for result in results] == documents


@pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
@torch.no_grad()
def test_scripted_in_a_padded_batch_it_equals_each_document_alone(pooled):
    encoder, rows = load_model(pooled).network.encoder, [[2, 9, 40, 70], [5], [3, 4]]
    lengths, width = padded(rows, spare=5)
    ids = torch.randint(30, (len(rows), width))
    for row, own, found in zip(rows, ids, script(encoder)(ids, lengths), strict=True):
        alone = encoder(own[None, : sum(row)], torch.tensor([row]))[0]
        torch.testing.assert_close(found[: len(row)], alone, atol=1e-4, rtol=0)


def test_frozen_layers_stay_as_the_base_has_them(tmp_path, tiny_model):
    train(toy_settings(tmp_path, tiny_model, frozen_layers=1, epochs=0.2), tmp_path / "out")
    layers = (
        load_model(f).network.encoder.transformer.layers for f in (tiny_model, tmp_path / "out")
    )
    same = [
        all(map(torch.equal, a.parameters(), b.parameters())) for a, b in zip(*layers, strict=True)
    ]
    assert same == [True, False]


def test_more_special_layers_than_the_encoder_has_are_refused(tmp_path, tiny_bert):
    with pytest.raises(UsageError, match="the encoder has 2 layers"):
        starting_model(toy_settings(tmp_path, tiny_bert, local_layers=2, pooled_layers=1))


@pytest.fixture
def uneven(tmp_path, tiny_model):
    """A model whose first head never leaves its sentence in one layer, nor its last in the next."""
    model = load_model(tiny_model)
    with torch.no_grad():
        model.network.encoder.across_offset[0, 0, 0] = -40.0
        model.network.encoder.across_offset[1, 0, -1] = -40.0
    (tmp_path / "uneven").mkdir()
    save_model(model, tmp_path / "uneven")
    return tmp_path / "uneven"


@torch.no_grad()
def test_the_heads_made_local_are_those_that_look_least_across(tmp_path, uneven):
    lengths, width = padded([[30, 9, 70], [5, 4]])
    ids = torch.randint(30, (2, width))
    local = starting_model(toy_settings(tmp_path, uneven, local_heads=1)).network.encoder.eval()
    assert (local.across(lengths)[:, :, -1] == masked()).all()
    before = load_model(uneven).network.encoder.eval()
    torch.testing.assert_close(local(ids, lengths), before(ids, lengths), atol=1e-4, rtol=0)


@pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
@torch.no_grad()
def test_local_heads_give_the_same_by_sentence_as_by_mask(tmp_path, tiny_model, monkeypatch):
    settings = toy_settings(tmp_path, tiny_model, local_heads=1, pooled_layers=1)
    encoder = starting_model(settings).network.encoder.eval()
    lengths, width = padded([[30, 9, 70], [5, 4]], spare=3)
    ids = torch.randint(30, (2, width))
    by_sentence = script(encoder)(ids, lengths)
    monkeypatch.setattr(transformer, "sentence_runs", lambda sentence: None)
    torch.testing.assert_close(by_sentence, encoder(ids, lengths), atol=1e-4, rtol=0)


@pytest.mark.parametrize("heads", [-1, 99])
def test_local_heads_must_leave_one_that_looks_across(tmp_path, tiny_bert, heads):
    with pytest.raises(UsageError, match="--local-heads must be from 0 to"):
        starting_model(toy_settings(tmp_path, tiny_bert, local_heads=heads))
