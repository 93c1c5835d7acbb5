from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from naon.evaluation.metrics import (
    estimate_confidence,
    estimate_ratios,
    kendall_tau,
    longest_common_subsequence,
    paired_test,
    tabulate,
)
from naon.evaluation.predicting import repeats
from naon.evaluation.summary import summarise
from naon.evaluation.trials import Prediction, Run, Trial, answered, credit_twins

ORDERS = st.integers(2, 9).flatmap(lambda n: st.permutations(range(n)))


def predicted(*orders):
    return [Prediction("", list(order)) for order in orders]


@given(ORDERS)
def test_tau_is_scipys(order):
    assert kendall_tau(order) == pytest.approx(stats.kendalltau(order, sorted(order)).statistic)


@given(ORDERS)
def test_lcs_is_the_longest_subsequence_in_true_order(order):
    parts = (part for k in range(len(order)) for part in combinations(order, k + 1))
    assert longest_common_subsequence(order) == max(len(p) for p in parts if list(p) == sorted(p))


def test_every_metric_on_a_case_worked_from_its_definition():
    first = Prediction("", [0, 1], repeats=0, truncated=1)
    # One in place; moves of 0, 3, 1, 1 and 1; three of ten pairs inverted; 0 1 2 3 in order.
    second = Prediction("", [0, 4, 1, 2, 3], repeats=2, truncated=0)
    summary = summarise(Run("", [first, second]))
    expected = {"documents": 2, "accuracy": 3 / 7, "accuracy_macro": 0.6, "pmr": 0.5, "tau": 0.7}
    expected |= {"rouge_s": 0.85, "lcs": 6 / 7, "head": 1, "tail": 0.5, "prr": 0.5, "msrr": 0.2}
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    within = {"within_1": 6 / 7, "within_2": 6 / 7, "within_3": 1}
    rates = {"mismatch_rate": 0, "truncation_rate": 1 / 7}
    assert summary["analysis"] == pytest.approx(within | rates)


def test_documents_are_grouped_by_length_however_long():
    lengths = [10, 11, 256, 300]
    summary = summarise(Run("", predicted(range(2), *(reversed(range(n)) for n in lengths))))
    assert [(part["sentences"], part["tau"]) for part in summary["by_length"]] == [
        ([2, 3], 1),
        ([8, 10], -1),
        ([11, 16], -1),
        ([129, 256], -1),
        ([257, 300], -1),
    ]
    assert (summary["over_ten"]["documents"], summary["over_ten"]["tau"]) == (3, -1)


def test_intervals_agree_with_scipys_bootstrap():
    rng = np.random.default_rng(1)
    table = tabulate(predicted(*(rng.permutation(n) for n in rng.integers(2, 9, 150))))
    reference = stats.bootstrap(
        tuple(table["accuracy"].T),
        lambda right, total, axis: right.sum(axis) / total.sum(axis),
        paired=True,
        method="percentile",
        random_state=rng,
    )
    found = estimate_ratios(table)["accuracy"].interval
    assert found == pytest.approx(tuple(reference.confidence_interval), abs=0.004)


def test_the_paired_test_on_wins_and_losses_is_the_sign_test():
    right, wrong = [0, 1], [1, 0]
    ours = tabulate(predicted(*[right] * 9, *[wrong] * 2, *[right] * 9))
    theirs = tabulate(predicted(*[wrong] * 9, *[right] * 2, *[right] * 9))
    gap, p = paired_test(ours, theirs)["pmr"]
    assert gap.value == pytest.approx(7 / 20)
    assert gap.interval[0] < gap.value < gap.interval[1]
    assert p == pytest.approx(stats.binomtest(9, 11).pvalue, abs=0.01)
    assert paired_test(ours, ours)["tau"][1] == 1


def confident(n, right, confidence):
    return Prediction("", list(range(n))[:: 1 if right else -1], confidence=confidence)


def test_calibration_error_weighs_each_bins_gap_by_its_size():
    rows = [(True, 1.0), (False, 0.9), (True, 0.12), (False, 0.18), (False, 0.0)]
    found = estimate_confidence([confident(3, *row) for row in rows])
    assert found["calibration_error"].value == pytest.approx(0.4 * 0.45 + 0.4 * 0.35)


def test_auroc_pools_the_mann_whitney_count_of_each_length():
    rng = np.random.default_rng(2)
    lengths, right = rng.integers(2, 5, 90), rng.random(90) < 0.5
    confidence = (0.6 * rng.random(90) + 0.3 * right).round(1)
    groups = [[confidence[(lengths == n) & side] for side in (right, ~right)] for n in (2, 3, 4)]
    wins = sum(stats.mannwhitneyu(*group).statistic for group in groups)
    found = estimate_confidence(list(map(confident, lengths, right, confidence)))
    pairs = sum(len(hits) * len(misses) for hits, misses in groups)
    assert found["confidence_auroc"].value == pytest.approx(wins / pairs)


def test_a_confidence_that_only_knows_length_earns_no_auroc():
    found = estimate_confidence([confident(2, True, 0.9), confident(8, False, 0.1)])
    assert list(found) == ["calibration_error"]


def test_swapping_identical_sentences_is_no_mistake():
    assert credit_twins([2, 1, 0], ["La la.", "Hey.", " La  la."]) == [0, 1, 2]


@given(st.data(), st.lists(st.sampled_from("abc"), min_size=2, max_size=8))
def test_credit_depends_only_on_the_text_that_was_written(data, sentences):
    order = data.draw(st.permutations(range(len(sentences))))
    fair, written = credit_twins(order, sentences), [sentences[k] for k in order]
    assert sorted(fair) == sorted(order)
    assert [sentences[k] for k in fair] == written
    assert [k == place for place, k in enumerate(fair)] == list(map(str.__eq__, written, sentences))
    copies = {text: [k for k, s in enumerate(sentences) if s == text] for text in sentences}
    assert credit_twins([copies[text].pop() for text in written], sentences) == fair


@pytest.mark.parametrize(
    ("choices", "sentences", "count"),
    [([2, 0, 1], "abc", 0), ([0, 0, 0], "abc", 2), ([0, 1, 0], "aba", 0), ([0, 2, 0], "aba", 1)],
)
def test_a_repeat_is_a_choice_with_no_copy_left(choices, sentences, count):
    assert repeats(choices, sentences) == count


@pytest.mark.parametrize(
    ("answer", "order"),
    [([], [3, 1, 2, 0]), ([0, 0, 9, -1], [0, 3, 1, 2]), ([0, 1, 2, 3, 3], [0, 1, 2, 3])],
)
def test_a_broken_answer_is_completed_as_shuffled_and_is_never_perfect(answer, order):
    prediction = answered(Trial("", list("abcd"), [3, 1, 2, 0]), answer)
    assert (prediction.order, prediction.mismatch) == (order, True)
    assert tabulate([prediction])["pmr"].tolist() == [[0, 1]]
