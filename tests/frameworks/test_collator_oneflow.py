"""Not in CI: see ./run_framework_tests.sh."""

import oneflow

from tests.corpusmill.collating.contract import Bfloat16Contract


class TestOneFlow(Bfloat16Contract):
    backend, module, tensor_class = "oneflow", oneflow, oneflow.Tensor

    def tensor(self, values, dtype):
        return oneflow.tensor(values, dtype=getattr(oneflow, dtype))
