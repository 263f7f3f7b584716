"""Holding a fast path to the `tokenizers` library, on whole articles and in tiny windows."""

import numpy as np

from corpusmill.articles import Articles
from corpusmill.tokens.library_call import LibraryCall
from corpusmill.tokens.path import WINDOW
from corpusmill.tokens.tables import path_for
from corpusmill.tokens.tokenizer import Tokenizer

TINY_WINDOW = 5


def tokenizer_of(library):
    return Tokenizer.from_library(library, "test", False, {})


def paths_of(library):
    """Ours, ours in tiny windows, and the library's."""
    tokenizer = tokenizer_of(library)
    assert tokenizer.slow_because is None
    ours = (path_for(tokenizer, window) for window in (WINDOW, TINY_WINDOW))
    return *ours, LibraryCall(tokenizer.library())


def encoded(path, texts, placed=True):
    """The ids of each text, and the positions of all."""
    articles, ids, firsts, positions = Articles.from_texts(texts), [], [], []
    for part in path(articles.codes, articles.offsets, placed=placed):
        firsts += (len(ids) + part.firsts).tolist()
        ids += part.ids.tolist()
        positions += part.positions.tolist() if placed else []
    return [each.tolist() for each in np.split(np.array(ids, int), firsts)[1:]], positions


def assert_same(paths, texts, same_positions=True):
    *ours, theirs = paths
    ids, positions = encoded(theirs, texts)
    for path in ours:
        assert encoded(path, texts, placed=False)[0] == ids
        found = encoded(path, texts)
        assert found[0] == ids
        assert found[1] == (positions if same_positions else encoded(ours[0], texts)[1])
