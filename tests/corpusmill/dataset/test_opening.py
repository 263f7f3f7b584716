import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer

import corpusmill
from corpusmill.dataset.manifest import read_manifest
from corpusmill.shards.tfrecord import frame
from corpusmill.shards.tfrecord.examples import encode_examples
from tests.chats import shown
from tests.corpora import VOCABULARY, write
from tests.decoders import ids_of_each, saved, small_bpe
from tests.judges import library_ids, text_ids
from tests.outputs import digests, manifest_of

SHARD = "corpus-00000-of-00001.tfrecord"
# Built by earlier releases from this input. Never rebuild them.
FORMAT_1 = Path(__file__).with_name("format_1")
FORMAT_1_DYNAMIC = FORMAT_1.with_name("format_1_dynamic")
FORMAT_1_TASKS = FORMAT_1.with_name("format_1_tasks")
FORMAT_1_RECORDS = FORMAT_1.with_name("format_1_records")
FORMAT_1_BPE = FORMAT_1.with_name("format_1_bpe")
FORMAT_2 = FORMAT_1.with_name("format_2")
FORMAT_2_SHARDS = FORMAT_1.with_name("format_2_shards")
FORMAT_3 = FORMAT_1.with_name("format_3")
FORMAT_1_INPUT = FORMAT_1.with_suffix(".jsonl")


@pytest.fixture
def folder(build):
    return build("gpt", "--sequence_length", 64).dataset()


def edit_manifest(folder, change):
    manifest = manifest_of(folder)
    change(manifest)
    write(folder / "manifest.json", json.dumps(manifest))


@pytest.mark.parametrize(("stored", "passes"), [(FORMAT_1, 2), (FORMAT_1_DYNAMIC, 1)])
def test_a_dataset_of_format_1_opens_whole(command, stored, passes):
    assert command("verify", stored).status == 0
    ((x, _),) = corpusmill.open(stored).to_tf().as_numpy_iterator()
    texts = [json.loads(line)["text"] for line in FORMAT_1_INPUT.read_bytes().splitlines()]
    library = Tokenizer.from_file(str(stored / "tokenizer.json"))
    assert sorted(text_ids(x["token_ids"])) == sorted(library_ids(texts, library) * passes)
    assert x["is_masked"].any(axis=1).all()


@pytest.mark.parametrize(
    ("stored", "flag"), [(FORMAT_1, "--dupe_factor=2"), (FORMAT_1_DYNAMIC, "--masking=dynamic")]
)
def test_the_same_command_still_gives_the_bytes_of_format_1(build, stored, flag):
    paths = {"input": FORMAT_1_INPUT, "vocab": stored / "vocab.txt"}
    outcome = build("roberta", flag, "--sequence_length", 64, **paths)
    assert digests(outcome.dataset(), "*.tfrecord") == digests(stored, "*.tfrecord")


@pytest.mark.parametrize(
    ("task", "flags", "arguments", "pick", "expected"),
    [
        ("dialogue", [], {}, lambda batch: batch["labels"][0].shape, (1, 4)),
        (
            "classify",
            ["--sequence_length", 6],
            {},
            lambda batch: (batch["labels"].tolist(), batch["attention_mask"].sum(1).tolist()),
            ([0, 1, -1], [6, 6, 3]),
        ),
        ("windows", [], {"num_steps": 3, "offset": 0}, lambda xy: xy[1][0].tolist(), [5, 6, 7]),
    ],
)
def test_the_other_tasks_datasets_open_and_are_built_the_same(
    build, command, task, flags, arguments, pick, expected
):
    stored, (source,) = FORMAT_1_TASKS / task, FORMAT_1_TASKS.glob(f"{task}.*")
    assert command("verify", stored).status == 0
    assert (
        pick(next(iter(corpusmill.open(stored).to_numpy(shuffle=False, **arguments)))) == expected
    )
    outcome = build(task, *flags, input=source, vocab=stored)
    assert digests(outcome.dataset(), "*.tfrecord") == digests(stored, "*.tfrecord")


