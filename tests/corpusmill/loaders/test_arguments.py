"""The arguments that the three loaders share."""

import inspect
import pickle
from types import MappingProxyType

import pytest

from corpusmill import Dataset, UsageError

DOCUMENTED = {
    "batch_size": 32,
    "split": "train",
    "shuffle": True,
    "seed": 0,
    "repeat": False,
    "drop_remainder": False,
    "rank": 0,
    "world_size": 1,
    "record_numbers": False,
}


@pytest.mark.parametrize("loader", [Dataset.to_numpy, Dataset.to_torch, Dataset.to_tf])
def test_help_shows_the_documented_arguments_and_defaults(loader):
    parameters = inspect.signature(loader).parameters
    assert {name: parameters[name].default for name in DOCUMENTED} == DOCUMENTED
    positional = [name for name, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == ["self", "batch_size"]


@pytest.mark.parametrize(
    ("loader", "name"), [("to_numpy", "sead"), ("to_numpy", "model"), ("to_tf", "seq2seq_mask")]
)
def test_an_argument_that_a_loader_does_not_take_is_named(labelled, loader, name):
    with pytest.raises(UsageError, match=f"no argument {name}"):
        getattr(labelled, loader)(**{name: False})


def test_a_state_has_the_keys_that_earlier_releases_saved(labelled):
    loader = labelled.to_numpy(8)
    saved = {"epoch": 1, "batch": 2, "shards": loader.state_dict()["shards"], "batch_size": 8}
    saved |= {"seed": 0, "shuffle": True, "repeat": False, "drop_remainder": False, "world_size": 1}
    loader.load_state_dict(saved)
    assert loader.state_dict() == saved


def test_a_loader_pickles_even_if_a_tasks_argument_does_not(dialogues):
    loader = dialogues.to_numpy(4, weights=MappingProxyType({"film": 1}))
    assert len(pickle.loads(pickle.dumps(loader))) == len(loader)
