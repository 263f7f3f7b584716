import gzip
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest

import corpusmill
from corpusmill.reading import units
from tests.corpora import FRAGMENTS, HOSTILE, SAMPLE_TEXTS, as_json_lines, json_lines, write
from tests.outputs import digests, manifest_of

TEXTS = [*SAMPLE_TEXTS, HOSTILE, " 两头的空白\r\n\u2028\x00 ", "".join(FRAGMENTS)]
FORMATS = [[], ["--compression", "gzip"], ["--output_format", "parquet"]]


@pytest.fixture
def text(build, monkeypatch):
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 3)
    return lambda *flags, **paths: build("text", *flags, vocab=None, **paths)


def rows_of(folder, split="train"):
    rows = []
    for path in corpusmill.open(folder).files(split):
        if path.endswith(".parquet"):
            rows += pyarrow.parquet.read_table(path).to_pylist()
        else:
            with (gzip.open if path.endswith(".gz") else open)(path, "rb") as file:
                rows += map(json.loads, file)
    return rows


@pytest.mark.parametrize("flags", FORMATS)
def test_the_texts_come_back_exactly_and_in_order(text, command, tmp_path, flags):
    write(tmp_path / "in/a", json_lines(TEXTS[:9]))
    write(tmp_path / "in/b", json_lines(["", *TEXTS[9:]]))
    outcome = text(*flags, "--num_shards", 2, input=tmp_path / "in")
    folder = outcome.dataset()
    assert rows_of(folder) == [{"text": each} for each in TEXTS]
    assert ("23 used + 1 empty" in outcome.stdout, "tokens" in outcome.stdout) == (True, False)
    assert manifest_of(folder)["format_version"] == 2
    shown = command("inspect", folder, "--start", 20, "--records", 1).stdout
    assert ("from b:13" in shown, "alert(1)" in shown, "\x1b" in shown) == (True, True, False)
    assert command("verify", folder).status == command("report", folder).status == 0
    assert "<script" not in (folder / "report.html").read_text("utf-8")
    with pytest.raises(corpusmill.UsageError, match="Pass it as --input"):
        corpusmill.open(folder).to_numpy()


@pytest.mark.parametrize("flags", FORMATS[::2])
def test_fields_come_along_even_if_only_a_later_shard_has_them(text, tmp_path, flags):
    first = [{"text": "甲", "id": 2**62 + 1, "x": 0}, {"text": "丢", "id": 1}]
    second = [{"text": "乙", "id": 3, "m": {"url": "u", "n": 1}, "tags": [{"b": 1.5, "a": "c"}]}]
    write(tmp_path / "in/a", as_json_lines(first))
    write(tmp_path / "in/b", as_json_lines(second))
    flags = [*flags, "--keep_fields", "id, m.url,tags", "--keep_if", "id > 1", "--num_shards", 2]
    assert rows_of(text(*flags, input=tmp_path / "in").dataset()) == [
        {"text": "甲", "id": 2**62 + 1, "m": {"url": None}, "tags": None},
        {"text": "乙", "id": 3, "m": {"url": "u"}, "tags": [{"b": 1.5, "a": "c"}]},
    ]
    schemas = map(pyarrow.parquet.read_schema, tmp_path.glob("out/*.parquet"))
    assert len({*map(str, schemas)}) <= 1


def test_whole_numbers_stay_whole_however_the_line_is_parsed(text, tmp_path):
    rests = f"{10**30}", '7, "x": NaN', f'{-(10**30 + 1)}, "x": 1e3'
    lines = [f'{{"text": "甲", "id": {rest}}}' for rest in rests]
    folder = text("--keep_fields", "id", input=write(tmp_path / "a", "\n".join(lines))).dataset()
    assert [repr(row["id"]) for row in rows_of(folder)] == [str(10**30), "7", str(-(10**30 + 1))]


@pytest.mark.slow
def test_parquets_own_types_stay_in_parquet_and_are_strings_in_json(text, tmp_path):
    row = {"text": "甲", "day": date(2024, 3, 1), "at": datetime(2024, 3, 1, 6, tzinfo=UTC)}
    row |= {"price": Decimal("1.50"), "ok": True}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), source := tmp_path / "a.parquet")
    flags = ["--keep_fields", "day,at,price,ok"]
    assert rows_of(text(*flags, *FORMATS[2], input=source, output="p").dataset()) == [row]
    strings = {"day": "2024-03-01", "at": "2024-03-01T06:00:00+00:00", "price": "1.50"}
    assert rows_of(text(*flags, input=source).dataset()) == [row | strings]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ids", "flags", "message"),
    [
        ([1, "a"], ["id", *FORMATS[2]], "no one Parquet column can hold"),
        ([1, 2, 3, "a"], ["id", *FORMATS[2]], "no one Parquet column can hold"),
        ([1], ["url"], 'no row has the field "url" (found: text, id)'),
    ],
)
def test_a_field_that_cannot_be_kept_is_refused(text, tmp_path, ids, flags, message):
    source = write(tmp_path / "a", as_json_lines({"text": "甲", "id": each} for each in ids))
    assert message in text("--keep_fields", *flags, input=source).refusal()


@pytest.mark.slow
@pytest.mark.parametrize("flags", FORMATS)
def test_cleaning_once_and_then_tokenizing_gives_the_shards_of_one_job(
    text, build, command, tmp_path, flags
):
    source = write(tmp_path / "a", json_lines([*SAMPLE_TEXTS, "短", *SAMPLE_TEXTS]) + "{\n")
    cleaning = [
        "--min_chars",
        5,
        "--dedup",
        "near",
        "--script",
        "simplified",
        "--max_rejected",
        0.1,
    ]
    clean = text(*cleaning, *flags, "--save_dropped", input=source, output="clean").dataset()
    command("report", clean)
    direct = digests(build("gpt", *cleaning, input=source, output="direct").dataset(), "corpus*")
    later = build("gpt", input=clean)
    assert (digests(later.dataset(), "corpus*"), later.stderr) == (direct, "")
    named = build(
        "gpt", "--input", *clean.glob("[!.]*"), input=clean / "manifest.json", output="all"
    )
    assert digests(named.dataset(), "corpus*") == direct
    next(clean.glob("corpus*")).unlink()
    assert "Copy the folder again" in build("gpt", input=clean, output="none").refusal()


@pytest.mark.slow
def test_a_later_build_leaves_the_validation_split_out_and_the_logs_too(text, build):
    clean = text("--validation_fraction", 0.3, "--min_chars", 80, "--save_dropped").dataset()
    train, held = rows_of(clean), rows_of(clean, "validation")
    assert sorted(row["text"] for row in train + held) == sorted(
        each for each in SAMPLE_TEXTS if len("".join(each.split())) >= 80
    )
    outcome = build("gpt", input=clean, output="later")
    assert f"{len(train)} read" in outcome.stdout
    assert "its validation split is left out" in outcome.stderr
    assert f"{len(train)} read" in build("gpt", input=clean / "*.jsonl", output="o").stdout
