import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from corpusmill import InputError, UsageError, Vocab
from tests.corpora import write


@given(st.lists(st.sampled_from([" ", "\n", "\u2028", "\ufeff", ""]) | st.text(), unique=True))
def test_any_token_survives_saving(tmp_path, tokens):
    assume("<unk>" not in tokens)
    Vocab(["<unk>", *tokens], "jieba").save(tmp_path / "v")
    vocab = Vocab.load(tmp_path / "v")
    assert ([*vocab], vocab.token) == (["<unk>", *tokens], "jieba")
    assert vocab.to_token(np.array(vocab[tokens], int)) == tokens


def test_it_maps_text_both_ways():
    vocab = Vocab(["<unk>", "to", "be"], "whitespace")
    assert vocab.decode(vocab.encode(" to\tbe or\n")) == "to be <unk>"
    assert ("be" in vocab, "or" in vocab, vocab.encode("")) == (True, False, [])
    with pytest.raises(IndexError, match="from 0 to 2, got -100"):
        vocab.to_token(-100)
    with pytest.raises(UsageError, match="none may repeat"):
        Vocab(["<unk>", "a", "a"])


@pytest.mark.parametrize("content", ["[PAD]\n", "[]", '{"token": "char", "tokens": [1]}'])
def test_another_file_is_refused(tmp_path, content):
    with pytest.raises(InputError, match="not a whole vocabulary"):
        Vocab.load(write(tmp_path / "v", content))
