"""The sink: shards numbered by work unit, then the manifest."""

import os
import uuid
from typing import Any

import apache_beam as beam
from apache_beam.metrics.metric import Metrics

from corpusmill.batch import Batch
from corpusmill.building.plan import writer
from corpusmill.building.resuming import check_output
from corpusmill.building.running import Sink
from corpusmill.building.staging import Staging
from corpusmill.shards import DEFAULT
from corpusmill.shards.options import OutputOptions
from corpusmill.storage import location
from transforms.adapter import Collection, drained

_NAMESPACE = "corpusmill"
_COUNTERS = {"articles": "articles_read", "tokens": "tokens", "rejects": "articles_rejected"}


class WriteExamples(beam.io.WriteToTFRecord):
    """Writes a dataset that `corpusmill.open` reads. The result holds the output's path.

    `seed` is that of a global shuffle. docs/architecture.md says why it has a graph of its own.
    """

    def __init__(
        self,
        output: str | os.PathLike[str] | Staging,
        options: OutputOptions | None = None,
        *,
        seed: int = 0,
    ) -> None:
        options = options or OutputOptions()
        if not isinstance(output, Staging):
            # We cannot tell whether someone else's pipeline has changed, so it never resumes.
            output = Staging(location(output, "--output"), run=uuid.uuid4().hex, is_guest=True)
            output_format = options.output_format or DEFAULT
            check_output(output.output, output_format, overwrite=options.overwrite)
        self._staging, self._writer = output, writer(output, options, seed)
        super().__init__(str(output.folder))  # type: ignore[no-untyped-call]

    @staticmethod
    def of(staging: Staging, sink: Sink) -> "WriteExamples":
        """For the writer of a build's plan."""
        transform = WriteExamples(staging)
        transform._writer = sink
        return transform

    def expand(self, records: Collection) -> Collection:
        if self._staging.is_guest:
            self._staging.begin()
        return drained(records, self._writer, _count)


def _count(batch: Batch[Any]) -> None:
    for counter, name in _COUNTERS.items():
        Metrics.counter(_NAMESPACE, counter).inc(batch.ledger.counts[name])
    Metrics.counter(_NAMESPACE, "records").inc(len(batch.data))
