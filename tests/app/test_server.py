import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import ProxyHandler, build_opener

import pytest

from naon.errors import NaonError
from pages import FOOTNOTE, PROSE, paper
from tiny import toy_documents

STORY = next(story for story in toy_documents(9) if len(story) == 4)
TEXT = " ".join(STORY[::-1])
LIMIT = 2**18


def plain(result):
    return json.loads(json.dumps(result.to_dict()))


def wait_for(client, waiting):
    for _ in range(3000):
        if client("/health")[1]["waiting"] == waiting:
            return
        time.sleep(0.02)
    pytest.fail(f"never had {waiting} requests waiting")


def test_each_route_answers_as_the_python_method_does(app, orderer):
    assert app("/order", {"id": 7, "text": TEXT})[1]["text"] == " ".join(STORY)
    assert app("/order", STORY[::-1])[1]["sentences"] == STORY
    for name, options in {
        "order": {"keep_first": True, "alternatives": 2, "pins": [0, None, 1, None]},
        "repair": {"min_confidence": 0.3, "markdown": True},
        "insert": {"sentence": "Ann ran."},
        "score": {"transitions": True},
        "stitch": {},
    }.items():
        expected = plain(getattr(orderer, name)(TEXT, **options))
        assert app(f"/{name}", {"text": TEXT, **options}) == (200, expected)
    assert app("/insert", {"sentences": STORY[1:], "insert": STORY[0]})[1]["sentences"] == STORY


def test_a_pdf_may_be_the_body_for_stitch(app):
    status, answer = app("/stitch", paper())
    assert (status, answer["text"]) == (200, f"{PROSE}\n\n{FOOTNOTE}")
    assert app("/stitch", b"%PDF-1.2 cut")[0] == app("/order", paper())[0] == 422


def test_a_list_of_records_gets_a_list_with_errors_in_place(app):
    records = [{"text": TEXT}, {"id": 1}, {"text": TEXT, "keep_first": True}, STORY[::-1], None]
    status, (free, lacking, kept, bare, null) = app("/order", records)
    assert (status, free["order"], bare["order"]) == (200, [3, 2, 1, 0], [3, 2, 1, 0])
    assert kept["order"][0] == 0
    assert list(lacking) == list(null) == ["error"]
    assert app("/order", []) == (200, [])


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/order", b"Ann ran.", "isn't JSON"),
        ("/order", b"\xff", "isn't JSON"),
        ("/order", b"[" * 100_000, "isn't JSON"),
        ("/order", b'"Ann ran."', 'send {"text"'),
        ("/order", {"body": TEXT}, 'send {"text"'),
        ("/order", {"sentences": ["A.", 2]}, "sentence 1 is int"),
        ("/order", {"text": TEXT, "unit": "word"}, "unit: "),
        ("/order", {"text": TEXT, "language": ["en"]}, "language: "),
        ("/order", {"text": TEXT, "alternatives": -1}, "alternatives is -1"),
        ("/order", {"text": TEXT, "markdown": "no"}, "true or false"),
        ("/order", {"text": TEXT, "pins": [0]}, "1 pins for 4 sentences"),
        ("/repair", {"text": TEXT, "min_confidence": 2}, "min_confidence is 2"),
        ("/insert", {"text": TEXT}, "the sentence to insert is null"),
        ("/move", {"text": TEXT, "moves": [{"from": 3, "to": 0, "length": 2}]}, "can't be made"),
        ("/move", {"text": TEXT, "moves": [{"from": -1, "to": 0}]}, "from: "),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_is_422_and_names_its_cause(app, path, body, cause):
    status, answer = app(path, body)
    assert status == 422
    assert cause in answer["error"]


def test_half_a_character_comes_back_as_it_came(app):
    assert "A\ud83d." in app("/order", ["A\ud83d.", "B."])[1]["sentences"]


def test_a_caller_can_neither_raise_a_limit_nor_name_a_model(app):
    status, answer = app("/order", {"sentences": ["A."] * 21, "max_sentences": 99})
    assert (status, answer["limit"]) == (413, 20)
    assert app("/order", [STORY] * 1001)[0] == 413
    assert app("/repair", {"text": TEXT, "verifier": "./none"}) == app("/repair", {"text": TEXT})


def test_a_large_body_is_refused_before_any_of_it_is_sent(cold):
    connection = cold.connect()
    connection.request("POST", "/order", headers={"Content-Length": LIMIT + 1})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_large_body_of_unstated_length_is_refused_too(app):
    assert app("/order", iter([b" " * 1024] * 300))[0] == 413
    assert app("/order", iter([b" " * 1024] * 200 + [b'["A."]']))[0] == 200
    assert app("/health")[1]["waiting"] == 0


