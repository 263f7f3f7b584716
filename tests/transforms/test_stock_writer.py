from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

from tests.corpora import SAMPLE


@pytest.mark.parametrize("task", ["gpt", "roberta"])
def test_a_shard_is_byte_for_byte_what_beams_own_writer_writes(built, vocab, task, tmp_path):
    data = built(task, "--input", SAMPLE, "--vocab", vocab, "--sequence_length", 48)
    shard = data.files()[0]
    with beam.Pipeline(FnApiRunner()) as p:
        records = p | beam.io.ReadFromTFRecord(str(shard))
        records | beam.io.WriteToTFRecord(str(tmp_path / "stock"))
    (stock,) = tmp_path.glob("stock-*")
    assert stock.stat().st_size > 1000
    assert stock.read_bytes() == Path(shard).read_bytes()
