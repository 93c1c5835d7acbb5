"""A name with several addresses. Each is a gateway on loopback, and the resolver is the test's."""

import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from naon import NaonError, Orderer
from naon.backends.remote import discovery, replicas
from naon.engine import Engine
from naon_export.checking import check_servers

NAME = "pods.test"
FIRST, SECOND, THIRD, IPV6 = "127.0.0.1", "127.0.0.2", "127.0.0.3", "::1"


class Pods:
    """Gateways on one port. NAME resolves to `ips`."""

    def __init__(self, open_gateway):
        self.ips, self.url = [], None
        self._open, self._port = open_gateway, 0
        self._resolve = socket.getaddrinfo
        self._asked = threading.Semaphore(0)

    def start(self, ip, **options):
        try:
            gateway = self._open(host=ip, port=self._port, **options)
        except (OSError, RuntimeError):
            pytest.skip(f"can't listen on {ip}")
        self._port = gateway.port
        self.url = gateway.url.replace(f"[{ip}]", NAME).replace(ip, NAME)
        self.ips = [*self.ips, ip]
        return gateway

    def getaddrinfo(self, host, *rest, **options):
        if host != NAME:
            return self._resolve(host, *rest, **options)
        found = [one for ip in self.ips for one in self._resolve(ip, *rest, **options)]
        self._asked.release()
        if not found:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return found

    def wait_for_the_client(self):
        """Until it has acted on a look-up that began after this call."""
        self._asked = asked = threading.Semaphore(0)
        assert all(asked.acquire(timeout=60) for _ in range(3))


@pytest.fixture
def pods(open_gateway, monkeypatch):
    made = Pods(open_gateway)
    monkeypatch.setattr(socket, "getaddrinfo", made.getaddrinfo)
    monkeypatch.setattr(replicas, "FIRST_DELAY", 0.01)
    monkeypatch.setattr(discovery, "MIN_LOOKUP_INTERVAL", 0.01)
    monkeypatch.setattr(discovery, "LOOKUP_INTERVAL", 3600)
    return made


@pytest.fixture
def frequent_lookups(pods, monkeypatch):
    monkeypatch.setattr(discovery, "LOOKUP_INTERVAL", 0.05)


def order(remote, documents):
    """One request for each document, eight at a time."""
    with ThreadPoolExecutor(8) as pool:
        return [result.order for result in pool.map(remote.order, documents)]


def batches(gateway):
    return sum(call.model == "naon_v2" for call in gateway.passed)


def hold_until(count, *gateways):
    """Holds requests until `count` are in flight. The list gets each one's place in that count."""
    lock, full, flying, counts = threading.Lock(), threading.Event(), [], []

    def rule(call):
        with lock:
            flying.append(call)
            counts.append(len(flying))
        if max(counts) >= count:
            full.set()
        full.wait(30)
        with lock:
            flying.pop()

    for gateway in gateways:
        gateway.rule = rule
    return counts


def test_a_sick_pods_failures_are_not_blamed_on_documents(pods, documents, orders, caplog):
    _, sick, refused = pods.start(FIRST), pods.start(SECOND), []
    with Orderer.connect(pods.url) as remote:
        sick.rule = lambda call: refused.append(call) or 500
        assert order(remote, documents[:120]) == orders[:120]
    assert refused
    assert all(message.startswith(f"{pods.url} ({SECOND}) failed") for message in caplog.messages)


def test_a_pod_that_passes_only_probes_costs_no_document(pods, documents, orders):
    _, sick = pods.start(FIRST), pods.start(SECOND)
    # A probe's 8 token ids are all 0, and its lengths are 1, 1.
    probe = b"\1\0\0\0\1\0\0\0"
    with Orderer.connect(pods.url) as remote:
        sick.rule = lambda call: None if probe in call.body else 500
        assert order(remote, documents[:60]) == orders[:60]


def test_a_new_pod_gets_work_and_one_that_left_the_name_gets_none(
    pods, frequent_lookups, documents, orders, caplog
):
    old = pods.start(FIRST)
    with Orderer.connect(pods.url, workers=2, retry_for=0) as remote:
        new = pods.start(SECOND)
        pods.wait_for_the_client()
        counts = hold_until(4, old, new)
        assert order(remote, documents[:20]) == orders[:20]
        assert max(counts) == 4
        pods.ips = [SECOND]
        pods.wait_for_the_client()
        before = batches(old)
        assert order(remote, documents[:20]) == orders[:20]
        assert batches(old) == before
    assert caplog.messages == []


def test_a_request_to_a_pod_that_leaves_the_name_may_finish(
    pods, frequent_lookups, documents, orders
):
    old, asked, go = pods.start(FIRST), threading.Event(), threading.Event()
    with Orderer.connect(pods.url, retry_for=0) as remote, ThreadPoolExecutor() as pool:
        old.rule = lambda call: asked.set() or (None if go.wait(60) else 503)
        waiting = pool.submit(remote.order, documents[0])
        assert asked.wait(60)
        new = pods.start(SECOND)
        pods.ips = [SECOND]
        pods.wait_for_the_client()
        probes = batches(new)
        go.set()
        assert waiting.result(60).order == orders[0]
    assert batches(new) == probes


