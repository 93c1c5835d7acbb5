"""The client against a real Triton, behind gateways that fail in chosen ways."""

import itertools
import socket
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest
import trustme

from gateway import ENCODINGS
from naon import DocumentError, NaonError, Orderer
from naon.backends.remote import replicas, wire
from naon.engine import Engine
from naon.errors import BackendError
from naon_export.checking import check_servers

POISON = ["Poison " * 6, "First, ann ate a pie."]
# Unknown words are token 3, between tokens 0 and 2.
POISON_BYTES = np.array([0, *[3] * 6, 2], np.int32).tobytes()


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(replicas, "FIRST_DELAY", 0.01)


def order(remote, documents):
    return [result.order for result in remote.order_many(documents)]


def batches(gateway):
    return [call for call in gateway.passed if call.model == "naon_v2"]


def as_version_1(call):
    call.model = call.model.replace("_v2", "_v1")


@pytest.mark.parametrize("status", [404, 429, 500, 503])
def test_an_outage_mid_run_costs_no_document(gateway, documents, orders, status):
    calls, outage = itertools.count(), threading.Event()

    def rule(call):
        number = next(calls)
        if number == 5:
            outage.set()
        # It lasts until three probes have met it.
        if outage.is_set() and len(call.body) < 400 and next(probes) == 3:
            outage.clear()
        return status if outage.is_set() else None

    probes = itertools.count()
    with Orderer.connect(gateway.url) as remote:
        gateway.rule = rule
        assert order(remote, documents) == orders
    assert next(probes) == 4


def test_a_server_that_stays_down_ends_the_run_with_advice(gateway, documents):
    with Orderer.connect(gateway.url, retry_for=0.2) as remote:
        gateway.rule = lambda call: 500
        with pytest.raises(BackendError, match=r"no server answered for 0.2 seconds.*run again"):
            list(remote.order_many(documents, on_error="keep"))


def test_a_server_that_passes_probes_and_drops_every_batch_ends_the_run(gateway):
    with Orderer.connect(gateway.url, retry_for=0.2) as remote:
        gateway.rule = lambda call: 503 if POISON_BYTES in call.body else None
        with pytest.raises(NaonError, match="no server answered"):
            remote.order(POISON)


def test_a_poison_document_is_isolated_from_its_batch(gateway, documents, orders):
    gateway.rule = lambda call: 500 if POISON_BYTES in call.body else None
    with Orderer.connect(gateway.url) as remote:
        results = list(
            remote.order_many([*documents[:9], POISON, *documents[9:40]], on_error="keep")
        )
    assert isinstance(results.pop(9), DocumentError)
    assert [result.order for result in results] == orders[:40]


def test_a_document_that_fails_once_for_anothers_sake_is_tried_again(gateway, orderer):
    statuses = iter([500])
    gateway.rule = lambda call: next(statuses, None) if POISON_BYTES in call.body else None
    with Orderer.connect(gateway.url) as remote:
        assert remote.order(POISON).order == orderer.order(POISON).order


@pytest.mark.parametrize("turns", [[500, None], [500, None, None], [500, 500, None, None]], ids=str)
def test_a_sick_server_behind_a_load_balancer_costs_no_document(gateway, documents, orders, turns):
    statuses = itertools.cycle(turns)
    with Orderer.connect(gateway.url) as remote:
        gateway.rule = lambda call: next(statuses)
        assert [remote.order(document).order for document in documents[:8]] == orders[:8]


def test_a_server_that_fails_all_but_the_smallest_requests_stops_the_run(gateway, documents):
    with Orderer.connect(gateway.url) as remote:
        # A probe's 8 token ids are all 0, and its lengths are 1, 1.
        gateway.rule = lambda call: None if b"\1\0\0\0\1\0\0\0" in call.body else 500
        with pytest.raises(BackendError, match="fails even on a test document"):
            list(remote.order_many(documents[:4], on_error="keep"))


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("protocol", ["http"])
def test_a_gateway_may_compress_with_whatever_the_client_offers(
    gateway, encoding, documents, orders
):
    gateway.encoding = encoding
    with Orderer.connect(gateway.url, retry_for=0) as remote:
        assert order(remote, documents[:8]) == orders[:8]
    assert encoding in gateway.passed[0].headers["accept-encoding"]


def test_an_invalid_request_is_never_sent_again(gateway, documents):
    seen = []
    with Orderer.connect(gateway.url) as remote:
        gateway.rule = lambda call: seen.append(call) or 400
        with pytest.raises(NaonError, match="refused a request"):
            remote.order(documents[0])
    assert len(seen) == 1


def test_a_request_that_hangs_meets_its_deadline_and_is_sent_again(gateway, documents, orders):
    hangs = iter([True])
    with Orderer.connect(gateway.url, timeout=2) as remote:
        gateway.rule = lambda call: gateway.closing.wait() and 503 if next(hangs, False) else None
        assert remote.order(documents[0]).order == orders[0]


