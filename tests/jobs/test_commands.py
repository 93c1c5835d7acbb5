import gzip
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.text import Text

from naon.corpus.records import Record
from naon.engine import Engine
from naon.jobs.annotating import annotate
from naon.jobs.clients import Client
from naon.jobs.job import Job
from naon.tasks.order import OrderTask
from naon.tasks.pipeline import MAX_ROUND_BYTES
from outputs import ids, load, visible_files, without_warnings
from tiny import STAGES

A, B, C = "First, ann baked a pie.", "Second, bob sold a hat.", "Third, eve lost a key."
MESSY = (
    f'{{"id": 0, "sentences": ["{B}", "{A}"]}}\n{{"id": 1, "te\n["a", 1]\n{{"id": 3, "text": ""}}\n'
)


def write(*records, name="in.jsonl"):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def test_each_record_comes_back_in_place_with_its_order(naon, corpus):
    records = corpus()
    run = naon("order in.jsonl")
    assert run.status == 0
    assert run.err.startswith("60 documents, 0 errors, 0 truncated sentences; ")
    for record, result in zip(records, run.records, strict=True):
        added = result.pop("naon")
        assert result == record
        assert added["sentences"] == [record["sentences"][i] for i in added["order"]]
        assert [s.split(",")[0].lower() for s in added["sentences"]] == STAGES[
            : len(added["order"])
        ]


def test_options_reach_the_orderer_and_the_writer(naon):
    write({"id": 1, "x": 2, "doc": {"body": f"{C}\n{B}\n{A}"}})
    options = "--field doc.body --unit line --keep-first --output-field out --keep-fields id"
    run = naon(f"order in.jsonl --decoder greedy {options}")
    (record,) = run.records
    assert list(record) == ["id", "out"]
    assert record["out"]["text"] in (f"{C}\n{A}\n{B}", f"{C}\n{B}\n{A}")
    assert naon("order in.jsonl --field doc.body").records[0]["naon"]["text"] == f"{A} {B} {C}"


def test_odd_text_is_a_valid_result_and_unchanged(naon):
    documents = [[], ["One."], ["a", "a", ""], ["🙂", "שלום", "a\u2028b", "\0", "\ud800"]]
    write(*documents)
    run = naon("order in.jsonl")
    assert run.status == 0
    assert [sorted(r["naon"]["sentences"]) for r in run.records] == list(map(sorted, documents))


def test_bad_records_become_error_records_in_place(naon):
    Path("in.jsonl").write_text(MESSY)
    run = naon("order in.jsonl")
    assert run.status == 3
    assert run.records[1] == {
        "naon": {
            "error": "not valid JSON: unterminated string at column 11",
            "file": "in.jsonl",
            "line": 2,
            "raw": '{"id": 1, "te',
        }
    }
    error = {"error": "sentence 1 is int, not a string", "line": 3}
    assert run.records[2] == {"sentences": ["a", 1], "naon": error}
    assert "first error: in.jsonl:2: " in run.err


@pytest.mark.parametrize("command", ["order", "score"])
@pytest.mark.parametrize(
    ("options", "status", "written"),
    [
        ("--on-error skip", 3, [0, 3]),
        ("--on-error stop", 1, [0]),
        ("--max-error-rate 0.5", 0, [0, None, None, 3]),
        ("--max-error-rate 0.49", 3, [0, None, None, 3]),
    ],
)
def test_the_error_options_decide_the_status_and_the_records(
    naon, command, options, status, written
):
    Path("in.jsonl").write_text(MESSY)
    run = naon(f"{command} in.jsonl {options}")
    assert (run.status, [record.get("id") for record in run.records]) == (status, written)


def test_each_limit_names_the_flag_that_raises_it(naon):
    write([A, B, C], {"text": A, "blob": "x" * 2000})
    run = naon("order in.jsonl --max-sentences 2 --max-record-mib 0.001")
    first, second = (record["naon"]["error"] for record in run.records)
    assert "--max-sentences" in first
    assert "--max-record-mib" in second
    assert naon("order in.jsonl --max-sentences 3 --max-record-mib 0.01").status == 0


def test_one_command_can_be_piped_into_the_other(naon):
    Path("in.jsonl").write_text(MESSY)
    naon("order in.jsonl -o ordered.jsonl")
    run = naon("score ordered.jsonl --field naon.sentences")
    assert list(run.records[0]["naon"]) == ["order", "sentences", "confidence", "score", "weakest"]
    assert run.records[1:3] == load("ordered.jsonl")[1:3]
    assert run.status == 3


