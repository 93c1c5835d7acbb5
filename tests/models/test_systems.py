"""What every row of the table must do."""

import random
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import torch
from scipy.stats import kendalltau

from naon import Orderer
from naon.backends.batching import pad
from naon.backends.local.backend import LocalBackend
from naon.backends.local.precision import served_modules
from naon.engine import Engine
from naon.errors import UsageError
from naon.matching.decoders import match
from naon.models.served import log_probabilities
from naon.models.systems import SYSTEMS
from naon.storage.folder import load_model
from naon.text.tokenizing import SentenceTokenizer
from naon.training.base import starting_model
from naon.training.run import train
from naon.training.settings import TrainingSettings
from naon.training.validating import validation_tau
from naon_export.scripting import script
from tiny import WORDS, tiny_checkpoint, toy_documents, write_documents

every_system = pytest.mark.parametrize("system", SYSTEMS)


def systems_where(holds):
    return pytest.mark.parametrize("system", [name for name, row in SYSTEMS.items() if holds(row)])


@pytest.fixture(scope="module")
def settings_for(tmp_path_factory, tiny_bert):
    folder = tmp_path_factory.mktemp("systems")
    bart = tiny_checkpoint(folder / "bart", "bart")
    files = {
        name: (str(write_documents(folder / f"{name}.jsonl", short_documents(count, seed))),)
        for name, count, seed in (("train", 320, 0), ("val", 8, 1))
    }

    def settings(system, **changes):
        whole = SYSTEMS[system].reads == "document"
        # A random BART must first learn where each sentence's words lie.
        chosen = {"base": str(bart if whole else tiny_bert), "epochs": 6 if whole else 1.5}
        sizes = {"width": 32, "context_layers": 1, "lr": 1e-3, "head_lr": 3e-3, "dropout": 0.0}
        return TrainingSettings(system=system, **files, **sizes | chosen | changes)

    return settings


@pytest.fixture(scope="module")
def untrained_models():
    return {}


@pytest.fixture
def untrained(system, settings_for, untrained_models):
    if system not in untrained_models:
        torch.manual_seed(0)
        untrained_models[system] = starting_model(settings_for(system))
    torch.manual_seed(0)
    untrained_models[system].network.eval().zero_grad()
    return untrained_models[system]


def short_documents(count, seed):
    """Not the first three sentences, which the pipeline's sort by content would put in order."""
    return [document[1:4] for document in toy_documents(2 * count, seed) if document[3:]][:count]


def orderless_documents(sizes):
    """Nothing in their words tells their order, so only a leak could."""
    rng = random.Random(0)
    return [[" ".join(rng.sample(WORDS, rng.randint(2, 5))) for _ in range(n)] for n in sizes]


def tensors(model, documents, multiple=8):
    config = model.network.config
    limits = config.max_sentence_tokens, config.max_document_tokens
    batch = pad(SentenceTokenizer(model.tokenizer, *limits).encode(documents), multiple)
    return torch.from_numpy(batch.input_ids), torch.from_numpy(batch.sentence_lengths)


@torch.no_grad()
def matrices(model, documents, multiple=8):
    input_ids, lengths = tensors(model, documents, multiple)
    return log_probabilities(model.network(input_ids, lengths), lengths > 0)


def orders(model, documents):
    return match(matrices(model, documents).numpy(), model.network.system.matcher)


def mean_tau(found):
    return np.mean([kendalltau(order, range(len(order))).statistic for order in found])


@every_system
def test_untrained_it_scores_at_chance_on_input_in_true_order(untrained):
    documents = orderless_documents([4] * 80)
    # A random order of four has τ with deviation 0.49, so this is three standard errors.
    bound = 3 * 0.49 / 80**0.5
    assert abs(validation_tau(untrained, documents, torch.device("cpu"))) < bound
    untrained.network.train()
    assert abs(mean_tau(orders(untrained, documents))) < bound


@systems_where(lambda row: row.reads == "document")
def test_in_training_running_positions_tell_nothing_of_the_input_order(untrained):
    untrained.network.train()
    counts = Counter(map(tuple, orders(untrained, [["a pie ."] * 3] * 180)))
    assert len(counts) == 6
    assert max(counts.values()) < 50


@systems_where(lambda row: row.reads != "document")
def test_the_network_itself_is_blind_to_input_order(untrained):
    (document,) = orderless_documents([5])
    shuffle = [3, 0, 4, 2, 1]
    given, shuffled = matrices(untrained, [document, [document[i] for i in shuffle]])
    torch.testing.assert_close(shuffled[0], given[0][:, shuffle], atol=1e-4, rtol=0)


