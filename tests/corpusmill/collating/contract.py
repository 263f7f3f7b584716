"""What every framework's backend must do. A framework's test class inherits these tests."""

import pickle

import numpy as np
import pytest

from corpusmill.collating.collator import Collator
from corpusmill.errors import UsageError


class BackendContract:
    """Needs `backend`, `module`, `tensor_class` and `tensor(values, dtype_name)`."""

    def read(self, tensor):
        return tensor.numpy()

    def collate(self, column, **settings):
        return Collator(self.backend).set_pad("_single", **settings)(column)

    def check(self, tensor, values, dtype):
        assert isinstance(tensor, self.tensor_class)
        assert self.read(tensor).dtype == dtype
        assert self.read(tensor).tolist() == values

    @pytest.mark.parametrize(
        ("column", "values", "dtype"),
        [
            ([[1, 2**40], [-3]], [[1, 2**40], [-3, 0]], "int64"),
            ([[0.5], []], [[0.5], [0.0]], "float32"),
            ([[True], [False, True]], [[True, False], [False, True]], "bool"),
            ([1, 2], [1, 2], "int64"),
            ([[[1], [2, 3]], []], [[[1, 0], [2, 3]], [[0, 0], [0, 0]]], "int64"),
            ([[], []], [[], []], "int64"),
            ([np.array([0.5, 1.5]), np.array([2.5])], [[0.5, 1.5], [2.5, 0]], "float32"),
        ],
    )
    def test_values_become_the_frameworks_tensor(self, column, values, dtype):
        self.check(self.collate(column), values, dtype)

    def test_a_batch_of_real_size_arrives_whole(self):
        rows = [list(range(row, 16 * row + 16)) for row in range(32)]
        padded = [row + [-100] * (len(rows[-1]) - len(row)) for row in rows]
        self.check(self.collate(rows, pad_val=-100), padded, "int64")

    def test_uint16_ids_keep_their_values(self):
        tensor = self.collate([np.array([60000, 1], np.uint16), np.array([2], np.uint16)])
        assert self.read(tensor).tolist() == [[60000, 1], [2, 0]]

    @pytest.mark.parametrize("name", ["int32", "uint8", "float32", "float64"])
    def test_the_frameworks_dtype_is_understood_and_pickles(self, name):
        collator = Collator(self.backend).set_pad("_single", 9, getattr(self.module, name))
        self.check(pickle.loads(pickle.dumps(collator))([[1, 2], [3]]), [[1, 2], [3, 9]], name)

    @pytest.mark.parametrize("name", ["int32", "int64", "float32", "float64"])
    def test_the_frameworks_tensors_keep_their_dtype(self, name):
        column = [self.tensor([[1, 2]], name), self.tensor([[3], [4]], name)]
        self.check(self.collate(column, pad_val=-1), [[[1, 2], [-1, -1]], [[3, -1], [4, -1]]], name)

    def test_the_frameworks_tensors_go_to_another_backend(self):
        column = [self.tensor([0.5] * 2000, "float32"), self.tensor([1.5], "float32")]
        assert Collator("raw")(column) == [[0.5] * 2000, [1.5] + [0] * 1999]

    def test_a_float_tensor_among_ints_is_not_cut_to_an_int(self):
        _, last = Collator("raw")([1, self.tensor(2.5, "float32")])
        assert (last if isinstance(last, float) else self.read(last).item()) == 2.5

    def test_floats_after_ints_stay_floats(self):
        collator = Collator(self.backend)
        self.check(collator([{"x": [1]}])["x"], [[1]], "int64")
        self.check(collator([{"x": [1.5]}])["x"], [[1.5]], "float32")

    @pytest.mark.parametrize("column", [[[1e300]], [[0.5, 2**24 + 1]]])
    def test_what_float32_would_change_is_refused(self, column):
        with pytest.raises(UsageError, match="float32 cannot hold"):
            self.collate(column)

    def test_auto_picks_the_framework_that_calls(self):
        caller = {"__name__": f"{self.backend}.loader", "collator": Collator()}
        batch = eval("collator([1, 2])", caller)
        assert isinstance(batch, np.ndarray if self.backend == "jittor" else self.tensor_class)


class Bfloat16Contract(BackendContract):
    def test_bfloat16_can_be_asked_for_and_is_kept(self):
        first = self.collate([[0.5, 1.5], [2.5]], pad_val=-1, dtype=self.module.bfloat16)
        again = self.collate([first[0], first[1][:1]])
        assert first.dtype == again.dtype == self.module.bfloat16
        assert Collator("raw")([first, again]) == [[[0.5, 1.5], [2.5, -1]], [[0.5, 1.5], [2.5, 0]]]
