"""`naon repair --check`, `--diff` and `--in-place`, and the pre-commit hooks."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from naon_cli import mending
from tiny import toy_documents

A, B, C, D = next(document for document in toy_documents(20, seed=5) if len(document) == 4)
WRONG, RIGHT = f"{A}\n{C}\n{D}\n{B}", f"{A}\n{B}\n{C}\n{D}"
PAGE = "---\ntitle: Café\n---\n\n# Notes\n\n{}\n\n```\nx\n```\n"
REPAIR = "repair --min-confidence 0.3"


def save(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode(encoding))
    return Path(name)


def git(*arguments, **options):
    person = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    return subprocess.run(["git", *person, *arguments], check=True, capture_output=True, **options)


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.md", PAGE.format(WRONG), 10),
        ("a.md", PAGE.format(WRONG).replace("\n", "\r\n"), 10),
        ("a.txt", f"\n{RIGHT}\n\n\n{WRONG}\n", 11),
        ("a.jsonl", "".join(json.dumps({"text": one}) + "\n" for one in (RIGHT, WRONG)), 2),
    ],
)
def test_check_names_each_move_by_its_line_and_changes_nothing(naon, name, text, line):
    path = save(name, text)
    run = naon(f"{REPAIR} --check {name}")
    (said,) = run.out.splitlines()
    assert said.startswith(f'{name}:{line}: "{B}" belongs before "{C}" on line ')
    assert (run.status, path.read_bytes()) == (4, text.encode())


def test_sound_files_pass_in_silence_and_are_not_touched(naon):
    before = save("a.md", PAGE.format(RIGHT)).stat()
    for flag in ("--check", "--diff", "--in-place"):
        run = naon(f"{REPAIR} {flag} a.md")
        assert (run.status, run.out) == (0, "")
    assert (os.stat("a.md").st_ino, os.stat("a.md").st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


def test_a_folder_means_its_own_markdown(naon):
    for name in ("a.md", "b/c.markdown", "d.txt", ".git/e.md", "node_modules/f/g.md"):
        save(f"docs/{name}", WRONG)
    save("docs/off.md", f"<!-- naon: off -->\n\n{WRONG}\n\n<!-- naon: on -->\n")
    run = naon(f"{REPAIR} --check docs docs/a.md")
    named = [line.partition(":")[0] for line in run.out.splitlines()]
    assert named == ["docs/a.md", "docs/b/c.markdown"]


def test_git_applies_the_diff(naon):
    pages = {
        "a.md": PAGE,
        "no end.md": "{}",
        'sub/caf\u00e9 "b".md': f"\ufeff{PAGE}\f\u2028\n",
        "crlf.txt": "{0}\n\n{0}\n",
    }

    def written(name, prose):
        return pages[name].format(prose).replace("\n", "\r\n" if "crlf" in name else "\n")

    for name in pages:
        save(name, written(name, WRONG))
    run = naon(f"{REPAIR} --diff ./a.md", *(Path(name).absolute() for name in pages))
    assert run.status == 0
    git("init")
    git("apply", input=run.out.encode())
    for name in pages:
        assert Path(name).read_bytes() == written(name, RIGHT).encode()


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_in_place_keeps_the_mode_encoding_and_line_ends(naon, name, line_end, bom, encoding):
    wrong, right = (f"{bom}Café\n\n{one}\n\n".replace("\n", line_end) for one in (WRONG, RIGHT))
    (path := save(name, wrong, encoding)).chmod(0o640)
    assert naon(f"{REPAIR} --in-place {name}").status == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (right.encode(encoding), 0o640)
    assert os.listdir() == [name]


def test_in_place_writes_through_a_link(naon):
    Path("link.md").symlink_to(target := save("real/a.md", WRONG))
    assert naon(f"{REPAIR} --in-place link.md real").status == 0
    assert (Path("link.md").is_symlink(), target.read_text()) == (True, RIGHT)


def test_a_file_that_is_saved_meanwhile_is_left_as_it_is(naon, monkeypatch):
    path, run_job = save("a.md", WRONG), mending.run
    monkeypatch.setattr(mending, "run", lambda *job: (run_job(*job), path.write_text("Newer.")))
    run = naon(f"{REPAIR} --in-place a.md")
    assert (run.status, path.read_text()) == (1, "Newer.")
    assert "a.md is left as it is" in run.err


def test_a_write_that_fails_leaves_the_old_file_and_no_other(naon, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = save("a.md", WRONG)
    monkeypatch.setattr(os, "fsync", full)
    run = naon(f"{REPAIR} --in-place a.md")
    assert (run.status, path.read_text(), os.listdir()) == (1, WRONG, ["a.md"])
    assert "No space left" in run.err


def test_a_file_that_cannot_be_read_is_named_and_the_others_are_mended(naon):
    latin, other = save("a.md", PAGE.format(WRONG), "latin-1"), save("b.md", WRONG)
    run = naon(f"{REPAIR} --in-place .")
    assert (run.status, other.read_text()) == (3, RIGHT)
    assert latin.read_text("latin-1") == PAGE.format(WRONG)
    assert "a.md:1: error: not valid UTF-8" in run.err


@pytest.mark.parametrize(
    "flags", ["--check --in-place a.md", "--diff a.md -o b.md", "--in-place -", "--diff a.jsonl"]
)
def test_flags_that_cannot_work_together_are_refused(naon, flags):
    path = save("a.md", WRONG)
    save("a.jsonl", json.dumps({"text": WRONG}))
    assert (naon(f"{REPAIR} {flags}").status, path.read_text()) == (2, WRONG)


@pytest.mark.slow
def test_pre_commit_runs_the_hooks(tiny_model, tmp_path):
    """With this environment's `naon`, since the hooks' own would take gigabytes to install."""
    hooks = tmp_path / "hooks"
    git("init", hooks)
    shutil.copy(Path(__file__).parents[2] / ".pre-commit-hooks.yaml", hooks)
    git("add", ".", cwd=hooks)
    git("commit", "-m", "Add the hooks", cwd=hooks)
    arguments = ["--model", str(tiny_model), "--min-confidence", "0.3"]
    own = [
        {"id": name, "language": "system", "args": arguments}
        for name in ("naon-repair", "naon-repair-in-place")
    ]
    revision = git("rev-parse", "HEAD", cwd=hooks).stdout.decode().strip()
    config = {"repos": [{"repo": str(hooks), "rev": revision, "hooks": own}]}
    save("book/.pre-commit-config.yaml", json.dumps(config))
    page, data = save("book/a.md", PAGE.format(WRONG)), save("book/b.txt", WRONG)
    git("init", "book")
    git("add", ".", cwd="book")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PRE_COMMIT_HOME": str(tmp_path / "cache"), "PATH": path}

    def hook(name):
        command = [sys.executable, "-m", "pre_commit", "run", name]
        return subprocess.run(command, cwd="book", env=environment, capture_output=True, text=True)

    failed = hook("naon-repair")
    assert (failed.returncode, "exit code: 4" in failed.stdout) == (1, True)
    assert "a.md:10: " in failed.stdout
    assert "files were modified" in hook("naon-repair-in-place").stdout
    assert (page.read_text(), data.read_text()) == (PAGE.format(RIGHT), WRONG)
    git("add", ".", cwd="book")
    assert hook("naon-repair").returncode == 0


@pytest.mark.parametrize("command", [REPAIR, "order"])
def test_the_markers_hold_across_the_paragraphs_of_a_text_file(naon, command):
    held = f"<!-- naon: off -->\n\n{WRONG}\n\n{WRONG}\n\n<!-- naon: on -->\n\n"
    save("a.txt", held + WRONG)
    right = RIGHT.replace("\n", " ") if command == "order" else RIGHT
    assert naon(f"{command} a.txt --to text").out == held + right


def test_a_marker_holds_however_late_in_a_text_file_it_comes(naon):
    held = (
        "Rain.\n\n".rjust(70_000, "a") + f"<!-- naon: off -->\n\n{WRONG}\n\n<!-- naon: on -->\n\n"
    )
    save("a.txt", held + WRONG)
    assert naon("order a.txt --to text").out == held + RIGHT.replace("\n", " ")
