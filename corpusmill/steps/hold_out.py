"""--validation_fraction: choosing articles by their text, so that copies land in the same split."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from etils import epy

from corpusmill.batch import VALIDATION, Batch
from corpusmill.errors import UsageError
from corpusmill.flags import flag
from corpusmill.steps.step import Step

with epy.lazy_imports():
    import numpy as np


@dataclass(frozen=True)
class HoldOut(Step):
    """Moves about that share of the articles to the validation split."""

    validation_fraction: float = flag(0.0, "share of the articles to hold out for validation")

    def check(self) -> None:
        if not 0 <= (share := self.validation_fraction) < 1:
            raise UsageError(f"--validation_fraction must be at least 0 and below 1, got {share}")

    def outputs(self, batch: Batch[Any], _: None) -> Iterator[Batch[Any]]:
        batch = batch.noting(validation_fraction=self.validation_fraction)
        if not (limit := self.validation_fraction * 2**64):
            yield batch
            return
        texts = batch.data.without_preambles.as_articles.texts()
        is_held = np.array([text != "" and text_hash(text) < limit for text in texts], bool)
        held, counts = batch.data.where(is_held), {"articles_held_out": int(is_held.sum())}
        yield batch.child(0, last=False, split=VALIDATION).holding(held, counts)
        yield batch.child(1, last=True).holding(batch.data.where(~is_held))


def text_hash(text: str) -> int:
    """64 well-mixed bits. They decide splits, so they must never change."""
    data = text.strip().encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
