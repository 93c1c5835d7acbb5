"""`naon repair`, `naon insert`, constraints in fields, and text in and out."""

import gzip
import json
from pathlib import Path

import pytest

from outputs import load, visible_files
from tiny import toy_documents

A, B, C, D = next(document for document in toy_documents(20, seed=5) if len(document) == 4)
PAGE = "\ufeff# Notes\r\n\r\n{} {} {}\r\n\r\n```\r\nx\r\n```\r\n\r\n1. {}\r\n2. {}\r\n3. {}"


def write(*records):
    Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_repair_reports_its_moves(naon, output):
    write({"sentences": [A, B, C, D]}, {"text": f"{A} {C} {D}\n\n{B}"})
    run = naon(f"repair in.jsonl -o {output}")
    right, mended = (record["naon"] for record in load(output))
    assert (right["order"], right["moves"]) == ([0, 1, 2, 3], [])
    assert [(move["from"], move["to"]) for move in mended["moves"]] == [(3, 1)]
    assert mended["sentences"] == [A, B, C, D]
    assert "1 changed" in run.err
    refused = naon(f"repair in.jsonl -o {output} --resume --min-confidence 0.9")
    assert "--min-confidence has changed" in refused.err


def test_a_missing_verifier_stops_only_a_job_that_asked_for_it(naon, tmp_path, monkeypatch):
    write({"sentences": [B, C, D, A]})
    assert naon("repair in.jsonl -o with.jsonl").status == 0
    assert "verif" in naon("repair in.jsonl -o with.jsonl --resume --no-verify").err
    monkeypatch.setenv("NAON_VERIFIER", str(tmp_path / "gone"))
    run = naon("repair in.jsonl")
    assert (run.status, run.records[0]["naon"]["sentences"]) == (0, [A, B, C, D])
    assert run.stderr.count("going on without it, as --no-verify does") == 1
    for command in ("repair", "order", "insert --sentence Yes."):
        refused = naon(f"{command} in.jsonl --verify")
        assert (refused.status, refused.out) == (1, "")
        assert "can't load the verifier" in refused.err


def test_insert_takes_its_sentence_from_a_field_or_a_flag(naon):
    write({"sentences": [A, C], "insert": B, "new": {"one": D}}, {"sentences": [A, C]})
    run = naon("insert in.jsonl")
    placed, lacking = (record["naon"] for record in run.records)
    assert (run.status, placed["index"], placed["sentences"]) == (3, 1, [A, B, C])
    assert lacking == {"error": 'no "insert" field; --insert-field names another', "line": 2}
    assert naon("insert in.jsonl --insert-field new.one").records[0]["naon"]["index"] == 2
    assert [r["naon"]["index"] for r in naon("insert in.jsonl --sentence", B).records] == [1, 1]


@pytest.mark.parametrize("output", ["out.jsonl", "out.parquet"])
def test_each_record_brings_its_constraints(naon, output):
    write(
        {"sentences": [A, B, C], "p": [None, 0, None]},
        {"sentences": [A, B, C], "c": [[2, 1, 0]]},
        {"sentences": [A, B, C], "k": [[2, 1, 0], [0, 2, 1]]},
        {"sentences": [A, B, C], "p": [0, 0, 0]},
    )
    run = naon(f"order in.jsonl --pins p --chains c --candidates k --alternatives 1 -o {output}")
    pinned, chained, chosen, bad = (record["naon"] for record in load(output))
    assert (pinned["order"][0], pinned["alternatives"][0]["order"][0]) == (1, 1)
    assert (chained["order"], chained["alternatives"]) == ([2, 1, 0], [])
    assert (chosen["order"], len(chosen["candidates"])) == ([0, 2, 1], 2)
    assert (run.status, "3 sentences in position 0" in bad["error"]) == (3, True)


@pytest.mark.parametrize("flag", ["--pins", "--chains", "--candidates", "--keep-fields"])
@pytest.mark.parametrize("output", ["out.jsonl", "out/"])
def test_a_field_that_no_record_has_fails_the_job_and_keeps_its_output(naon, flag, output):
    write({"sentences": [B, A], "known": None})
    for _ in range(2):
        run = naon(f"order in.jsonl {flag} knwon -o {output} --resume")
        assert run.status == 1
        assert f"error: {flag} names knwon, which no record has; the output is kept" in run.err
    assert len(load("out/in.jsonl" if output == "out/" else output)) == 1