def test_low_scores_go_to_the_rejects_while_nulls_and_errors_stay(naon):
    write(*({"id": i, "sentences": s} for i, s in enumerate([[A, B, C], [C, B, A], [A], [1]])))
    run = naon("score in.jsonl --min-score 0.5 --rejects low.jsonl.gz --max-windows 2")
    assert [record["id"] for record in run.records] == [0, 2, 3]
    assert ids("low.jsonl.gz") == [1]
    assert "1 dropped below 0.5" in run.err
    counts = [int(line.split()[-1]) for line in run.err.splitlines()[:10]]
    assert (sum(counts[:5]), sum(counts[5:])) == (1, 1)


def test_truncated_sentences_are_counted(naon):
    write([A * 500, B * 500, C])
    assert "2 truncated sentences" in naon("order in.jsonl").err


@pytest.mark.parametrize(("foreign", "warnings"), [(True, 1), (False, 0)])
def test_foreign_input_gets_one_warning(naon, foreign, warnings):
    german = [
        "Der Hund läuft über die Straße und ist nicht müde.",
        "Dann geht er mit uns nach Hause.",
    ]
    english = ["The dog runs over the road and is not tired.", "Then he goes home with all of us."]
    write(*[english, german if foreign else english] * 60)
    assert naon("score in.jsonl").stderr.count("wasn't trained on") == warnings


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("order gone.jsonl", 1, "gone.jsonl: no such file"),
        ("order body.jsonl -o o.jsonl", 1, "(found: id, body); use --field body"),
        ("order taken.jsonl -o o.jsonl", 1, "--output-field"),
        ("order in.jsonl -o body.jsonl", 1, "body.jsonl exists; add --resume"),
        ("order in.jsonl -o body.jsonl --resume", 1, "start again with --overwrite"),
        ("order in.jsonl -o in.jsonl --overwrite", 2, "is an input"),
        ("order in.jsonl -o link.jsonl --overwrite", 2, "is an input"),
        ("order in.jsonl -o ./ --overwrite", 2, "is an input"),
        ("order in.jsonl -o body.jsonl/o.jsonl", 1, "body.jsonl: a folder is needed"),
        ("order in.jsonl -o o.csv", 2, "name it .jsonl"),
        ("order in.jsonl in.jsonl -o out/", 2, "two outputs would both be"),
        ("order in.jsonl --resume", 2, "--resume needs -o"),
        ("order in.jsonl -o o.jsonl --resume --overwrite", 2, "not both"),
        ("order in.jsonl --shard 2/2", 2, "K from 0 to N-1"),
        ("order in.jsonl --ray local", 2, "give -o DIR/"),
        ("order - -o out/", 2, "give -o FILE"),
        ("score in.jsonl --rejects r.jsonl", 2, "--rejects needs --min-score"),
        ("score in.jsonl --min-score nan", 2, "from 0 to 1"),
        ("score in.jsonl --min-score 0.5 --rejects body.jsonl", 1, "body.jsonl exists"),
        ("score in.jsonl --min-score 0.5 --rejects o.jsonl -o o.jsonl", 2, "two outputs"),
    ],
)
def test_a_mistake_is_one_line_before_the_model_loads_and_changes_nothing(
    naon, monkeypatch, line, status, message
):
    write([A, B])
    write({"id": 1, "body": A}, name="body.jsonl")
    write({"text": A, "naon": 3}, name="taken.jsonl")
    os.link("in.jsonl", "link.jsonl")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    monkeypatch.delattr(Engine, "open")
    run = naon(line)
    assert (run.status, run.out, run.err.count("\n")) == (status, "", 1)
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("suffix", ["", ".gz", ".zst", ".xz", ".bz2"])
@pytest.mark.parametrize("count", [0, 60])
def test_output_is_compressed_by_its_suffix(naon, corpus, suffix, count):
    corpus(count=count)
    assert naon(f"order in.jsonl -o new/out.jsonl{suffix}").status == 0
    assert ids(f"new/out.jsonl{suffix}") == list(range(count))


def test_a_file_cut_short_is_named_and_everything_readable_is_written(naon, corpus):
    corpus("a.jsonl")
    corpus("b.jsonl", first=60)
    Path("a.gz").write_bytes(gzip.compress(Path("a.jsonl").read_bytes())[:-4])
    for _ in range(2):
        run = naon("order a.gz b.jsonl -o out.jsonl --resume")
        assert run.status == 1
        assert "error: a.gz is cut short" in run.err
        assert ids("out.jsonl") == list(range(120))


