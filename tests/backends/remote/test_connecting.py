import socket
import threading

import pytest

from naon import NaonError, Orderer
from naon.backends.remote.address import Address
from naon.errors import UsageError


@pytest.fixture
def silent():
    """A socket that holds a port, and refuses connections until it is told to listen."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def url_of(held, scheme=""):
    return f"{scheme}127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("host:9", ("grpc", "host:9", "")),
        ("host", ("grpc", "host:8001", "")),
        ("grpc://[::1]:9", ("grpc", "[::1]:9", "")),
        ("grpcs://host", ("grpcs", "host:443", "")),
        ("HTTP://host:8000/", ("http", "host:8000", "")),
        ("https://host/team/triton/", ("https", "host:443", "/team/triton")),
    ],
)
def test_a_url_gives_a_protocol_and_a_place(url, expected):
    address = Address.parse(url)
    assert (address.scheme, address.authority, address.path) == expected


@pytest.mark.parametrize(
    "url", ["", ":9", "host:x", "host:0", "host:99999", "ftp://host", "host:9/path", "a..b", "[::1"]
)
def test_a_malformed_url_is_wrong_usage(url):
    with pytest.raises(UsageError, match="write host:port"):
        Address.parse(url)


def test_a_password_in_a_url_is_refused_without_being_shown():
    with pytest.raises(UsageError, match="with headers") as raised:
        Address.parse("https://ann:secret@host")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("headers", [{"a b": "c"}, {"a": "secret\r\nb: c"}, {"a": "secrét"}])
def test_a_malformed_header_is_refused_without_being_shown(silent, headers):
    with pytest.raises(UsageError, match="printable ASCII") as raised:
        Orderer.connect(url_of(silent), headers=headers)
    assert "secr" not in str(raised.value)


def test_certificates_must_be_readable_and_meant_for_tls(silent, tmp_path):
    (junk := tmp_path / "junk.pem").write_text("junk")
    for file in (junk, tmp_path / "missing.pem"):
        with pytest.raises(NaonError, match="can't read certificates"):
            Orderer.connect(url_of(silent, "grpcs://"), ca_file=file)
    with pytest.raises(UsageError, match="is for TLS"):
        Orderer.connect(url_of(silent), ca_file=junk)


@pytest.mark.parametrize("scheme", ["", "http://"])
@pytest.mark.parametrize("listening", [False, True])
def test_a_server_missing_at_the_start_is_not_waited_for(silent, scheme, listening):
    if listening:
        silent.listen()
    with pytest.raises(NaonError, match=r"^no Triton server answers .*`naon serve`.*$"):
        Orderer.connect(url_of(silent, scheme), retry_for=3600, timeout=0.2)
    assert "naon-remote" not in [thread.name for thread in threading.enumerate()]
