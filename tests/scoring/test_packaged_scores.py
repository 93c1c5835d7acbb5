"""What 0.5 keeps with the packaged weights, of 30 model-written articles that no fit has seen."""

from pathlib import Path
from random import Random

import pytest

from naon import Orderer
from naon.text import damage

_TEXT = Path(__file__).with_name("articles.txt").read_text(encoding="utf-8")
ARTICLES = [article.splitlines() for article in _TEXT.split("\n\n")]
# Of shuffles and of splices: a little over what each model keeps. These articles are short, and
# alike in style, so more pass than of web pages.
MOST_KEPT = {
    "fast": (0.45, 0.3),
    "default": (0.2, 0.1),
    "large": (0.2, 0.55),
    "multilingual": (0.6, 0.45),
}
LINKS = "Home|News|Sport|About us|Log in|Subscribe|Privacy policy|Share|Careers|© 2024 Example Ltd."
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in MOST_KEPT if name != "fast"]


@pytest.fixture(scope="module", params=["fast", *SLOW])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def reasons(name):
    """Each document's reason, which is None if it is kept."""
    with Orderer.from_pretrained(name) as orderer:
        yield lambda documents: [result.reason for result in orderer.score_many(documents)]


def share(found, reason=None):
    return found.count(reason) / len(found)


@pytest.mark.parametrize("length", [2, 3, None])
def test_sound_articles_are_kept_however_short(reasons, name, length):
    least = 0.7 if length and name == "multilingual" else 0.9
    assert share(reasons(article[:length] for article in ARTICLES)) >= least


def test_shuffles_are_dropped_as_out_of_order(reasons, name):
    rng = Random(0)
    found = reasons(damage.shuffled(damage.Draft.of(a), rng).sentences for a in ARTICLES)
    assert share(found) <= MOST_KEPT[name][0]
    assert share(found, "out_of_order") > share(found, "spliced")


def test_splices_are_dropped_as_spliced(reasons, name):
    rng = Random(0)
    found = reasons(damage.spliced(rng.sample(ARTICLES, 8), 3, 8, rng).sentences for _ in ARTICLES)
    assert share(found) <= MOST_KEPT[name][1]
    assert share(found, "spliced") > share(found, "out_of_order")


def test_menus_with_headlines_and_a_teaser_are_dropped_as_not_prose(reasons):
    rng, menus = Random(0), []
    for article in ARTICLES:
        headlines = [" ".join(other[0].split()[:7]) for other in rng.sample(ARTICLES, 3)]
        menus.append([*rng.sample(LINKS.split("|"), 7), *headlines, article[0]])
    found = reasons(menus)
    assert share(found) == 0
    assert share(found, "not_prose") >= 0.9


def test_a_text_that_goes_round_in_circles_is_dropped_as_repetition(reasons):
    assert share(reasons(article[:2] * 4 for article in ARTICLES), "repetition") >= 0.9


def test_a_lists_dashes_count_the_same_on_lines_of_their_own():
    items = ["The first is a library. It opens in May.", "The second is a bridge over the river."]
    texts = [
        dash.join(["The council approved two projects on Monday.", *items])
        for dash in ("\n- ", "\n-\n")
    ]
    with Orderer.from_pretrained("fast") as orderer:
        inline, alone = (result.score for result in orderer.score_many(texts))
    assert alone == pytest.approx(inline, abs=0.02)
