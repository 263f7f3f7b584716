"""dropped.jsonl, which --save_dropped asks for.

Each unit stages its own lines. Only when all are done can origins become names and line numbers.
"""

import json
from collections.abc import Sequence
from functools import cache

import orjson

from corpusmill.batch import Removal
from corpusmill.building.receipts import Receipt, unit_files
from corpusmill.dataset.origins import StoredOrigins, UnitFiles
from corpusmill.storage import Location, create_file, location, open_file

_to_json = json.JSONEncoder(ensure_ascii=False).encode  # orjson refuses a name that is not UTF-8


def staged_lines(removals: Sequence[Removal]) -> bytes:
    """One batch's, in input order. Each has the facts, a tab, and the text, both as JSON."""
    rows = []
    for reason, articles, details in removals:
        origins, texts = articles.known_origins, articles.texts()
        columns = origins.files.tolist(), origins.lines.tolist(), details or [{}] * len(texts)
        rows += [([reason, *facts], text) for *facts, text in zip(*columns, texts, strict=True)]
    rows.sort(key=lambda row: row[0][1:3])
    return b"".join(
        b"%s\t%s\n" % (json.dumps(facts).encode(), orjson.dumps(text)) for facts, text in rows
    )


def merge_dropped(folder: Location, receipts: Sequence[Receipt], target: Location) -> None:
    own = unit_files(receipts)

    @cache
    def units_of(dataset: str | None) -> list[UnitFiles]:
        return StoredOrigins(location(dataset)).units if dataset else own

    def finished(staged: bytes, unit: int) -> bytes:
        facts, _, text = staged.rstrip(b"\n").partition(b"\t")
        reason, file, line, details = json.loads(facts)
        if "copy_of" in details:
            dataset, its_unit, *origin = details["copy_of"]
            original = units_of(dataset)[its_unit].locate(*origin)
            details["copy_of"] = {"dataset": dataset, **original} if dataset else original
        start = _to_json({"reason": reason, **own[unit].locate(file, line), **details})
        return b'%s, "text": %s}\n' % (start[:-1].encode(errors="backslashreplace"), text)

    with create_file(target) as merged:
        for receipt in receipts:
            if receipt.dropped_file:
                with open_file(folder / receipt.dropped_file) as lines:
                    for staged in lines:
                        merged.write(finished(staged, receipt.unit))
