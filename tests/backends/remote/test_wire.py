import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon.backends.remote.transports import Kind, classify
from naon.backends.remote.wire import Export, bucket, parse_model
from naon.errors import NaonError, UsageError


@given(st.integers(1, 10_000))
def test_a_bucket_holds_its_size_with_little_to_spare(size):
    assert size <= bucket(size, 4) <= max(size + 7, 1.25 * size)
    assert bucket(bucket(size, 4), 4) == bucket(size, 4)


def test_there_are_four_buckets_in_each_doubling():
    assert sorted({bucket(size, 4) for size in range(129, 257)}) == [160, 192, 224, 256]


def test_a_server_model_is_a_name_and_perhaps_a_version():
    assert [parse_model(text) for text in ("naon", "my-model:12")] == [
        ("naon", None),
        ("my-model", 12),
    ]


@pytest.mark.parametrize("text", ["", ":1", "naon:", "naon:0", "naon:x", "naon:1:2", "naon_text"])
def test_a_malformed_server_model_is_wrong_usage(text):
    with pytest.raises(UsageError):
        parse_model(text)


@pytest.mark.parametrize("text", [b"", b"[]", b"7", b"{}", b'{"format": 1}', b"\xff"])
def test_a_damaged_manifest_is_a_plain_error(text):
    for packed in (text, gzip.compress(text), gzip.compress(text)[:-9]):
        with pytest.raises(NaonError, match="host:1 sent a manifest"):
            Export.from_bytes(packed, "host:1")


def test_a_torchscript_traceback_is_cut_to_its_reason():
    failure = classify(
        "INTERNAL", "in ensemble, Traceback\n  code\nbuiltins.ValueError: too long\n"
    )
    assert (failure.kind, str(failure)) == (Kind.SUSPECT, "too long")


def test_a_message_too_large_for_a_gateway_is_split_and_a_rate_limit_is_waited_out():
    assert classify("RESOURCE_EXHAUSTED", "message larger than max").kind is Kind.SUSPECT
    assert classify("413", "").kind is Kind.SUSPECT
    assert classify("RESOURCE_EXHAUSTED", "slow down").kind is Kind.DOWN
