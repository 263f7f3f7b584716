"""A plan carried out in this thread, with no Beam pipeline around it.

Importing Beam and making a graph take longer than a small source's work, or a dry run's.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from corpusmill.building.plan import Reading
from corpusmill.building.running import RunningStep, Sink

Parts = Sequence[RunningStep | Sink]


def run_in_loop(readings: Iterable[Reading]) -> None:
    for turn, source, parts in readings:
        drain(turn.units(), [source, *parts])
        turn.finish()


def drain(elements: Iterable[Any], parts: Parts) -> None:
    """Sends each element through the steps and into the sinks, and then finishes those."""
    totals: dict[str, Any] = {}
    for element in elements:
        _send(element, parts, totals)
    for part in parts:
        (part.take if isinstance(part, Sink) else part).end()
        if isinstance(part, Sink):
            results = totals.get(part.name)
            for each in part.rounds:
                results = each.run_here(results)
            part.finish(results)


def _send(element: Any, parts: Parts, totals: dict[str, Any]) -> None:
    for number, part in enumerate(parts):
        if isinstance(part, RunningStep):
            for output in part(element):
                _send(output, parts[number + 1 :], totals)
            return
        for each in part.take(element):
            totals[part.name] = part.add(totals[part.name], each) if part.name in totals else each
