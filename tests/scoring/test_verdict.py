import numpy as np
import pytest

from naon.matching.calibration import JUDGE_SIZES, sigmoid
from naon.scoring.cues import cohesion, transition_cues
from naon.scoring.judges import LINKS, PROSE, Window
from naon.scoring.verdict import LENGTHS, VERDICT, verdict, without_repeats

TEXTS = [["One.", "Two.", "Six."]]


def window(follows=1.0, prose=1.0, if_new=1.0, firmness=1.0):
    each = (np.full(2, chance) for chance in (follows, prose, if_new))
    return Window(*each, np.zeros(3), np.ones(61), firmness, stems=[set()] * 3)


def always(sound, spliced):
    """The weights of a verdict that gives these probabilities to any document."""
    weights, chances = np.zeros(VERDICT.size), np.array([sound, spliced])
    VERDICT.layers(weights)[1][: len(LENGTHS)] = np.log(chances / (1 - chances))
    return tuple(weights)


def test_the_judges_take_the_weights_that_model_folders_hold():
    assert {"links": LINKS.size, "prose": PROSE.size, "verdict": VERDICT.size} == JUDGE_SIZES


@pytest.mark.parametrize(
    ("sound", "spliced", "prose", "if_new", "expected"),
    [
        (0.5, 0.9, 1, 1, (0.5, None)),
        (0.4, 0.2, 1, 1, (0.4, "out_of_order")),
        (0.4, 0.8, 1, 1, (0.4, "spliced")),
        # Odds of 1 to 3, squared, are a probability of 0.1.
        (0.4, 0.8, 0.25, 0.25, (0.04, "not_prose")),
        (0.4, 0.8, 0.25, 1, (0.04, "repetition")),
        (0.1, 0.2, 0.75, 0.75, (0.09, "out_of_order")),
    ],
)
def test_a_low_score_names_the_fault_that_cost_most(sound, spliced, prose, if_new, expected):
    assert verdict(always(sound, spliced), TEXTS, [window(1, prose, if_new)]) == expected


@pytest.mark.parametrize(
    ("sound", "windows", "score"), [(0.9, 1, 0.74), (0.9, 10, 0.86), (0.5, 1, 0.5), (0.3, 1, 0.3)]
)
def test_an_order_that_the_model_doubts_costs_a_short_text_some_lead_but_never_its_pass(
    sound, windows, score
):
    found, _ = verdict(always(sound, 0.5), TEXTS * windows, [window(firmness=0)] * windows)
    assert found == score


@pytest.mark.parametrize("sentences", [12, 40, 130])
def test_cohesion_tells_a_chain_of_topics_from_its_shuffles(sentences):
    chain = [{f"topic {k}", f"topic {k + 1}", f"word {k}"} for k in range(sentences)]
    chance = np.random.default_rng(0)
    shuffles = [cohesion([list(chance.permutation(chain))])[0] for _ in range(50)]
    assert cohesion([chain])[0] > max(shuffles) + 2
    assert abs(np.mean(shuffles)) < 0.4


@pytest.mark.parametrize("stems", [[set(), set()], [{"same"}] * 9, [{"a"}, {"b"}, {"c"}]])
def test_cohesion_is_nothing_where_every_pair_is_alike(stems):
    assert cohesion([stems]) == pytest.approx(0, abs=1e-6)


def test_a_model_without_a_verdict_gives_the_mean_of_its_transitions():
    found = verdict((), TEXTS * 2, [window(0.2), window(0.5, prose=0.8)])
    assert found == (0.3, "out_of_order")


def test_a_short_sentence_is_a_repeat_only_within_its_window():
    long = "This sentence is long enough to be known again."
    texts = [[long, "Yes.", "Yes."], ["No.", "Yes.", long]]
    assert [w.prose.tolist() for w in without_repeats(texts, [window()] * 2)] == [[1, 0], [1, 0]]


def test_a_transition_weighs_every_pair_that_crosses_it():
    odds = np.array([[0, 1, 2], [-1, 0, 4], [-2, -4, 0]])
    scores = np.zeros((1, 4, 3, 3))
    scores[0, 1] = np.log(sigmoid(odds))
    assert transition_cues(scores)[0, :, 4] == pytest.approx([(1 + 2) / 2, (2 + 4) / 2])
