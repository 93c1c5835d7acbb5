import gzip
import json
import shutil
import subprocess
import sys
from random import Random

import pytest

from tiny import toy_documents, write_documents

CONTRACT = ["accuracy", "accuracy_macro", "pmr", "tau", "rouge_s", "lcs", "head", "tail"]


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_predictions_give_the_figures_worked_out_from_the_definitions(measure, tmp_path):
    orders = [[0, 1, 2], [1, 0, 2, 3], [1, 0]]
    (file := tmp_path / "orders.jsonl").write_text("".join(f'{{"order": {o}}}\n' for o in orders))
    known = {"accuracy": 5 / 9, "accuracy_macro": (1 + 2 / 4 + 0) / 3, "pmr": 1 / 3}
    known |= {"tau": (1 + 4 / 6 - 1) / 3, "rouge_s": (1 + 5 / 6 + 0) / 3, "lcs": (3 + 3 + 1) / 9}
    summary = measure("--predictions", file)
    assert {name: summary[name] for name in known} == pytest.approx(known, abs=1e-4)


def test_a_model_that_learned_the_corpus_scores_well(measure, documents, tiny_model):
    summary = measure(documents, "--model", tiny_model)
    assert summary["documents"] == 12
    assert all(0.9 <= summary[name] <= 1 for name in CONTRACT)
    assert 0 <= summary["msrr"] <= summary["prr"] <= 1
    assert summary["run"]["documents_per_second"] > 0


def test_figures_are_those_of_the_orders_that_users_get(measure, tmp_path, tiny_model, orderer):
    backwards = [sentences[::-1] for sentences in toy_documents(10, seed=3)]
    file, saved = write_documents(tmp_path / "in.jsonl", backwards), tmp_path / "saved.jsonl"
    summary = measure(
        file, "--model", tiny_model, "--precision", "fp32", "--save-predictions", saved
    )
    results = list(orderer.order_many(backwards))
    assert [line["order"] for line in lines(saved)] == [result.order for result in results]
    confidences = [result.confidence for result in results]
    assert [line["confidence"] for line in lines(saved)] == pytest.approx(confidences, abs=1e-3)
    assert summary["tau"] < -0.9


def test_saved_predictions_give_the_same_figures(measure, documents, tiny_model, tmp_path):
    saved = tmp_path / "saved.jsonl"
    first = measure(documents, "--model", tiny_model, "--save-predictions", saved, "--seed", 5)
    del first["run"]
    for again in (measure("--predictions", saved), measure(documents, "--predictions", saved)):
        assert {name: again[name] for name in first} == first


def test_unreadable_sentences_score_at_chance_though_given_in_order(measure, jsonl, tiny_model):
    # Each is one unknown token, so only ties decide, and they must not follow the input.
    words = [f"zq{k}" for k in Random(0).sample(range(600), 600)]
    file = jsonl("in.jsonl", [words[k : k + 4] for k in range(0, 600, 4)])
    assert abs(measure(file, "--model", tiny_model, "--decoder", "greedy")["tau"]) < 0.2


def test_what_is_left_out_or_cut_is_counted(naon, jsonl, tiny_model):
    texts = ["Alone.", "A.\nB.\nC.\nD.", "First, ann.\nSecond, " + "a " * 200, "Never.\nRead."]
    file = jsonl("in.jsonl", [{"body": text} for text in texts])
    options = ["--field", "body", "--unit", "line", "--max-sentences", 3, "--limit", 1]
    result = naon("eval", file, "--model", tiny_model, *options, "--json")
    summary = json.loads(result.out)
    assert (summary["documents"], summary["run"]["skipped"]) == (1, 2)
    assert summary["analysis"]["truncation_rate"] == 0.5
    assert "left out 2 of 3 documents" in result.err


def test_a_model_is_tested_against_predictions_or_a_model(measure, documents, jsonl, tiny_model):
    backwards = jsonl(
        "b.jsonl", [{"order": list(range(len(d)))[::-1]} for d in toy_documents(12, 7)]
    )
    ours = measure(documents, "--model", tiny_model, "--against", backwards)
    theirs = measure(documents, "--predictions", backwards, "--against", tiny_model)
    test = ours["against"]["differences"]["tau"]
    assert test["difference"] == pytest.approx(ours["tau"] + 1)
    assert test["p_value"] < 0.002
    assert theirs["against"]["differences"]["tau"]["difference"] == -test["difference"]


def test_predictions_that_are_no_permutation_are_counted_aloud(naon, jsonl):
    file = jsonl("p.jsonl", [{"order": [0, 1, 2]}, {"order": [0, 1, 1]}])
    result = naon("eval", "--predictions", file, "--json")
    summary = json.loads(result.out)
    assert (summary["pmr"], summary["analysis"]["mismatch_rate"]) == (0.5, 0.5)
    assert "prr" not in summary
    assert "1 of 2 answers were no permutation" in result.err


