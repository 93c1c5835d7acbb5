from random import Random

from hypothesis import given
from hypothesis import strategies as st

from naon.text import damage
from naon.text.damage import Draft
from naon.text.lookalikes import Lookalikes

LETTERS = "abcdefghijkl"


@given(st.integers(2, 12), st.integers(0, 99), st.sampled_from([damage.shuffled, damage.moved]))
def test_a_reordering_changes_the_order_and_knows_which_links_survive(n, seed, reorder):
    found = reorder(Draft.of(LETTERS[:n]), Random(seed))
    text = "".join(found.sentences)
    assert text != "".join(sorted(text)) == LETTERS[:n]
    assert found.links == [text[k : k + 2] in LETTERS for k in range(n - 1)]


def test_shuffled_blocks_stay_whole():
    assert damage.shuffled(Draft.of("abcde"), Random(0), block=3).sentences == list("deabc")


def test_an_intruder_breaks_the_links_on_both_its_sides():
    found = damage.with_intruder(Draft.of("abcd"), 1, "X")
    assert (found.sentences, found.links) == (list("aXcd"), [False, False, True])


@given(st.integers(2, 8), st.integers(0, 99))
def test_a_splice_keeps_only_the_links_within_each_run(size, seed):
    found = damage.spliced([f"{k}{k}{k}{k}" for k in range(8)], 3, size, Random(seed))
    text = "".join(found.sentences)
    assert len(text) == size
    assert max(map(text.count, text)) <= 3
    assert found.links == [text[k] == text[k + 1] for k in range(size - 1)]


@given(st.integers(0, 99))
def test_furniture_leaves_the_text_whole_and_in_order(seed):
    found = damage.furnished(Draft.of(LETTERS), "x y z", Random(seed))
    pairs = zip(found.sentences, found.origins, strict=True)
    assert "".join(line for line, origin in pairs if origin != damage.FURNITURE) == LETTERS
    assert len(found) > len(LETTERS)


def test_a_lookalike_shares_the_rare_words_and_is_neither_a_copy_nor_from_the_same_text():
    asked = "The comet has a tail."
    found = Lookalikes(
        [
            ("own", ["The comet has a long tail."]),
            ("other", ["The dog has a bone.", asked.upper(), "No comet lacks its tail."]),
            ("third", ["The cat has a bed.", "The hen has a nest."]),
        ]
    )
    assert found.nearest(asked, "own") == "No comet lacks its tail."
    assert Lookalikes([("own", ["A."])]).nearest(asked, "own") is None