@pytest.mark.parametrize(
    ("kind", "flags", "extra"),
    [
        ("dense", "--packing dense --mask_unit ngram --normalize --dedup near", "position_ids"),
        ("bert", "--record_format bert --pairs sop", "next_sentence_label"),
    ],
)
def test_the_other_kinds_of_record_open_whole_and_are_built_the_same(
    build, command, kind, flags, extra
):
    stored = FORMAT_1_RECORDS / kind
    assert command("verify", stored).status == 0
    (batch,) = corpusmill.open(stored).to_numpy()
    assert extra in batch
    originals = np.where(batch["labels"] == -100, batch["input_ids"], batch["labels"])
    assert len(text_ids(originals)) == manifest_of(stored)["counts"]["tokens"]
    flags = [*flags.split(), "--dupe_factor=1", "--sequence_length=64"]
    outcome = build("roberta", *flags, input=FORMAT_1_INPUT, vocab=stored / "vocab.txt")
    assert digests(outcome.dataset(), "*.tfrecord") == digests(stored, "*.tfrecord")


@pytest.mark.parametrize(
    ("stored", "flags", "version"),
    [(FORMAT_1_BPE, "--framing record", 1), (FORMAT_2, "--packing dense", 2)],
)
def test_a_decoders_dataset_opens_whole_and_is_built_the_same(
    build, command, stored, flags, version
):
    assert command("verify", stored).status == 0
    (batch,) = corpusmill.open(stored).to_numpy(article_mask=False)
    assert "token_type_ids" not in batch
    texts = [json.loads(line)["text"] for line in FORMAT_1_INPUT.read_bytes().splitlines()]
    articles = ids_of_each(Tokenizer.from_file(str(stored / "tokenizer.json")), texts)
    ids = batch["input_ids"][batch["attention_mask"] == 1]
    assert sorted(ids[ids != 0]) == sorted(each for article in articles for each in article)
    assert (ids == 0).sum() == manifest_of(stored)["counts"]["special_tokens"]

    outcome = build(
        "gpt", *flags.split(), "--sequence_length=64", input=FORMAT_1_INPUT, vocab=stored
    )
    assert digests(outcome.dataset(), "*.tfrecord") == digests(stored, "*.tfrecord")
    assert manifest_of(outcome.output)["format_version"] == version


@pytest.mark.parametrize(
    ("name", "job"),
    [
        ("parquet", "roberta --output_format parquet --sequence_length 64 --dupe_factor 1"),
        ("megatron", "gpt --output_format megatron"),
        ("text", "text --dedup near"),
    ],
)
def test_the_other_formats_open_with_their_origins_and_are_built_the_same(
    build, command, name, job
):
    stored, vocab = FORMAT_2_SHARDS / name, name != "text" and FORMAT_1 / "vocab.txt"
    assert command("verify", stored).status == 0
    assert "from format_1.jsonl:" in command("inspect", stored).stdout
    folder = build(*job.split(), input=FORMAT_1_INPUT, vocab=vocab).dataset()
    assert digests(folder, "[cdor]*") == digests(stored, "[cdor]*")


def test_a_chat_dataset_opens_whole_and_is_built_the_same(build, command):
    assert command("verify", FORMAT_3).status == 0
    assert shown(FORMAT_3) == [
        "<|start|>user\n渡船几点开？<|stop|>\n<|start|>assistant\n⟦八点。<|stop|>⟧\n"
        "<|start|>user\n多谢<|stop|>\n<|start|>assistant\n⟦不客气<|stop|>⟧",
        "<|start|>user\n译\nferry<|stop|>\n<|start|>assistant\n⟦渡船<|stop|>⟧",
    ]
    paths = {"input": FORMAT_3.with_suffix(".jsonl"), "vocab": FORMAT_3}
    folder = build("chat", "--sequence_length", 96, **paths).dataset()
    assert digests(folder, "*.tfrecord") == digests(FORMAT_3, "*.tfrecord")
    assert manifest_of(folder)["format_version"] == 3


def test_stored_signatures_are_deduplicated_against(build):
    flags = ["--dedup", "near", "--dedup_against", FORMAT_2_SHARDS / "text"]
    assert "in_earlier_dataset). Loosen" in build("gpt", *flags, input=FORMAT_1_INPUT).refusal()


