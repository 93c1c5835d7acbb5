import multiprocessing
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import naon
from naon import DocumentError, NaonError, Orderer
from naon.backends.local.cpu import cpu_is_x86
from tiny import toy_documents

DOCUMENTS = toy_documents(30, seed=7)
SHUFFLED = [
    random.Random(i).sample(document, len(document)) for i, document in enumerate(DOCUMENTS)
]
ANY_TEXT = st.text(st.characters(), max_size=30)
CUDA = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def share_right(results):
    return np.mean([r.sentences == truth for r, truth in zip(results, DOCUMENTS, strict=True)])


@pytest.mark.parametrize("decoder", ["greedy", "assignment", "search"])
def test_a_tiny_model_orders_the_toy_corpus(orderer, decoder):
    assert share_right(orderer.order_many(SHUFFLED, decoder=decoder)) >= 0.9


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bf16"),
        pytest.param("cpu", "int8", marks=pytest.mark.skipif(not cpu_is_x86(), reason="needs x86")),
        pytest.param("cuda", "auto", marks=CUDA),
        pytest.param("cuda", "fp32", marks=CUDA),
    ],
)
def test_every_precision_agrees_with_fp32(orderer, tiny_model, device, precision):
    with Orderer.from_pretrained(tiny_model, device=device, precision=precision) as other:
        assert share_right(other.order_many(SHUFFLED)) >= 0.9
        scores = [[r.score for r in o.score_many(SHUFFLED)] for o in (other, orderer)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)


def test_the_interpreters_switch_interval_is_put_back(orderer):
    before = sys.getswitchinterval()
    list(orderer.order_many(SHUFFLED))
    assert sys.getswitchinterval() == before == 0.005


