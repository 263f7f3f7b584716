import json
import subprocess
import sys

import pytest

import corpusmill
from tests.megatron import pasted

# Only the trainer's model needs tf.contrib, which TensorFlow 2 lacks.
READ_A_BATCH = """
import json, sys, unittest.mock
sys.modules["tensorflow.contrib"] = unittest.mock.Mock()
from bert import run_pretraining as trainer
flags = trainer.FLAGS
files = flags(sys.argv)[1:]
read = trainer.input_fn_builder(files, flags.max_seq_length, flags.max_predictions_per_seq, False)
batch = next(iter(read({"batch_size": 4})))
print(json.dumps(batch["input_ids"].numpy().tolist()))
"""


@pytest.mark.slow
def test_googles_input_pipeline_reads_the_records_with_the_flags_that_are_printed(build):
    outcome = build("roberta", "--record_format", "bert", "--pairs", "nsp", "--sequence_length", 48)
    data = corpusmill.open(outcome.dataset())
    program = [sys.executable, "-c", READ_A_BATCH, *pasted(outcome.stdout, "trainer")]
    printed = subprocess.check_output([*program, *data.files()])
    assert json.loads(printed) == next(iter(data.to_numpy(4, shuffle=False)))["input_ids"].tolist()
