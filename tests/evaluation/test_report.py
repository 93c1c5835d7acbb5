import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from naon.evaluation.published import digest, published, recognise
from naon.evaluation.report import displacement
from naon.evaluation.trials import Prediction
from tiny import STAGES


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(measure, tmp_path):
    def write(*arguments):
        measure(*arguments, "--report", tmp_path / "out.html", "--overwrite")
        return Page(tmp_path / "out.html")

    return write


def test_users_text_stays_text_and_the_page_loads_nothing(report, jsonl):
    sentences = ["<script>x()</script>", '"><img src=x> {{ 7 * 7 }}', "\ud800 &amp; \x00😀"]
    file = jsonl("<i>.jsonl", [{"id": "</h3><u>", "sentences": sentences}])
    page = report(file, "--predictions", jsonl("<s>.jsonl", [{"order": [2, 0, 1]}]))
    for text in (*sentences[:2], "&amp; 😀", "</h3><u>", "<i>.jsonl", "<s>.jsonl"):
        assert text in page.text
    assert not {tag for tag, _ in page.elements} & {"script", "img", "i", "u", "s", "link"}
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.elements)


def test_a_heat_map_has_positions_down_and_true_sentences_across(report, jsonl, tiny_model):
    file = jsonl("in.jsonl", [[f"{stage}, ann sold a hat." for stage in STAGES]])
    page = report(file, "--model", tiny_model, "--save-predictions", file.with_name("p"))
    heat = np.zeros((6, 6))
    for cell in (attributes for _, attributes in page.elements if "opacity" in attributes):
        heat[int(cell["y"]), int(cell["x"])] = float(cell["opacity"])
    assert heat.sum(axis=1) == pytest.approx(1, abs=0.03)
    assert heat[0].argmax() == 0 and heat[-1].argmax() >= 3
    assert json.loads(file.with_name("p").read_text())["repeats"] == 6 - len(set(heat.argmax(1)))


def test_the_best_and_worst_documents_are_shown_once_each(report, jsonl):
    orders = {"middling": [0, 2, 1], "backwards": [2, 1, 0], "perfect": [0, 1, 2]}
    file = jsonl("p.jsonl", [{"id": name, "order": order} for name, order in orders.items()])
    found = re.findall("|".join(["Best", "Worst", *orders]), report("--predictions", file).text)
    assert found == ["Best", "perfect", "middling", "Worst", "backwards"]


def test_published_figures_need_more_than_a_files_name(report, jsonl):
    file = jsonl("nips_test.jsonl", [{"order": [0, 1]}])
    assert "as published" not in report("--predictions", file).text
    text = report("--predictions", file, "--benchmark", "nips").text
    assert re.search(r"NAON, as published\s+–64\.43\s+33\.020\.80", text)
    assert re.search(r"B-TSort, as published\s+61\.48–\s+32\.590\.81", text)


def test_a_system_that_the_paper_did_not_run_on_a_benchmark_has_no_row():
    rows = {row.system: row for row in published("roc")}
    assert "B-TSort" not in rows
    assert (rows["NAON-BART"].accuracy, rows["NAON-BART"].tau) == ("95.13", "0.97")


def test_a_digest_ignores_only_whitespace_and_the_order_of_documents():
    assert digest([["a  b", "c"], ["d"]]) == digest([["d "], ["a b", "c"]])
    assert digest([["a", "b"]]) != digest([["b", "a"]])


def test_only_a_whole_published_test_split_is_recognised(monkeypatch):
    split = [["a", "b"], ["c", "d"]]
    monkeypatch.setattr("naon.evaluation.published._TEST_SPLITS", {digest(split): "nips"})
    assert [recognise(some) for some in (split[::-1], split[:1])] == ["nips", None]


def test_displacement_gives_the_share_of_sentences_at_each_distance():
    assert displacement([Prediction("", [2, 1, 0, 3])]) == {"0": 0.5, "1": 0, "2": 0.5}
