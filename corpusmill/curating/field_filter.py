"""--keep_if: dropping the articles whose other fields do not meet a condition."""

import numpy as np

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.conditions import FAILS, INCOMPARABLE, MISSING, Condition
from corpusmill.curating.dropping import dropping
from corpusmill.errors import UsageError


def keeping_if(batch: Batch[Articles], condition: Condition) -> Batch[Articles]:
    values = batch.data.known_origins.fields.get(condition.path)
    if values is None:
        raise UsageError(
            f"KeepIf needs the field {condition.path!r}, which was not read. Pass "
            f"fields=[{condition.path!r}] to ReadArticles."
        )
    objections = np.fromiter(map(condition.objection, values), object, len(values))
    objections[batch.data.lengths == 0] = None  # --compat keeps these, and they count as empty
    for reason in FAILS, MISSING, INCOMPARABLE:
        unwanted = objections == reason
        count, objections = int(unwanted.sum()), objections[~unwanted]
        details = [{"condition": condition.text}] * count
        batch = dropping(batch, unwanted, reason, by={condition.text: count}, details=details)
    return batch
