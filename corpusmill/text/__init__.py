"""Sentences and paragraphs."""

from corpusmill.flags import check_choice
from corpusmill.settings import SentenceRules
from corpusmill.text.cut_sent import sentence_spans


def split_sentences(text: str, rules: SentenceRules = "default") -> list[str]:
    """
    >>> split_sentences("真的？！好。"), split_sentences("真的？！", "cut_sent")
    (['真的？！', '好。'], ['真的？', '！'])
    """
    check_choice("rules", rules, SentenceRules)
    if rules == "cut_sent":
        return [text[start:end] for start, end in sentence_spans(text)]
    from corpusmill.articles import Articles
    from corpusmill.text.sentences import CUTTERS  # imports Numba

    return CUTTERS[rules](Articles.from_texts([text])).texts()
