"""--min_chars, --min_chinese_share and --max_repetition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from etils import epy

from corpusmill.batch import Batch
from corpusmill.flags import changed_fields, flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    from corpusmill.curating import filters


@dataclass(frozen=True)
class FilterTexts(Step):
    """Drops the rows that are short, foreign or repetitive."""

    reasons: ClassVar[Sequence[str]] = "too_short", "not_chinese", "repetitive"

    min_chars: int = flag(0, "drop articles with fewer characters, white space aside", within=(0,))
    min_chinese_share: float = flag(
        0.0, "drop articles with a smaller share of Chinese characters", within=(0, 1)
    )
    max_repetition: float = flag(
        1.0, "drop articles of which a larger share repeats itself", within=(0, 1)
    )

    def process(self, batch: Batch[Any], _: None) -> Batch[Any]:
        if self.min_chars:
            texts = batch.judged
            is_short = filters.visible_characters(texts) < self.min_chars
            batch = batch.dropping(is_short & (texts.lengths > 0), "too_short")
        if self.min_chinese_share:
            texts = batch.judged
            needed = self.min_chinese_share * filters.visible_characters(texts)
            batch = batch.dropping(filters.chinese_characters(texts) < needed, "not_chinese")
        if self.max_repetition < 1:
            is_repetitive = filters.repeated_shares(batch.judged) > self.max_repetition
            batch = batch.dropping(is_repetitive, "repetitive")
        return batch.noting(**changed_fields(self))