def test_a_folder_mirrors_paths_and_formats(naon, corpus):
    corpus("in/x/a.jsonl")
    Path("in/b.json.gz").write_bytes(gzip.compress(Path("in/x/a.jsonl").read_bytes()))
    Path("in/c.csv").write_text(f'id,text\n7,"{A} {B} {C}"\n')
    assert naon("score in -o out/ --min-score 0.5 --rejects low").status == 0
    assert visible_files("out") == visible_files("low") == ["b.json.gz", "c.csv.jsonl", "x/a.jsonl"]
    assert ids("out/b.json.gz") == ids("out/x/a.jsonl") == list(range(0, 60, 2))
    assert ids("low/x/a.jsonl") == list(range(1, 60, 2))
    assert ids("out/c.csv.jsonl") == ["7"]


@pytest.mark.parametrize("output", ["in/out/", "in/out.jsonl"])
def test_an_output_inside_the_input_folder_is_not_read_back(naon, corpus, output):
    corpus("in/a.jsonl")
    naon(f"order in -o {output}")
    assert naon(f"order in -o {output} --resume").err.startswith("60 documents (60 done earlier)")


@pytest.mark.parametrize("files", [1, 2, 7])
@pytest.mark.parametrize("folder", [False, True])
def test_shards_cover_each_record_exactly_once_and_about_equally(naon, corpus, files, folder):
    for k in range(files):
        corpus(f"in/{k}.jsonl", count=10, first=10 * k)
    sizes = []
    for k in range(3):
        run = naon(f"order in --shard {k}/3 -o", "out/" if folder else f"out/{k}.jsonl")
        sizes.append(int(run.err.split()[0]))
    assert sorted(ids(*Path("out").glob("*.jsonl"))) == list(range(10 * files))
    assert max(sizes) - min(sizes) <= (1 if files < 3 else 10)


