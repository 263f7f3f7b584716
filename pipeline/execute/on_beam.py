"""A plan as a Beam graph. Its prepasses are in the same job, so that they need no launcher."""

import pickle
from collections.abc import Sequence
from typing import Any

import apache_beam as beam
from apache_beam.coders.typecoders import registry
from apache_beam.transforms.combiners import Count

from corpusmill.batch import Batch
from corpusmill.building.plan import Reading
from corpusmill.building.running import RunningStep
from corpusmill.building.turns import Turn
from transforms.adapter import Collection, Process, Transform, drained
from transforms.write import WriteExamples


class _BatchCoder(beam.coders.Coder):
    """Beam would pickle a sample of the batches at every step, only to learn their size."""

    def encode(self, value: Any) -> bytes:
        return pickle.dumps(value)

    def decode(self, encoded: bytes) -> Any:
        return pickle.loads(encoded)

    def estimate_size(self, value: Any) -> int:
        return int(value.ledger.counts["input_bytes"])


registry.register_coder(Batch, _BatchCoder)


def add_builds(
    pipeline: beam.Pipeline, builds: Sequence[Sequence[Reading]], takers: int | None
) -> None:
    """Each starts when the one before is published, since it may de-duplicate against that."""
    signal = pipeline | beam.Impulse()
    for readings in builds:
        for reading in readings:
            source = f"{reading.turn.staging.output.name}/" if builds[1:] else ""
            signal |= f"{source}{reading.turn.name}" >> Read(reading, takers)


class Read(Transform):
    """Turns one start signal into another, once the reading is finished."""

    def __init__(self, reading: Reading, takers: int | None) -> None:
        super().__init__()
        self._reading, self._takers = reading, takers

    def expand(self, start: Collection) -> Collection:
        turn, source, parts = self._reading
        batches, finished = self._units(start), []
        for part in source, *parts:
            if isinstance(part, RunningStep):
                batches |= part.step.name >> beam.ParDo(Process(part)).with_output_types(Batch)
            elif turn.writes:
                return batches | WriteExamples.of(turn.staging, part)
            else:
                finished.append(drained(batches, part))
        done = finished | beam.Flatten() | Count.Globally() if finished[1:] else finished[0]
        return done | "Finish" >> beam.Map(lambda _: turn.finish())

    def _units(self, start: Collection) -> Collection:
        turn = self._reading.turn
        if not self._takers:
            # With no shuffle, all that follows would fuse with that one element.
            units = start | "List" >> beam.FlatMap(_units, turn) | "Spread" >> beam.Reshuffle()
            return units | "Accept" >> beam.Filter(lambda unit: turn.accepts(unit))
        # Each worker claims its next unit when it is free. A claim is never given back, so this is
        # only for a runner that does not retry.
        if self._takers > 1:
            tickets = range(self._takers)
            start = start | "Tickets" >> beam.FlatMap(lambda _: tickets) | beam.Reshuffle()
        return start | "Take" >> beam.FlatMap(_units, turn, claiming=True)


def _units(_: object, turn: Turn, claiming: bool = False) -> Any:
    return turn.units(claiming=claiming)
