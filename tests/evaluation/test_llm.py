import hashlib
import json
import re
import socket
import sqlite3
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from naon.evaluation.chat import Chat, Reply, key_variable
from naon.evaluation.plan import Evaluation
from naon.evaluation.prompts import read_reply, write_prompt


@pytest.mark.parametrize("style", ["list", "dict"])
@pytest.mark.parametrize("prompt", ["P0", "P1", "P2", "P3"])
def test_a_flawless_model_scores_perfectly(measure, documents, endpoint, prompt, style):
    options = ["--llm-prompt", prompt, "--llm-input", style, "--workers", 3]
    summary = measure(documents, "--llm", endpoint.url, *options)
    assert (summary["pmr"], summary["analysis"]["mismatch_rate"]) == (1, 0)
    assert "prr" not in summary


def test_later_prompts_ask_for_the_paragraph_and_then_state_the_count():
    prompts = [write_prompt(list("abcdefg"), name, "list") for name in ("P0", "P1", "P2", "P3")]
    assert ["write out" in prompt for prompt in prompts] == [False, False, True, True]
    assert ["7" in prompt for prompt in prompts] == [False, False, False, True]


@pytest.mark.parametrize(
    "reply",
    [
        "2, 3, 1",
        "[1, 2, 0]",
        '["s2", "s3", "s1"]',
        "In 1990, 12 came. Then 4, 5 or 6.\n**Order:** S2 -> S3 -> S1.\nBut s1, s3 are close.",
        "Order: 2, 3, 1\n\ns1: She left.\ns2: She came.\ns3: She ate.",
        "s2: She came.\ns3: She ate 2 pies.\ns1: She left.",
        "The order is: 2, 3, and 1",
        "Order:\n1. s2\n2. s3\n3. s1",
        "<think>Order: 1, 2, 3? No.</think>2 3 1",
        "Order: s2, s3, s1\n\nWhy this order: s2 opens the story.",
        "Order: 2, 3, 1\nWhy this order: 2 and 3 belong together.",
        "Order: 1, 2, 3\nNo, wait. Final order: 2, 3, 1",
        "Order:\n1. 2\n2. 3\n3. 1",
        "1) Sentence 2\n2) Sentence 3\n3) Sentence 1",
    ],
)
def test_replies_are_read_in_the_shapes_that_models_write(reply):
    assert read_reply(reply, 3) == [1, 2, 0]


@given(st.lists(st.sampled_from(["order:", "s", "1", "٣", ", ", "9" * 5000]) | st.text()))
def test_any_reply_gives_a_list_of_small_numbers(parts):
    assert all(-1 <= index < 10_000 for index in read_reply("".join(parts), 3))


@pytest.mark.parametrize("reply", ["I can't.", None, "Order: s1, s1", "Order: s9, s1"])
def test_replies_that_are_no_permutation_are_counted_and_earn_chance(naon, jsonl, endpoint, reply):
    endpoint.answer = lambda prompt: reply
    file = jsonl("in.jsonl", [[f"{k} {part}" for part in "abcdefghijkl"] for k in range(20)])
    result = naon("eval", file, "--llm", endpoint.url, "--json")
    summary = json.loads(result.out)
    assert (summary["analysis"]["mismatch_rate"], summary["pmr"]) == (1, 0)
    assert abs(summary["tau"]) < 0.15
    assert "20 of 20 answers were no permutation" in result.err


def test_the_seed_decides_the_shuffle_and_the_cache_spares_repeats(measure, documents, endpoint):
    runs = [measure(documents, "--llm", endpoint.url, "--limit", 1, "--seed", s) for s in (0, 0, 1)]
    assert [summary["run"]["cached"] for summary in runs] == [0, 1, 0]
    assert runs[1]["run"]["seconds"] is None
    assert len(endpoint.requests) == 2


def test_a_reply_in_parts_is_read_without_its_reasoning(measure, documents, endpoint):
    solve, thought = endpoint.answer, {"type": "reasoning", "text": "Order: s9, s8"}
    endpoint.answer = lambda prompt: [{"type": "text", "text": solve(prompt)}, thought]
    assert measure(documents, "--llm", endpoint.url)["pmr"] == 1