@pytest.mark.parametrize("options", ["--pins p", "--keep-fields p"])
@pytest.mark.parametrize("shard", ["0/1", "0/2", "1/2", "0/3", "1/3"])
def test_one_record_of_the_whole_input_shows_that_a_field_is_real(naon, options, shard):
    Path("a.jsonl").write_text(json.dumps([B, A]))
    write({"sentences": [B, A]}, {"sentences": [B, A]}, {"sentences": [B, A], "p": [0, None]})
    line = f"order a.jsonl in.jsonl --shard {shard} -o out/ --resume {options}"
    assert [naon(line).status, naon(line).status] == [0, 0]
    assert naon(f"{line}x".replace("--resume", "--overwrite")).status == 1


def test_insert_stops_at_once_when_records_lack_its_field(naon):
    write(*[{"sentences": [A, C], "new": B}] * 150)
    run = naon("insert in.jsonl")
    assert (run.status, run.out, run.err.count("\n")) == (1, "", 1)
    assert "(found: sentences, new)" in run.err and "--insert-field" in run.err


def test_a_tables_cell_holds_pins_or_is_empty(naon):
    Path("in.csv").write_text(f'text,p\n"{A} {B}","[1, null]"\n"{B} {A}",\n')
    run = naon("order in.csv --pins p")
    assert (run.status, [record["naon"]["order"] for record in run.records]) == (0, [[1, 0]] * 2)


@pytest.mark.parametrize("scored", ["s.jsonl", "s.parquet"])
@pytest.mark.parametrize("command", ["order", "repair --min-confidence 0.3", "insert"])
def test_a_score_goes_when_the_text_changes(naon, scored, command):
    write({"text": f"{A} {B} {C}", "insert": D}, {"text": f"{B} {A} {C}", "insert": D})
    naon(f"score in.jsonl --transitions -o {scored}")
    same, changed = (record["naon"] for record in naon(f"{command} {scored}").records)
    assert not {"score", "weakest", "weakest_span", "transitions", "outlier"} & changed.keys()
    assert ("score" in same) == (command != "insert")


def test_a_score_of_an_earlier_order_goes_with_that_order(naon):
    write({"sentences": [A, B], "naon": {"sentences": [B, A], "score": 0.1}})
    assert "score" not in naon("order in.jsonl").records[0]["naon"]


def test_parquet_has_no_column_for_what_was_not_asked(naon):
    write({"sentences": [A, B]})
    naon("order in.jsonl -o out.parquet")
    assert not {"alternatives", "candidates"} & load("out.parquet")[0]["naon"].keys()


def test_the_pieces_may_be_objects_in_a_list(naon):
    write({"passages": [{"id": 7, "text": B}, {"id": 8, "text": A}]}, {"passages": [{"id": 9}]})
    good, bad = (
        record["naon"] for record in naon("order in.jsonl --field passages.*.text").records
    )
    assert good["order"] == [1, 0]
    assert "sentence 0 is null" in bad["error"]


@pytest.mark.parametrize("command", ["order", "repair --min-confidence 0.3"])
@pytest.mark.parametrize("given", [(A, B, C, A, B, C), (B, A, C, A, C, B)])
def test_a_markdown_file_comes_back_as_markdown(naon, command, given):
    Path("notes.md").write_bytes(PAGE.format(*given).encode())
    assert naon(f"{command} notes.md --to text -o out.md").status == 0
    # `repair` only suggests a new order for numbered items.
    steps = (A, B, C) if command == "order" else given[3:]
    assert Path("out.md").read_bytes() == PAGE.format(A, B, C, *steps).encode()


def test_a_folders_markdown_is_read_only_when_asked_for(naon, corpus):
    corpus("in/a.jsonl", count=2)
    Path("in/README.md").write_text(f"# Title\n\n{B} {A}\n")
    assert len(naon("score in").records) == 2
    naon("order in --format markdown --to text -o text/")
    naon("order in --format markdown -o records/")
    assert (visible_files("text"), visible_files("records")) == (["README.md"], ["README.md.jsonl"])
    assert Path("text/README.md").read_text() == f"# Title\n\n{A} {B}\n"


@pytest.mark.parametrize("middle", [f"{A} {B}\r\n{C}", f"{B} {A}\r\n{C}"])
def test_a_text_file_keeps_its_blank_lines_indents_and_line_ends(naon, middle):
    def page(paragraph):
        return f"\r\n  {A} {B}\r\n \r\n\r\n\t{paragraph}\r\n\r\nBad \udcff byte.\r\n\r\n\r\n"

    Path("in.txt").write_bytes(page(middle).encode(errors="surrogateescape"))
    assert naon("repair in.txt --to text --min-confidence 0.3 -o out.txt").status == 3
    assert Path("out.txt").read_bytes().decode(errors="surrogateescape") == page(f"{A} {B}\r\n{C}")