@pytest.mark.parametrize("hang", [False, True])
def test_close_waits_neither_for_retries_nor_for_answers(gateway, documents, hang):
    asked = threading.Event()

    def rule(call):
        asked.set()
        gateway.closing.wait(None if hang else 0)
        return 503

    remote = Orderer.connect(gateway.url, retry_for=3600, timeout=3600)
    gateway.rule = rule
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(remote.order, documents[0])
        assert asked.wait(60)
        remote.close()
        with pytest.raises(CancelledError):
            waiting.result(60)


def test_several_requests_are_in_flight_and_no_more_than_workers(gateway, documents, orders):
    lock, full, flying, most = threading.Lock(), threading.Event(), 0, 0

    def rule(call):
        nonlocal flying, most
        with lock:
            flying += 1
            most = max(most, flying)
        if flying >= 2:
            full.set()
        full.wait(30)
        with lock:
            flying -= 1

    with Orderer.connect(gateway.url, workers=2) as remote:
        gateway.rule = rule
        assert order(remote, documents) == orders
    assert most == 2


def test_replicas_share_the_load_and_the_run_outlives_one(open_gateway, documents, orders):
    first, second = open_gateway(), open_gateway()
    with Orderer.connect([first.url, second.url], retry_for=0) as remote:
        results = remote.order_many(documents * 3)
        found = list(itertools.islice(results, 300))
        assert min(len(batches(first)), len(batches(second))) >= 2
        first.close()
        found += results
    assert [result.order for result in found] == orders * 3


def test_a_replica_that_is_down_at_the_start_joins_later(open_gateway, documents, orders):
    late, sound = open_gateway(), open_gateway()
    late.rule = lambda call: 503
    with Orderer.connect([late.url, sound.url]) as remote:
        assert order(remote, documents[:20]) == orders[:20]
        late.rule = lambda call: None
        for _ in range(2000):
            remote.order(POISON)
            if any(POISON_BYTES in call.body for call in late.passed):
                return
    pytest.fail("the replica got no work")


def test_a_name_with_two_addresses_spreads_the_load(open_gateway, documents, orders, monkeypatch):
    other = "127.0.0.2"
    first = open_gateway()
    try:
        second = open_gateway(host=other, port=first.port)
    except (OSError, RuntimeError):
        pytest.skip(f"can't listen on {other}")
    resolve = socket.getaddrinfo

    def resolve_twice(host, *rest, **options):
        hosts = ["127.0.0.1", other] if host == "localhost" else [host]
        return [found for one in hosts for found in resolve(one, *rest, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_twice)
    with Orderer.connect(first.url.replace("127.0.0.1", "localhost")) as remote:
        assert order(remote, documents) == orders
        assert min(len(batches(first)), len(batches(second))) >= 2
        first.close()
        assert order(remote, documents) == orders


def test_a_model_swapped_mid_run_stops_it(gateway, orderer, documents):
    with Orderer.connect(gateway.url, retry_for=3600) as remote:
        gateway.rule = as_version_1
        with pytest.raises(NaonError, match=f"changed during the run.*of {orderer.fingerprint}"):
            list(remote.order_many(documents, on_error="keep"))


def test_a_replica_with_another_model_gives_no_result(open_gateway, documents, orders):
    swapped, sound = open_gateway(), open_gateway()
    swapped.rule = as_version_1
    with Orderer.connect([swapped.url, sound.url]) as remote:
        assert order(remote, documents) == orders
    assert any(call.model == "naon_v1" for call in swapped.passed)


def test_an_unknown_repository_format_is_refused(server, monkeypatch):
    monkeypatch.setattr(wire, "LATEST_MANIFEST", 0)
    with pytest.raises(NaonError, match=r"repository format 3, .* format 0; upgrade"):
        Orderer.connect(server.grpc)


def test_check_names_each_server_that_fails(open_gateway):
    swapped, sound, down = open_gateway(), open_gateway(), open_gateway()
    swapped.rule, down.rule = as_version_1, lambda call: 503
    checked = check_servers(Engine(server=[swapped.url, sound.url, down.url]))
    assert next(checked).url == sound.url
    with pytest.raises(NaonError, match=f"{swapped.url} changed.*answers at {down.url}"):
        next(checked)


def test_tls_and_an_authorization_header_pass_a_gateway(open_gateway, tmp_path, documents, orders):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    gateway = open_gateway(certificate=authority.issue_cert("127.0.0.1"))
    gateway.rule = lambda call: None if call.headers.get("authorization") == "Bearer yes" else 401
    headers = {"Authorization": "Bearer yes"}
    with Orderer.connect(gateway.url, ca_file=ca_file, headers=headers, retry_for=3600) as remote:
        assert order(remote, documents[:20]) == orders[:20]
        gateway.rule = lambda call: 401
        with pytest.raises(NaonError, match="denied access"):
            remote.order(documents[0])
    with pytest.raises(NaonError, match=r"denied access.*check headers") as raised:
        Orderer.connect(gateway.url, ca_file=ca_file, headers=headers)
    assert "Bearer" not in str(raised.value)
    with pytest.raises(NaonError, match=r"can't trust.*give ca_file"):
        Orderer.connect(gateway.url, headers=headers)
    misnamed = open_gateway(certificate=authority.issue_cert("another.example"))
    with pytest.raises(NaonError, match="can't trust"):
        Orderer.connect(misnamed.url, ca_file=ca_file)
