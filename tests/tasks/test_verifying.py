"""When the verifier is used, and what it may change."""

import pickle

import numpy as np
import pytest

from naon import NaonError
from naon.backends.verifier import DEFAULT, Verifier
from naon.tasks.faults import versions
from naon.tasks.insert import InsertTask
from naon.tasks.order import OrderTask
from naon.tasks.repair import RepairTask
from naon.text.layout import Exchange

# The toy model can't tell which of the two in the middle comes first.
A, B, C = "First, ann ate a pie.", "Second, bob ate a pie.", "Second, cat ate a pie."
D = "Third, dog ate a pie."


@pytest.fixture
def prefer(monkeypatch):
    """Makes the verifier sure of one text."""

    def set_to(*sentences):
        def likelihoods(_, texts):
            return np.array([100.0 * (text == " ".join(sentences)) for text in texts])

        monkeypatch.setattr(Verifier, "log_likelihoods", likelihoods)

    return set_to


@pytest.mark.parametrize(
    ("kind", "remote", "verify"),
    [
        (RepairTask, False, True),
        (InsertTask, False, True),
        (OrderTask, False, False),
        (RepairTask, True, False),
        (InsertTask, True, False),
    ],
)
def test_it_is_on_by_default_only_for_edits_in_process(tiny_verifier, kind, remote, verify):
    assert kind().prepared(remote, None).verify is verify
    assert kind(verify=not verify).prepared(remote, None).verify is not verify
    assert kind(verifier=tiny_verifier).prepared(remote, None).verifier == str(tiny_verifier)


def test_without_it_the_default_goes_on_with_one_line_and_a_request_fails(
    orderer, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("NAON_VERIFIER", str(tmp_path / "gone"))
    assert orderer.repair([B, D, A]) == orderer.repair([B, D, A], verify=False)
    assert orderer.insert([A, D], B).index == 1
    (line,) = caplog.messages
    assert "no such folder; going on without it" in line
    with pytest.raises(NaonError, match="no such folder"):
        orderer.repair([A, B], verify=True)


def test_a_resumed_job_uses_what_it_began_with(tiny_verifier):
    began = {"verify": True, "verifier": str(tiny_verifier)}
    assert OrderTask().resumed(began).prepared(False, None) == OrderTask(**began)
    for earlier in ({"verify": False, "verifier": None}, {}):
        assert RepairTask().resumed(earlier).prepared(False, None).verify is False


def test_a_prepared_task_travels_without_the_model(tiny_verifier):
    assert len(pickle.dumps(RepairTask().prepared(False, "cpu"))) < 1000


def test_the_english_verifier_is_not_asked_about_other_languages():
    german = ["Anna hat einen Kuchen für ihren Bruder gebacken.", "Er kam aber viel zu spät."]
    assert RepairTask(verify=True, verifier=DEFAULT).verifier_for(german) is None
    assert RepairTask(language="de").prepared(False, None).verify is False


@pytest.mark.parametrize("wanted", [(A, B, C, D), (A, C, B, D)])
def test_it_settles_what_the_model_leaves_open(orderer, prefer, wanted):
    orderer.order([A, B], verify=True)
    prefer(*wanted)
    assert orderer.insert([A, B, D], C).sentences == list(wanted)
    assert orderer.repair([C, A, B, D]).sentences == list(wanted)
    ordered = orderer.order([D, C, B, A], verify=True, alternatives=2)
    assert (ordered.sentences, len(ordered.alternatives)) == (list(wanted), 2)
    assert ordered.confidence + sum(one["probability"] for one in ordered.alternatives) <= 1.001
    chosen = orderer.order([A, B, C, D], verify=True, candidates=[[0, 1, 2, 3], [0, 2, 1, 3]])
    assert (chosen.sentences, chosen.confidence) == (list(wanted), max(chosen.candidates))
    assert sum(chosen.candidates) == pytest.approx(1, abs=1e-3)


def test_it_can_stop_a_move_but_not_break_a_constraint(orderer, prefer):
    assert orderer.repair([B, D, A]).moves
    prefer(B, D, A)
    assert not orderer.repair([B, D, A]).moves
    assert orderer.order([D, B, A], verify=True, keep_first=True).order[0] == 0


def test_it_reads_a_moved_sentence_in_its_new_paragraph():
    document = RepairTask().document(f"# Far\n\n{D}\n\n# Near\n\n{A} {D}\n\n{C} {B}", None, 0, True)
    old, new = versions(document, Exchange(2, 4, 5))
    assert old == ((1, A), (1, D), (3, C), (3, B))
    assert new == ((1, A), (1, B), (1, D), (3, C))
