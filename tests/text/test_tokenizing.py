import json
import string
from functools import cache

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from naon.backends.batching import group_by_length, pad
from naon.storage.locate import locate_model
from naon.text.tokenizing import SentenceTokenizer, Tokens, normalise, sentence_cap


@pytest.fixture(scope="module")
def spec(tiny_bert):
    return (tiny_bert / "tokenizer.json").read_text()


def test_whitespace_and_unreadable_characters_never_reach_the_model():
    assert normalise(" Ann\u2028baked \n a\x00 pie\ud800. ") == "Ann baked a pie."


def test_a_cut_sentence_keeps_its_end_token_and_is_reported(spec):
    (tokens,) = SentenceTokenizer(spec, 5, 100).encode([["a pie", "a a a a a a"]])
    assert [len(ids) for ids in tokens.sentences] == [4, 5]
    assert tokens.sentences[0][-1] == tokens.sentences[1][-1]
    assert tokens.truncated == [1]


def test_a_huge_word_is_cut_by_characters_and_reported(spec):
    assert SentenceTokenizer(spec, 8, 100).encode([["x" * 10**6]])[0].truncated == [0]


def test_over_the_document_budget_only_the_longest_sentences_are_cut(spec):
    (tokens,) = SentenceTokenizer(spec, 50, 24).encode([["a " * 30, "a a", "a " * 20]])
    assert [len(ids) for ids in tokens.sentences] == [10, 4, 10]


def test_a_special_token_in_the_text_is_only_text(spec):
    (ids,) = SentenceTokenizer(spec, 50, 100).encode([["a [SEP] pie"]])[0].sentences
    assert ids.count(ids[-1]) == 1


@given(st.lists(st.integers(1, 50), min_size=1, max_size=20), st.integers(20, 400))
def test_the_cap_is_the_largest_that_fits(lengths, budget):
    fits = [cap for cap in range(max(lengths) + 1) if sum(min(n, cap) for n in lengths) <= budget]
    assert sentence_cap(lengths, budget) == max(fits)


@given(st.lists(st.lists(st.integers(1, 40), min_size=1, max_size=9), max_size=40))
def test_each_document_is_in_one_batch_within_the_budget(shapes):
    documents = [Tokens([[7] * n for n in lengths], []) for lengths in shapes]
    groups = list(group_by_length(documents, 200))
    assert sorted(index for group in groups for index in group) == list(range(len(documents)))
    for group in groups:
        batch = pad([documents[index] for index in group], multiple=1)
        assert len(group) == 1 or batch.input_ids.size <= 200
        assert (batch.input_ids == 7).sum(axis=1).tolist() == [sum(shapes[i]) for i in group]


@cache
def packaged_tokenizers(name):
    spec = (locate_model(name) / "tokenizer.json").read_text(encoding="utf-8")
    whole = Tokenizer.from_str(spec)
    whole.encode_special_tokens = True
    return SentenceTokenizer(spec, 512, 8192), whole


@pytest.mark.parametrize("name", ["default", "fast"])
@given(
    (
        st.text(st.characters() | st.sampled_from(" 's.,(é9"))
        | st.text(string.printable + "aeinst" * 9)
    ).map(normalise)
)
@example(f"[SEP] x_Y ##ing {string.punctuation} {'ab' * 60}.c A1b-2C")
def test_looking_words_up_gives_what_the_tokenizer_gives_a_whole_sentence(name, sentence):
    ours, whole = packaged_tokenizers(name)
    assert list(map(list, ours.encode([[sentence]])[0].sentences)) == [whole.encode(sentence).ids]


def test_a_tokenizer_that_reads_across_spaces_gets_whole_sentences():
    spec = json.loads((locate_model("default") / "tokenizer.json").read_bytes())
    spec["pre_tokenizer"]["add_prefix_space"] = False
    (tokens,) = SentenceTokenizer(json.dumps(spec), 96, 8192).encode([["Ann baked a pie."]])
    whole = Tokenizer.from_str(json.dumps(spec)).encode("Ann baked a pie.")
    assert list(tokens.sentences[0]) == whole.ids


@pytest.mark.parametrize("middle", [10, 10**5])
def test_with_a_tail_share_a_long_unit_is_read_at_both_ends(spec, middle):
    tokenizer = SentenceTokenizer(spec, 8, 100, tail_share=0.375)
    long, ends = f"ann baked a pie {'a ' * middle}bob ate", "ann baked a pie bob ate"
    (tokens,) = tokenizer.encode([[long, ends]])
    assert tokens.sentences[0] == tokens.sentences[1]
    assert tokens.truncated == [0]