def test_records_waiting_for_results_are_bounded_even_if_only_other_fields_are_large(orderer):
    raw, read = bytes(MAX_ROUND_BYTES // 2), []

    def records():
        for line in range(40):
            read.append(line)
            yield Record("in", line, raw, {}, [B, A])

    engine = Engine(backend=orderer._pipeline.backend)
    bursts = annotate(records(), Job(OrderTask(), [], engine), Client(engine))
    outcomes = (outcome for burst in bursts for outcome in burst)
    assert [len(read) - outcome.record.line <= 4 for outcome in outcomes] == [True] * 40


PIECES = [*MESSY.encode().partition(b"te"), b"\n", b'{"text":', b'"\\ud800"', b"null", b"}", b"[]"]


@given(
    st.lists(st.sampled_from(PIECES) | st.binary(max_size=5), max_size=12),
    st.sampled_from(["order", "score"]),
)
def test_any_bytes_give_records_or_error_records_and_never_a_traceback(naon, pieces, command):
    Path("in.jsonl").write_bytes(b'["A."]\n' + b"".join(pieces))
    run = naon(f"{command} in.jsonl")
    results = [json.loads(line)["naon"] for line in run.out.rstrip("\n").split("\n")]
    assert all(command in result or "error" in result for result in results)
    assert run.status == (3 if any("error" in result for result in results) else 0)


def test_compressed_standard_input_streams_until_the_reader_goes(spawn, corpus):
    corpus(count=200)
    packed = gzip.compress(Path("in.jsonl").read_bytes())
    process = spawn("order -", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
    process.stdin.write(packed)
    assert json.loads(process.stdout.readline())["id"] == 0
    process.stdout.close()
    process.stdin.close()
    assert (process.wait(), without_warnings(process.stderr.read().decode())) == (1, "")


def test_a_full_disk_under_standard_output_is_one_line(naon, corpus):
    if not os.path.exists("/dev/full"):
        pytest.skip("no /dev/full")
    corpus()
    run = naon("order in.jsonl -o /dev/full")
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert "No space left" in run.err


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("order", ["2 of 2 moved", f"1 was 2 {A}"]),
        ("score", ["score 0.", f"2 weakest {A}"]),
        ("repair", ["1 moved", f"+ {A} 1 {B} 2 - {A}"]),
        ("insert", ["place 1 of 3", f"1 + {A} 2 {B}"]),
    ],
)
def test_a_terminal_gets_a_readable_view_in_which_text_stays_text(
    naon, monkeypatch, command, expected
):
    record = {"id": "[red]x\x1b]0;title\x07:smile:", "text": f"{B} {A}", "insert": A}
    write(record, {"sentences": [1], "insert": A}, ["[bold]\ud800"])
    reader, writer = pty.openpty()
    with open(writer, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        patch.setattr(sys, "stderr", terminal)
        patch.setenv("TERM", "xterm")
        naon(f"{command} in.jsonl")
        terminal.flush()
        shown = b""
        while b"documents a second" not in shown:
            shown += os.read(reader, 1 << 16)
    os.close(reader)
    plain = " ".join(Text.from_ansi(shown.decode().replace("\r", "")).plain.split())
    assert b"\x1b]" not in shown
    for text in [
        *expected,
        r"[red]x\x1b]0;title\x07:smile:",
        "error: sentence 0 is int",
        "Starting",
    ]:
        assert text in plain


@pytest.mark.parametrize(
    ("imported", "heavy"),
    [
        ("naon_cli.corpus_commands", ["torch", "transformers", "numpy", "fsspec"]),
        ("naon.jobs.run, naon_cli.job_view", ["torch", "transformers", "pyarrow", "ray"]),
    ],
)
def test_help_and_the_job_itself_import_nothing_heavy(imported, heavy):
    script = f"import sys, {imported}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not set(heavy) & set(modules)


@pytest.mark.parametrize(
    ("command", "earlier", "keys"),
    [
        ("order", {"error": "x", "line": 1, "text": "x"}, ["confidence", "order", "sentences"]),
        ("score", {"error": "x", "line": 1, "weakest_span": [0, 1]}, ["score", "weakest"]),
        ("score", {"error": "in any words", "limit": 3}, ["error", "limit", "score", "weakest"]),
        ("score", {"error": "--max-sentences raises it"}, ["error", "score", "weakest"]),
        ("score", {"text": "x", "file": "mine"}, ["file", "score", "text", "weakest"]),
    ],
)
def test_a_new_result_removes_only_what_it_makes_untrue(naon, command, earlier, keys):
    record = {"sentences": ["First, ann ate.", "Second, bob ate."], "naon": earlier}
    Path("in.jsonl").write_text(json.dumps(record))
    assert naon(f"{command} in.jsonl -o out.jsonl").status == 0
    assert sorted(json.loads(Path("out.jsonl").read_text())["naon"]) == keys


def test_a_mistyped_field_and_prose_each_get_the_right_hint(naon):
    record = {"sentences": ["a long one", "b"], "naon": {"sentences": ["b", "a"]}}
    Path("in.jsonl").write_text(json.dumps(record))
    assert "use --field naon.sentences" in naon("score in.jsonl --field naon.sentence").err
    Path("prose").write_text("She ate it. Ann baked a pie.")
    assert "--format text" in naon("order prose").err


@pytest.mark.parametrize("output", ["", "-o out.jsonl", "-o out/"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", ""), ("a.json", "\n"), ("a.txt", "\n \n"), ("a.csv", "id,text")],
)
def test_input_with_no_records_gets_a_warning(naon, name, content, output):
    Path(name).write_text(content)
    run = naon(f"order {name} {output}")
    assert (run.status, run.stderr.count(f"warning: no records in {name}")) == (0, 1)
    write([A, B])
    assert "no records" not in naon(f"order {name} in.jsonl").stderr


@pytest.mark.parametrize(
    ("options", "seconds", "told"),
    [("", 0, 1), ("--model default", 0, 1), ("--model fast", 0, 0), ("", 3600, 0)],
)
def test_a_long_job_with_the_default_model_on_a_cpu_hears_of_fast_once(
    naon, corpus, monkeypatch, options, seconds, told
):
    corpus(count=100)
    monkeypatch.setattr("naon.jobs.tally.LONG_SECONDS", seconds)
    assert naon(f"order in.jsonl {options}").stderr.count("--model fast") == told


@pytest.mark.parametrize("options", ["", "-o out/", "-o out/ --resume --keep-fields absent"])
def test_a_doubt_about_a_files_format_is_said_once(naon, options):
    Path("a.txt").write_text(f"{A}\t{B}\n{B}\t{C}\n")
    for _ in range(2 if "--resume" in options else 1):
        assert naon(f"order a.txt {options}").stderr.count("sentences between tabs") == 1
