"""The validation split."""

from collections.abc import Iterator

from corpusmill.articles import Articles
from corpusmill.batch import VALIDATION, Batch
from corpusmill.curating.options import check_validation_fraction
from corpusmill.text.holdout import hold_out
from transforms.step import Step


class HoldOut(Step):
    """Moves about `fraction` of the articles, chosen by their text, to the validation split."""

    def __init__(self, fraction: float) -> None:
        super().__init__()
        check_validation_fraction(fraction)
        self._fraction = fraction

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        batch = batch.noting(validation_fraction=self._fraction)
        if not self._fraction:
            yield batch
            return
        train, held = hold_out(batch.data, self._fraction)
        counts = {"articles_held_out": len(held)}
        yield batch.child(0, last=False, split=VALIDATION).holding(held, counts)
        yield batch.child(1, last=True).holding(train)
