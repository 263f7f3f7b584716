"""The global shuffle, through the runner's GroupByKey."""

from collections.abc import Iterable, Iterator

import apache_beam as beam
from apache_beam.transforms.combiners import ToList

from corpusmill.dataset.assembly import checked_receipts
from corpusmill.dataset.manifest import Shard
from corpusmill.dataset.mixing import Parcel, Source, Target, deal, plan_mixing, write_mixed
from corpusmill.dataset.staging import Staging
from corpusmill.memory import check_local_shuffle
from corpusmill.settings import OutputOptions
from transforms.step import Collection, Transform, shuffles_in_memory


class MixShards(Transform):
    """One element, once all units are written, in. The list of the mixed shards out."""

    def __init__(self, staging: Staging, options: OutputOptions, seed: int) -> None:
        super().__init__()
        self._staging, self._options, self._seed = staging, options, seed

    def expand(self, written: Collection) -> Collection:
        staging, options = self._staging, self._options
        in_memory = shuffles_in_memory(written.pipeline)
        return (
            written
            | "Plan" >> beam.FlatMap(_plan, staging, options, in_memory)
            | "Spread" >> beam.Reshuffle()
            | "Deal" >> beam.FlatMap(deal, staging, self._seed)
            | "Shuffle" >> beam.GroupByKey()
            | "WriteShards" >> beam.Map(_write, staging, options)
            | "AwaitShards" >> ToList()
            | "Order" >> beam.Map(_in_order)
        )


def _plan(_: None, staging: Staging, options: OutputOptions, in_memory: bool) -> Iterator[Source]:
    with staging.writing():
        if not staging.is_open() or staging.moves_path.exists():
            return  # a retry, and publishing has begun
        shards = [shard for each in checked_receipts(staging, options) for shard in each.shards]
    if in_memory:
        check_local_shuffle(sum(shard.bytes for shard in shards))
    yield from plan_mixing(shards, options)


def _write(
    group: tuple[Target, Iterable[Parcel]], staging: Staging, options: OutputOptions
) -> tuple[Target, list[Shard]]:
    return group[0], write_mixed(*group, staging, options)


def _in_order(written: list[tuple[Target, list[Shard]]]) -> list[Shard]:
    return [shard for _, shards in sorted(written, key=lambda each: each[0]) for shard in shards]
