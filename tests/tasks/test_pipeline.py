from itertools import count, cycle, islice

import pytest
import torch

from naon import DocumentError, Orderer
from naon.backends.local.backend import LocalBackend
from naon.engine import Engine
from naon.errors import BackendError
from naon.models.served import log_probabilities
from naon.storage.folder import load_model
from naon.tasks.order import OrderTask
from naon.tasks.pipeline import MAX_ROUND_BYTES
from tiny import toy_documents


def faulty(tiny_model, fault):
    """The tiny model, with `fault(scores, rows)` applied to documents of seven sentences."""
    model = load_model(tiny_model)

    def forward(input_ids, lengths):
        scores = log_probabilities(model.network(input_ids, lengths), lengths > 0)
        if (rows := (lengths > 0).sum(dim=1) == 7).any():
            fault(scores, rows)
        return scores

    return Orderer(Engine(backend=LocalBackend(forward, model.manifest, torch.device("cpu"))))


def crash(scores, rows):
    raise RuntimeError("out of memory")


def overflow(scores, rows):
    scores[rows] = torch.nan


@pytest.mark.parametrize(("fault", "message"), [(crash, "out of memory"), (overflow, "NaN")])
def test_a_poison_document_fails_alone(tiny_model, fault, message):
    documents = toy_documents(20)
    documents[11] = ["Ann ate a pie."] * 7
    results = list(faulty(tiny_model, fault).order_many(documents, on_error="keep"))
    assert [i for i, result in enumerate(results) if isinstance(result, DocumentError)] == [11]
    assert message in str(results[11])


def failing_when(tiny_model, failing, fault=crash):
    """The tiny model, with `fault` applied to each batch for which `failing(input_ids)` holds."""
    model = load_model(tiny_model)

    def forward(input_ids, lengths):
        scores = log_probabilities(model.network(input_ids, lengths), lengths > 0)
        if failing(input_ids):
            fault(scores, slice(None))
        return scores

    return Orderer(Engine(backend=LocalBackend(forward, model.manifest, torch.device("cpu"))))


@pytest.mark.parametrize(("fault", "message"), [(crash, "out of memory"), (overflow, "NaN")])
def test_a_device_that_breaks_mid_run_stops_it_and_blames_no_document(tiny_model, fault, message):
    calls, results = count(), []
    broken = failing_when(tiny_model, lambda _: next(calls) >= 6, fault)
    with pytest.raises(BackendError, match=message):
        results.extend(broken.order_many(toy_documents(400), on_error="keep"))
    assert results
    assert not any(isinstance(result, DocumentError) for result in results)


def test_a_device_with_room_for_only_a_few_tokens_is_broken(tiny_model):
    cramped = failing_when(tiny_model, lambda ids: ids.numel() > 16)
    with pytest.raises(BackendError, match="out of memory"):
        list(cramped.order_many(toy_documents(3), on_error="keep"))


@pytest.mark.parametrize("turns", [[True, False], [True, True, False, False]])
def test_a_back_end_that_fails_by_turns_costs_no_document(tiny_model, orderer, turns):
    sick, documents = cycle(turns), toy_documents(12)
    flaky = failing_when(tiny_model, lambda _: next(sick))
    assert [flaky.order(one).order for one in documents] == [
        orderer.order(one).order for one in documents
    ]


@pytest.mark.parametrize("document", [toy_documents(1)[0], [], None])
def test_an_endless_stream_is_read_only_a_little_ahead(orderer, document):
    taken = count()
    results = orderer.order_many((document for _ in taken), on_error="keep")
    assert len(list(islice(results, 3))) == 3
    assert next(taken) < 100


@pytest.mark.parametrize("text", ["Ann ran. Bob sat.", "> Ann ran. Bob sat."])
def test_few_documents_with_large_tags_wait_at_once(orderer, text):
    task, taken = orderer.prepare(OrderTask()), count()
    next(orderer.run(task, (task.document(text, k, MAX_ROUND_BYTES) for k in taken)))
    assert next(taken) == 2


def test_documents_before_a_failing_source_still_come_out(orderer):
    def source():
        yield from toy_documents(50)
        raise OSError("cut short")

    results = []
    with pytest.raises(OSError, match="cut short"):
        results.extend(orderer.order_many(source()))
    assert len(results) == 50