def test_replies_cut_short_are_counted_also_from_the_cache(naon, documents, endpoint):
    choice = {"message": {"content": "<think>Let me see"}, "finish_reason": "length"}
    endpoint.faults = {2: (200, {"choices": [choice]})}
    for cached in (0, 3):
        result = naon("eval", documents, "--llm", endpoint.url, "--limit", 3, "--json")
        run = json.loads(result.out)["run"]
        assert (run["cut_short"], run["cached"]) == (1, cached)
        assert "1 of 3 replies were cut short; --llm-max-tokens" in result.err


@pytest.mark.parametrize(
    ("status", "advice"), [(400, 'if document "1" of'), (413, "--max-sentences"), (200, "retry")]
)
def test_a_refused_request_shows_the_endpoints_reason(naon, documents, endpoint, status, advice):
    endpoint.faults = {2: (status, {"error": {"message": "the context is full"}})}
    result = naon("eval", documents, "--llm", endpoint.url, "--limit", 2)
    assert result.status == 1
    assert "the context is full" in result.err and advice in result.err


def test_rate_limits_are_retried(measure, documents, endpoint):
    endpoint.faults = {1: (429, "slow down", {"Retry-After": "0"}), 3: (503, "busy")}
    assert measure(documents, "--llm", endpoint.url, "--limit", 2)["pmr"] == 1
    assert len(endpoint.requests) == 4


def test_a_failed_run_keeps_its_replies(naon, measure, documents, endpoint):
    endpoint.faults = {3: (429, "come back tomorrow", {"Retry-After": "3600"})}
    result = naon("eval", documents, "--llm", endpoint.url, "--limit", 3, "--retry-for", 0)
    assert result.status == 1
    assert "429: come back tomorrow" in result.err
    assert measure(documents, "--llm", endpoint.url, "--limit", 3)["run"]["cached"] == 2


def test_a_parameter_that_the_model_refuses_is_dropped(measure, documents, endpoint):
    endpoint.faults = {1: (400, {"error": {"message": "Unsupported parameter: 'max_tokens'"}})}
    assert measure(documents, "--llm", endpoint.url, "--limit", 2)["pmr"] == 1
    assert ["max_tokens" in request.body for request in endpoint.requests] == [True, False, False]


UNSUPPORTED = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."


def caps(endpoint):
    return [[name for name in request.body if "max_" in name] for request in endpoint.requests]


def test_the_cap_is_sent_under_its_newer_name_before_it_is_dropped(measure, documents, endpoint):
    endpoint.faults = {
        1: (400, UNSUPPORTED),
        3: (400, "Unrecognized request argument supplied: max_completion_tokens"),
    }
    options = [documents, "--llm", endpoint.url, "--limit", 2, "--llm-max-tokens", 77]
    assert measure(*options)["pmr"] == 1
    assert caps(endpoint) == [["max_tokens"], *[["max_completion_tokens"]] * 2, []]
    assert endpoint.requests[1].body["max_completion_tokens"] == 77
    assert measure(*options)["run"]["cached"] == 2


@pytest.mark.parametrize(
    "reason",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 900. The context length is 512.",
        "max_tokens must be at least 1, got -20.",
        "max_tokens is too large: 9000. This model does not support more than 4096.",
        "`inputs` tokens + `max_tokens` must be <= 4096",
    ],
)
def test_a_request_that_is_too_long_does_not_lose_the_cap(naon, documents, endpoint, reason):
    endpoint.faults = {1: (400, {"error": {"message": reason}})}
    result = naon("eval", documents, "--llm", endpoint.url, "--limit", 1)
    assert (result.status, caps(endpoint)) == (1, [["max_tokens"]])
    assert reason in result.err and "--llm-max-tokens" in result.err


def test_a_refused_temperature_leaves_the_cap(measure, documents, endpoint):
    endpoint.faults = {1: (400, "Unsupported value: 'temperature' does not support 0")}
    measure(documents, "--llm", endpoint.url, "--limit", 1)
    assert endpoint.requests[1].body.keys() == {"model", "messages", "max_tokens"}


@pytest.mark.parametrize(("variable", "folder"), [("", ".cache"), ("~/kept", "kept")])
def test_stored_replies_are_found(endpoint, tmp_path, monkeypatch, variable, folder):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", variable)
    request = (
        f'["{endpoint.url}", {{"model": "m", "messages": [{{"role": "user", "content": "p"}}], '
        '"temperature": 0, "max_tokens": 9}]'
    )
    (tmp_path / folder / "naon").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / folder / "naon/llm.sqlite")) as database, database:
        database.execute("CREATE TABLE replies (request TEXT PRIMARY KEY, reply TEXT)")
        row = hashlib.sha256(request.encode()).hexdigest(), '{"text": "r", "cut": false}'
        database.execute("INSERT INTO replies VALUES (?, ?)", row)
    chat = Chat(endpoint.url, Evaluation("in.jsonl").replies_file, 5, 0)
    assert chat.reply("m", "p", 9) == Reply("r", cut=False, cached=True)


