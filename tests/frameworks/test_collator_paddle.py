import paddle
import pytest

from corpusmill import Collator
from corpusmill.errors import UsageError
from tests.corpusmill.collating.contract import Bfloat16Contract


class TestPaddle(Bfloat16Contract):
    backend, module, tensor_class = "paddle", paddle, paddle.Tensor

    def tensor(self, values, dtype):
        return paddle.to_tensor(values, dtype)


class Samples(paddle.io.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        return {"ids": [index] * (index + 1)}


@pytest.mark.parametrize("workers", [0, 2])
def test_it_serves_as_collate_fn(workers):
    loader = paddle.io.DataLoader(
        Samples(), batch_size=2, collate_fn=Collator(), num_workers=workers, timeout=60
    )
    batches = [batch["ids"] for batch in loader]
    assert all(isinstance(batch, paddle.Tensor) for batch in batches)
    assert [batch.tolist() for batch in batches] == [[[0, 0], [1, 1]], [[2, 2, 2, 0], [3] * 4]]


def test_a_dtype_that_paddle_lacks_is_refused():
    with pytest.raises(UsageError, match="paddle has no uint16"):
        Collator("paddle").set_pad("_single", dtype="uint16")([[1]])