@every_system
@pytest.mark.parametrize("width", [64, 96])
def test_padding_and_batch_neighbours_change_nothing(untrained, width):
    document, *others = orderless_documents([4, 7, 2])
    alone = matrices(untrained, [document], multiple=1)[0]
    among = matrices(untrained, [others[0], document, others[1]], multiple=width)[1]
    torch.testing.assert_close(among[:, :4, :4], alone, atol=1e-3, rtol=0)


@systems_where(lambda row: row.reads == "sentence")
def test_padding_and_batch_neighbours_change_no_loss(untrained):
    def losses(documents):
        input_ids, lengths = tensors(untrained, documents)
        return untrained.network.loss(input_ids, lengths, (lengths > 0).long())

    documents = orderless_documents([4, 7])
    torch.testing.assert_close(losses(documents)[0], losses(documents[:1])[0])


@every_system
def test_every_trainable_weight_takes_part_in_the_loss(untrained):
    network = untrained.network.train()
    input_ids, lengths = tensors(untrained, orderless_documents([4, 1, 2]))
    network.loss(input_ids, lengths, (lengths > 0).long()).sum().backward()
    for name, weight in network.named_parameters():
        assert weight.requires_grad != name.endswith("transformer.words.weight")
        assert not weight.requires_grad or weight.grad.isfinite().all(), name


@every_system
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_it_runs_in_half_precision(untrained, precision):
    documents = orderless_documents([4, 2])
    input_ids, lengths = tensors(untrained, documents)
    encoder, decoder = served_modules(untrained, precision)
    with torch.inference_mode():
        encoded = encoder(input_ids, lengths)
        found = decoder(encoded, lengths)
        exact = untrained.network.encoder(input_ids, lengths)
    torch.testing.assert_close(encoded, exact, atol=0.1, rtol=0)
    assert found.dtype == torch.float32
    assert found.isfinite().all()


@systems_where(lambda row: row.servable)
@pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
def test_scripted_it_equals_eager_and_names_no_device(untrained):
    documents = orderless_documents([4, 6, 1])
    input_ids, lengths = tensors(untrained, documents, multiple=96)
    encoder, decoder = map(script, served_modules(untrained, "fp32"))
    with torch.inference_mode(), torch.jit.optimized_execution(False):
        sentences = encoder(input_ids, lengths)
        torch.testing.assert_close(decoder(sentences, lengths), matrices(untrained, documents))
    assert sentences.shape == (3, 6, untrained.network.config.transformer.width)
    for module in (encoder, decoder):
        assert "Device = prim::Constant" not in str(module.inlined_graph)


@systems_where(lambda row: row.reads != "sentence")
def test_a_document_longer_than_the_bases_positions_gets_a_permutation(untrained, system):
    # The tiny bases have 130 positions. RE-BART has 256 markers.
    many = {"re-bart": 260, "naon-bart": 50}.get(system, 3)
    documents = [[f"{'a pie ' * 100} {index}" for index in range(n)] for n in (3, many)]
    backend = LocalBackend.of(untrained, "cpu", 1, "fp32")
    with closing(Orderer(Engine(backend=backend))) as orderer:
        for document in documents:
            result = orderer.order(document, max_sentences=260)
            assert sorted(result.order) == list(range(len(document)))
            assert result.truncated == len(document)


@every_system
def test_it_learns_the_toy_corpus_and_once_saved_gives_any_shuffle_one_answer(
    system, settings_for, tmp_path
):
    train(settings_for(system), tmp_path)
    assert load_model(tmp_path).network.config.system == system
    rng = random.Random(0)
    with Orderer.from_pretrained(tmp_path, device="cpu", workers=1) as orderer:
        found = orderer.order_many(short_documents(30, seed=2))
        assert mean_tau(result.order for result in found) > 0.9
        (document,) = orderless_documents([6])
        shuffles = [rng.sample(document, 6) for _ in range(4)]
        assert len({tuple(orderer.order(shuffle).sentences) for shuffle in shuffles}) == 1


@systems_where(lambda row: row.reads == "document")
def test_a_bart_system_refuses_another_base(system, settings_for, tiny_bert):
    with pytest.raises(UsageError, match=f"{system} needs a BART"):
        starting_model(settings_for(system, base=str(tiny_bert)))


def test_a_pair_system_refuses_sentences_of_which_two_would_not_fit(settings_for):
    with pytest.raises(UsageError, match="reads 65 at most"):
        starting_model(settings_for("berson", max_sentence_tokens=66))