def test_records_become_text_with_a_blank_line_after_each(naon):
    write({"sentences": [B, A]}, {"text": f"{B} {A}"}, {"text": f"{A} {B} {C}"})
    run = naon("order in.jsonl --to text --max-sentences 2")
    assert (run.status, run.out) == (3, f"{A}\n{B}\n\n{A} {B}\n\n{A} {B} {C}\n\n")
    assert naon("order in.jsonl --to text -o out.parquet").status == 2


def test_a_later_command_drops_the_keys_of_an_earlier_order(naon):
    write({"sentences": [B, A]})
    naon("order in.jsonl --alternatives 1 -o ordered.jsonl")
    repaired = naon("repair ordered.jsonl").records[0]["naon"]
    assert list(repaired) == ["order", "sentences", "moves", "suggestions"]


def test_as_text_a_file_keeps_its_separators_and_a_bad_record_its_line(naon):
    Path("in.txt").write_text(f"{B}\t{A}\n{A}\t{B}\n")
    assert naon("order in.txt --to text").out == f"{A}\t{B}\n" * 2
    Path("in.jsonl").write_text(lines := '{"sentences": ["a", 3]}\n{"te\n')
    assert naon("order in.jsonl --to text").out == lines


def test_a_text_file_takes_a_sentence_once_if_it_is_one_document(naon):
    Path("in.txt").write_text(f"{A} {C}\n\n{D}\n")
    assert "add --format document" in naon("insert in.txt --sentence", B).stderr
    once = naon("insert in.txt --format document --to text --sentence", B)
    assert once.out == f"{A} {B} {C}\n\n{D}\n"


@pytest.mark.parametrize(
    ("name", "flags", "ending", "between"),
    [
        ("a.txt", "", "", "\n\n"),
        ("a.txt", "", "\n", "\n\n"),
        ("a.txt", "", "\r\n", "\r\n\r\n"),
        ("a.txt", "", "\n\n\n", "\n\n\n"),
        ("a.md", "", "\n", "\n\n"),
        ("a.txt", "--format lines", "", "\n"),
        ("a.txt", "--format lines", "\n", "\n"),
    ],
)
def test_text_files_that_share_an_output_stay_apart(naon, name, flags, ending, between):
    Path(name).write_bytes(f"{B} {A}{ending}".encode())
    Path("b.txt").write_bytes(f"\ufeff{D} {C}".encode())
    assert naon(f"order {name} b.txt --to text {flags}").out == f"{A} {B}{between}{C} {D}"


@pytest.mark.parametrize("output", ["out.txt", "out.md", "out.TXT.gz"])
def test_the_outputs_suffix_picks_text_unless_the_flag_is_given(naon, output):
    def written(options=""):
        assert naon(f"order in.jsonl -o {output} {options}").status == 0
        data = Path(output).read_bytes()
        return (gzip.decompress(data) if output.endswith("gz") else data).decode()

    write({"sentences": [B, A]})
    assert written() == written("--resume") == f"{A}\n{B}\n\n"
    assert json.loads(written("--overwrite --to json"))["naon"]["order"] == [1, 0]
    # A job that began with JSON goes on so.
    assert json.loads(written("--resume"))


def test_text_files_stay_apart_across_a_resume(naon):
    Path("a.txt").write_text(f"{B} {A}")
    Path("b.txt").write_text(f"{D} {C} {A}")
    line = "order a.txt b.txt -o out.txt --max-sentences 2 --resume"
    assert (naon(f"{line} --on-error stop").status, naon(line).status) == (1, 3)
    assert Path("out.txt").read_text() == f"{A} {B}\n\n{D} {C} {A}"


def test_text_output_warns_of_a_foreign_document_among_others(naon):
    german = "Anna hat einen Kuchen für ihren Bruder gebacken. Er kam aber viel zu spät."
    english = {"text": "She ate all of it that evening. Ann baked a pie for her brother."}
    hint = "the model wasn't trained on"
    write(english, english)
    assert hint not in naon("order in.jsonl --to text --model fast").stderr
    write(english, {"text": german}, english)
    assert hint in naon("order in.jsonl --to text --model fast").stderr


@pytest.mark.parametrize(
    ("pieces", "hinted"),
    [
        (["Ann baked a", "pie. Bob said that it was un-", "likely to last."], True),
        (["ann baked a pie .", "bob ate it ."], False),
        (["two eggs", "a cup of flour"], False),
    ],
)
def test_order_points_to_stitch_for_pieces_that_begin_in_mid_sentence(naon, pieces, hinted):
    write({"sentences": pieces})
    assert ("`naon stitch`" in naon("order in.jsonl").stderr) == hinted
