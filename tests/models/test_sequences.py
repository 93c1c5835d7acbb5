import torch
from hypothesis import given
from hypothesis import strategies as st

from naon.backends.batching import pad
from naon.models.sequences import arrange
from naon.text.tokenizing import Tokens

sentences = st.lists(st.integers(1, 99), min_size=1, max_size=4)


@given(st.lists(st.lists(sentences, min_size=1, max_size=5), min_size=1, max_size=3), st.booleans())
def test_every_sentence_lies_whole_where_arrange_says(documents, shuffle):
    torch.manual_seed(0)
    batch = pad([Tokens(document, []) for document in documents], multiple=1)
    inputs = torch.from_numpy(batch.input_ids), torch.from_numpy(batch.sentence_lengths)
    for document, ids, place, starts in zip(documents, *arrange(*inputs, shuffle), strict=True):
        places = place[starts[: len(document)]].tolist()
        assert (sorted(places) if shuffle else places) == list(range(len(document)))
        for sentence, start, own in zip(document, starts, places, strict=False):
            assert ids[start : start + len(sentence)].tolist() == sentence
            assert ids[place == own].tolist() == sentence
