import json

import pytest

from naon import NaonError
from naon.engine import Engine
from naon.evaluation.plan import Evaluation
from naon.evaluation.scoring import evaluate_score, score_table
from tiny import toy_documents

GOOD = next(document for document in toy_documents(20, seed=5) if len(document) == 6)
FAIR, BAD = GOOD[3:] + GOOD[:3], GOOD[::-1]


@pytest.fixture
def measure(tmp_path, tiny_model):
    def run(documents, chosen=None, **columns):
        rows = zip(documents, *columns.values(), strict=True)
        records = (dict(zip(["sentences", *columns], row, strict=True)) for row in rows)
        (file := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
        plan = Evaluation(str(file), Engine(str(tiny_model)), task="score", **chosen or {})
        summary = evaluate_score(plan)
        (rows,) = score_table(summary).values()
        assert len(set(map(len, rows))) == 1
        return json.loads(json.dumps(summary, allow_nan=False))

    return run


def test_ratings_are_compared_within_their_groups(measure):
    # By the definition, ρ is 1 in the first group and 0.5 in the second. The third has none.
    ratings = [3, 2, 1, "9", " 7.5", "8", 4, 4, 4]
    found = measure([GOOD, FAIR, BAD] * 3, rating=ratings, group=[*"aaabbbccc"])
    assert (found["groups"], found["rho"]) == (2, pytest.approx(0.75))
    assert measure([GOOD, BAD], {"rating_field": "stars"}, stars=[1, 5])["rho"] == pytest.approx(-1)


def test_labels_give_what_the_filter_keeps_and_how_well_it_ranks(measure):
    documents = [GOOD, GOOD, BAD, GOOD, GOOD[:1]]
    found = measure(documents, label=[True, True, False, False, "stub"])
    assert {name: (row["kept"], row.get("auroc")) for name, row in found["labels"].items()} == {
        "true": (1, None),
        "false": (0.5, 0.75),
        "stub": (1, None),
    }
    assert found["unscored"] == 1


@pytest.mark.parametrize("labels", [["Keep", "keep ", "DROP"], [1.0, "1", 0.0]])
def test_labels_are_read_as_a_spreadsheet_saves_them(measure, labels):
    rows = measure([GOOD, GOOD, BAD], Label=labels)["labels"].values()
    assert [(row["documents"], row["kept"]) for row in rows] == [(2, 1), (1, 0)]


def test_a_field_of_one_value_is_no_label_and_short_documents_are_counted(measure):
    found = measure([GOOD, GOOD[:1], []], kind=["news"] * 3)
    assert (found["documents"], found["unscored"], found["damage"]["clean"]["kept"]) == (3, 2, 1)


def test_plain_documents_are_measured_against_their_own_damage(measure):
    rows = measure(toy_documents(30, seed=7))["damage"]
    assert rows.keys() == {"clean", "shuffled", "blocks", "intruder", "spliced"}
    assert rows["shuffled"]["clean_wins"] > 0.95 < rows["clean"]["kept"]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"rating": [1, "3,5"]}, 'in.jsonl:2: "rating" is 3,5; write a number'),
        ({"rating": [1, "nan"]}, "write a number"),
        ({"rating": [1, None]}, 'in.jsonl:2: no value for "rating"'),
        ({"rating": [2, 2]}, "no group has two different ratings"),
        ({"label": ["ham", "spam"]}, "give --good-label, the one to keep, from: ham, spam"),
    ],
)
def test_judgements_that_cannot_be_used_are_named(measure, columns, cause):
    with pytest.raises(NaonError, match=cause):
        measure([GOOD, BAD], **columns)
