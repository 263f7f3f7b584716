import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from corpusmill import Collator
from tests.corpusmill.collating.contract import Bfloat16Contract

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


class TestTorch(Bfloat16Contract):
    backend, module, tensor_class = "torch", torch, torch.Tensor

    def tensor(self, values, dtype):
        return torch.tensor(values, dtype=getattr(torch, dtype))


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_it_serves_as_collate_fn_with_workers(start):
    samples = [{"ids": [n] * n, "text": str(n)} for n in (1, 2, 3, 1)]
    collator = Collator().set_pad("ids", -1, torch.int32).set_pad("text", pad_fn="".join)
    loader = DataLoader(
        samples, batch_size=2, collate_fn=collator, num_workers=2, multiprocessing_context=start
    )
    assert [(batch["ids"].dtype, batch["ids"].tolist(), batch["text"]) for batch in loader] == [
        (torch.int32, [[1, -1], [2, 2]], "12"),
        (torch.int32, [[3, 3, 3], [1, -1, -1]], "31"),
    ]


def test_arrays_of_narrow_integers_become_int64_as_losses_need():
    assert Collator("torch")([np.array([1], np.int32)]).dtype == torch.int64


def test_tensors_that_need_gradients_are_detached():
    batch = Collator("torch")([torch.ones(2, requires_grad=True), torch.ones(1)])
    assert (batch.tolist(), batch.requires_grad) == ([[1, 1], [1, 0]], False)


def test_sparse_tensors_are_passed_through():
    sparse = torch.eye(2).to_sparse()
    assert Collator("torch")([sparse])[0] is sparse
