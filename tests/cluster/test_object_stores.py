import gzip
import io
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

import corpusmill
from corpusmill.dataset.names import is_dataset_file
from corpusmill.reading.files import find_files
from corpusmill.reading.input_file import OwnOutput
from corpusmill.storage import location
from tests.cluster.stores import Prefix
from tests.corpora import SAMPLE, SAMPLE_TEXTS, json_lines, made_up_articles, write
from tests.loading import listed
from tests.outputs import digests

pytestmark = pytest.mark.cluster


@pytest.fixture
def mixed_input(tmp_path):
    """One file that is cut between units, and small ones of other kinds."""
    folder, table = tmp_path / "in", io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": SAMPLE_TEXTS}), table)
    write(folder / "大 [1].jsonl", json_lines(made_up_articles(14_000)))
    write(folder / "b/c.jsonl.gz", gzip.compress(json_lines(SAMPLE_TEXTS).encode()))
    write(folder / "b.parquet", table.getvalue())
    write(folder / "b/d.csv", "\ufefftitle\r\ntext\r\n甲\r\n")
    for name in "_SUCCESS", ".hidden", "empty":
        write(folder / name, "")
    return folder


def test_a_recipe_in_a_store_is_run_opened_and_verified_there(store, kitchen, command):
    assert kitchen.run(dedup="exact", weights={"wiki": 1, "n*": 1}).status == 0
    built = kitchen.output.rename(kitchen.folder.with_name("built"))
    url = store.upload(kitchen.folder, "recipe")
    assert "records" in command("run", f"{url}/recipe.yaml", "--dry_run").stdout
    assert command("run", f"{url}/recipe.yaml").stdout.count("it is new") == 3
    assert command("run", f"{url}/recipe.yaml").stdout.count("up to date") == 3
    assert "a mixture of 3, all intact" in command("verify", f"{url}/out").stdout
    there, here = corpusmill.open(f"{url}/out"), corpusmill.open(built)
    assert listed(there.to_numpy()) == listed(here.to_numpy())


def test_the_other_formats_are_written_to_a_store_and_read_there(store, build, command, vocab):
    def same_in_store(name, task, *flags, inputs):
        flags = [*flags, "--workers", 1, *(["--vocab", vocab] if task != "text" else [])]
        folder, url = (
            build(task, *flags, input=inputs[0], output=name, vocab=None),
            f"{store.url}/{name}",
        )
        assert command("build", task, *flags, "--input", inputs[1], "--output", url).status == 0
        assert store.digests(name) == digests(folder.dataset())
        assert "all intact" in command("verify", url).stdout
        here, there = (command("inspect", each, "--json").stdout for each in (folder.output, url))
        assert here == there
        return folder.output, url

    sample = SAMPLE, store.write(SAMPLE.name, SAMPLE.read_bytes())
    clean = same_in_store("clean", "text", "--output_format", "parquet", inputs=sample)
    same_in_store("megatron", "gpt", "--output_format", "megatron", inputs=clean)
    _, url = same_in_store("parquet", "gpt", "--output_format", "parquet", inputs=clean)
    assert sum(len(batch["input_ids"]) for batch in corpusmill.open(url).to_numpy()) == 4


def test_a_dataset_in_a_store_is_deduplicated_against(store, build, build_to, tmp_path):
    new = write(tmp_path / "new", json_lines([*SAMPLE_TEXTS[:5], "渡船", "渡船"]))
    flags = ["gpt", "--dedup", "near", "--workers", 1]
    old = build(*flags, output="old").dataset()
    local = build(*flags, "--dedup_against", old, input=new)
    assert "5 in_earlier_dataset, 1 near_duplicate" in local.stdout
    against, source = store.upload(old, "old"), store.write("new", new.read_bytes())
    build_to(f"{store.url}/out", *flags, "--dedup_against", against, input=source).dataset()
    assert store.digests("out") == digests(local.dataset())


@pytest.mark.parametrize("flags", [[], ["--shuffle", "global", "--compression", "gzip"]])
def test_a_store_gets_the_bytes_of_a_folder(
    store, build, build_to, command, mixed_input, vocab, flags
):
    words = write(mixed_input.with_name("words.txt"), "渡船六点\n")
    flags = ["--dupe_factor", 2, "--workers", 1, *flags]
    folder = build("roberta", *flags, "--user_dict", words, input=mixed_input).dataset()
    output = f"{store.url}/out [1]*"
    build_to(
        output,
        "roberta",
        *flags,
        *("--user_dict", store.write("words.txt", words.read_bytes())),
        input=store.upload(mixed_input, "in"),
        vocab=store.write("vocab.txt", vocab.read_bytes()),
    ).dataset()
    assert store.digests("out [1]*") == digests(folder)
    assert "all intact" in command("verify", output).stdout
    assert (
        command("inspect", output, "--json").stdout == command("inspect", folder, "--json").stdout
    )
    assert [command("report", output).status for _ in range(2)] == [0, 0]
    for shuffle in False, True:
        ours, local = (
            [x["Input-Token"] for x, _ in corpusmill.open(path).to_tf(999, shuffle=shuffle)]
            for path in (output, folder)
        )
        assert np.array_equal(np.vstack(ours), np.vstack(local))


