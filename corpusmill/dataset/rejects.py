"""Merging the units' rejects into one file, with line numbers that count from the file's top."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from corpusmill.batch import Reject
from corpusmill.dataset.receipt import Receipt
from corpusmill.storage import Location, create_file, open_file


def staged_rejects(folder: Location, receipts: Sequence[Receipt]) -> Iterator[Reject]:
    lines_above: Counter[str] = Counter()
    for receipt in receipts:
        if receipt.rejects_file:
            with open_file(folder / receipt.rejects_file) as file:
                for line in file:
                    reject = Reject(**json.loads(line))
                    yield replace(reject, line=reject.line + lines_above[reject.file])
        # Only of a file that goes on: another split may read the same one from its top.
        cut = receipt.lines_before_cut
        lines_above = Counter({file: lines_above[file] + lines for file, lines in cut.items()})


def merge_rejects(folder: Location, receipts: Sequence[Receipt], target: Location) -> Counter[str]:
    """Write them to `target`, and count them by reason."""
    reasons: Counter[str] = Counter()
    with create_file(target) as file:
        for reject in staged_rejects(folder, receipts):
            reasons[reject.reason] += 1
            line = json.dumps(vars(reject), ensure_ascii=False) + "\n"
            file.write(line.encode(errors="backslashreplace"))
    return reasons
