import pytest

from naon.text.language import guess_language, language_of

ENGLISH = [
    "Ann baked a pie for her brother. He was late, so she ate most of it and hid the dish.",
    "we study sparse recovery in high dimensions and show that a greedy method attains the "
    "minimax rate under mild conditions .",
]
OTHER = [
    "Anna hat einen Kuchen für ihren Bruder gebacken. Er kam zu spät, also aß sie fast alles auf.",
    "Anne a fait une tarte pour son frère. Il était en retard, alors elle a presque tout mangé.",
    "Ana hizo un pastel para su hermano. Él llegó tarde, así que ella se comió casi todo sola.",
    "Anna bakte een taart voor haar broer. Hij was te laat, dus at ze het meeste zelf op in bed.",
    "Анна испекла пирог для брата, но он опоздал.",
    "安娜给她的哥哥烤了一个馅饼。他迟到了，所以她吃掉了大部分。",
]


@pytest.mark.parametrize("text", ENGLISH)
def test_english_is_recognised(text):
    assert language_of([text]) == "en"


@pytest.mark.parametrize("text", OTHER, ids=["de", "fr", "es", "nl", "ru", "zh"])
def test_other_languages_are_not(text):
    assert language_of([text]) not in ("en", None)


@pytest.mark.parametrize("text", ["", "Hello there.", "12 34 56 " * 50, "\ud800\x00😀" * 50])
def test_too_little_text_gives_no_answer(text):
    assert language_of([text]) is None


def test_each_language_is_named():
    assert list(map(guess_language, OTHER)) == ["de", "fr", "es", "nl", "ru", "zh"]


def test_characters_that_c_strings_lack_do_not_hide_the_text():
    assert guess_language("\0\ud800 " + OTHER[0]) == "de"