def test_a_failure_prompts_a_look_up_so_the_run_outlives_every_pod(pods, documents, orders):
    old = pods.start(FIRST)
    with Orderer.connect(pods.url) as remote:
        for ip in (SECOND, THIRD):
            new = pods.start(ip)
            pods.ips = [ip]
            old.close()
            assert order(remote, documents[:10]) == orders[:10]
            old = new


def test_a_new_pod_with_another_model_gets_no_document(pods, frequent_lookups, documents, orders):
    pods.start(FIRST)
    with Orderer.connect(pods.url) as remote:
        swapped = pods.start(SECOND)
        swapped.rule = lambda call: setattr(call, "model", "naon_v1")
        pods.wait_for_the_client()
        assert order(remote, documents[:20]) == orders[:20]
    assert len({call.body for call in swapped.passed}) == 1


def test_known_pods_stay_while_the_name_does_not_resolve(pods, frequent_lookups, documents, orders):
    pods.start(FIRST)
    with Orderer.connect(pods.url, retry_for=0) as remote:
        pods.ips = []
        pods.wait_for_the_client()
        assert order(remote, documents[:4]) == orders[:4]


def test_a_name_without_addresses_stops_a_run_unless_another_server_answers(
    pods, open_gateway, documents, orders, caplog
):
    pods.start(FIRST)
    pods.ips, sound = [], open_gateway()
    with pytest.raises(NaonError, match=f"answers at {pods.url} .can't look up {NAME}"):
        Orderer.connect(pods.url)
    with Orderer.connect([pods.url, sound.url]) as remote:
        assert caplog.messages[0].startswith(f"{pods.url} failed (can't look up")
        pods.ips = [FIRST]
        sound.close()
        assert order(remote, documents[:4]) == orders[:4]


@pytest.mark.parametrize("listening", [[FIRST], [IPV6], [FIRST, IPV6]], ids=str)
def test_a_hosts_two_families_are_one_servers_load_and_no_warning(
    pods, frequent_lookups, listening, documents, orders, caplog
):
    gateways = list(map(pods.start, listening))
    pods.ips = [IPV6, FIRST]
    with Orderer.connect(pods.url, workers=2) as remote:
        pods.wait_for_the_client()
        counts = hold_until(2, *gateways)
        assert order(remote, documents[:20]) == orders[:20]
    assert max(counts) == 2
    assert len(list(check_servers(Engine(server=[pods.url])))) == 1
    assert caplog.messages == []


def test_a_silent_family_does_not_hide_why_the_other_refuses(pods, documents):
    gateway = pods.start(FIRST)
    pods.ips = [IPV6, FIRST]
    with Orderer.connect(pods.url, retry_for=3600) as remote:
        gateway.rule = lambda call: 401
        with pytest.raises(NaonError, match="denied access"):
            remote.order(documents[0])
    with pytest.raises(NaonError, match=f"^{pods.url} denied access"):
        Orderer.connect(pods.url)


def test_each_address_must_have_a_certificate_for_the_name(pods, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file := tmp_path / "ca.pem")
    pods.start(FIRST, certificate=authority.issue_cert(NAME))
    pods.start(SECOND, certificate=authority.issue_cert(SECOND))
    checked = check_servers(Engine(server=[pods.url], ca_file=ca_file))
    assert next(checked).url == f"{pods.url} ({FIRST})"
    with pytest.raises(NaonError, match=rf"^can't trust {pods.url} \({SECOND}\)"):
        next(checked)


def test_requests_carry_the_name_and_not_the_address(pods, protocol):
    pods.ips = [SECOND]
    with socket.create_server((SECOND, 0)) as listener, ThreadPoolExecutor() as pool:
        name = f"{NAME}:{listener.getsockname()[1]}"
        pool.submit(Orderer.connect, f"{protocol}://{name}")
        listener.settimeout(60)
        with listener.accept()[0] as connection:
            if protocol == "grpc":
                # An empty HTTP/2 SETTINGS frame, for which the client waits.
                connection.sendall(b"\0\0\0\4\0\0\0\0\0")
            received = b""
            while b"naon_manifest" not in received or b"on_cpu__1" not in received:
                received += (more := connection.recv(65536))
                assert more
    assert name.encode() in received
    assert SECOND.encode() not in received


def test_check_tries_every_address_and_names_those_that_fail(pods):
    _, sick, _ = map(pods.start, (FIRST, SECOND, THIRD))
    sick.rule = lambda call: 500 if call.model == "naon_v2" else None
    checked = check_servers(Engine(server=[pods.url]))
    passed = [one.url for one in itertools.islice(checked, 2)]
    assert passed == [f"{pods.url} ({FIRST})", f"{pods.url} ({THIRD})"]
    with pytest.raises(NaonError, match=rf"{pods.url} \({SECOND}\)"):
        next(checked)
    pods.ips = []
    with pytest.raises(NaonError, match="can't look up"):
        list(check_servers(Engine(server=[pods.url])))
