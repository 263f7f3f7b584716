"""Cleaning a batch: rewriting, and then the filters. Folding into a vocabulary is a step apart."""

from importlib.metadata import version
from operator import ne

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.dropping import dropping
from corpusmill.curating.filters import chinese_characters, repeated_shares, visible_characters
from corpusmill.curating.folding import Folder
from corpusmill.curating.normalizing import Normalizer
from corpusmill.curating.options import CleanPolicy
from corpusmill.curating.scripts import in_script
from corpusmill.flags import changed_fields
from corpusmill.settings import Script
from corpusmill.tokens.tokenizer import Tokenizer


class Cleaner:
    def __init__(self, policy: CleanPolicy) -> None:
        self._policy, self._settings = policy, changed_fields(policy)
        self._normalize = Normalizer() if policy.normalize else None
        if policy.normalize or policy.script:
            self._settings["opencc"] = version("opencc")

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        policy, batch = self._policy, batch.noting(**self._settings)
        if self._normalize:
            normalized = self._normalize(batch.data)
            is_emptied = (visible_characters(normalized) == 0) & (batch.data.lengths > 0)
            batch = dropping(batch, is_emptied, "invisible")
            batch = _rewritten(batch, normalized.where(~is_emptied), "articles_normalized")
        if policy.script:
            batch = _rewritten(batch, in_script(batch.data, policy.script), "articles_converted")
        return self._filtered(batch)

    def rewrite(self, texts: Articles) -> Articles:
        """What the same text would look like in an article that has been cleaned."""
        texts = self._normalize(texts) if self._normalize else texts
        return in_script(texts, self._policy.script) if self._policy.script else texts

    def _filtered(self, batch: Batch[Articles]) -> Batch[Articles]:
        policy = self._policy
        if policy.min_chars:
            is_short = visible_characters(batch.data) < policy.min_chars
            batch = dropping(batch, is_short & (batch.data.lengths > 0), "too_short")
        if policy.min_chinese_share:
            needed = policy.min_chinese_share * visible_characters(batch.data)
            batch = dropping(batch, chinese_characters(batch.data) < needed, "not_chinese")
        if policy.max_repetition < 1:
            is_repetitive = repeated_shares(batch.data) > policy.max_repetition
            batch = dropping(batch, is_repetitive, "repetitive")
        return batch


class Folding:
    def __init__(self, tokenizer: Tokenizer, script: Script | None) -> None:
        self._fold = Folder(tokenizer, script)

    def __call__(self, batch: Batch[Articles]) -> Batch[Articles]:
        return _rewritten(batch, self._fold(batch.data), "articles_folded")


def _rewritten(batch: Batch[Articles], articles: Articles, count: str) -> Batch[Articles]:
    changed = sum(map(ne, batch.data.texts(), articles.texts()))
    return batch.holding(batch.data.rewritten(articles), {count: changed})
