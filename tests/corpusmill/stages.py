"""The core's steps in a row, without Beam."""

from corpusmill.articles import Articles
from corpusmill.text.sentences import Grouper, cut_sentences


def paragraphs_of(texts, size=10, cut=cut_sentences):
    return Grouper(size).add(cut(Articles.from_texts(texts)), last=True)


def processed(step, batch, value=None, *needed):
    return step.process(batch, step.prepare(value, *needed))
