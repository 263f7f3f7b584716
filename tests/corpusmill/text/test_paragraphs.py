from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from corpusmill.articles import Articles
from corpusmill.text.sentences import Grouper, cut_sentences


@given(st.lists(st.lists(st.text("甲乙。", max_size=4)), min_size=1), st.integers(1, 7))
def test_groups_do_not_depend_on_where_batches_end(batches, size):
    grouper, groups, sentences = Grouper(size), [], []
    for number, texts in enumerate(batches, 1):
        done = grouper.add(cut_sentences(Articles.from_texts(texts)), last=number == len(batches))
        articles = done.sentences.articles.texts()
        groups += [articles[start:end] for start, end in pairwise(done.offsets)]
        sentences += done.sentences.texts()

    texts = [text for batch in batches for text in batch]
    assert groups == [texts[start : start + size] for start in range(0, len(texts), size)]
    assert sentences == cut_sentences(Articles.from_texts(texts)).texts()
