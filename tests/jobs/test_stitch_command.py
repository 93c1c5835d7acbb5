import json
from pathlib import Path

import pytest

from pages import COLUMNS, FOOTNOTE, PROSE, paper, pdf


def test_a_pdf_is_one_record(naon):
    Path("paper.pdf").write_bytes(paper())
    (record,) = naon("stitch paper.pdf").records
    assert list(record["naon"]) == ["order", "sentences", "joins", "aside", "text"]
    assert record["naon"]["text"] == f"{PROSE}\n\n{FOOTNOTE}"
    assert record["naon"]["sentences"] == [record["sentences"][i] for i in record["naon"]["order"]]


def test_a_folder_of_pdfs_becomes_a_folder_of_texts(naon):
    Path("papers").mkdir()
    for name in "ab":
        Path(f"papers/{name}.pdf").write_bytes(paper())
    assert naon("stitch papers -o prose/ --to text").status == 0
    texts = {path.name: path.read_text().strip() for path in Path("prose").glob("*.txt")}
    assert texts == dict.fromkeys(["a.pdf.txt", "b.pdf.txt"], f"{PROSE}\n\n{FOOTNOTE}")


def test_a_text_file_is_one_document_of_pages(naon):
    pages = [f"Annals of the Harbour\n\n{text}\n\n{n}\n\n\f" for n, text in enumerate(COLUMNS, 1)]
    Path("pages.txt").write_text("".join(pages))
    assert naon("stitch pages.txt --to text").out.strip() == PROSE


def test_a_record_brings_its_pieces_and_boxes(naon):
    boxes = [[1, x, y, x + 240, y + 48] for y in (100, 150) for x in (50, 310)]
    record = {"blocks": [COLUMNS[index] for index in (0, 2, 1, 3)], "at": boxes}
    Path("in.jsonl").write_text(json.dumps(record))
    (found,) = naon("stitch in.jsonl --field blocks --boxes at").records
    assert (found["naon"]["order"], found["naon"]["text"]) == ([0, 2, 1, 3], PROSE)


def test_results_go_into_parquet(naon):
    parquet = pytest.importorskip("pyarrow.parquet")
    Path("paper.pdf").write_bytes(paper())
    assert naon("stitch paper.pdf -o out.parquet").status == 0
    assert parquet.read_table("out.parquet").to_pylist()[0]["naon"]["text"].startswith(PROSE)


def test_a_scan_is_one_error_that_says_to_run_ocr(naon):
    Path("scan.pdf").write_bytes(pdf([]))
    run = naon("stitch scan.pdf")
    assert run.status != 0
    assert "run OCR first" in run.stderr
