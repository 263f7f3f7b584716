"""Words from text that its owner has segmented, with white space between them."""

import numpy as np

from corpusmill.arrays import BoolArray, offsets_of
from corpusmill.text.articles import Articles, is_space
from corpusmill.text.sentences import Sentences

_FIRST_WIDE = 0x2E80  # from here on are the scripts and punctuation that are written unspaced


def unspaced(sentences: Sentences) -> tuple[Sentences, BoolArray]:
    """The text as it would be written, and for each character, whether a word starts there.

    >>> from corpusmill.text.sentences import cut_sentences
    >>> text, starts = unspaced(cut_sentences(Articles.from_texts(["渡船 开 往 New York"])))
    >>> text.texts(), np.flatnonzero(starts)
    (['渡船开往New York'], array([0, 2, 3, 4, 7, 8]))
    """
    codes, offsets = sentences.articles.codes, sentences.articles.offsets
    spaces, wide = is_space(codes), np.pad(codes >= _FIRST_WIDE, 1)
    starts = np.append(spaces, True) | np.append(True, spaces)
    starts[offsets] = True
    before, after = wide[:-2].copy(), wide[2:].copy()
    before[offsets[offsets < len(codes)]] = False  # another article's characters do not count
    after[offsets[offsets > 0] - 1] = False
    kept = ~(spaces & (codes != ord("\n")) & (before | after))
    moved = offsets_of(kept)
    articles = Articles(codes[kept], moved[offsets])
    return Sentences(articles, np.unique(moved[sentences.offsets])), starts[:-1][kept]
