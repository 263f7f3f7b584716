"""--keep_if: dropping the articles whose other fields do not meet a condition."""

from itertools import pairwise

import numpy as np

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.conditions import (
    FAILS,
    INCOMPARABLE,
    MISSING,
    AmbiguousValueError,
    Condition,
)
from corpusmill.curating.dropping import dropping, place_of
from corpusmill.errors import InputError, UsageError


def keeping_if(batch: Batch[Articles], condition: Condition) -> Batch[Articles]:
    origins = batch.data.known_origins
    values = origins.fields.get(condition.path)
    if values is None:
        raise UsageError(
            f"KeepIf needs the field {condition.path!r}, which was not read. Pass "
            f"fields=[{condition.path!r}] to ReadArticles."
        )
    objections = np.empty(len(values), object)
    # Each file has its own way to spell dates and numbers.
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(origins.files)) + 1, len(values)]):
        try:
            objections[start:stop] = condition.objections(values[start:stop].tolist())
        except AmbiguousValueError as error:
            raise InputError(f"{place_of(batch, start + error.index)}{error}") from None
    objections[batch.data.lengths == 0] = None  # --compat keeps these, and they count as empty
    for reason in FAILS, MISSING, INCOMPARABLE:
        unwanted = objections == reason
        count, objections = int(unwanted.sum()), objections[~unwanted]
        details = [{"condition": condition.text}] * count
        batch = dropping(batch, unwanted, reason, by={condition.text: count}, details=details)
    return batch
