import subprocess
import sys

import pytest

from tiny import toy_documents, write_documents


def naon(*arguments):
    command = [sys.executable, "-m", "naon_cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_several_weighted_files_train_a_model_with_a_card(tmp_path, tiny_model):
    one, two = (write_documents(tmp_path / f"{k}.jsonl", toy_documents(20, k)) for k in (1, 2))
    out = tmp_path / "model"
    files = ["--train", one, two, "--weight", 3, 1, "--val", two]
    done = naon("train", *files, "--base", tiny_model, "--epochs", 1, "--out", out)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "validation τ" in done.stderr
    card = (out / "README.md").read_text()
    assert "| `1.jsonl` | 20 | 75% |" in card
    assert str(tmp_path) not in card


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--val", "v"], "give --train and --val"),
        (["--train", "a", "b", "--val", "v", "--weight", "1"], "one --weight for each"),
        (["--train", "a", "--val", "v", "--epochs", "0"], "--epochs is 0"),
        (["--recipe", "slow", "--corpora", "c"], "choose from default, fast"),
    ],
)
def test_wrong_usage_is_one_line_and_status_2(tmp_path, arguments, message):
    done = naon("train", "--out", tmp_path / "model", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr
    assert not (tmp_path / "model").exists()


def test_the_help_puts_options_under_the_same_headings_as_other_commands():
    for command in ("train", "order"):
        sections = {
            part.partition(":")[0]: part for part in naon(command, "-h").stdout.split("\n\n")
        }
        assert "--field" in sections["Input"]
        assert "--resume" in sections["Output"]
        assert sections["Options"].count("\n  -") < 15
