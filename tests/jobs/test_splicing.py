import json

from hypothesis import given, settings
from hypothesis import strategies as st

from naon.corpus.json_records import read_json
from naon.corpus.records import Origin
from naon.engine import Engine
from naon.jobs.annotating import Outcome
from naon.jobs.formats import Format
from naon.jobs.job import Job
from naon.tasks.score import ScoreTask

ODD_VALUES = ["1e400", "NaN", "-Infinity", "1.10", "1E2", "-0", "9" * 5000, '"\\ud800"', '"\\/"']
STRINGS = st.builds(json.dumps, st.text(max_size=6), ensure_ascii=st.booleans())
VALUES = st.recursive(
    st.sampled_from(ODD_VALUES) | STRINGS | st.integers().map(str),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{' ,'.join(items)}]")
        | st.tuples(STRINGS, inner).map(lambda pair: "{{{}: {}}}".format(*pair))
    ),
    max_leaves=5,
)


def spliced(text, added, keep=None):
    (record,) = read_json(text, iter([text.encode()]), Origin("in", 1 << 20, None, print))
    job = Job(ScoreTask(), [], Engine(), keep_fields=keep)
    return Format("out.jsonl", job).encode([Outcome(record, added)]).decode()


def spelled(text):
    """Parsed, with every number left as it is written."""
    return json.loads(text, parse_int=str, parse_float=str, parse_constant=str)


@settings(max_examples=100)
@given(st.dictionaries(st.sampled_from("abcd"), VALUES), st.none() | VALUES, st.booleans())
def test_other_fields_pass_through_unchanged(fields, earlier, select):
    members = [f'"{name}" : {value}' for name, value in fields.items()]
    if earlier:
        members.insert(len(members) // 2, f'"naon": {{"score": 0, "kept": {earlier}}}')
    text = f"{{ {', '.join(members)} }}"
    keep = ["a", "c"] if select else None
    result = spliced(text, {"score": 0.5}, keep)

    expected = {name: value for name, value in spelled(text).items() if not keep or name in keep}
    expected["naon"] = spelled(text).get("naon", {}) | {"score": "0.5"}
    assert spelled(result) == expected
    assert all(value in result for name, value in fields.items() if name in expected)


def test_what_is_added_stays_on_one_line_for_any_reader():
    for sentence in ["a\u2028b\u2029\x85\0", "\ud800\u2028"]:
        (line,) = spliced("{}", {"sentences": [sentence]}).splitlines()
        assert json.loads(line) == {"naon": {"sentences": [sentence]}}
