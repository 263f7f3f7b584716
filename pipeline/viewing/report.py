"""`corpusmill report`: one HTML page, with no script and nothing to fetch."""

import json
from itertools import islice
from typing import Any

import jinja2

from corpusmill.batch import TRAIN
from corpusmill.building.ownership import REPORT_HEAD, is_our_report
from corpusmill.dataset import names
from corpusmill.dataset.manifest import Manifest, read_manifest
from corpusmill.dataset.mixture_manifest import is_mixture, read_mixture
from corpusmill.errors import CorpusmillError, DatasetError, UsageError, printable
from corpusmill.histograms import REPEATED_LINES
from corpusmill.sizes import size_text
from corpusmill.storage import Location, exists, location, open_file, reason, write_atomically
from corpusmill.task_traits import traits_of
from pipeline.chat_summary import chat_rows
from pipeline.mixture_summary import times_text
from pipeline.options import ReportOptions
from pipeline.summary import drops_in_detail, left_out, rewritten, tokenizer_rows
from pipeline.viewing import figures
from pipeline.viewing.funnel import funnel
from pipeline.viewing.samples import Sample, Sampler, origins_text

_SAMPLES = 4
_REJECTS_SHOWN = _LINES_SHOWN = 10


def report(folder: Location, options: ReportOptions) -> None:
    page = _mixture_page(folder) if is_mixture(folder) else _dataset_page(folder)
    target = location(options.output, "--output") if options.output else folder / names.REPORT
    if not options.output and exists(target) and not is_our_report(target):
        raise UsageError(f"{target} is in the way, and is not corpusmill's. Pass --output FILE.")
    try:
        write_atomically(target, page)
    except OSError as error:
        raise CorpusmillError(
            f"{target}: cannot write ({reason(error)}). Pass another file to --output."
        ) from None
    print(printable(f"Wrote {target}"))


def _render(template: str, folder: Location, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": "{:,}".format, "percent": "{:.2%}".format, "size": size_text}
    environment.filters |= {"origins": origins_text, "times": times_text}
    name = folder.absolute().name
    return REPORT_HEAD + environment.get_template(template).render(name=name, **values)


def _mixture_page(folder: Location) -> str:
    blend = read_mixture(folder)
    task = blend.sources[0].manifest.task
    return _render("mixture.html.j2", folder, task=task, view=figures.MixtureView(blend))


def _dataset_page(folder: Location) -> str:
    manifest = read_manifest(folder)
    return _render(
        "report.html.j2",
        folder,
        manifest=manifest,
        traits=traits_of(manifest.task),
        accounts=figures.accounts(manifest),
        funnel=funnel(manifest),
        repeated_lines=[*manifest.tallies.get(REPEATED_LINES, {}).items()][:_LINES_SHOWN],
        drops_in_detail=[*drops_in_detail(manifest)],
        left_out=[*left_out(manifest)],
        rewritten=rewritten(manifest),
        tokenizer_rows=[*tokenizer_rows(manifest), *chat_rows(manifest)],
        plots=figures.plots(manifest),
        unknown=figures.unknown_rows(manifest),
        rejects=_first_rejects(folder) if manifest.rejects else [],
        samples=[] if manifest.is_all_copies else _samples(folder, manifest),
    )


def _samples(folder: Location, manifest: Manifest) -> list[Sample]:
    """From evenly spaced places, moved to a shard's start where there are shards enough."""
    sampler, shards = Sampler(folder, manifest, TRAIN), manifest.shards_of(TRAIN, folder)
    sizes = [shard.records for shard in shards if not shard.pass_index]
    if len(sizes) >= _SAMPLES:
        starts = {sum(sizes[: len(sizes) * n // _SAMPLES]) for n in range(_SAMPLES)}
    else:
        starts = {sum(sizes) * n // _SAMPLES for n in range(_SAMPLES)}
    return [sample for start in sorted(starts) for sample in sampler.read(start, 1)]


def _first_rejects(folder: Location) -> list[dict[str, Any]]:
    path = folder / names.REJECTED
    try:
        with open_file(path) as file:
            return [*map(json.loads, islice(file, _REJECTS_SHOWN))]
    except (OSError, ValueError):
        raise DatasetError(f"{path}: missing or damaged. Copy it along with the shards.") from None
