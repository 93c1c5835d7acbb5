"""`naon score` as a filter: --transitions, --drop-unscored and --report."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from naon.jobs.tally import SAMPLES_A_BAND
from outputs import load

STORY = ["First, ann baked a pie.", "Second, bob sold a hat.", "Third, eve lost a key."]
TRAP = '<script>document.title="x"</script><img src="x.png"></bdi></ol>{{ 7 * 7 }}&amp;'


def write(*documents):
    records = ({"id": index, "sentences": own} for index, own in enumerate(documents))
    Path("in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def test_unscored_documents_are_counted_whether_they_are_kept_or_dropped(naon):
    write(STORY, STORY[::-1], STORY[:1], [], [7])
    kept = naon("score in.jsonl --min-score 0.5")
    assert [record["id"] for record in kept.records] == [0, 2, 3, 4]
    assert "1 dropped below 0.5, 2 unscored and kept;" in kept.err
    dropped = naon("score in.jsonl --min-score 0.5 --drop-unscored --rejects low.jsonl")
    assert [record["id"] for record in dropped.records] == [0, 4]
    assert [record["id"] for record in load("low.jsonl")] == [1, 2, 3]
    assert "1 dropped below 0.5, 2 unscored and dropped;" in dropped.err
    assert "--drop-unscored needs --min-score" in naon("score in.jsonl --drop-unscored").err


def test_transitions_are_written_only_on_request_and_never_go_stale(naon):
    write(STORY, STORY[:1])
    naon("score in.jsonl --transitions -o with.parquet")
    whole, short = (record["naon"] for record in naon("repair with.parquet").records)
    assert (len(whole["transitions"]), short["transitions"], short["outlier"]) == (2, [], None)
    naon("score in.jsonl --transitions -o with.jsonl")
    again = naon("score with.jsonl --report page.html").records
    assert again[0]["naon"].keys() == {"score", "weakest"}


def test_a_report_holds_a_few_samples_of_any_number_of_documents(naon, corpus):
    corpus(count=300)
    write(*(record["sentences"] for record in load("in.jsonl")), ["a pie " * 9000] * 200)
    naon("score in.jsonl -o out.jsonl --report page.html")
    sections = Path("page.html").read_text().split("<section")[1:]
    assert max(section.count("<article>") for section in sections) == SAMPLES_A_BAND
    assert os.path.getsize("page.html") < 80_000


def test_a_resumed_job_gives_the_same_report(naon, corpus):
    corpus("in/a.jsonl"), corpus("in/b.jsonl", first=100)
    naon("score in -o out/ --report page.html")
    whole = Path("page.html").read_text()
    os.remove("out/b.jsonl"), os.remove("page.html")
    assert "60 done earlier" in naon("score in -o out/ --report page.html --resume").err
    assert Path("page.html").read_text() == whole


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("in.jsonl", "is an input"),
        ("out.jsonl", "two outputs"),
        ("-", "a file of its own"),
        (".", "a file of its own"),
        ("old.html", "add --overwrite"),
        ("old.html/page.html", "old.html"),
    ],
)
def test_a_report_that_cannot_be_written_is_refused_before_the_job(naon, path, cause):
    write(STORY)
    Path("old.html").write_text("mine")
    run = naon("score in.jsonl -o out.jsonl --resume --report", path)
    assert run.status and cause in run.err
    assert not os.path.exists("out.jsonl") and Path("old.html").read_text() == "mine"


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium isn't installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        yield browser.new_page(viewport={"width": 420, "height": 800})
        browser.close()


@pytest.mark.slow
def test_in_a_browser_the_report_counts_rightly_and_shows_text_as_text(naon, page):
    write(STORY, STORY, STORY[::-1], [TRAP], ["x" * 500, "\u202e\ud800" + TRAP])
    results = [record["naon"] for record in naon("score in.jsonl --report page.html").records]
    scores = [result["score"] for result in results]
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(url := Path("page.html").resolve().as_uri())

    assert (asked, page.title()) == ([url], "Scores of 5 documents")
    assert page.locator("script, img").count() == 0
    assert page.locator("#unscored li bdi").inner_text() == TRAP
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    for band, row in enumerate(page.locator("table").first.locator("tr").all()[1:]):
        kept = sum(score is not None and score >= band / 10 for score in scores)
        assert row.locator("td").nth(3).inner_text() == str(kept)

    def weak(number):
        sample = page.locator("article", has_text=re.compile(f"id {number}"))
        return sample.locator("li.weak bdi").all_inner_texts()

    assert (weak(0), weak(2)) == ([], [STORY[1], STORY[0]])
    assert (
        page.locator("article", has_text="id 2").locator("h3 mark").inner_text() == "out_of_order"
    )
    reasons = [result.get("reason") for result in results]
    for row in page.locator("#reasons tr").all()[1:]:
        assert int(row.locator("td").inner_text()) == reasons.count(
            row.locator("code").inner_text()
        )
    page.get_by_role("link").last.click()
    assert STORY[0] in page.locator(":target").inner_text()


def test_foreign_text_has_no_score_and_goes_only_with_drop_unscored(naon):
    write(["Er kam aber viel zu spät.", "Anna hat einen Kuchen für ihren Bruder gebacken."])
    kept = naon("score in.jsonl --min-score 1")
    assert (kept.status, kept.records[0]["naon"]["score"]) == (0, None)
    assert naon("score in.jsonl --min-score 0 --drop-unscored").records == []
