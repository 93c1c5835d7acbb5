"""In a real browser."""

import os
import shutil

import pytest

from naon.results import Repair
from naon.tasks.repair import RepairTask
from pages import FOOTNOTE, PROSE, paper
from tiny import toy_documents

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow
expect = playwright.expect
expect.set_options(timeout=30_000)

STORY = next(story for story in toy_documents(9) if len(story) == 4)
TRAP = "So 🙂 <b onclick=alert(1)>Bob</b> <img src=x> sat &amp; ate."


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium isn't installed")
    with playwright.sync_playwright() as driver:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        opened = driver.chromium.launch(executable_path=chromium, args=[only_loopback])
        yield opened
        opened.close()


@pytest.fixture
def page(browser, cold):
    """At a phone's width. No script may fail, and nothing may come from elsewhere."""
    size, faults = {"width": 340, "height": 700}, []
    context = browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(cold.url) or faults.append(sent.url))
    page.goto(cold.url)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
    assert not faults
    context.close()


def run(page, task, text):
    page.get_by_role("radio", name=task).check(force=True)
    page.get_by_label("Your text").fill(text)
    page.get_by_role("button", name=task).click()
    expect(page.locator("#verdict")).to_be_visible()


def drop(page, name, data):
    make = """([name, bytes]) => {
        const held = new DataTransfer();
        held.items.add(new File([new Uint8Array(bytes)], name));
        return held;
    }"""
    held = page.evaluate_handle(make, [name, list(data)])
    page.dispatch_event("body", "drop", {"dataTransfer": held})


def test_a_text_is_ordered_and_copied_by_keyboard_alone(app, page):
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.insert_text(" ".join(STORY[::-1]))
    page.keyboard.press("Control+Enter")
    expect(page.locator("#verdict")).to_have_text("4 of 4 moved")
    expect(page.locator(".tag")).to_have_text(["was 4", "was 3", "was 2", "was 1"])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == " ".join(STORY)


@pytest.mark.parametrize("task", ["Order", "Repair", "Insert", "Score", "Stitch"])
def test_a_users_text_stays_text_and_fits_the_screen(app, page, task):
    if task == "Insert":
        page.get_by_role("radio", name=task).check(force=True)
        page.get_by_label("The sentence to insert").fill(TRAP)
    run(page, task, f"{STORY[0]} {TRAP} {'W' * 200}.")
    assert TRAP in page.locator("#found").inner_text()
    assert page.locator("#result b, #result img").count() == 0


def test_weak_links_are_marked_on_the_right_sentences(app, page, orderer):
    sentences = ["🙂🙂 Ann ran.", *STORY[::-1]]
    score = orderer.score(" ".join(sentences), transitions=True)
    weak = [k + 1 for k, chance in enumerate(score.transitions) if chance < 0.5]
    run(page, "Score", " ".join(sentences))
    assert weak
    marked = sorted({*weak, score.outlier} - {None})
    assert page.locator("mark").all_inner_texts() == [sentences[k] for k in marked]


def test_each_move_can_be_accepted_or_rejected(app, page, monkeypatch):
    given = "Bob sat. Ann ran.\n\nEve hid. Joe won. Ida lost."
    mended = given.replace("Bob sat. Ann ran.", "Ann ran. Bob sat.")
    found = Repair(
        [1, 0, 2, 3, 4],
        ["Ann ran.", "Bob sat.", "Eve hid.", "Joe won.", "Ida lost."],
        [{"from": 1, "to": 0, "confidence": 0.95}],
        mended,
        suggestions=[{"from": 4, "to": 2, "confidence": 0.4}],
    )
    monkeypatch.setattr(RepairTask, "answer", lambda *_: found)
    run(page, "Repair", given)
    expect(page.locator("#output")).to_have_value(mended)
    suggested = ("Eve hid. Joe won. Ida lost.", "Ida lost. Eve hid. Joe won.")
    for choice, move, text in [
        ("Accept", 1, mended.replace(*suggested)),
        ("Reject", 0, given.replace(*suggested)),
        ("Reject", 1, given),
        ("Accept", 0, mended),
    ]:
        page.get_by_role("button", name=choice).nth(move).click()
        expect(page.locator("#output")).to_have_value(text)
        assert page.locator(".prose").text_content() == text


def test_a_dropped_file_is_read_or_refused_by_name(page):
    drop(page, "notes.md", "# Café\n\nAnn ran.".encode("utf-16"))
    expect(page.get_by_label("Your text")).to_have_value("# Café\n\nAnn ran.")
    expect(page.get_by_label("Markdown")).to_be_checked()
    drop(page, "old.txt", "Café".encode("cp1252"))
    expect(page.get_by_role("alert")).to_contain_text("old.txt is neither a PDF nor UTF-8")


def test_a_dropped_pdf_is_stitched(app, page):
    drop(page, "paper.pdf", paper())
    expect(page.get_by_label("The new text")).to_have_value(f"{PROSE}\n\n{FOOTNOTE}")


def test_a_download_is_shown_while_the_request_waits(page, loading, orderer, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    page.get_by_label("Pick an example").select_option("A shuffled story")
    page.get_by_role("button", name="Order").click()
    expect(page.get_by_role("status")).to_have_text("Loading the model…")
    (blobs := tmp_path / "models--some--model/blobs").mkdir(parents=True)
    (blobs / "a.incomplete").write_bytes(bytes(3_000_000))
    expect(page.get_by_role("status")).to_contain_text("Downloading some/model: 3 MB so far")
    loading.set_result(orderer)
    expect(page.locator("#verdict")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_a_refusal_is_shown(app, page):
    page.get_by_label("Your text").fill("Ann ran. " * 21)
    page.get_by_role("button", name="Order").click()
    expect(page.get_by_role("alert")).to_contain_text("over the limit of 20 sentences")