def test_fifty_clients_share_batches_and_each_gets_its_own_answer(
    cold, loading, orderer, monkeypatch
):
    stories, run, runs = toy_documents(50, seed=1), orderer.run, []
    monkeypatch.setattr(orderer, "run", lambda *given: runs.append(given) or run(*given))
    records = [{"sentences": one[::-1], "keep_last": k % 5 == 0} for k, one in enumerate(stories)]
    with ThreadPoolExecutor(50) as clients:
        answers = clients.map(lambda record: cold("/order", record), records)
        wait_for(cold, 50)
        assert cold("/health")[0] == 503
        loading.set_result(orderer)
        answers = list(answers)
    # Two sets of options, before and after the first request began to wait for the model.
    assert len(runs) <= 4
    assert cold("/health")[0] == 200
    for record, (status, answer) in zip(records, answers, strict=True):
        alone = orderer.order(record["sentences"], keep_last=record["keep_last"])
        assert (status, answer["sentences"]) == (200, alone.sentences)


@pytest.mark.parametrize(("most", "padding"), [(3, 0), (256, LIMIT - 1000)])
def test_a_full_queue_is_503_until_it_drains(cold, loading, orderer, monkeypatch, most, padding):
    monkeypatch.setattr("naon.app.server.MAX_REQUESTS", most)
    record, fitting = {"sentences": STORY, "other": "x" * padding}, min(most, 4)
    with ThreadPoolExecutor(fitting) as clients:
        waiting = [clients.submit(cold, "/score", record) for _ in range(fitting)]
        wait_for(cold, fitting)
        time.sleep(0.3)
        refused = cold("/order", record)
        loading.set_result(orderer)
        assert [each.result()[0] for each in waiting] == [200] * fitting
    assert (refused[0], cold("/order", record)[0]) == (503, 200)


def test_a_failed_back_end_is_503_and_the_server_lives(app, orderer, monkeypatch):
    def fail(*_):
        raise NaonError("no server answers")

    with monkeypatch.context() as patch:
        patch.setattr(orderer, "run", fail)
        assert app("/order", [STORY, STORY]) == (503, {"error": "no server answers"})
    assert app("/order", STORY)[0] == 200


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("localhost:1", None, 200),
        ("[::1]:1", "http://[::1]:1", 200),
        ("NAON.example", "https://naon.example", 200),
        ("localhost:1", "http://localhost:2", 403),
        ("localhost:1", "https://site.example", 403),
        ("localhost:1", "null", 403),
        ("site.example:1", "http://site.example:1", 403),
        ("localhost.site.example", None, 403),
    ],
)
def test_only_its_own_page_and_programs_may_call_it(app, host, origin, status):
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    assert app("/order", STORY, **headers)[0] == app("/health", **headers)[0] == status


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        ([], "Ann ran. Bob sat.\n\nEve hid. Ida won.\n"),
        ([(3, 2)], "Ann ran. Bob sat.\n\nIda won. Eve hid.\n"),
        ([(0, 1), (2, 1)], "Bob sat. Eve hid. Ann ran.\n\nIda won.\n"),
    ],
)
def test_moves_are_made_in_turn_and_keep_the_paragraphs(cold, moves, expected):
    steps = [{"from": source, "to": target} for source, target in moves]
    _, answer = cold("/move", {"text": "Ann ran. Bob sat.\n\nEve hid. Ida won.\n", "moves": steps})
    assert answer["text"] == expected
    assert [expected[a:b] for a, b in answer["spans"]] == re.findall(r"\w+ \w+\.", expected)


def test_a_move_between_paragraphs_joins_the_one_that_it_names(cold):
    edit = {"text": "Ann ran. Bob sat.\n\nEve hid."}
    for starts, expected in enumerate(
        ["Bob sat. Ann ran.\n\nEve hid.", "Bob sat.\n\nAnn ran. Eve hid."]
    ):
        move = {"from": 0, "to": 1, "starts_paragraph": bool(starts)}
        assert cold("/move", edit | {"moves": [move]})[1]["text"] == expected


def test_openapi_describes_each_routes_options(cold):
    paths = cold("/openapi.json")[1]["paths"]
    assert {"/order", "/repair", "/insert", "/score", "/stitch", "/health"} <= paths.keys()
    order = paths["/order"]["post"]
    record = order["requestBody"]["content"]["application/json"]["schema"]["oneOf"][0]
    assert {"text", "sentences", "pins", "keep_first"} <= record["properties"].keys()
    assert list(order["responses"]) == ["200", "413", "422", "503"]


@pytest.mark.slow
def test_the_command_listens_on_loopback_and_ends_well(tiny_model):
    command = [sys.executable, "-m", "naon_cli", "app", "--model", str(tiny_model), "--port"]
    with subprocess.Popen([*command, "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url, port = re.search(r"(http://127\.0\.0\.1:(\d+))", server.stderr.readline()).groups()
            asked = build_opener(ProxyHandler({})).open(f"{url}/order", json.dumps(STORY).encode())
            assert json.load(asked)["sentences"] == STORY
            second = subprocess.run([*command, port], capture_output=True, text=True)
            assert (second.returncode, "another --port" in second.stderr) == (1, True)
            os.kill(server.pid, signal.SIGTERM)
            assert (server.wait(60), server.stderr.read()) == (0, "")
        finally:
            server.kill()
    bad = subprocess.run([*command, "0", "--model", "./none"], capture_output=True, timeout=120)
    assert (bad.returncode, b"./none" in bad.stderr) == (1, True)
