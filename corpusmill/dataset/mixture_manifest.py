"""A mixture's own manifest.json, which names the datasets in its folder. See docs/format.md.

It holds the identity of each, so a mixture whose sources are half replaced does not open.
"""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from corpusmill.concurrency import in_parallel
from corpusmill.dataset.manifest import MIXTURE, Manifest, read_document, read_manifest
from corpusmill.dataset.mixing import MAX_SOURCES, Blend, SourceDataset
from corpusmill.dataset.names import MANIFEST, source_name_problem
from corpusmill.errors import DatasetError
from corpusmill.storage import Location, read_bytes

_FORMAT_VERSION = 2  # the oldest whose readers know a mixture, whatever the newest becomes
_ALL_COPIES = "all_copies"  # apart from the mixed sources, so that any reader passes over them


def mixture_document(blend: Blend) -> dict[str, Any]:
    sources = zip(blend.sources, blend.weights, blend.repeats, strict=True)
    all_copies = [
        {"name": each.name, "digest": each.manifest.checksum} for each in blend.all_copies
    ]
    return {
        "format_version": max(_FORMAT_VERSION, *(s.manifest.format_version for s in blend.sources)),
        "task": blend.sources[0].manifest.task,
        "records_per_epoch": round(sum(blend.draws)),
        MIXTURE: [
            {
                "name": source.name,
                "weight": float(f"{weight:.12g}"),
                "tokens": source.tokens,
                "records": source.records(),
                "repeats": round(repeats, 6),
                **_marks(source.manifest),
            }
            for source, weight, repeats in sources
        ],
        **({_ALL_COPIES: all_copies} if all_copies else {}),
    }


def _marks(manifest: Manifest) -> dict[str, str]:
    """What tells a source from another. The mixtures of 0.2 have only the first."""
    return {"digest": manifest.checksum, "identity": manifest.identity}


def is_mixture(folder: Location) -> bool:
    """False too if that cannot be told. Reading the folder as one dataset then says why."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return MIXTURE in json.loads(read_bytes(folder / MANIFEST))
    return False


def listed_sources(folder: Location) -> list[dict[str, Any]]:
    """The manifest's entries, without a look at the datasets that they name.

    Those of the sources that are all copies come last, and have no weight.
    """
    return read_document(folder, _checked_entries)


def read_mixture(folder: Location, read_source: Callable[[Location], Any] = read_manifest) -> Blend:
    """`read_source` gives the manifest of the dataset in a folder."""
    entries = listed_sources(folder)
    mixed = [entry for entry in entries if "weight" in entry]

    def source(entry: dict[str, Any]) -> SourceDataset:
        path = folder / entry["name"]
        manifest = read_source(path)
        if any(entry.get(key, mark) != mark for key, mark in _marks(manifest).items()):
            raise DatasetError(
                f"{path} is not the dataset that the mixture was made of, so a run of its recipe "
                "is unfinished, or it was replaced. Wait for that run, or run the recipe again."
            )
        return SourceDataset(entry["name"], path, manifest)

    sources = in_parallel(source, entries)
    return Blend.of(sources[: len(mixed)], [e["weight"] for e in mixed], sources[len(mixed) :])


def _checked_entries(document: dict[str, Any]) -> list[dict[str, Any]]:
    mixed, others = [*document[MIXTURE]], document.get(_ALL_COPIES, ())
    entries = [*mixed, *({"name": each["name"], "digest": each["digest"]} for each in others)]
    if len(entries) > MAX_SOURCES or len({entry["name"] for entry in entries}) < len(entries):
        raise ValueError("it lists a source twice, or too many")
    for entry in entries:
        if not isinstance(name := entry["name"], str) or source_name_problem(name):
            raise ValueError(f"it lists {name!r}")
    for entry in mixed:
        if not (0 <= entry["weight"] < math.inf and entry["digest"]):
            raise ValueError(f"the weight or digest of {entry['name']} is impossible")
    if not any(entry["weight"] for entry in mixed):
        raise ValueError("no source has a weight")
    return entries
