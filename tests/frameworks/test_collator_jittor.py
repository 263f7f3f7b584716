"""Not in CI: see ./run_framework_tests.sh."""

import jittor

from tests.corpusmill.collating.contract import BackendContract


class TestJittor(BackendContract):
    backend, module, tensor_class = "jittor", jittor, jittor.Var

    def tensor(self, values, dtype):
        return jittor.array(values, dtype)

    def read(self, tensor):
        return tensor.data.copy()
