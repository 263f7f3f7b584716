from pkgutil import resolve_name

import numpy as np
import pytest

from corpusmill.records.converters import Converter, converter_of
from corpusmill.records.features import LENGTH, SEGMENT_IDS, TOKEN_IDS, Feature
from corpusmill.settings import Settings
from corpusmill.shards.parquet.tokens import from_columns, to_columns
from corpusmill.task_traits import TRAITS, Traits, traits_of
from pipeline.tasks import TASKS

LABELS = Feature("labels")


class StoredLabels(Converter):
    def labels(self):
        return self.features[LABELS]


def test_each_task_of_the_command_has_traits():
    assert TRAITS.keys() == TASKS.keys()


@pytest.mark.parametrize("task", [*TRAITS, "unlisted"])
def test_the_code_that_traits_name_is_there(task):
    assert callable(resolve_name(traits_of(task).batches))
    assert issubclass(converter_of(task), Converter)


def test_a_task_with_stored_labels_needs_only_a_converter_for_parquet(monkeypatch):
    monkeypatch.setattr("corpusmill.records.converters.StoredLabels", StoredLabels, raising=False)
    traits = Traits(converter="corpusmill.records.converters:StoredLabels", objective="lm")
    monkeypatch.setitem(TRAITS, "replies", traits)
    ids = {"pad": 0, "unk": None, "cls": 2, "sep": 2, "mask": None}
    settings = Settings(task="replies", packing="dense", tokenizer={"special_ids": ids})
    stored = {
        TOKEN_IDS: np.array([[7, 2, 8, 9, 2, 0]]),
        LABELS: np.array([[-100, 2, -100, -100, 2, -100]]),
        SEGMENT_IDS: np.array([[1, 1, 2, 2, 2, 0]]),
        LENGTH: np.array([[5]]),
    }
    columns = to_columns(stored, settings)
    assert [*columns] == ["input_ids", "position_ids", "labels", "segment_ids", "length"]
    assert columns["position_ids"].tolist() == [[0, 1, 0, 1, 2, 0]]
    schema = {feature: rows.shape[1] for feature, rows in stored.items()}
    np.testing.assert_equal(from_columns(columns, schema), stored)
