"""`corpusmill export`."""

import time

from tqdm import tqdm

import corpusmill
from corpusmill.errors import printable
from corpusmill.exporting import writing
from corpusmill.shards.options import ExportOptions
from corpusmill.sizes import counted, size_text
from corpusmill.storage import Location, location
from corpusmill.task_traits import traits_of
from pipeline.next_steps import load_dataset_row
from pipeline.summary import print_rows


def export(folder: Location, options: ExportOptions) -> None:
    started, data = time.monotonic(), corpusmill.open(str(folder))
    output = location(options.output, "--output")
    unit = "characters" if traits_of(data.manifest["task"]).is_text else "tokens"
    with tqdm(
        total=options.tokens, unit=f" {unit}", unit_scale=True, leave=False, disable=None
    ) as bar:
        splits = writing.export(data, output, options, bar.update)
    shards = [shard for each in splits.values() for shard in each.shards]
    size = size_text(sum(shard.bytes for shard in shards))
    print(printable(f"Exported {folder} to {output}: {counted(len(shards), 'shard')}, {size}"))
    print_rows(
        (split[:5], f"{counted(each.rows, 'row')}, {each.tokens:,} {unit}")
        for split, each in splits.items()
    )
    if options.output_format == "parquet":
        print_rows([load_dataset_row(output, splits)])
    print_rows([("time", f"{time.monotonic() - started:,.1f} s")])
