import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.corpora import HOSTILE, json_lines, write
from tests.judges import read_with_tensorflow
from tests.loading import column


def test_it_prints_the_summary_and_the_text(build, command, tmp_path):
    source = write(tmp_path / "in.jsonl", json_lines(["The night market，夜市。", "Linuxer 2024"]))
    built = build("gpt", "--sequence_length", 32, input=source)
    lines = command("inspect", built.dataset()).stdout.splitlines()
    assert lines[1:4] == built.stdout.splitlines()[1:4]
    assert lines[-3:] == [
        "record 0 in corpus-00000-of-00001.tfrecord",
        "[CLS]the night market，夜市。[SEP]linuxer 2024[SEP] + 18 padding",
        "from in.jsonl:1, in.jsonl:2",
    ]


def test_masked_words_are_marked_and_coloured_only_on_request(data, command):
    folder = data("roberta").path
    plain, coloured = (command("inspect", folder, *f).stdout for f in ([], ["--color", "always"]))
    assert re.search(r"⟦\w+→(\[MASK\])+⟧", plain)
    assert re.search("⟦\x1b\\[1;33m\\w+\x1b\\[0m→", coloured)
    assert re.sub("\x1b.*?m", "", coloured) == plain


def test_json_has_the_manifest_and_the_stored_records_across_shards(data, command):
    dataset = data("roberta", "--dupe_factor", 2, "--compression", "gzip")
    start = dataset.manifest["shards"][0]["records"] - 1
    flags = ["--json", "--start", start, "--records", 2]
    document = json.loads(command("inspect", dataset.path, *flags).stdout)
    assert document["manifest"] == dataset.manifest
    assert len({each["shard"] for each in document["records"]}) == 2
    for name in "token_ids", "mask_ids":
        stored = read_with_tensorflow(dataset.files(), name)[start : start + 2]
        assert [each["features"][name] for each in document["records"]] == stored.tolist()


def test_dynamic_masks_are_those_of_the_first_epoch(data, command):
    dataset = data("roberta", "--masking", "dynamic")
    records = json.loads(command("inspect", dataset.path, "--json").stdout)["records"]
    labels = column(dataset.to_numpy(shuffle=False), "labels")[:3]
    masked = [[each != 0 for each in record["features"]["mask_ids"]] for record in records]
    assert masked == (labels != -100).tolist()


def test_corpus_text_cannot_drive_the_terminal(hostile, command):
    text, as_json = (command("inspect", hostile, *flags).stdout for flags in ([], ["--json"]))
    assert (text + as_json).replace("\n", "").isprintable()
    assert HOSTILE in json.loads(as_json)["records"][0]["text"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--start 99999", "--start must be below"),
        ("--records -1", "--records must be from 0"),
        ("--split validation", "no split 'validation'"),
        ("--workers 2", "unrecognized arguments"),
    ],
)
def test_wrong_flags_are_refused(data, command, flags, message):
    assert message in command("inspect", data("gpt").path, *flags.split()).refusal()


def test_a_changed_tokenizer_is_refused(data, command, tmp_path):
    folder = shutil.copytree(data("gpt").path, tmp_path / "copy")
    write(folder / "tokenizer.json", "{}")
    assert "changed since the dataset was built" in command("inspect", folder).refusal()


def test_it_imports_neither_beam_nor_the_compiler(data):
    code = "import sys; from pipeline import cli; cli.run(sys.argv[1:]); print(*sys.modules)"
    arguments = [sys.executable, "-c", code, "inspect", data("roberta").path]
    words = subprocess.check_output(arguments, text=True).split()
    assert "pipeline.viewing.inspect" in words
    assert not {"apache_beam", "numba", "tensorflow"} & set(words)


def test_it_imports_neither_beam_nor_numba_even_to_draw_masks(data):
    folder = data("roberta", "--masking", "dynamic").path
    command = [sys.executable, "-X", "importtime", "-c", "from pipeline.cli import main; main()"]
    result = subprocess.run([*command, "inspect", folder], capture_output=True, text=True)
    assert "⟦" in result.stdout
    assert not re.search("apache_beam|numba", result.stderr)
