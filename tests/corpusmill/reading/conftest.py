from collections import Counter
from dataclasses import dataclass, field

import pytest

from corpusmill.batch import Batch
from corpusmill.listing import plan_input
from corpusmill.reading.options import InputOptions
from corpusmill.reading.readers import ArticleReader
from corpusmill.reading.screening import check_encodings
from corpusmill.reading.units import read_unit
from tests.corpora import write


@dataclass
class Reading:
    texts: list = field(default_factory=list)
    rejects: list = field(default_factory=list)
    counts: Counter = field(default_factory=Counter)

    @property
    def reasons(self):
        return [(reject.line, reject.reason) for reject in self.rejects]

    def clean_texts(self):
        assert not self.rejects
        return self.texts


@pytest.fixture
def read_plan():
    def run(plan):
        check_encodings(plan)
        reading = Reading()
        for unit in plan.units:
            for batch in read_unit(unit, plan.reader, Batch(None)):
                reading.texts += batch.data.texts()
                reading.rejects += batch.ledger.rejects
                reading.counts += batch.ledger.counts
        counts = reading.counts
        fates = len(reading.texts) + counts["articles_empty"] + len(reading.rejects)
        assert (counts["articles_read"], counts["input_bytes"]) == (fates, plan.size)
        return reading

    return run


@pytest.fixture
def read(tmp_path, read_plan):
    """Saves content under a name, and reads it back."""

    def run(name, content, **options):
        path = write(tmp_path / name, content)
        return read_plan(plan_input([str(path)], ArticleReader(InputOptions(**options))))

    return run
