"""Articles to those that repeat no earlier one, in a user's pipeline."""

import os
import tempfile
import uuid
from typing import Any

import apache_beam as beam
from apache_beam.transforms.combiners import Count

from corpusmill.building.running import Sink
from corpusmill.errors import UsageError
from corpusmill.settings import Dedup
from corpusmill.steps.dedup import DropDuplicates
from corpusmill.steps.read import ReadUnits
from corpusmill.steps.step import Scratch
from corpusmill.storage import Location, delete_folder, location, scheme_of
from transforms.adapter import Apply, Collection, Transform, drained, steps_before
from transforms.read import Paths, ReadArticles, path_names

_LOCAL_RUNNERS = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")


class Deduplicate(Transform):
    """What `source` reads, through `clean`, without the articles that copy an earlier one.

    It takes the place of `source` because it reads twice. `spill_folder` is one that all workers
    share, in which it makes a folder of its own.
    """

    def __init__(
        self,
        source: ReadArticles,
        dedup: Dedup = "exact",
        *,
        dedup_threshold: float | None = None,
        clean: Transform | None = None,
        dedup_against: Paths = (),
        spill_folder: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__()
        self._input, self._clean, self._spill_folder = source.input, clean, spill_folder
        self._step = DropDuplicates(dedup, dedup_threshold, path_names(dedup_against))

    def expand(self, begin: Collection) -> Collection:
        folder, units = self._shared_folder(begin.pipeline), self._input.units
        to_sign = self._read(begin | "Units" >> beam.Create(units), "ToSign")
        step = self._step.after(steps_before(to_sign))
        prepass = step.prepass(Scratch(folder, is_wanted=lambda: True))
        found = drained(to_sign, Sink.of("Sign", prepass))
        again = found | "UnitsAgain" >> beam.FlatMap(lambda _: units) | beam.Reshuffle()
        kept = self._read(again, "") | step.name >> Apply(step, [prepass.value])
        kept | Count.Globally() | "TidyUp" >> beam.Map(lambda _: delete_folder(folder))
        return kept

    def _read(self, units: Collection, purpose: str) -> Collection:
        articles = units | f"Read{purpose}" >> Apply(ReadUnits.of(self._input))
        return articles | f"Clean{purpose}" >> self._clean if self._clean else articles

    def _shared_folder(self, pipeline: Any) -> Location:
        parent = self._spill_folder
        if not parent and type(pipeline.runner).__name__ in _LOCAL_RUNNERS:
            parent = tempfile.gettempdir()
        if not parent:  # the workers can reach --temp_location if it is in the input's store
            parent = pipeline.options.get_all_options().get("temp_location") or ""
            if not scheme_of(parent) or scheme_of(parent) != scheme_of(self._input.files[0].path):
                raise UsageError(
                    "Deduplicate needs a folder or URL that all workers share. Pass spill_folder."
                )
        return location(parent, "spill_folder") / f"corpusmill-dedup-{uuid.uuid4().hex}"
