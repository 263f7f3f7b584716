"""Articles to paragraphs."""

from collections.abc import Iterator

from corpusmill.batch import Batch
from corpusmill.flags import check_range
from corpusmill.text.paragraphs import Grouper, Paragraphs
from corpusmill.text.sentences import Sentences
from transforms.step import Step


class GroupArticles(Step):
    """Groups every `size` consecutive articles of a unit and split into a paragraph."""

    _keeps_state = True

    def __init__(self, size: int = 10) -> None:
        super().__init__()
        check_range("articles_per_paragraph", size, 1)
        self._size = size

    def _process(self, batch: Batch[Sentences]) -> Iterator[Batch[Paragraphs]]:
        if batch.first:
            self._groupers: dict[str, Grouper] = {}
        self._groupers.setdefault(batch.split, Grouper(self._size))
        batch = batch.noting(articles_per_paragraph=self._size)
        splits = [*self._groupers] if batch.last else [batch.split]
        for index, split in enumerate(splits):
            sentences = batch.data if split == batch.split else batch.data.between(0, 0)
            paragraphs = self._groupers[split].add(sentences, last=batch.last)
            yield batch.child(index, last=split == splits[-1], split=split).holding(paragraphs)
