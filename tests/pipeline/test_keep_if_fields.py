"""Where --keep_if finds a field, and what it says of one that it cannot read."""

import json
from datetime import datetime

import pyarrow
import pyarrow.parquet
import pytest

from tests.corpora import as_json_lines, write


@pytest.fixture
def kept(build):
    def run(source, *conditions):
        flags = [word for each in conditions for word in ("--keep_if", each)]
        folder = build("text", *flags, "--overwrite", input=source, vocab=None).dataset()
        return "".join(json.loads(line)["text"] for line in next(folder.glob("corpus*")).open("rb"))

    return run


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
@pytest.mark.parametrize(
    "condition", ["lang.0 == 'zh'", "p.1 >= 0.9", "signals.ppl.0.2 < 99", "meta.url == 'a'"]
)
def test_it_reaches_into_lists_and_strings_of_json(kept, tmp_path, suffix, condition):
    rows = [
        {"text": text, "lang": [lang, "en"], "p": [0.0, p], "meta": str({"url": url})}
        | {"signals": json.dumps({"ppl": [[0, 9, ppl]]})}
        for text, lang, p, ppl, url in [("甲", "zh", 0.9, 50, "a"), ("乙", "ja", 0.8, 500, "b")]
    ]
    source = write(tmp_path / f"a.{suffix}", as_json_lines(rows))
    if suffix == "parquet":
        table = pyarrow.Table.from_pylist(rows)
        narrow = table["p"].cast(pyarrow.list_(pyarrow.float32()))
        pyarrow.parquet.write_table(table.set_column(2, "p", narrow), source)
    assert kept(source, condition) == "甲"


def test_it_sees_the_columns_of_partition_folders_unless_a_row_has_its_own(kept, tmp_path):
    write(tmp_path / "in/lang=zh/day=2024-03-01%2009%3A30/a.txt", "甲\n")
    write(tmp_path / "in/lang=zh/day=2024-02-01/a.csv", "text\n乙\n")
    write(
        tmp_path / "in/lang=ja/day=2024-04-01/a.jsonl", '{"text":"丙"}\n{"text":"丁","lang":"zh"}'
    )
    write(tmp_path / "in/lang=__HIVE_DEFAULT_PARTITION__/day=2024-04-01/a.txt", "戊\n")
    assert kept(tmp_path / "in", "lang != 'ja'", "day > '2024-03-01 09:00'") == "丁甲"


def test_parquets_timestamps_compare_as_times(kept, tmp_path):
    times = pyarrow.array(
        [datetime(2024, 3, 1, hour) for hour in (8, 9, 10)], pyarrow.timestamp("ns")
    )
    source = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.table({"text": [*"甲乙丙"], "at": times}), source)
    assert kept(source, "at >= '2024-03-01 09:00:00'", "at < '2024/3/1 9:30'") == "乙"


def test_each_file_has_its_own_order_of_day_and_month_and_a_doubt_stops_the_build(
    kept, build, tmp_path
):
    write(tmp_path / "in/a.csv", "text,day\n甲,02/04/2024\n乙,31/01/2024\n")
    write(tmp_path / "in/b.csv", "text,day\n丙,02/04/2024\n丁,12/31/2024\n")
    assert kept(tmp_path / "in", "day >= '2024-03-01'") == "甲丁"
    doubtful = write(tmp_path / "c.csv", "text,day\n甲,05/06/2024\n乙,02/04/2024\n")
    flags = ["--keep_if", "day >= '2024-03-01'", "--overwrite"]
    refusal = build("text", *flags, input=doubtful, vocab=None).refusal()
    assert (
        f"{doubtful}:3: day is '02/04/2024', which may have the day first or the month" in refusal
    )
