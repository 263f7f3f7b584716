"""`corpusmill inspect`."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from corpusmill.batch import TRAIN
from corpusmill.batching.schedule import Quotas, Schedule
from corpusmill.dataset.manifest import read_manifest, split_named
from corpusmill.dataset.mixing import SourceDataset
from corpusmill.dataset.mixture_manifest import is_mixture, mixture_document, read_mixture
from corpusmill.errors import UsageError, printable
from corpusmill.storage import Location
from pipeline.mixture_summary import print_mixture
from pipeline.options import InspectOptions
from pipeline.summary import print_rows, print_summary
from pipeline.viewing.samples import Sample, Sampler, Span, origins_text

_DIM, _YELLOW, _CYAN, _PLAIN = "\x1b[2m", "\x1b[1;33m", "\x1b[36m", "\x1b[0m"


def inspect(folder: Location, options: InspectOptions) -> None:
    (_inspect_mixture if is_mixture(folder) else _inspect_dataset)(folder, options)


def _inspect_mixture(folder: Location, options: InspectOptions) -> None:
    """Its records are numbered as one process loads them with `shuffle=False`."""
    blend, split = read_mixture(folder), split_named(options.split)
    quotas = Quotas([each.records(split) for each in blend.sources], blend.draws_in(split))
    _check_start(options.start, quotas.total)
    schedule = Schedule(quotas.in_epoch(0))
    streams = [
        _going_round(source, split, taken, options.records)
        for source, taken in zip(blend.sources, schedule.taken_before(options.start), strict=True)
    ]
    order = islice(schedule.sources_from(options.start), options.records)
    found = [(blend.sources[number].name, next(streams[number])) for number in order]
    if options.json:
        records = [{"source": name, **_as_json(sample)} for name, sample in found]
        print(_safe_json({"manifest": mixture_document(blend), "records": records}))
        return
    print_mixture(blend, f"{blend.sources[0].manifest.task} mixture {folder}", folder)
    _print_samples((replace(each, shard=f"{name}/{each.shard}") for name, each in found), options)


def _going_round(source: SourceDataset, split: str, start: int, count: int) -> Iterator[Sample]:
    sampler = Sampler(source.folder, source.manifest, split)
    yield from sampler.read(start % source.records(split), count)
    while True:
        yield from sampler.read(0, count)


def _inspect_dataset(folder: Location, options: InspectOptions) -> None:
    manifest = read_manifest(folder)
    samples: Iterable[Sample] = ()
    if not (manifest.is_all_copies and options.split == TRAIN):
        total = sum(shard.records for shard in manifest.shards_of(options.split, folder))
        _check_start(options.start, total)
        samples = Sampler(folder, manifest, options.split).read(options.start, options.records)
    if options.json:
        print(_safe_json({"manifest": manifest.to_dict(), "records": [*map(_as_json, samples)]}))
        return
    print_summary(
        manifest, f"{manifest.task} dataset {folder}", None if manifest.is_all_copies else folder
    )
    if not manifest.has_origins:
        print_rows(
            [("origins", "none, since an earlier release built it. Build it again for them.")]
        )
    _print_samples(samples, options)


def _check_start(start: int, total: int) -> None:
    if start >= total:
        raise UsageError(f"--start must be below {total:,}, the records in the split.")


def _as_json(sample: Sample) -> dict[str, Any]:
    return asdict(sample) | {"text": "".join(span.text for span in sample.spans)}


def _print_samples(samples: Iterable[Sample], options: InspectOptions) -> None:
    is_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    coloured = options.color == "always" or (options.color == "auto" and is_terminal)
    for sample in samples:
        heading = f"record {sample.number:,} in {sample.shard}{sample.caption}"
        text = "".join(_span(each, coloured) for each in sample.spans)
        padding = f" + {sample.padding:,} padding" if sample.padding else ""
        print(f"\n{_paint(heading, _DIM, coloured)}\n{text}{_paint(padding, _DIM, coloured)}")
        if sample.origins is not None:
            print(_paint(origins_text(sample.origins), _DIM, coloured))


def _span(span: Span, coloured: bool) -> str:
    if span.is_trained:
        return f"⟦{_paint(span.text, _YELLOW, coloured)}⟧"
    if span.shown is None:
        return _paint(span.text, _DIM, coloured and span.is_special)
    return f"⟦{_paint(span.text, _YELLOW, coloured)}→{_paint(span.shown, _CYAN, coloured)}⟧"


def _paint(text: str, colour: str, coloured: bool) -> str:
    return f"{colour}{printable(text)}{_PLAIN}" if coloured else printable(text)


def _safe_json(document: object) -> str:
    r"""JSON lets C1 controls and direction marks through, and a terminal would obey them.

    >>> print(_safe_json(["茶\x9b"]))
    ["茶\u009b"]
    """
    text = json.dumps(document, ensure_ascii=False)
    escapes = {ord(each): json.dumps(each)[1:-1] for each in set(text) if not each.isprintable()}
    return text.translate(escapes)
