"""Dialogue, classification and windows, beside the scripts that users run today."""

import json
import pickle
import random
import runpy
from contextlib import chdir
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

import corpusmill
from benchmarks.references import PADDLE, definitions, dialogue_tokenizer
from tests.corpora import SHARED, as_json_lines, write
from tests.judges import lists_by_tensorflow
from tests.outputs import manifest_of

pytestmark = [pytest.mark.real_data, pytest.mark.filterwarnings("ignore:invalid escape")]

DATA, REFERENCE = SHARED / "data", SHARED / "reference"
VOCAB, NOVEL = DATA / "vocab.txt", DATA / "novel/hongloumeng.gbk.txt"


@pytest.fixture(scope="module")
def dialogue_script():
    return definitions(REFERENCE / "dialogue.py", paddle=PADDLE)


@pytest.fixture(scope="module")
def novel_script():
    unused = dict.fromkeys(["F", "nn", "d2l", "DataLoader"])
    torch = SimpleNamespace(tensor=list)
    return definitions(REFERENCE / "novel.py", torch=torch, Dataset=object, **unused)


def lines_of(*paths):
    return [line for path in paths for line in path.read_text("utf-8").splitlines()]


def test_rounds_are_paddlenlps(build, tmp_path):
    dialogues = [*map(json.loads, lines_of(*sorted((DATA / "dialogue").iterdir())))]
    # Also as growing histories, and as one utterance, both of which pass 512 tokens.
    dialogues += [[one[:n] * 2 for n in range(0, 32, 2)] for one in dialogues[::9]]
    dialogues += [["".join(one) * 2, ""] for one in dialogues[:9]]
    source = write(tmp_path / "in.jsonl", as_json_lines(dialogues))
    folder = build("dialogue", input=source, vocab=VOCAB).dataset()
    theirs = dialogue_tokenizer(Tokenizer.from_file(str(folder / "tokenizer.json")))
    encoded = [[theirs.dialogue_encode(each) for each in one[:16]] for one in dialogues]
    for name in "input_ids", "token_type_ids", "position_ids":
        expected = [[n for each in one for n in each[name]] for one in encoded]
        assert lists_by_tensorflow(folder.glob("*.tfrecord"), name) == expected
    assert manifest_of(folder)["counts"]["tokens_truncated"]


def test_a_batch_is_the_scripts_for_the_same_dialogues(build, dialogue_script, monkeypatch):
    folder = build("dialogue", "--max_rounds", 8, input=DATA / "dialogue", vocab=VOCAB).dataset()
    ours = next(iter(corpusmill.open(folder).to_numpy(shuffle=False)))
    tokenizer = dialogue_tokenizer(Tokenizer.from_file(str(folder / "tokenizer.json")))
    dataset = dialogue_script.PretrainDataset(tokenizer, DATA / "dialogue", max_data_epoch=8)
    dataset.file_list.sort()
    monkeypatch.setattr(random, "choices", lambda items, weights=None, k=1: items[:k])
    theirs = dataset[0]
    np.testing.assert_equal(ours["initial_inputs"], theirs["initial_inputs"])
    assert [*ours] == [*theirs]
    assert [each.shape for each in ours["labels"]] == [each.shape for each in theirs["labels"]]


@settings(max_examples=3000)
@given(st.lists(st.sampled_from([*"。！？?!”’，….\n\r 好a", "……", "......"])).map("".join))
def test_sentences_are_the_scripts(dialogue_script, text):
    assert corpusmill.split_sentences(text, "cut_sent") == dialogue_script.split(text)


def test_the_novels_sentences_are_the_scripts(dialogue_script):
    text = NOVEL.read_bytes().decode("gbk")
    assert corpusmill.split_sentences(text, "cut_sent") == dialogue_script.split(text)


def test_headlines_get_the_librarys_ids_and_their_own_classes(build):
    train, test = DATA / "news_titles/dev.tsv", DATA / "news_titles/test.tsv"
    flags = ["--test", test, "--columns", "text,label", "--sequence_length", 24]
    data = corpusmill.open(build("classify", *flags, input=train, vocab=VOCAB).dataset())
    library = Tokenizer.from_file(str(data.path / "tokenizer.json"))
    library.enable_truncation(24)
    library.enable_padding(length=24)
    for split, path in {"train": train, "test": test}.items():
        texts, labels = zip(*(line.split("\t") for line in lines_of(path)), strict=True)
        encodings = library.encode_batch(texts)
        (batch,) = data.to_numpy(len(texts), split=split, shuffle=False)
        assert batch["input_ids"].tolist() == [each.ids for each in encodings]
        assert batch["attention_mask"].tolist() == [each.attention_mask for each in encodings]
        assert batch["labels"].tolist() == [*map(int, labels)]


def test_pickles_give_the_scripts_records(build, tmp_path, monkeypatch):
    import tensorflow as tf

    rows = [line.split("\t") for line in lines_of(DATA / "news_titles/dev.tsv")[::20]]
    x = [[str(ord(each)) for each in text * (n % 70 + 1)] for n, (text, _) in enumerate(rows)]
    y = [str(int(label) + 1) for _, label in rows]
    parts = {"train_x": x, "train_y": y, "val_x": x[::3], "val_y": y[::3], "test_x": x[::7]}
    for name, value in parts.items():
        write(tmp_path / f"data/{name}.pkl", pickle.dumps(value))
    monkeypatch.setattr(tf, "python_io", tf.compat.v1.python_io, raising=False)
    with chdir(tmp_path):
        runpy.run_path(str(REFERENCE / "classification.py"))
    flags = ["--valid", tmp_path / "data/val_*", "--test", tmp_path / "data/test_x.pkl"]
    flags += ["--pad_id", 1280000, "--label_offset", 1, "--unlabelled_value", 1]
    outcome = build("classify", *flags, input=tmp_path / "data/train_*", vocab=None)
    for split in "train", "valid", "test":
        ours = corpusmill.open(outcome.dataset()).files(split)
        for name in "x", "mask", "y":
            theirs = lists_by_tensorflow([tmp_path / f"data/{split}.tfrecord"], name)
            assert lists_by_tensorflow(ours, name) == theirs


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [("char", ["char"]), ("jieba", ["word", "chinese"]), ("whitespace", ["word", "english"])],
)
def test_the_novels_vocabulary_and_windows_are_the_scripts(
    command, build, novel_script, tmp_path, monkeypatch, kind, arguments
):
    tokens = novel_script.tokenize(novel_script.read_novel(NOVEL), *arguments)
    theirs = novel_script.Vocab(tokens, 1)
    flags = ["--input", NOVEL, "--encoding", "gbk", "--token", kind, "--min_freq", 2]
    assert command("vocab", *flags, "--output", tmp_path / "v.json").status == 0
    assert corpusmill.Vocab.load(tmp_path / "v.json").idx_to_token == theirs.idx_to_token

    folder = build("windows", "--encoding", "gbk", input=NOVEL, vocab=tmp_path / "v.json").dataset()
    monkeypatch.setattr(random, "randint", lambda *_: 11)
    windows = novel_script.MyDataSet([n for line in tokens for n in theirs[line]], 35)
    ((x, y),) = corpusmill.open(folder).to_numpy(10**6, shuffle=False, offset=11)
    assert [*zip(x.tolist(), y.tolist(), strict=True)] == [windows[n] for n in range(len(windows))]
