from collections import Counter
from itertools import islice
from random import Random

import pytest

from naon.corpus.passages import Passage
from naon.text.tokenizing import SentenceTokenizer
from naon.training.augment import augment, neighbours
from naon.training.mixture import Mixture
from naon.training.settings import TrainingSettings


@pytest.fixture(scope="module")
def tokenizer(tiny_bert):
    return SentenceTokenizer((tiny_bert / "tokenizer.json").read_text(), 96, 2048)


def shapes(tokenizer, corpora, documents, **options):
    """The sentence lengths of the first documents that their mixture gives."""
    settings = TrainingSettings(("-",) * len(corpora), ("-",), batch_size=8, **options)
    steps = Mixture(corpora, settings).steps(0, tokenizer, 512)
    pieces = (piece for step in steps for piece in step)
    rows = (row for piece in pieces for row in piece.batch.sentence_lengths)
    return [tuple(row[row > 0]) for row in islice(rows, documents)]


def test_files_are_drawn_by_weight_and_not_by_size(tokenizer):
    small, large = [Passage("", ["a"] * 2)] * 10, [Passage("", ["a"] * 3)] * 190
    found = shapes(tokenizer, [small, large], 400, weights=(3, 1))
    assert Counter(map(len, found)) == {2: 300, 3: 100}


def test_an_epoch_holds_every_document_once(tokenizer):
    passages = [Passage("", ["a", "a " * words]) for words in range(1, 51)]
    assert sorted(shapes(tokenizer, [passages], 50)) == [(3, words + 2) for words in range(1, 51)]


def test_passages_join_only_where_their_ids_follow():
    passages = [Passage(name, [name]) for name in ["tale-1", "tale-2", "tale-4", "other-5"]]
    assert neighbours(passages, 0) == [["tale-1"], ["tale-2"]]
    assert neighbours(passages, 0, step=3) == [["tale-1"], ["tale-2"], ["tale-4"]]


def test_augmenting_keeps_sentences_in_true_order():
    passages = [Passage(f"tale-{k}", [f"S{5 * k + i:03}" for i in range(5)]) for k in range(20)]
    rng, lengths = Random(0), set()
    for draw in range(400):
        example = augment(passages, draw % 20, rng)
        (cut,) = example.cuts or (0,)
        for part in (example.sentences[:cut], example.sentences[cut:]):
            assert part == sorted(set(part))
        lengths.add(len(example.sentences))
    assert min(lengths) == 2
    assert max(lengths) > 20


def test_a_whole_document_is_read_whole_in_windows_and_by_paragraph_but_never_joined():
    passages = [
        Passage(f"page-{k}", [f"{k}:{i:02}" for i in range(30)], tuple(range(0, 30, 3)))
        for k in range(2)
    ]
    rng = Random(0)
    examples = [augment(passages, 0, rng) for _ in range(1000)]
    unspliced = [example.sentences for example in examples if not example.cuts]
    for units in unspliced:
        sentences = " ".join(units).replace(" : ", ":").split()
        assert sentences == sorted(set(sentences))
        assert all(sentence.startswith("0:") for sentence in sentences)
    assert passages[0].sentences in unspliced
    assert ["0:06", "0:07", "0:08", "0:09", "0:10"] in unspliced
    assert any(units[:2] == ["0:03 0:04 0:05", "0:06 0:07 0:08"] for units in unspliced)


def test_paragraph_share_reads_that_share_of_long_documents_as_paragraphs(tokenizer):
    long, short = (Passage("", ["a"] * n, tuple(range(0, n, 3))) for n in (30, 12))
    found = shapes(tokenizer, [[long] * 200, [short] * 200], 400, paragraph_share=0.25)
    counts = Counter(map(len, found))
    assert counts[12] == 200
    assert 135 < counts[30] < 165
    assert {shape for shape in found if len(shape) < 12} == {(5,) * n for n in range(3, 7)}
