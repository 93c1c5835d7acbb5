"""In each text, ¦ marks the end of a sentence. Every other mark must be left alone."""

import pytest

from naon.text.sentence_ends import is_stopped
from naon.text.splitting import split

KINDS = {
    "abbreviations": [
        "The sum in Eqs. 3 and 4 is small.¦ Thm. 2 bounds it.",
        "Put Eq. (7) into Eqn. (A2) first.¦ See Tab. S1, App. B and Refs. [3, 4] for more.",
        "It weighs approx. 40 tons, says Vol. II of the log.¦ Ch. 9 agrees.",
        "Add 2 tbsp. butter to a 5-qt. pot.¦ Stir.",
        "Open a new tab.¦ I will wait.",
    ],
    "times": [
        "Polls close at 8 p.m. Tuesday in most towns.¦ Counting starts at once.",
        "We go live at 9 a.m. Eastern on the main channel.",
        "We shut at 5 p.m.¦ Sunday is our day off.",
    ],
    "speech": [
        '"Who is there?" Tom whispered.¦ Nobody answered.',
        "“Look out!” Mrs. Okafor shouted from the porch.¦ “Why?” I asked.",
        '"Run!"¦ The guard shouted again.',
        '"Is it late?"¦ Tom looked at the clock.',
    ],
    "words that look abbreviated": [
        "She wrote to me.¦ Peter never did.",
        "The cats were fed.¦ Dogs came next.",
        "He said no.¦ Nobody argued.¦ We left in May.¦ Rain followed us.",
        "Spin it for 10 min.¦ Discard the rest.",
        "Ask for no. 5, as in fig. S2 of the list.",
    ],
    "citations": [
        "Prices fell.[2–5]¦ Wages rose.[note 1][b]¦ Rents held.[citation needed]¦ Few moved.",
        "The dose was safe.3,4¦ Two trials agreed.¹²¦ One did not.",
        "It grew by 2.5 Percent in Python 3.11 Beta.",
    ],
    "brackets and stray quotes": [
        "We ate early.¦ (Nobody was hungry!)¦ Dinner was cold.",
        "We kept p < 0.05 only.¦ Few passed.¦ They ran at > 9 km/s.¦ Dust slowed them.",
        "The band (Wham!) played on.",
        'The pipe is 2" wide.¦ It leaks.¦ The new one is 3" wide.',
        '"Wait. I am only 12" was his answer.',
        "We met in the '90s.¦ It rained.¦ The twins' tent leaked.",
        "Go get 'em.¦ Be quick.¦ The girls' bus is here.",
    ],
    "faces": [
        "My phone died :-(¦ Nobody had a charger.¦ It works now :)",
        "Good luck! ;)¦ Call me later. 👍🏽 ❤️¦ Bye.",
        "Miss you! <3¦ Come home soon.",
        "The exam is over 🎉¦ We are going out.",
        "I ❤️ The Beatles and 🍕 Fridays.",
    ],
    "small letters": [
        "we lost again.¦ can you believe it?¦ well, I can!¦ ask Tom.",
        "Which sold best?¦ iPhones did.",
        "Oh! what a day it was.",
    ],
    "ellipses": ["She waited…¦ Nothing came.", "Well… maybe so… I think."],
    "markup": [
        "[Sign up here!](https://example.org/a.b)¦ It is free.",
        "<li>Boil the water.</li>¦<li>Add <b>salt</b></li>¦ <li>Wait.</li>",
        "It was <em>cold.</em>¦ We went in.",
    ],
    "no space": [
        "The road was shut.¦We turned back.",
        "Are you sure?¦Quite sure!¦Good.",
        "Pass a torch.Tensor to errors.New or open example.org/a?Page now.",
    ],
    "other languages": [
        "Am 3. Oktober bleiben die Läden zu.¦ Das war im 19. Jahrhundert anders.",
        "Alles gut mischen.¦ 20 Minuten im Ofen backen.",
        "La Sra. García vive en EE. UU. desde hace años.¦ ¿Tiene hijos?",
        "M. Dupont est arrivé hier soir.¦ Il attend dans le salon.",
        "「はい。」と彼は言った。¦それで終わった。",
    ],
}


def pieces(text, language=None):
    return [text[start:end] for start, end in split(text, language=language)]


@pytest.mark.parametrize(
    "marked",
    [pytest.param(t, id=f"{kind} {i}") for kind in KINDS for i, t in enumerate(KINDS[kind])],
)
def test_a_text_is_cut_at_its_ends_and_nowhere_else(marked):
    assert pieces(marked.replace("¦", "")) == [piece.strip() for piece in marked.split("¦")]


def test_a_given_language_beats_the_guess():
    text = "The poster for the fair on the wall said 3. Oktober and nothing more."
    assert (len(pieces(text)), len(pieces(text, "de"))) == (2, 1)


def test_an_opening_quote_inside_a_long_aside_stays_with_its_sentence():
    filler = ["The rain went on for the whole of that day and the next."] * 4
    sentences = ["(It was wet.", *filler, "“Come in,” she said.", "We did.)"]
    assert pieces(" ".join(sentences)) == sentences


@pytest.mark.parametrize("end", [".", "?”", "!)", ".**", ".[a]", ". [^1]", ".12", ". :)", "。"])
def test_a_stop_may_have_marks_after_it(end):
    assert is_stopped(f"It fell{end}")


@pytest.mark.parametrize("end", ["", ":", " e.g.:", " at `.`", " by 2.5", " at a.org", ",”"])
def test_other_ends_are_no_stops(end):
    assert not is_stopped(f"It fell{end}")
