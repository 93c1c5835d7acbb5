"""The commands that learn and measure take every flag that a reader's error suggests."""

import pytest

from tiny import toy_documents


@pytest.fixture(params=["eval", "train", "compare"])
def read(request, naon, tmp_path, tiny_bert, tiny_model):
    def run(file, *more):
        learn = ["--train", file, "--val", file, "--out", tmp_path / "out", "--epochs", 1]
        learn += ["--base", tiny_bert, "--width", 16]
        arguments = {
            "eval": [file, "--model", tiny_model],
            "train": learn,
            "compare": [*learn, "--test", file, "--systems", "naon"],
        }
        return naon(request.param, *arguments[request.param], *more)

    return run


def test_prose_without_a_suffix_is_read_as_the_error_advises(read, tmp_path):
    file = tmp_path / "prose"
    file.write_text("\n\n".join(" ".join(sentences) for sentences in toy_documents(8)))
    refused = read(file)
    assert refused.status == 1
    assert "use --format text" in refused.err
    done = read(file, "--format", "text")
    assert done.status == 0, done.err


def test_a_large_record_is_read_as_the_error_advises(read, jsonl):
    file = jsonl("in.jsonl", ({"sentences": s, "page": "x" * 2000} for s in toy_documents(8)))
    assert read(file, "--max-record-mib", 0).status == 2
    refused = read(file, "--max-record-mib", 0.001)
    assert refused.status == 1
    assert "--max-record-mib raises it" in refused.err
    done = read(file, "--max-record-mib", 0.01)
    assert done.status == 0, done.err


def test_a_run_resumes_on_the_same_documents_in_another_format(naon, jsonl, tmp_path, tiny_model):
    documents = toy_documents(8)
    records = jsonl("in.jsonl", ({"sentences": sentences} for sentences in documents))
    prose = tmp_path / "prose"
    prose.write_text("\n\n".join(" ".join(sentences) for sentences in documents))
    run = ["train", "--base", tiny_model, "--out", tmp_path / "out", "--resume"]
    assert "epoch " in naon(*run, "--train", records, "--val", records).err
    done = naon(*run, "--train", prose, "--val", prose, "--format", "text")
    assert done.status == 0, done.err
    assert "epoch " not in done.err  # It took up the finished run, and didn't start again.
