"""A long article goes to the library in windows, and must get the tokens that it gets whole."""

import random

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from corpusmill.tokens.library_call import LibraryCall
from tests.corpora import CLAUSES, FRAGMENTS, SAMPLE_TEXTS
from tests.corpusmill.tokens.paths import encoded
from tests.decoders import END, ids_of_each, small_bpe, splitting_by

WINDOW = 512


def unigram(pre_tokenizer, normalizer):
    library = Tokenizer(models.Unigram())
    library.pre_tokenizer, library.normalizer = pre_tokenizer, normalizer
    trainer = trainers.UnigramTrainer(
        special_tokens=["<unk>"], unk_token="<unk>", show_progress=False
    )
    library.train_from_iterator(SAMPLE_TEXTS, trainer)
    return library


def bpe(pre_tokenizer):
    library = small_bpe(END)
    library.pre_tokenizer = pre_tokenizer
    return library


class Watched(LibraryCall):
    longest = 0

    def _encode(self, texts):
        self.longest = max(self.longest, *map(len, texts))
        return super()._encode(texts)


@pytest.mark.parametrize(
    ("make", "can_be_cut"),
    [
        (lambda: unigram(pre_tokenizers.Metaspace(), normalizers.NFKC()), True),
        (lambda: unigram(None, normalizers.Prepend("▁")), False),
        (lambda: bpe(pre_tokenizers.ByteLevel(add_prefix_space=True)), True),
        (lambda: bpe(splitting_by(r"[\s\S]{1,7}")), True),
    ],
)
def test_windows_change_no_token_and_bound_the_text_that_the_library_holds(make, can_be_cut):
    rng, library = random.Random(0), make()
    parts = [*CLAUSES, *FRAGMENTS, *[" the"] * 150, " " * 700, "哈" * 700]
    texts = ["".join(rng.choices(parts, k=count)) for count in (2000, 3, 0, 1500, 1000, 2)]
    windowed = Watched(library, window=WINDOW)
    ids, positions = encoded(windowed, texts)
    assert ids == ids_of_each(library, texts)
    assert positions == encoded(LibraryCall(library), texts)[1]
    assert (windowed.longest < len(texts[0])) == can_be_cut
