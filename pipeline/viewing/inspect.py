"""`corpusmill inspect`."""

import json
import os
import sys
from dataclasses import asdict

from corpusmill.dataset.manifest import read_manifest
from corpusmill.errors import UsageError, printable
from corpusmill.storage import Location
from pipeline.options import InspectOptions
from pipeline.summary import print_rows, print_summary
from pipeline.viewing.samples import Sample, Sampler, Span, origins_text

_DIM, _YELLOW, _CYAN, _PLAIN = "\x1b[2m", "\x1b[1;33m", "\x1b[36m", "\x1b[0m"


def inspect(folder: Location, options: InspectOptions) -> None:
    manifest = read_manifest(folder)
    total = sum(shard.records for shard in manifest.shards_of(options.split, folder))
    if options.start >= total:
        raise UsageError(f"--start must be below {total:,}, the records in the split.")
    samples = Sampler(folder, manifest, options.split).read(options.start, options.records)
    if options.json:
        records = [asdict(each) | {"text": "".join(s.text for s in each.spans)} for each in samples]
        print(_safe_json({"manifest": manifest.to_dict(), "records": records}))
        return
    print_summary(manifest, f"{manifest.task} dataset {folder}", folder)
    if not manifest.has_origins:
        print_rows(
            [("origins", "none, since an earlier release built it. Build it again for them.")]
        )
    is_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    coloured = options.color == "always" or (options.color == "auto" and is_terminal)
    for sample in samples:
        _print_sample(sample, coloured)


def _print_sample(sample: Sample, coloured: bool) -> None:
    heading = f"record {sample.number:,} in {sample.shard}{sample.caption}"
    text = "".join(_span(each, coloured) for each in sample.spans)
    padding = f" + {sample.padding:,} padding" if sample.padding else ""
    print(f"\n{_paint(heading, _DIM, coloured)}\n{text}{_paint(padding, _DIM, coloured)}")
    if sample.origins is not None:
        print(_paint(origins_text(sample.origins), _DIM, coloured))


def _span(span: Span, coloured: bool) -> str:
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
