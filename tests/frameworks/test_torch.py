import copy
import time
from itertools import islice

import pytest
import torch
from torch.utils.data import DataLoader, get_worker_info
from torchdata.stateful_dataloader import StatefulDataLoader

import corpusmill
from tests.imports import modules_after_an_epoch
from tests.loading import column, listed

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

DYNAMIC = "roberta", "--masking", "dynamic"
OPTIONS = {"batch_size": 11, "seed": 2, "rank": 1, "world_size": 2}


@pytest.fixture(scope="module")
def epochs(data):
    """As to_numpy gives them."""
    loader = data(*DYNAMIC).to_numpy(**OPTIONS)
    return [listed(loader) for _ in range(8)]


@pytest.fixture
def dataset(data):
    return data(*DYNAMIC).to_torch(**OPTIONS)


@pytest.mark.parametrize("flags", [("roberta",), DYNAMIC, ("gpt",), ("unilm",)])
def test_it_gives_the_batches_of_to_numpy_as_tensors(data, flags):
    batches = [*data(*flags).to_torch(**OPTIONS)]
    assert {each.dtype for each in batches[0].values()} == {
        torch.int64,
        *[torch.float32] * ("unilm" in flags),
    }
    assert listed(batches) == listed(data(*flags).to_numpy(**OPTIONS))


@pytest.mark.parametrize(
    "workers",
    [
        {},
        {"num_workers": 3},
        {"num_workers": 2, "persistent_workers": True},
        {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
    ],
)
def test_workers_change_neither_the_batches_nor_the_epochs(dataset, epochs, workers):
    loader = DataLoader(dataset, batch_size=None, **workers)
    assert len(loader) == len(epochs[0])
    assert listed(islice(loader, 1)) == epochs[0][:1]  # abandoned, perhaps before a worker is up
    assert [listed(loader), listed(loader)] == epochs[1:3]
    assert epochs[1] != epochs[2]
    dataset.set_epoch(6)
    assert [listed(loader), listed(loader)] == epochs[6:8]


@pytest.mark.parametrize("first_to_start", [min, max])
def test_epochs_go_on_when_the_number_of_workers_changes(dataset, epochs, first_to_start):
    def hold_back_the_others(worker):
        time.sleep(0.2 * (worker != first_to_start(range(get_worker_info().num_workers))))

    dataset = copy.deepcopy(dataset)
    for expected, workers in zip(epochs, [1, 3, 0, 2, 2, 4], strict=False):
        torch.manual_seed(0)  # so that every DataLoader gives its workers the same seeds
        loader = DataLoader(dataset, None, num_workers=workers, worker_init_fn=hold_back_the_others)
        assert listed(loader) == expected


def test_more_workers_than_batches(data):
    loader = DataLoader(data("gpt").to_torch(9999), batch_size=None, num_workers=3)
    assert [len(batch["labels"]) for batch in loader] == [data("gpt").num_records()]


def test_a_run_with_workers_resumes_with_any_number_of_them(data, dataset, epochs):
    dataset.set_epoch(1)
    listed(islice(DataLoader(dataset, batch_size=None, num_workers=2), 5))
    with pytest.raises(corpusmill.UsageError, match="batches_done"):
        dataset.state_dict()
    resumed = data(*DYNAMIC).to_torch(**OPTIONS)
    resumed.load_state_dict(dataset.state_dict(batches_done=5))
    loader = DataLoader(resumed, batch_size=None, num_workers=3, persistent_workers=True)
    assert listed(islice(loader, 2)) == epochs[1][5:7]
    dataset.load_state_dict(resumed.state_dict(batches_done=2))
    assert [listed(dataset), listed(loader)] == [epochs[1][7:], epochs[2]]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("done", [5, None])
def test_torchdatas_stateful_loader_saves_and_restores_it(data, epochs, workers, done):
    def new():
        dataset = data(*DYNAMIC).to_torch(**OPTIONS)
        return StatefulDataLoader(dataset, batch_size=None, num_workers=workers)

    loader, resumed = new(), new()
    assert [listed(loader), listed(islice(loader, done))] == [epochs[0], epochs[1][:done]]
    resumed.load_state_dict(loader.state_dict())
    assert [listed(resumed), listed(resumed)] == (
        [epochs[1][5:], epochs[2]] if done else epochs[2:4]
    )


def test_single_records_make_as_many_batches_as_the_dataloader_expects(data):
    loader = DataLoader(data("gpt").to_torch(None), batch_size=13, num_workers=3)
    batches = [*loader]
    assert len(batches) == len(loader)
    assert column(batches).tolist() == column(data("gpt").to_numpy()).tolist()


def test_it_needs_no_tensorflow(data):
    modules = modules_after_an_epoch(data("gpt"), "to_torch")
    assert not {"apache_beam", "tensorflow"} & modules


@pytest.mark.parametrize("workers", [0, 2])
def test_a_mixture_has_the_same_batches_with_workers_and_resumes(data, small, workers):
    mixture = corpusmill.mix({data(*DYNAMIC): 1, small(*DYNAMIC): 1})
    plain = mixture.to_numpy(**OPTIONS)
    first, second = listed(plain), listed(plain)

    def new():
        return StatefulDataLoader(mixture.to_torch(**OPTIONS), batch_size=None, num_workers=workers)

    loader, resumed = new(), new()
    assert listed(islice(loader, 9)) == first[:9]
    resumed.load_state_dict(loader.state_dict())
    assert [listed(resumed), listed(resumed)] == [first[9:], second]
