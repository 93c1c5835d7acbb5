"""Our modules against transformers' outputs, on the same weights."""

import pytest
import torch
import transformers

from naon.errors import NaonError
from naon.models.quick_attention import Layout
from naon.models.transformer import Transformer
from naon.storage.pretrained import convert, load_pretrained
from naon.training.base import starting_model
from naon.training.settings import TrainingSettings
from tiny import tiny_checkpoint

# Two sentences each, between the tiny tokenizer's start token, 0, and its end token, 2.
INPUT_IDS = torch.tensor([[0, 7, 8, 9, 2, 0, 10, 11, 2], [0, 12, 2, 0, 13, 2, 1, 1, 1]])
LENGTHS = torch.tensor([[5, 4], [3, 3]])
PRESENT = INPUT_IDS != 1
# distilbart's decoder is shallower than its encoder, and nothing ties their other sizes either.
UNEVEN = {"decoder_layers": 3, "decoder_attention_heads": 4, "decoder_ffn_dim": 32}


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def checkpoint(folder, kind, **changes):
    """All its weights are random, since fresh biases and norms would hide a mix-up."""
    config = transformers.AutoConfig.from_pretrained(tiny_checkpoint(folder, kind), **changes)
    model = transformers.AutoModel.from_config(config).eval()
    for weight in model.parameters():
        weight += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return model


def network(folder, system):
    settings = TrainingSettings(train=("-",), val=("-",), system=system, base=str(folder), width=16)
    return starting_model(settings).network.eval()


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("bert", {}),
        ("bert", {"hidden_act": "gelu_new"}),
        ("roberta", {}),
        ("bart", {}),
        ("bart", {"scale_embedding": True, "activation_function": "relu"}),
    ],
)
@pytest.mark.parametrize("lower", [0, 1, 2])
def test_our_transformer_gives_transformers_outputs(tmp_path, kind, changes, lower):
    theirs = checkpoint(tmp_path, kind, **changes)
    pretrained = load_pretrained(str(tmp_path))
    ours = Transformer(pretrained.config).eval()
    ours.load_state_dict(pretrained.weights)
    layout, across = Layout(PRESENT.long() - 1, 1), torch.zeros(2, 2, 2)
    hidden = ours.lower(INPUT_IDS, torch.arange(9)[None], layout, across[:lower], [0, 0])
    found = ours.upper(hidden, layout, across[lower:])
    encoder = theirs.encoder if kind == "bart" else theirs
    expected = encoder(INPUT_IDS, attention_mask=PRESENT.long()).last_hidden_state
    assert_same(found[PRESENT], expected[PRESENT])


@pytest.mark.parametrize("changes", [{}, UNEVEN | {"scale_embedding": True}])
def test_naon_bart_takes_barts_output_where_it_has_read_each_start_token(tmp_path, changes):
    theirs = checkpoint(tmp_path, "bart", **changes)
    # transformers feeds its decoder the same tokens, one place later.
    expected = theirs(INPUT_IDS, attention_mask=PRESENT.long()).last_hidden_state
    found = network(tmp_path, "naon-bart").encoder(INPUT_IDS, LENGTHS)
    assert_same(found, torch.stack([expected[0, [1, 6]], expected[1, [1, 4]]]))


def test_re_bart_scores_markers_as_bart_would_if_they_were_words(tmp_path):
    theirs = checkpoint(tmp_path, "bart", **UNEVEN)
    ours = network(tmp_path, "re-bart")
    theirs.shared.weight[60:62] = markers = ours.encoder.markers.weight[:2]
    marked = torch.tensor([[0, 60, 7, 8, 9, 2, 61, 10, 11, 2], [0, 60, 12, 2, 61, 13, 2, 1, 1, 1]])
    generated = torch.tensor([[2, 0, 60]] * 2)
    hidden = theirs(marked, (marked != 1).long(), decoder_input_ids=generated).last_hidden_state
    found = ours.system.training_scores(ours, INPUT_IDS, LENGTHS)[:, 0]
    assert_same(found.triu(), (hidden[:, 1:] @ markers.T).triu())


@pytest.mark.parametrize(("kind", "segments"), [("bert", 2), ("roberta", 1)])
def test_a_pair_is_read_as_transformers_reads_it_both_ways_round(tmp_path, kind, segments):
    theirs = checkpoint(tmp_path, kind, type_vocab_size=segments)
    encoder = network(tmp_path, "b-tsort").encoder
    pairs = torch.tensor([[0, 7, 8, 9, 2, 10, 11, 2], [0, 10, 11, 2, 7, 8, 9, 2]])
    second = torch.tensor([[0] * 5 + [1] * 3, [0] * 4 + [1] * 4]) * (segments - 1)
    forwards, backwards = encoder.relate[-1](theirs(pairs, token_type_ids=second).pooler_output)
    assert_same(encoder(INPUT_IDS, LENGTHS)[0, 0, 1], (forwards - backwards)[0] / 2)


def test_an_lstm_takes_the_bases_word_embeddings_and_nothing_else(tmp_path):
    theirs = checkpoint(tmp_path, "bert")
    weights = network(tmp_path, "aon").encoder.transformer.state_dict()
    assert_same(dict(weights), {"words.weight": theirs.embeddings.word_embeddings.weight})


def test_another_architecture_is_refused_by_name():
    config = transformers.GPT2Config(n_layer=1, n_head=1, n_embd=8, vocab_size=8)
    with pytest.raises(NaonError, match='is a "gpt2" model; use a BERT'):
        convert(transformers.GPT2Model(config))


def test_a_folder_without_a_checkpoint_is_refused_in_one_line(tmp_path):
    with pytest.raises(NaonError, match=r"^can't load --base [^\n]*$"):
        load_pretrained(str(tmp_path))
