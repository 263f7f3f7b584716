"""Articles to those that repeat no earlier one. The input is read twice, so that only signatures
are spilled: the first reading finds each unit's copies, and the second drops them.
"""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.transforms.combiners import Count, ToList

from corpusmill.articles import Articles
from corpusmill.batch import Batch
from corpusmill.curating.copies import CopyDropper, Signer
from corpusmill.curating.duplicates import Block, Findings, Search, Signed, UnitFindings
from corpusmill.curating.options import EarlierDataset
from corpusmill.curating.signatures import DedupPolicy
from corpusmill.dataset.stored_signatures import (
    enter_earlier,
    enter_stored,
    open_earlier,
    stored_units,
)
from corpusmill.settings import Dedup
from corpusmill.storage import Location, delete_folder, location, scheme_of
from transforms.read import Paths, ReadArticles, ReadUnits, path_names
from transforms.rounds import Round
from transforms.step import Collection, Step, Transform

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
        self._plan, self._clean, self._spill_folder = source.plan, clean, spill_folder
        policy = DedupPolicy(dedup, dedup_threshold)
        self._drop = DropDuplicates(policy, open_earlier(path_names(dedup_against), policy))

    def expand(self, begin: Collection) -> Collection:
        drop, folder = self._drop, self._shared_folder(begin.pipeline)
        units = begin | "Units" >> beam.Create(self._plan.units)
        articles = self._read(units, "ToSign")
        if folder:
            done = drop.find(articles, folder, is_wanted=lambda: True)
            found = done | beam.FlatMap(_handles, drop.search(folder), self._plan.unit_count)
        else:
            signed = (
                articles
                | "Sign" >> _Sign(drop.policy, lambda block: [(0, block)])
                | beam.GroupByKey()
            )
            found = signed | beam.FlatMap(_search_alone, drop, self._plan.unit_count)
        joined = (units | beam.WithKeys(lambda unit: unit.index), found) | beam.CoGroupByKey()
        kept = self._read(joined | beam.Map(_with_findings), "") | drop
        if folder:
            kept | Count.Globally() | "TidyUp" >> beam.Map(lambda _: delete_folder(folder))
        return kept

    def _read(self, units: Collection, purpose: str) -> Collection:
        articles = units | f"Read{purpose}" >> ReadUnits(self._plan)
        return articles | f"Clean{purpose}" >> self._clean if self._clean else articles

    def _shared_folder(self, pipeline: Any) -> "Location | None":
        parent = self._spill_folder
        if not parent and type(pipeline.runner).__name__ in _LOCAL_RUNNERS:
            parent = tempfile.gettempdir()
        if not parent:  # the workers can reach --temp_location if it is in the input's store
            url = pipeline.options.get_all_options().get("temp_location") or ""
            if not scheme_of(url) or scheme_of(url) != scheme_of(self._plan.files[0].path):
                return None
            parent = url
        return location(parent, "spill_folder") / f"corpusmill-dedup-{uuid.uuid4().hex}"


class DropDuplicates(Step):
    """Leaves out the `duplicates` that each unit was given, which `find` tells."""

    _keeps_state = True

    def __init__(self, policy: DedupPolicy, earlier: Sequence[EarlierDataset]) -> None:
        super().__init__()
        self.policy, self.earlier = policy, earlier

    def search(self, folder: Location) -> Search:
        return Search(folder, self.policy, own=len(self.earlier))

    def find(
        self, articles: Collection, folder: Location, is_wanted: Callable[[], bool]
    ) -> Collection:
        """One element, once the `search` in that folder has its findings."""
        search, earlier = self.search(folder), self.earlier
        blocks = (
            articles
            | "Sign" >> _Sign(self.policy, partial(_store, search, is_wanted))
            | "AwaitBlocks" >> ToList()
        )
        if earlier:
            tasks = partial(_own_and_stored, earlier)
            blocks |= Round("EnterEarlier", tasks, partial(_entered, search), is_wanted)
        for label, plan, work in search.rounds:
            blocks |= Round(label, plan, work, is_wanted)
        return blocks | "Finish" >> beam.Map(_finish, search, is_wanted)

    def sign(self, batches: Iterable[Batch[Articles]]) -> Iterator[Signed]:
        return chain.from_iterable(map(_Sign(self.policy, lambda block: [block])._process, batches))

    def search_alone(self, signed: Iterable[Signed], folder: Location) -> Search:
        """All the rounds of `find`, in this process."""
        search = self.search(folder)
        blocks = [*map(search.add, signed)]
        search.run_alone([*blocks, *enter_earlier(search, self.earlier, blocks)])
        return search

    def _process(self, batch: Batch[Articles]) -> Iterator[Batch[Articles]]:
        if batch.first:
            self._drop_copies = CopyDropper(self.policy, self.earlier, batch.duplicates)
        yield self._drop_copies(batch)


class _Sign(Step):
    """Yields what `take` makes of each block. Beam would copy a block only to measure its size."""

    _keeps_state = True

    def __init__(self, policy: DedupPolicy, take: Callable[[Signed], Iterable[Any]]) -> None:
        super().__init__()
        self._policy, self._take = policy, take

    def _process(self, batch: Batch[Articles]) -> Iterator[Any]:
        if batch.first:
            self._signer = Signer(self._policy)
        for block in self._signer.add(batch):
            yield from self._take(block)


def _store(search: Search, is_wanted: Callable[[], bool], signed: Signed) -> list[Block]:
    return [search.add(signed)] if is_wanted() else []


def _own_and_stored(earlier: Sequence[EarlierDataset], own: list[Block]) -> list[Any]:
    return [*own, *stored_units(earlier)]


def _entered(search: Search, task: Any) -> list[Block]:
    return [task] if isinstance(task, Block) else enter_stored(search, task)


def _finish(confirmed: list[str], search: Search, is_wanted: Any) -> None:
    if is_wanted():
        search.finish(confirmed)


def _handles(_: object, search: Search, units: int) -> Iterator[tuple[int, UnitFindings]]:
    return ((unit, UnitFindings(search, unit)) for unit in range(units))


def _search_alone(
    group: tuple[int, Iterable[Signed]], drop: DropDuplicates, units: int
) -> Iterator[tuple[int, list[Findings]]]:
    """With no folder that all workers share, one is sent the signatures, and uses its own disk."""
    with tempfile.TemporaryDirectory() as scratch:
        search = drop.search_alone(group[1], Path(scratch))
        for unit in range(units):
            yield unit, [each._replace(signatures=None) for each in search.findings(unit)]


def _with_findings(group: tuple[int, Any]) -> Any:
    (unit,), findings = group[1]
    return replace(unit, duplicates=next(iter(findings), ()))
