import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from naon import NaonError
from naon.backends.verifier import DEFAULT, load_verifier
from tiny import tiny_language_model


@pytest.fixture(scope="module", params=["llama", "gpt2"])
def models(request, tmp_path_factory):
    """The verifier, and the same log-likelihood from transformers' own loss."""
    folder = tiny_language_model(tmp_path_factory.mktemp("lm"))
    if request.param == "gpt2":
        torch.manual_seed(0)
        config = transformers.GPT2Config(vocab_size=257, n_embd=16, n_layer=2, n_head=2)
        transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def expected(text):
        ids = torch.tensor([[0, *tokenizer(text).input_ids]])
        return -model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) if text else 0

    return load_verifier(str(folder), "cpu"), expected


@given(st.lists(st.text("ab é", max_size=6), max_size=6))
def test_texts_that_share_prefixes_get_what_each_gets_alone(models, texts):
    verifier, expected = models
    assert verifier.log_likelihoods(texts) == pytest.approx(list(map(expected, texts)), abs=1e-3)


def test_more_texts_than_one_pass_holds_keep_their_order(models):
    verifier, expected = models
    texts = [f"Once {k * 37 % 11} " + "pie " * 40 for k in range(11)]
    assert verifier.log_likelihoods(texts) == pytest.approx(list(map(expected, texts)), abs=1e-2)


def test_a_continuation_is_not_charged_for_its_context(models):
    verifier, expected = models
    found = verifier.continuations([("It was un", "likely."), ("", "Yes.")])
    wanted = [expected("It was unlikely.") - expected("It was un"), expected("Yes.")]
    assert found == pytest.approx(wanted, abs=1e-3)


def test_any_text_is_read_as_text(tiny_verifier):
    verifier = load_verifier(str(tiny_verifier))
    assert len(verifier.encode(["<s>"])[0]) == 1 + len("<s>")
    assert np.isfinite(verifier.log_likelihoods(["\ud800", "long " * 10_000])).all()


def test_a_verifier_that_cannot_be_had_says_why(tmp_path):
    with pytest.raises(NaonError, match="no such folder"):
        load_verifier(str(tmp_path / "missing"))
    (tiny_language_model(tmp_path) / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(NaonError, match="can't load the verifier"):
        load_verifier(str(tmp_path))


@pytest.mark.slow
def test_the_real_verifier_prefers_a_story_in_its_order():
    story = ["Ann baked a pie.", "She left it on the sill to cool.", "Then she ate it."]
    texts = [" ".join(story), " ".join(story[::-1])]
    right, wrong = load_verifier(DEFAULT).log_likelihoods(texts)
    assert right > wrong
