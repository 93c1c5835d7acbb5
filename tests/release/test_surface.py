import pytest

from naon import DocumentError, Orderer
from release.running import expected
from release.surface import PARTS

# What was changed on purpose. Each has its upgrade step in CHANGELOG.md.
CHANGED = {
    "Orderer.from_pretrained takes model='default'",
    *(f'naon{name} --to defaults to "json"' for name in (" order", "-order", " repair", " insert")),
}
# Sentences, lines and paragraphs divide it differently, and it neither starts nor ends rightly.
TEXT = "Sixth, ann ate a pie. Fourth, bob sold a hat.\nSecond, eve lost a map.\n\nFirst, a cat."


@pytest.fixture
def plain():
    with Orderer.from_pretrained("models/plain", device="cpu", precision="fp32") as orderer:
        yield orderer


@pytest.mark.parametrize("part", PARTS)
def test_nothing_public_is_removed_renamed_or_given_another_default(part):
    found = set(PARTS[part]())
    lost = set(expected("surface")[part]) - found - CHANGED
    lost = sorted(each for each in lost if f"{each.partition('=')[0]}=?" not in found)
    assert not lost, "no longer true:\n" + "\n".join(lost)


@pytest.mark.parametrize(
    ("method", "keyword", "default", "other"),
    [
        ("order", "unit", "sentence", "line"),
        ("order", "unit", "sentence", "paragraph"),
        ("order", "decoder", None, "greedy"),
        ("order", "decoder", None, "assignment"),
        ("order", "keep_first", False, True),
        ("order", "keep_last", False, True),
        ("score", "unit", "sentence", "line"),
        ("score", "max_windows", None, 1),
    ],
)
def test_the_many_methods_take_the_single_ones_keywords(plain, method, keyword, default, other):
    documents = [TEXT, *expected("plain")["documents"]]

    def many(**options):
        return list(getattr(plain, f"{method}_many")(documents, **options))

    assert many() == many(**{keyword: default}) != many(**{keyword: other})
    for document in (TEXT, max(documents[1:], key=lambda each: isinstance(each, list) * len(each))):
        (found,) = getattr(plain, f"{method}_many")([document], **{keyword: other})
        assert found == getattr(plain, method)(document, **{keyword: other})


def test_order_many_takes_256_sentences_unless_told_otherwise(plain):
    def ordered(count, **options):
        (result,) = plain.order_many([["a"] * count], decoder="greedy", on_error="keep", **options)
        return not isinstance(result, DocumentError)

    assert (ordered(256), ordered(257)) == (True, False)
    assert (ordered(3, max_sentences=3), ordered(4, max_sentences=3)) == (True, False)


@pytest.mark.parametrize("method", ["order_many", "score_many"])
def test_the_many_methods_keep_skip_or_stop_at_an_error(plain, method):
    many, documents = getattr(plain, method), [["a", 3], TEXT]
    error, result = many(documents, on_error="keep")
    assert isinstance(error, DocumentError)
    assert list(many(documents, on_error="skip")) == [result]
    for options in ({}, {"on_error": "stop"}):
        with pytest.raises(DocumentError):
            list(many(documents, **options))