@pytest.mark.parametrize(
    ("pattern", "output"),
    [
        *[(name, None) for name in ("in", "in/", "in/*", "in/**", "in/**/*.jsonl", "i?", "in/.*")],
        *[("in/[a].jsonl", None), ("in/.hidden", None), ("in/sub/*", None), ("*", None)],
        *[(name, output) for name in ("in", "in/*") for output in ("in", "in/out")],
    ],
)
def test_prefixes_and_globs_name_what_they_would_in_a_folder(store, tmp_path, pattern, output):
    names = ["in/a.jsonl", "in/[a].jsonl", "in/sub/c.jsonl", "in/sub.x", "in/.hidden", "in/.git/x"]
    for name in *names, "in/_SUCCESS", "in/manifest.json", "in/out/vocab.txt", "inner/z":
        write(tmp_path / name, "x")
    root = store.upload(tmp_path, "root")

    def found(root):
        own = output and OwnOutput(location(f"{root}/{output}"), is_dataset_file)
        files, _ = find_files([f"{root}/{pattern}"], own)
        return [file.path.removeprefix(str(root)) for file in files]

    assert found(root) == found(tmp_path)


def test_overwrite_replaces_our_objects_and_no_others(store, build, build_to):
    output = f"{store.url}/out"
    build_to(output, "roberta").dataset()
    store.write("out/notes.txt", "mine")
    assert "Pass --overwrite" in build_to(output).refusal()
    build_to(output, "gpt", "--overwrite").dataset()
    stored = store.digests("out")
    assert stored.pop("notes.txt")
    assert stored == digests(build().dataset())


def test_open_and_verify_name_a_damaged_object(store, build_to, command):
    output = f"{store.url}/out"
    with pytest.raises(corpusmill.DatasetError, match="no such folder"):
        corpusmill.open(output)
    build_to(output).dataset()
    (shard,) = corpusmill.open(output).files()
    store.filesystem.pipe_file(shard, store.filesystem.cat_file(shard)[:-1])
    assert f"{shard}: record" in command("verify", output).stdout
    with pytest.raises(corpusmill.DatasetError, match="incomplete"):
        corpusmill.open(output)


def test_rejects_name_the_object_and_a_higher_limit_resumes(store, build_to):
    source, output = store.write("a", json_lines(SAMPLE_TEXTS) + "{\n"), f"{store.url}/out"
    assert f"The first: {source}:21: " in build_to(output, input=source).refusal()
    again = build_to(output, "gpt", "--max_rejected", 0.5, input=source)
    assert (again.status, again.stderr) == (0, "Resuming: 1 of 1 units are done.\n")
    assert corpusmill.open(output).manifest["rejects"] == {"not_json": 1}


def test_an_object_that_gcs_unpacks_as_it_serves_it_is_refused(gs, build):
    store, text = Prefix(gs, "gs"), json_lines(SAMPLE_TEXTS).encode()
    encoded = {"fixed_key_metadata": {"content_encoding": "gzip"}}
    url = store.write("in/a.jsonl", gzip.compress(text), **encoded)
    assert gs.size(url) < len(text) == len(gs.cat_file(url))
    for name in url, f"{store.url}/in", f"{store.url}/in/*":
        assert f"{url}: it has Content-Encoding: gzip" in build(input=name).refusal()


def test_s3_serves_such_an_object_as_it_is_stored(s3, build):
    packed = gzip.compress(SAMPLE.read_bytes())
    url = Prefix(s3, "s3").write("a.jsonl.gz", packed, ContentEncoding="gzip")
    ours, plain = build(input=url).dataset(), build(output="plain").dataset()
    assert digests(ours, "*.tfrecord") == digests(plain, "*.tfrecord")


@pytest.mark.parametrize(
    ("flag", "url", "environment", "message"),
    [
        ("--input", "s3://bucket/gone/*", {}, "no such object"),
        ("--vocab", "s3://bucket/gone.txt", {}, "No such file"),
        (
            "--output",
            "s3://bucket/x",
            {"AWS_ACCESS_KEY_ID": "reader"},
            "cannot write (Access Denied",
        ),
        ("--input", "s3://bucket/ready", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "credentials"),
        ("--output", "s3://bucket/x", {"AWS_SECRET_ACCESS_KEY": "wrong"}, "access to it"),
    ],
)
def test_a_wrong_url_or_key_is_one_line(s3, vocab, tmp_path, flag, url, environment, message):
    paths = {"--input": SAMPLE, "--vocab": vocab, "--output": tmp_path, flag: url}
    program = Path(sys.executable).with_name("corpusmill")
    result = subprocess.run(
        [program, "build", "gpt", *itertools.chain(*paths.items())],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    (line,) = result.stderr.splitlines()
    assert result.returncode
    assert url in line
    assert message in line


@pytest.mark.parametrize("store", ["gs"], indirect=True)
def test_no_flags_are_printed_for_a_store_that_megatron_cannot_read(store, build_to):
    stdout = build_to(f"{store.url}/out", "gpt", "--output_format", "megatron").stdout
    assert "cannot read gs://. Copy the folder" in stdout
    assert "data-path" not in stdout