def test_a_cpu_without_int8_or_bf16_falls_back_to_fp32(orderer, tiny_model, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    with Orderer.from_pretrained(tiny_model, device="cpu") as plain:
        assert list(plain.order_many(SHUFFLED)) == list(orderer.order_many(SHUFFLED))
    with pytest.raises(NaonError, match=r"oneDNN|x86"):
        Orderer.from_pretrained(tiny_model, device="cpu", precision="int8")


@given(st.lists(ANY_TEXT, max_size=8), st.randoms(use_true_random=False))
def test_any_sentences_come_back_unchanged_and_a_shuffle_changes_only_indices(
    orderer, sentences, rng
):
    result = orderer.order(sentences)
    assert sorted(result.order) == list(range(len(sentences)))
    assert result.sentences == [sentences[index] for index in result.order]
    again = orderer.order(rng.sample(sentences, len(sentences)))
    assert (again.sentences, again.confidence) == (result.sentences, result.confidence)
    assert 0 <= result.confidence <= 1


def test_a_batch_does_not_change_a_result(orderer):
    for document, together in zip(SHUFFLED, orderer.order_many(SHUFFLED), strict=True):
        alone = orderer.order(document)
        assert alone.order == together.order
        assert alone.confidence == pytest.approx(together.confidence, abs=1e-3)


@pytest.mark.parametrize(
    ("unit", "gap"), [("sentence", " "), ("line", "\n"), ("paragraph", "\n\n")]
)
def test_text_is_split_ordered_and_joined_by_its_unit(orderer, unit, gap):
    assert orderer.order(gap.join(SHUFFLED[0]), unit=unit).text == gap.join(DOCUMENTS[0])


def test_held_sentences_stay_and_the_rest_is_ordered(orderer):
    story = next(document for document in DOCUMENTS if len(document) == 6)
    result = orderer.order([story[5], *story[4:0:-1], story[0]], keep_first=True, keep_last=True)
    assert (result.order[0], result.order[-1]) == (0, 5)
    assert orderer.order([story[0], *story[:0:-1]], keep_first=True).sentences == story
    forced = orderer.order(story[1::-1], keep_first=True)
    assert (forced.order, forced.confidence) == ([0, 1], 1.0)


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\u2029"])
def test_a_held_title_and_closing_line_keep_their_breaks(orderer, gap):
    body = "Ann baked a pie.  She ate it."
    result = orderer.order(f"My Day{gap}{body}{gap}The End", keep_first=True, keep_last=True)
    assert result.text == f"My Day{gap}{' '.join(result.sentences[1:3])}{gap}The End"
    assert orderer.order(body, keep_first=True).text == "Ann baked a pie. She ate it."
    for short in ("", "My Day"):
        assert orderer.order(short, keep_first=True, keep_last=True).text == short


def test_a_flag_must_be_true_or_false(orderer):
    with pytest.raises(ValueError, match="keep_first is 'no'"):
        orderer.order(DOCUMENTS[0], keep_first="no")


def test_256_sentences_are_ordered_and_more_need_the_limit_raised(orderer):
    sentences = [sentence for document in toy_documents(80) for sentence in document][:257]
    assert sorted(orderer.order(sentences[:256]).order) == list(range(256))
    with pytest.raises(DocumentError, match=r"256 sentences; max_sentences raises"):
        orderer.order(sentences)
    assert len(orderer.order(sentences, max_sentences=300).order) == 257


@pytest.mark.parametrize(
    "bad", [None, 7, b"bytes", {"text": "a"}, ["a", None], [["a"], ["b"]], np.array("a")]
)
@pytest.mark.parametrize("method", ["order_many", "score_many"])
def test_a_bad_document_stops_is_kept_or_is_skipped(orderer, method, bad):
    run, documents = getattr(orderer, method), [DOCUMENTS[0], bad, DOCUMENTS[1]]
    kept = list(run(documents, on_error="keep"))
    assert isinstance(kept[1], DocumentError)
    assert list(run(documents, on_error="skip")) == [kept[0], kept[2]]
    results = run(documents)
    assert next(results) == kept[0]
    with pytest.raises(DocumentError):
        next(results)


@pytest.mark.parametrize("option", [{"decoder": "best"}, {"unit": "word"}, {"on_error": "ignore"}])
def test_a_wrong_option_fails_at_the_call_and_names_the_choices(orderer, option):
    with pytest.raises(ValueError, match="choose from"):
        orderer.order_many([], **option)


def test_one_string_is_not_taken_for_many_documents(orderer):
    with pytest.raises(ValueError, match="put it in a list"):
        orderer.order_many("Ann baked a pie. She ate it.")


def test_a_table_is_not_taken_for_its_column_names(orderer):
    import pandas
    import pyarrow

    columns = {"text": ["Ann baked a pie. She ate it."]}
    for table in (columns, pandas.DataFrame(columns), pyarrow.table(columns)):
        with pytest.raises(ValueError, match="pass the column"):
            orderer.score_many(table)
    assert len(list(orderer.order_many(pandas.DataFrame(columns)["text"]))) == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_orderer_that_was_used_works_in_a_forked_child(orderer):
    expected = orderer.order(SHUFFLED[0])
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(orderer.order(SHUFFLED[0])), daemon=True)
    child.start()
    assert results.get(timeout=60) == expected


def test_an_error_survives_pickling(orderer):
    (error,) = orderer.order_many(DOCUMENTS[:1], max_sentences=2, on_error="keep")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_an_orderer_can_be_pickled_and_shared_between_threads(orderer):
    copy = pickle.loads(pickle.dumps(orderer))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(copy.order, SHUFFLED)) == list(map(orderer.order, SHUFFLED))


def test_a_missing_model_is_one_clear_line(tmp_path):
    with pytest.raises(NaonError, match=r"no NAON model .* use default, fast"):
        Orderer.from_pretrained(tmp_path / "absent")


def test_the_public_names_are_these():
    assert naon.__all__ == [
        "DocumentError",
        "Insertion",
        "NaonError",
        "Orderer",
        "Ordering",
        "Repair",
        "Score",
        "Stitching",
    ]


def test_inference_does_not_import_transformers(tiny_model):
    program = (
        "import sys, naon; naon.Orderer.from_pretrained(sys.argv[1]).order('One. Two.');"
        "assert 'torch' in sys.modules and 'transformers' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tiny_model], check=True)


def test_misuse_of_the_class_says_what_to_do(tiny_model):
    with pytest.raises(ValueError, match="from_pretrained"):
        Orderer("fast")
    with Orderer.from_pretrained(tiny_model) as closed, pytest.raises(ValueError, match="number"):
        closed.order(DOCUMENTS[0], max_sentences="3")
    with pytest.raises(NaonError, match="closed"):
        closed.order(DOCUMENTS[0])