def test_closing_ends_the_retries(endpoint, tmp_path):
    chat = Chat(endpoint.url, tmp_path / "replies", 60, 3600)

    class Busy(dict):
        def pop(self, count, _):
            if count == 2:
                chat.close()
            return 503, "later"

    endpoint.faults = Busy()
    with pytest.raises(SystemExit):
        chat.reply("m", "p", 9)
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize("own", [None, "not-a-real-key"])
def test_another_host_gets_its_own_key_and_nothing_of_openais(
    measure, documents, endpoint, monkeypatch, own
):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: for-openai\nX-Key: for-openai")
    if own:
        monkeypatch.setenv("NAON_LLM_API_KEY", own)
    measure(documents, "--llm", endpoint.url, "--limit", 1)
    for headers in (endpoint.listings[0], endpoint.requests[0].headers):
        assert "for-openai" not in str(headers)
        assert headers["Authorization"] == (own and f"Bearer {own}")


@pytest.mark.parametrize(
    ("url", "is_openai"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://example.test/api.openai.com/v1", False),
        ("https://notapi.openai.com/v1", False),
    ],
)
def test_only_openai_over_tls_is_meant_for_its_key(url, is_openai):
    assert key_variable(url) == ("OPENAI_API_KEY" if is_openai else "NAON_LLM_API_KEY")


def test_openai_gets_its_key_which_is_never_shown(naon, documents, endpoint, monkeypatch):
    monkeypatch.setattr("naon.evaluation.chat._OPENAI", re.compile(re.escape(endpoint.url)))
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    endpoint.faults = {1: (401, "wrong key: not-a-real-key")}
    result = naon("eval", documents, "--llm", endpoint.url, "--limit", 1)
    assert endpoint.requests[0].headers["Authorization"] == "Bearer not-a-real-key"
    assert result.status == 1
    assert "OPENAI_API_KEY" in result.err and "not-a-real-key" not in result.err


def test_without_the_library_it_names_the_extra(naon, documents, endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert "[llm]" in naon("eval", documents, "--llm", endpoint.url).err


@pytest.mark.parametrize(
    "fault",
    [(200, "<html>\nHello"), (200, []), (200, {"choices": []}), (307, "", {"Location": "/other"})],
)
def test_an_endpoint_of_another_kind_gets_one_line(naon, documents, endpoint, fault):
    endpoint.faults = {1: fault}
    result = naon("eval", documents, "--llm", endpoint.url, "--limit", 1)
    assert (result.status, result.err.count("\n"), len(endpoint.requests)) == (1, 1, 1)


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/chat/completions"])
def test_the_url_may_be_the_host_the_base_or_the_route(measure, documents, endpoint, path):
    measure(documents, "--llm", endpoint.url.removesuffix("/v1") + path, "--limit", 1)
    assert endpoint.requests[0].path == "/v1/chat/completions"


def test_one_of_several_models_must_be_named(naon, measure, documents, endpoint):
    endpoint.models = ["small", "large"]
    assert "--llm-model" in naon("eval", documents, "--llm", endpoint.url).err
    measure(documents, "--llm", endpoint.url, "--llm-model", "large", "--limit", 1)
    assert [request.body["model"] for request in endpoint.requests] == ["large"]


def test_a_wrong_url_is_reported_without_retrying(naon, documents, endpoint):
    assert naon("eval", documents, "--llm", endpoint.url.removeprefix("http://")).status == 2
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = naon("eval", documents, "--llm", f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert result.status == 1
    assert "check the URL" in result.err


def test_a_cache_of_another_format_or_kind_is_left_alone(naon, documents, endpoint, tmp_path):
    with closing(sqlite3.connect(tmp_path / "later")) as database:
        database.execute("PRAGMA user_version = 2")
    for cache, message in ((tmp_path / "later", "has format 2"), (documents, "--llm-cache")):
        before = cache.read_bytes()
        assert message in naon("eval", documents, "--llm", endpoint.url, "--llm-cache", cache).err
        assert cache.read_bytes() == before