def test_an_output_never_replaces_standard_input_a_model_or_the_cache(
    naon, measure, documents, tiny_model, endpoint, tmp_path
):
    model, cache = shutil.copytree(tiny_model, tmp_path / "model"), tmp_path / "replies"
    measure(documents, "--llm", endpoint.url, "--llm-cache", cache, "--limit", 1)
    for needed, options in {
        model / "config.json": ["--model", model],
        model / "model.safetensors": ["--against", model],
        cache: ["--llm", endpoint.url, "--llm-cache", cache],
    }.items():
        before = needed.read_bytes()
        result = naon("eval", documents, *options, "--overwrite", "--save-predictions", needed)
        assert result.status == 2
        assert needed.read_bytes() == before
    before = documents.read_bytes()
    command = [sys.executable, "-m", "naon_cli", "eval", "-", "--save-predictions", documents]
    with documents.open("rb") as stdin:
        assert subprocess.run(command, stdin=stdin, capture_output=True).returncode == 2
    assert documents.read_bytes() == before


@pytest.mark.parametrize("flag", ["--save-predictions", "--report"])
def test_an_existing_file_is_replaced_only_when_asked(naon, jsonl, tmp_path, flag):
    (kept := tmp_path / "kept").write_text("mine")
    command = ["eval", "--predictions", jsonl("p.jsonl", [{"order": [1, 0]}]), flag, kept]
    refused = naon(*command)
    assert (refused.status, refused.out, kept.read_text()) == (1, "", "mine")
    assert "--overwrite" in refused.err
    assert naon(*command, "--overwrite").status == 0
    assert kept.read_text() != "mine"


def test_saved_predictions_are_compressed_by_their_suffix(measure, jsonl, tmp_path):
    saved = tmp_path / "saved.jsonl.gz"
    measure("--predictions", jsonl("p.jsonl", [{"order": [1, 0]}]), "--save-predictions", saved)
    assert json.loads(gzip.decompress(saved.read_bytes()))["order"] == [1, 0]


def test_a_misspelt_rival_file_is_not_taken_for_a_model(naon, jsonl):
    ours = jsonl("p.jsonl", [{"order": [1, 0]}])
    assert "no such file" in naon("eval", "--predictions", ours, "--against", "typo.jsonl").err


def test_a_person_gets_a_table_from_compressed_predictions(naon, tmp_path):
    file = tmp_path / "[red]p.jsonl.gz"
    file.write_bytes(gzip.compress(b'{"order": [0, 2, 1]}\r\n\r\n{"order": [0]}'))
    out = naon("eval", "--predictions", file, "--against", file).out
    assert "0.333 [0.333, 0.333]" in out
    assert "[red]p.jsonl.gz" in out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no document of 2 to 256"),
        ('{"order": [0, 1]}\n{"order": [0, ', "p.jsonl:2: not valid JSON"),
        ('{"id": 1}', 'p.jsonl:1: no "order"'),
        ('{"order": ["a", "b"]}', 'no "order"'),
        ('{"order": [true, false]}', 'no "order"'),
        ('{"order": [1, 2, 3]}', "from 0"),
        ('{"order": [0, 1], "confidence": NaN}', '"confidence" must be a number from 0 to 1'),
        ('{"order": [0, 1], "naon_format": 2}', "has format 2"),
    ],
)
def test_unusable_predictions_get_one_clear_line(naon, tmp_path, text, message):
    (tmp_path / "p.jsonl").write_text(text)
    result = naon("eval", "--predictions", tmp_path / "p.jsonl")
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert message in result.err


@pytest.mark.parametrize(
    "theirs",
    [[{"id": "b", "order": [0, 1]}], [{"order": [0, 1, 2]}], [{"order": [0, 1]}] * 2],
    ids=["id", "length", "count"],
)
def test_predictions_for_other_documents_are_not_paired(naon, jsonl, theirs):
    ours = jsonl("a.jsonl", [{"id": "a", "order": [1, 0]}])
    result = naon("eval", "--predictions", ours, "--against", jsonl("b.jsonl", theirs))
    assert result.status == 1
    assert "give the same documents" in result.err


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("", 2),
        ("documents.jsonl --model fast --predictions p", 2),
        ("--predictions p --against fast", 2),
        ("--predictions p --decoder greedy", 2),
        ("documents.jsonl --benchmark nips", 2),
        ("documents.jsonl --benchmark nips --report out.html --limit 5", 2),
        ("documents.jsonl --llm-prompt P1", 2),
        ("documents.jsonl --save-predictions ./documents.jsonl", 2),
        (". --save-predictions documents.jsonl", 2),
        ("*.jsonl --report documents.jsonl", 2),
        ("--predictions . --save-predictions documents.jsonl", 2),
        ("documents.jsonl --save-predictions -", 2),
        ("documents.jsonl --save-predictions out --report out", 2),
        ("documents.jsonl --report missing/out.html", 1),
        ("documents.jsonl --report .", 1),
        ("missing.jsonl", 1),
    ],
)
def test_a_mistaken_command_is_refused_before_any_work(
    naon, documents, monkeypatch, arguments, status
):
    monkeypatch.chdir(documents.parent)
    before = documents.read_bytes()
    result = naon("eval", *arguments.split())
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert [path.read_bytes() for path in documents.parent.iterdir()] == [before]
