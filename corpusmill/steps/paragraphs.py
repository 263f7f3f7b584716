"""Articles to paragraphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from corpusmill.batch import Batch
from corpusmill.flags import check_range
from corpusmill.steps.step import Step
from corpusmill.text.sentences import Grouper, Paragraphs, Sentences


@dataclass(frozen=True)
class GroupArticles(Step):
    """Groups every `size` consecutive articles of a unit and split into a paragraph."""

    keeps_state: ClassVar[bool] = True

    size: int = 10
    across_batches: bool = True  # needless, and a copy, if the packer pays no heed to paragraphs

    def check(self) -> None:
        check_range("articles_per_paragraph", self.size, 1)

    def prepare(self, _: None) -> dict[str, Grouper]:
        return {}

    def outputs(
        self, batch: Batch[Sentences], groupers: dict[str, Grouper]
    ) -> Iterator[Batch[Paragraphs]]:
        if batch.first:
            groupers.clear()
        groupers.setdefault(batch.split, Grouper(self.size))
        batch = batch.noting(articles_per_paragraph=self.size)
        splits = [*groupers] if batch.last else [batch.split]
        for index, split in enumerate(splits):
            sentences = batch.data if split == batch.split else batch.data.between(0, 0)
            paragraphs = groupers[split].add(sentences, last=batch.last or not self.across_batches)
            yield batch.child(index, last=split == splits[-1], split=split).holding(paragraphs)
