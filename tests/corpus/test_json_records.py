import json

import pytest

ROWS = [{"id": 1, "text": "Ann ran."}, {"id": 2, "text": "Bob sat."}, {"id": 3, "text": "Eve hid."}]


@pytest.mark.parametrize("other", [2, "2", None, [], [[0, 8]], {"count": 2}])
def test_a_field_named_sentences_that_holds_none_gives_way_to_the_text(found, other):
    assert found(json.dumps({"sentences": other, "text": "Ann ran."}), "a.jsonl") == ["Ann ran."]


@pytest.mark.parametrize(
    ("wrapped", "path"),
    [
        ({"version": "1", "data": ROWS}, ".data[]"),
        ({"response": {"all docs": ROWS}}, '.response."all docs"[]'),
        ({"name": "pairs", "rows": [["Ann ran.", "Bob sat."]]}, ".rows[]"),
    ],
)
def test_records_inside_an_object_get_the_command_that_takes_them_out(found, wrapped, path):
    (error,) = found(json.dumps(wrapped, indent=1), "a.json")
    assert error.endswith(f"jq -c '{path}'")
    assert "--field" not in error


@pytest.mark.parametrize(
    "frame",
    [
        {"id": {"0": 1, "1": 2}, "text": {"0": "Ann ran.", "1": "Bob sat."}},
        {"body": {"a": "Ann ran.", "b": "Bob sat."}},
        {"0": ROWS[0], "1": ROWS[1]},
        {"columns": ["text"], "index": [0], "data": [["Ann ran."]]},
    ],
)
def test_a_whole_data_frame_gets_the_hint_for_pandas(found, frame):
    (error,) = found(json.dumps(frame), "a.json")
    assert 'orient="records"' in error


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(ROWS).replace("2", "two"),
        json.dumps(ROWS).replace('sat."', "sat."),
        json.dumps(ROWS).replace('sat."}', 'sat."'),
        "".join(map(json.dumps, ROWS + ROWS[:1])).replace('sat."}', 'sat."'),
    ],
)
def test_a_broken_record_that_runs_into_the_next_stops_at_its_line(attempt, text):
    records, stop = attempt("\n" + text, "a.json")
    assert [record.document for record in records] == ["Ann ran."]
    assert "a.json:2: not valid JSON" in stop


def test_a_record_of_an_array_keeps_its_line_and_the_spelling_of_its_values(attempt):
    odd = b'{"text": "Half \\ud83d.", "x": NaN, "y": 1.10, "z": 1E2}'
    records, stop = attempt(b"[\r\n" + odd + b",\r\n\r\n" + odd + b"]", "a.json")
    assert ([(r.line, r.raw) for r in records], stop) == ([(2, odd), (4, odd)], None)


def test_an_oversized_record_of_an_array_stops_the_file_and_names_the_limit(attempt):
    text = json.dumps([ROWS[0], {"text": "x" * 2**20}, ROWS[2]], indent=1)
    records, stop = attempt(text, "a.json", max_record_mib=0.25)
    assert [record.document for record in records] == ["Ann ran."]
    assert "a.json:6: " in stop
    assert "--max-record-mib raises it" in stop