def test_one_list_has_every_file_beside_the_shards(folder):
    manifest = manifest_of(folder)
    listed = {each["name"] for each in (*manifest["files"], *manifest["shards"])}
    assert listed == {path.name for path in folder.iterdir()} - {"manifest.json"}


def test_changing_the_manifests_dict_changes_nothing_in_the_dataset(folder):
    manifest = read_manifest(folder)
    manifest.to_dict()["tokenizer"]["special_ids"].clear()
    assert manifest.to_dict() == manifest_of(folder)


def test_opening_imports_neither_beam_nor_a_framework():
    code = f"import sys, corpusmill; corpusmill.open({str(FORMAT_1)!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"apache_beam", "numba", "tensorflow"} & set(modules)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "manifest.json").unlink(), "no manifest.json"),
        (lambda f: write(f / "manifest.json", "{"), "damaged"),
        (lambda f: edit_manifest(f, lambda m: m.update(format_version=4)), "is 4.*Upgrade"),
        (lambda f: edit_manifest(f, lambda m: m["shards"][0].update(name="../x")), "lists '../x'"),
        (lambda f: (f / SHARD).unlink(), f"{SHARD} is missing"),
        (lambda f: write(f / SHARD, b"short"), "incomplete"),
    ],
)
def test_open_refuses_what_is_not_a_whole_dataset_and_says_why(folder, damage, message):
    damage(folder)
    with pytest.raises(corpusmill.DatasetError, match=message):
        corpusmill.open(folder)


def test_a_missing_split_is_explained(folder):
    with pytest.raises(corpusmill.UsageError, match=r"\(found: train\).*--validation_fraction"):
        corpusmill.open(folder).files("validation")


def shard_of(value, length):
    return frame(encode_examples({"token_ids": np.full((1, length), value, np.int32)}))


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (SHARD, None, "missing"),
        (SHARD, lambda data: data[:-3], "is cut short"),
        (SHARD, lambda data: data[:40] + b"\xff" + data[41:], "record 1 fails its CRC"),
        (SHARD, lambda data: data + data, "records, not"),
        (SHARD, lambda data: shard_of(1, 63) + data, "record 1 lacks the features"),
        (SHARD, lambda data: shard_of(len(VOCABULARY), 64) + data, "outside the vocabulary"),
        ("vocab.txt", lambda data: data[::-1], "SHA-256"),
        ("tokenizer_config.json", None, "missing"),
        ("corpus-00007-of-00009.tfrecord", lambda _: b"", "not in the manifest"),
    ],
)
def test_verify_names_what_is_missing_or_damaged(command, folder, name, damage, message):
    assert "all intact" in command("verify", folder).stdout
    path = folder / name
    path.touch()
    write(path, damage(path.read_bytes())) if damage else path.unlink()
    outcome = command("verify", folder)
    assert "1 of its files" in outcome.refusal()
    assert outcome.stdout.startswith(f"{path}: ")
    assert message in outcome.stdout


def test_verify_reads_gzip_shards_to_the_end(command, build):
    folder = build("roberta", "--compression", "gzip").dataset()
    assert command("verify", folder).status == 0
    shard = next(folder.glob("*.gz"))
    write(shard, shard.read_bytes()[:-5])
    assert f"{shard}: unreadable" in command("verify", folder).stdout


@pytest.mark.parametrize("is_stored", [True, False])
def test_robertas_positions_start_at_2_even_if_its_manifest_is_too_old_to_say(
    build, tmp_path, is_stored
):
    vocab = saved(tmp_path / "vocab", small_bpe("<s>", "<pad>", "</s>", "<unk>", "<mask>"))
    folder = build("roberta", "--packing", "dense", "--dupe_factor", 1, vocab=vocab).dataset()
    assert manifest_of(folder)["tokenizer"]["first_position"] == 2
    if not is_stored:
        edit_manifest(folder, lambda manifest: manifest["tokenizer"].pop("first_position"))
    assert next(iter(corpusmill.open(folder).to_numpy()))["position_ids"].min() == 2
