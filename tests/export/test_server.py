"""The exported repository on a real Triton, as this client and others see it."""

import gzip
import json
import pickle
import re
import urllib.error
import urllib.request
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.grpc as triton

from naon import DocumentError, NaonError, Orderer
from naon.engine import Engine
from naon_export.checking import check_servers
from naon_export.front import MAX_REQUEST_BYTES


@pytest.fixture
def url(server, protocol):
    return getattr(server, protocol)


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.grpc) as opened:
        yield opened


def inputs(ids, lengths):
    arrays = {"input_ids": np.array(ids, np.int32), "sentence_lengths": np.array(lengths, np.int32)}
    return [
        triton.InferInput(name, array.shape, "INT32").set_data_from_numpy(array)
        for name, array in arrays.items()
    ]


def ask_text(server, rows):
    tensor = {"name": "sentences", "shape": [len(rows), len(rows[0])], "datatype": "BYTES"}
    body = json.dumps({"inputs": [tensor | {"data": rows}]}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{server.http}/v2/models/naon_text/infer", body) as answer:
        return {output["name"]: output["data"] for output in json.load(answer)["outputs"]}


def test_orders_and_scores_equal_those_in_process(url, orderer, documents):
    odd = [[], ["One."], ["", ""], ["Second, \U0001f967\x00.", "First " * 500], "First. Second."]
    with Orderer.connect(url) as remote:
        assert remote.fingerprint == orderer.fingerprint
        found = list(remote.order_many(documents + odd))
        scores = [result.score for result in remote.score_many(documents)]
    expected = list(orderer.order_many(documents + odd))
    assert [(r.sentences, r.truncated) for r in found] == [
        (r.sentences, r.truncated) for r in expected
    ]
    assert [r.confidence for r in found] == pytest.approx(
        [r.confidence for r in expected], abs=1e-3
    )
    assert scores == pytest.approx([r.score for r in orderer.score_many(documents)], abs=1e-3)


def test_edits_and_constraints_equal_those_in_process(url, orderer, documents):
    some = documents[:24]

    def answers(one):
        inserted = one.insert_many([d[1:] for d in some], [d[0] for d in some], verify=False)
        chained = one.order_many(some, chains=[[[1, 0]]] * len(some), alternatives=2)
        return (
            [result.text for result in one.repair_many(map(" ".join, some), verify=False)],
            [result.index for result in inserted],
            [(r.order, len(r.alternatives)) for r in chained],
            [result.outlier for result in one.score_many(some, transitions=True)],
        )

    with Orderer.connect(url) as remote:
        found = answers(remote)
    assert found == answers(orderer)
    assert found[0] != list(map(" ".join, some))


def test_each_version_has_its_own_tokenizer_and_width(url, other_model, documents):
    with (
        Orderer.connect(url, server_model="naon:1") as remote,
        Orderer.from_pretrained(other_model, device="cpu", precision="fp32") as local,
    ):
        assert remote.fingerprint == local.fingerprint
        found, expected = (list(one.score_many(documents[:40])) for one in (remote, local))
    assert [r.score for r in found] == pytest.approx([r.score for r in expected], abs=2e-4)


@pytest.mark.parametrize("model", ["nothing", "naon:7"])
def test_a_model_that_the_server_lacks_is_named(url, model):
    with pytest.raises(NaonError, match=f'no NAON model "{model}"; check server_model'):
        Orderer.connect(url, server_model=model)


def test_the_other_protocols_port_gets_a_hint(server):
    for mistaken in (f"http://{server.grpc}", server.http.removeprefix("http://")):
        with pytest.raises(NaonError, match="gRPC is usually"):
            Orderer.connect(mistaken)


def test_a_document_may_pass_256_sentences_up_to_the_servers_limit(server):
    long, too_long = ([f"{index}" for index in range(n)] for n in (300, 1025))
    with Orderer.connect(server.grpc) as remote:
        done, refused = remote.order_many(
            [long, too_long], max_sentences=2000, decoder="greedy", on_error="keep"
        )
    assert sorted(done.order) == list(range(300))
    assert isinstance(refused, DocumentError)
    assert "at most 1024 sentences" in str(refused)


def test_a_connection_is_shared_between_threads_and_pickles(url, documents, orders):
    with Orderer.connect(url) as remote, ThreadPoolExecutor(8) as pool:
        assert [result.order for result in pool.map(remote.order, documents[:32])] == orders[:32]
        with pickle.loads(pickle.dumps(remote)) as again:
            assert again.order(documents[0]).order == orders[0]
    with pytest.raises(NaonError, match="closed"):
        remote.order(documents[0])


MALFORMED = {
    "id too high": ([[1, 64]], [[1, 1]], "input_ids must lie from 0 to 63"),
    "negative id": ([[1, -1]], [[1, 1]], "input_ids must lie"),
    "negative length": ([[1, 1]], [[3, -1]], "must lie from 0 to 96"),
    "long sentence": ([[1] * 200], [[1, 97]], "must lie from 0 to 96"),
    "overflowing lengths": ([[1, 1]], [[2**31 - 1, 2**31 - 1, 4]], "must lie from 0 to 96"),
    "lengths past the tokens": ([[1, 1]], [[2, 1]], "more than input_ids holds"),
    "gap": ([[1, 1]], [[1, 0, 1]], "then only zeros"),
    "no sentence": ([[1, 1]], [[0, 0]], "then only zeros"),
    "too many tokens": (np.ones((1, 8200)), [[1, 1]], "the limit is 8192"),
    "too many sentences": (np.ones((1, 2000)), np.ones((1, 2000)), "the limit is 1024"),
    "too many pairs": (np.ones((99, 999)), np.ones((99, 999)), "send fewer"),
    "too many documents": (np.ones((257, 2)), np.ones((257, 2)), "batch-size"),
    "no tokens": (np.ones((1, 0)), [[1, 1]], "input_ids is empty"),
    "no lengths": ([[1, 1]], np.ones((1, 0)), "sentence_lengths is empty"),
    "no documents": (np.ones((0, 2)), np.ones((0, 2)), "mismatch|empty"),
    "unequal rows": (np.ones((2, 2)), np.ones((3, 2)), "batch size"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_tensors_get_an_error_and_leave_the_server_up(client, orderer, case):
    ids, lengths, reason = MALFORMED[case]
    with pytest.raises(triton.InferenceServerException) as raised:
        client.infer("naon", inputs(ids, lengths), client_timeout=60)
    # Earlier lines quote the source, with all its messages.
    assert re.search(reason, raised.value.message().strip().split("\n")[-1])
    answer = client.infer("naon", inputs([[0, 4, 2, 0, 5, 2]], [[3, 3]]))
    assert answer.as_numpy("fingerprint").tobytes().decode() == orderer.fingerprint
    assert np.exp(answer.as_numpy("scores")[0, 0]).sum(axis=1) == pytest.approx([1, 1], abs=1e-5)


def post(url, body, headers=()):
    """The status of a request that calls its body a form, as curl and urllib do."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, body, dict(headers))) as answer:
            return answer.status
    except urllib.error.HTTPError as error:
        return error.code


def as_json(name, datatype, shape, data):
    tensor = {"name": name, "datatype": datatype, "shape": shape, "data": data}
    return json.dumps({"inputs": [tensor]}).encode()


def passages():
    return as_json("sentences", "BYTES", [256, 4], ["Ann baked a pie. " * 360] * 1024)


OVERSIZED = {
    "6 MB of text": ("naon_text", passages, {}, 200),
    "9 MB of tokens": (
        "naon",
        lambda: as_json("input_ids", "INT32", [1, 3_000_000], [1] * 3_000_000),
        {},
        400,
    ),
    "many chunks": (
        "naon_text",
        lambda: (bytes([byte]) for byte in as_json("sentences", "BYTES", [1, 1], ["a" * 20_000])),
        {},
        200,
    ),
    "over the limit": ("naon", lambda: b" " * (MAX_REQUEST_BYTES + 1), {}, 413),
    "over it once unpacked": (
        "naon",
        lambda: gzip.compress(b" " * (MAX_REQUEST_BYTES + 1), 1),
        {"Content-Encoding": "gzip"},
        413,
    ),
    "deep JSON": ("naon", lambda: b"[" * 1_000_000, {}, 400),
    "a huge shape": ("naon", lambda: as_json("input_ids", "INT32", [256, 2**40], [1]), {}, 400),
    "JSON past the body": ("naon", lambda: b"{}", {"Inference-Header-Content-Length": "9"}, 400),
}


def assert_every_model_answers(server):
    """Twice, since the text model has two instances."""
    for _ in range(2):
        assert ask_text(server, [["Second, a cup.", "First, a pie."]])["order"] == [1, 0]


@pytest.mark.parametrize("case", OVERSIZED)
def test_an_oversized_http_request_is_answered_or_refused_and_the_server_lives(server, case):
    model, body, headers, status = OVERSIZED[case]
    assert post(f"{server.http}/v2/models/{model}/infer", body(), headers) == status
    assert_every_model_answers(server)


def test_a_large_body_sent_to_the_metrics_port_leaves_the_server_up(server):
    assert post(server.metrics.replace("/metrics", "/v2/models/naon/infer"), passages()) >= 400
    assert post(server.metrics, None) == 200


@pytest.mark.parametrize(
    ("width", "size", "reason"),
    [
        (2**21, 2**23, "the limit is 8192"),
        (2**24, 2**26, "larger than max"),
        (2**62, 0, "shape is too large"),
    ],
)
def test_an_oversized_grpc_request_is_refused_and_the_server_lives(
    server, client, width, size, reason
):
    ids, lengths = inputs(np.zeros((1, size // 4)), [[1, 1]])
    with pytest.raises(triton.InferenceServerException, match=reason):
        client.infer("naon", [ids.set_shape([1, width]), lengths], client_timeout=60)
    assert_every_model_answers(server)


def test_a_grpc_stream_gets_the_same_answer(client):
    request, streamed = inputs([[0, 4, 2, 0, 5, 2]], [[3, 3]]), Future()
    client.start_stream(lambda result, error: streamed.set_result(result))
    client.async_stream_infer("naon", request)
    expected = client.infer("naon", request).as_numpy("scores")
    assert streamed.result(60).as_numpy("scores") == pytest.approx(expected, abs=1e-3)


def test_joined_requests_each_get_their_own_answer(client):
    def counts():
        stats = client.get_inference_statistics("naon_encoder", "2").model_stats[0]
        return np.array([stats.inference_count, stats.execution_count])

    rng = np.random.default_rng(0)
    requests = [
        inputs(rng.integers(30, size=(rows, 24)), rng.integers(1, 7, (rows, 4)))
        for rows in [1, 2] * 24
    ]
    alone = [client.infer("naon", request).as_numpy("scores") for request in requests]
    before, futures = counts(), [Future() for _ in requests]
    for request, future in zip(requests, futures, strict=True):
        client.async_infer("naon", request, lambda result, error, f=future: f.set_result(result))
    for expected, future in zip(alone, futures, strict=True):
        assert future.result(60).as_numpy("scores") == pytest.approx(expected, abs=1e-3)
    documents, executions = counts() - before
    assert documents == 72
    assert executions < len(requests)


def test_the_text_model_gives_the_clients_answers(server, orderer, documents):
    rows = [document for document in documents if len(document) == 4][:3]
    rows.append(["Second, é\U0001f967.", "First " * 500, "", "Third."])
    expected = list(orderer.order_many(rows))
    answer = ask_text(server, rows)
    assert answer["order"] == [index for result in expected for index in result.order]
    assert answer["confidence"] == pytest.approx([r.confidence for r in expected], abs=1e-3)
    assert answer["truncated"] == [0, 0, 0, 1]
    assert answer["fingerprint"] == [orderer.fingerprint] * 4


def test_the_text_model_takes_documents_of_different_lengths_at_once(server, documents, orders):
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(
            lambda row: ask_text(server, [row])["order"], [*documents[:48], [], ["a"]]
        )
        assert list(answers) == [*orders[:48], [], [0]]


def test_the_text_model_refuses_a_document_over_the_limit(server):
    with pytest.raises(urllib.error.HTTPError) as raised:
        ask_text(server, [["a"] * 257])
    assert raised.value.code == 400
    assert "limit of 256 sentences" in json.load(raised.value)["error"]


@pytest.mark.parametrize("model", ["naon", "naon:1"])
def test_check_passes_a_sound_server(server, model):
    checked = list(check_servers(Engine(server=[server.grpc, server.http], server_model=model)))
    assert [one.difference < 1e-4 for one in checked] == [True, True]
