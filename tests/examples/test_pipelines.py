import json
import math
import re
import runpy
from pathlib import Path

import pytest

from naon import NaonError, Orderer
from naon.backends.protocol import BatchError
from outputs import load

EXAMPLES = Path(__file__).parents[2] / "examples"
SENTENCES = ["First, ann baked a pie.", "Second, bob sold a hat.", "Third, eve lost a key."]
TEXTS = {"short": SENTENCES[0], "good": " ".join(SENTENCES), "bad": " ".join(SENTENCES[::-1])}


def test_datasets_map_adds_a_score_to_each_row(orderer):
    datasets = pytest.importorskip("datasets")
    add_scores = runpy.run_path(str(EXAMPLES / "datasets_map.py"))["add_scores"]
    dataset = datasets.Dataset.from_dict({"text": [*TEXTS.values(), None]})
    short, good, bad, missing = add_scores(dataset, orderer)["order_score"]
    assert short is missing is None
    assert bad < 0.5 < good


def test_the_datatrove_filter_sets_a_reversed_document_aside(tiny_model, tmp_path):
    pytest.importorskip("datatrove")
    (tmp_path / "in").mkdir()
    lines = (json.dumps({"id": name, "text": text}) for name, text in TEXTS.items())
    (tmp_path / "in/a.jsonl").write_text("\n".join(lines))
    main = runpy.run_path(str(EXAMPLES / "datatrove_filter.py"))["main"]
    main(str(tmp_path / "in"), str(tmp_path), "0.5", str(tiny_model))
    assert [doc["id"] for doc in load(tmp_path / "kept/00000.jsonl.gz")] == ["short", "good"]
    (dropped,) = load(tmp_path / "dropped/00000.jsonl.gz")
    assert (dropped["id"], dropped["metadata"]["filter_reason"]) == ("bad", "out_of_order")


@pytest.mark.parametrize(
    ("options", "kept"),
    [({"label_only": True}, ["short", "good", "bad"]), ({"drop_unscored": True}, ["good"])],
)
def test_the_datatrove_step_labels_each_document_in_batches(tiny_model, options, kept):
    from datatrove.data import Document

    from naon.datatrove import OrderFilter

    documents = [Document(text, name) for name, text in TEXTS.items()]
    step = OrderFilter(model=str(tiny_model), batch_size=2, **options)
    assert [document.id for document in step.run(documents)] == kept
    short, good, bad = (document.metadata["order_score"] for document in documents)
    assert math.isnan(short) and bad < 0.5 < good
    assert step.stats["batches"].total == 2


def test_the_datatrove_step_suits_parquet_when_its_first_document_has_no_score(
    tiny_model, tmp_path
):
    from datatrove.data import Document
    from datatrove.pipeline.writers import ParquetWriter
    from pyarrow.parquet import read_table

    from naon.datatrove import OrderFilter

    kept = OrderFilter(model=str(tiny_model)).run(Document(t, name) for name, t in TEXTS.items())
    list(ParquetWriter(str(tmp_path)).run(kept))
    (written,) = tmp_path.glob("*.parquet")
    assert read_table(written)["id"].to_pylist() == ["short", "good"]


def test_the_manuals_examples_run_as_they_are_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    story = "Ann baked a pie for her brother. He was late, so she ate most of it herself."
    texts = [story, "Home\nAbout us\nLog in\nPrivacy policy"]
    Path("crawl").mkdir()
    Path("crawl/a.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts))
    names = {}
    page = (EXAMPLES.parent / "docs/scoring.md").read_text(encoding="utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, names)
    assert [doc["text"] for doc in load("kept/00000.jsonl.gz")] == [story]
    assert [score > 0.5 for score in names["scored"]["order_score"]] == [True, False]


def test_the_datatrove_step_drops_foreign_text_only_as_unscored(tiny_model):
    from datatrove.data import Document

    from naon.datatrove import OrderFilter

    german = Document("Er kam aber viel zu spät. Anna hat einen Kuchen für ihn gebacken.", "de")
    assert OrderFilter(1, str(tiny_model)).filter(german) is True
    assert math.isnan(german.metadata["order_score"]) and german.metadata["order_foreign"]
    strict = OrderFilter(1, str(tiny_model), drop_unscored=True)
    assert strict.filter(german) == (False, "unscored")


def test_the_datatrove_step_raises_when_its_device_is_broken(tiny_model, monkeypatch):
    from datatrove.data import Document

    from naon.datatrove import OrderFilter

    def broken(*_):
        raise BatchError("CUDA error: no kernel image is available")

    monkeypatch.setattr("naon.backends.local.backend.LocalBackend._run", broken)
    with pytest.raises(NaonError, match="no kernel image"):
        list(OrderFilter(model=str(tiny_model)).run([Document(TEXTS["good"], "good")]))


@pytest.mark.parametrize(
    ("gpus", "device", "taken"),
    [
        (3, None, ["cuda:0", "cuda:1", "cuda:2", "cuda:0"]),
        (3, "cpu", ["cpu"] * 4),
        (0, None, [None] * 4),
    ],
)
def test_datatroves_tasks_take_the_gpus_in_turn(orderer, monkeypatch, gpus, device, taken):
    from datatrove.data import Document

    from naon.datatrove import OrderFilter

    asked = []
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setattr(
        Orderer, "from_pretrained", lambda *_, device, workers: asked.append(device) or orderer
    )
    for rank in range(4):
        list(OrderFilter(device=device)([Document(TEXTS["good"], "good")], rank, 4))
    assert asked == taken
