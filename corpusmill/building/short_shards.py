"""Joining Megatron shards that are too short for it: it cuts each sample from a single shard.

Such shards come from a unit's validation split, and from what is left after a full shard.
"""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from corpusmill.building.receipts import Written
from corpusmill.building.shard_writer import ShardWriter
from corpusmill.concurrency import in_parallel
from corpusmill.dataset.manifest import Shard, StoredFile, by_pass
from corpusmill.dataset.origins import read_blocks
from corpusmill.settings import Settings
from corpusmill.shards import spec_of
from corpusmill.shards.megatron import FORMAT, Megatron
from corpusmill.shards.options import OutputOptions
from corpusmill.sizes import MB
from corpusmill.spill import reading_back
from corpusmill.storage import Location, open_file

# One sample, and the token that is its last label. The second is for shards asked to be tiny.
_LEAST_TOKENS, _LEAST_OF_TINY = 131_072 + 1, 8_192 + 1

Joined = dict[str, Written | None]  # by a staged shard's name: what takes its place, if anything


class _Part(NamedTuple):
    shard: Shard
    index_file: StoredFile
    origins: StoredFile
    number: int  # in the file of origins


def join_short_shards(
    folder: Location, written: Sequence[Written], settings: Settings, options: OutputOptions
) -> Joined:
    if spec_of(settings.output_format) is not FORMAT:
        return {}
    megatron = Megatron(settings.vocab_size)
    parts = {
        shard.name: _Part(shard, each.indexes[number], each.origins, number)
        for each in written
        for number, shard in enumerate(each.shards)
        if each.origins
    }
    runs = []
    for shards in by_pass(part.shard for part in parts.values()).values():
        sizes = [shard.bytes // megatron.id_bytes for shard in shards]
        least = _least_tokens(sum(sizes), megatron.id_bytes, options)
        runs += [[parts[each.name] for each in shards[run]] for run in long_enough(sizes, least)]
    runs = [run for run in runs if len(run) > 1]
    results = in_parallel(lambda run: _join(folder, run, megatron, options), runs)
    gone: Joined = {part.shard.name: None for run in runs for part in run}
    return gone | {run[0].shard.name: result for run, result in zip(runs, results, strict=True)}


def _least_tokens(total: int, id_bytes: int, options: OutputOptions) -> float:
    limit = options.shard_limit_mb
    asked = limit * MB / id_bytes if limit else total / (options.num_shards or 1)
    return min(max(asked / 2, _LEAST_OF_TINY), _LEAST_TOKENS)


def long_enough(sizes: Sequence[int], least: float) -> list[slice]:
    """Cuts the shards into as many runs as can each have `least` tokens.

    >>> [(run.start, run.stop) for run in long_enough([9, 2, 2, 3, 9, 1], least=5)]
    [(0, 1), (1, 4), (4, 6)]
    """
    stops, held = [], 0
    for stop, size in enumerate(sizes, 1):
        held += size
        if held >= least:
            stops.append(stop)
            held = 0
    stops[-1:] = [len(sizes)]
    return [*map(slice, [0, *stops], stops)]


def _join(
    folder: Location, run: Sequence[_Part], megatron: Megatron, options: OutputOptions
) -> Written:
    unlimited = replace(options, shard_size_mb=None, num_shards=1)
    writer = ShardWriter(folder, f"joined.{uuid.uuid4().hex}", unlimited, megatron)
    for part in run:
        with reading_back(path := folder / part.shard.name), open_file(path) as file:
            records = megatron.read_by_index(file, folder / part.index_file.name)
            for origins in read_blocks(folder / part.origins.name, part.number):
                writer.write([*islice(records, len(origins))], origins, part.shard.split, None)
    return writer.close()
