"""`repair` and `insert` with the packaged weights, on model-written paragraphs."""

from pathlib import Path
from random import Random

import pytest

from naon import Orderer
from naon.backends.verifier import DEFAULT
from naon.text.splitting import split

LINES = Path(__file__).with_name("paragraphs.txt").read_text(encoding="utf-8").splitlines()
PARAGRAPHS = [[line[start:end] for start, end in split(line)] for line in LINES]
SETTINGS = {
    "fast": ("fast", {"verify": False}),
    "default": ("default", {"verify": False}),
    "verified": ("default", {"verifier": DEFAULT}),
}


@pytest.fixture(
    scope="module",
    params=["fast", *(pytest.param(name, marks=pytest.mark.slow) for name in list(SETTINGS)[1:])],
)
def setting(request):
    model, options = SETTINGS[request.param]
    with Orderer.from_pretrained(model) as orderer:
        yield request.param, orderer, options


def with_one_moved(sentences, rng):
    source, target = rng.sample(range(len(sentences)), 2)
    sentences = list(sentences)
    sentences.insert(target, sentences.pop(source))
    return sentences


def test_sound_text_stays_alone_and_in_one_file(setting):
    _, orderer, options = setting
    assert sum(bool(found.moves) for found in orderer.repair_many(PARAGRAPHS, **options)) <= 1
    page = "".join(f"## Part {k}\n\n{line}\n\n" for k, line in enumerate(LINES[:12]))
    assert orderer.repair(page, markdown=True, **options).text == page


def test_a_moved_sentence_is_often_put_back_and_a_second_repair_changes_nothing(setting):
    name, orderer, options = setting
    rng = Random(0)
    damaged = [with_one_moved(sentences, rng) for sentences in PARAGRAPHS]
    results = list(orderer.repair_many(damaged, **options))
    changed = [(r.sentences, true) for r, true in zip(results, PARAGRAPHS, strict=True) if r.moves]
    mended = sum(found == true for found, true in changed)
    assert mended / len(damaged) >= {"fast": 0.15, "default": 0.4, "verified": 0.5}[name]
    assert mended / len(changed) >= 0.8
    again = orderer.repair_many((found for found, _ in changed), **options)
    assert not any(result.moves for result in again)


def test_a_sentence_is_mostly_inserted_in_its_place(setting):
    name, orderer, options = setting
    places = [k % len(sentences) for k, sentences in enumerate(PARAGRAPHS)]
    rest = [list(sentences) for sentences in PARAGRAPHS]
    taken = [sentences.pop(place) for sentences, place in zip(rest, places, strict=True)]
    results = orderer.insert_many(rest, taken, **options)
    right = sum(result.index == place for result, place in zip(results, places, strict=True))
    assert right / len(places) >= {"fast": 0.6, "default": 0.8, "verified": 0.85}[name]
