import os
import subprocess
import sys

import numpy as np
import pytest

from corpusmill.kernel import interpreted, kernel
from corpusmill.vectors import (
    bit_count,
    bit_length,
    copy_lanes,
    get_eight,
    lowest_bit,
    prefetch,
    put_eight,
    within,
    within_byte,
)
from tests.corpora import ROOT, write


@kernel
def use_each_instruction(codes, at, low, high, narrow, wide, results):
    prefetch(codes, at)
    copy_lanes(codes, at, narrow, 1)
    put_eight(narrow, 3, get_eight(codes, at + 1))
    copy_lanes(narrow, 0, wide, 2)
    results[0], results[1] = within(codes, at, low, high), within(narrow, 1, low, high)
    results[2] = bits = within_byte(codes, at, low, high)
    results[3], results[4], results[5] = lowest_bit(bits), bit_length(bits), bit_count(bits)


def test_each_vector_instruction_does_what_its_python_says():
    rng = np.random.default_rng(0)
    for _ in range(200):
        codes = rng.choice(np.array([0, 1, 65, 254, 255, 256, 321, 0x10FFFF], np.uint32), 100)
        arguments = codes, int(rng.integers(36)), *sorted(rng.choice([0, 2, 65, 255], 2).tolist())
        compiled, plain = ([np.zeros(70, t) for t in (np.uint8, np.uint32, np.int64)] for _ in "ab")
        use_each_instruction(*arguments, *compiled)
        with interpreted():
            use_each_instruction(*arguments, *plain)
        assert np.array_equal(compiled, plain)


@pytest.mark.slow
def test_a_cached_kernel_is_compiled_again_when_one_in_another_file_changes(tmp_path):
    head = "from corpusmill.kernel import kernel\n"
    write(
        tmp_path / "outer.py", f"{head}from inner import one\n@kernel\ndef two(): return 2 * one()"
    )
    for value in "1", "30":
        write(tmp_path / "inner.py", f"{head}@kernel\ndef one(): return {value}")
        command = [sys.executable, "-c", "import outer; print(outer.two())"]
        variables = os.environ | {"PYTHONPATH": str(ROOT)}
        printed = subprocess.check_output(command, cwd=tmp_path, env=variables)
        assert int(printed) == 2 * int(value)
