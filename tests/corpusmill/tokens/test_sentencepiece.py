"""A tokenizer.model, judged by the `sentencepiece` library."""

import json
import random
import tempfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from tokenizers import Tokenizer

from corpusmill.errors import InputError, UsageError
from corpusmill.messages import Field, message_class
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.tokens.path import WINDOW
from corpusmill.tokens.tables import path_for
from tests.corpora import CLAUSES, SAMPLE_TEXTS, write
from tests.corpusmill.tokens.paths import TINY_WINDOW, encoded
from tests.decoders import awkward_texts, ids_of_each
from tests.sentencepieces import KINDS, processor, trained

Model = message_class(
    {
        "Model": [Field("pieces", 1, "Piece", repeats=True)],
        "Piece": [
            Field("text", 1, "string"),
            Field("score", 2, "float"),
            Field("kind", 3, "int32"),
        ],
    }
)


def loaded(folder, data, **config):
    (folder / "tokenizer.model").write_bytes(data)
    if config:
        write(folder / "tokenizer_config.json", json.dumps(config))
    return load_tokenizer(folder)


@cache
def ours(kind):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer = loaded(Path(folder), trained(kind))
    return tokenizer, [path_for(tokenizer, window) for window in (WINDOW, TINY_WINDOW)]


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(texts=awkward_texts)
def test_ids_are_sentencepieces(kind, texts):
    texts = [*texts, "<cls> <0x0A>Ｌ▁ " + SAMPLE_TEXTS[len(texts)] * 3]
    (whole, windowed), expected = ours(kind)[1], processor(trained(kind)).encode(texts)
    assert encoded(whole, texts)[0] == expected
    assert encoded(windowed, texts) == encoded(whole, texts)
    assert encoded(windowed, texts, placed=False)[0] == expected


@pytest.mark.parametrize("kind", ["unigram", "unigram as written"])
def test_ties_fall_as_in_sentencepiece_however_large_the_sums_grow(kind):
    rng = random.Random(0)
    parts = [*CLAUSES, *(each * n for each in "a0哈" for n in range(3, 9)), " "]
    texts = ["".join(rng.choices(parts, k=20_000))]
    for window in WINDOW, 1000:
        path = path_for(ours(kind)[0], window)
        assert encoded(path, texts)[0] == processor(trained(kind)).encode(texts)


@pytest.mark.parametrize("kind", KINDS)
def test_the_saved_tokenizer_gives_the_same_ids_and_the_same_text_back(kind):
    saved, theirs = Tokenizer.from_str(ours(kind)[0].tokenizer_json), processor(trained(kind))
    texts = [*SAMPLE_TEXTS, "  the  Linux \n it's ", "Ｌｉｎｕｘ<think>…", "😀𠀀", " ", ""]
    ids = theirs.encode(texts)
    assert ids_of_each(saved, texts) == ids
    known = theirs.encode("the Linux it's")
    assert saved.decode(known) == theirs.decode(known).rstrip(" ")


@pytest.mark.parametrize("kind", ["llama", "internlm", "bpe", "unigram"])
def test_the_saved_tokenizer_takes_the_fast_path_too(tmp_path, kind):
    write(tmp_path / "tokenizer.json", ours(kind)[0].tokenizer_json)
    again = load_tokenizer(tmp_path, lower_case=False)
    assert again.slow_because is None
    assert encoded(path_for(again), SAMPLE_TEXTS)[0] == processor(trained(kind)).encode(
        SAMPLE_TEXTS
    )


def test_words_that_were_added_with_one_score_merge_from_the_left_even_from_unknown_characters(
    tmp_path,
):
    model = Model.FromString(trained("llama"))
    for word in "犇骉", "骉猋", "猋犇", "犇骉猋", "猋":
        model.pieces.add(text=word, score=0)
    texts = ["".join(random.Random(n).choices("犇骉猋a", k=12)) for n in range(200)]
    data = model.SerializeToString()
    assert encoded(path_for(loaded(tmp_path, data)), texts)[0] == processor(data).encode(texts)


@pytest.mark.parametrize(
    ("kind", "config", "start", "end"),
    [
        ("llama", {}, [1], 2),
        ("llama", {"add_bos_token": False}, [], 2),
        ("llama", {"bos_token": None}, [], 2),
        ("llama", {"add_bos_token": True, "add_eos_token": False}, [1], 2),
        ("internlm", {"eos_token": "<cls>"}, [1], 3),
        ("unigram", {}, [], 2),
    ],
)
def test_an_article_has_the_start_and_end_token_unless_the_settings_differ(
    tmp_path, kind, config, start, end
):
    tokenizer = loaded(tmp_path, trained(kind), **config)
    assert (tokenizer.start_ids, tokenizer.id_of("eos")) == (start, end)


def test_the_settings_may_rename_and_add_tokens_and_text_gives_no_special_one(tmp_path):
    theirs = processor(trained("internlm"))
    renamed, size = theirs.piece_to_id("<think>"), len(theirs)
    added = {renamed: ("<|im_end|>", True), size: ("<|tool|>", True), size + 2: ("犇骉", False)}
    listed = {n: {"content": text, "special": special} for n, (text, special) in added.items()}
    tokenizer = loaded(tmp_path, trained("internlm"), added_tokens_decoder=listed)
    saved = Tokenizer.from_str(tokenizer.tokenizer_json)
    assert [saved.token_to_id(text) for text, _ in added.values()] == [*added]
    ids, _ = encoded(path_for(tokenizer), ["<|im_end|><|tool|>", "a犇骉"])
    assert ids == [theirs.encode("<|im_end|><|tool|>"), [*theirs.encode("a"), size + 2]]


def test_a_models_own_code_is_never_run(tmp_path):
    write(tmp_path / "tokenization_mine.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    automatic = {"AutoTokenizer": ["tokenization_mine.Mine", None]}
    loaded(tmp_path, trained("llama"), tokenizer_class="Mine", auto_map=automatic)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("data", "config", "message"),
    [
        (lambda: trained("llama")[:3000], {}, "not a whole SentencePiece model"),
        (lambda: b"", {}, "not a whole SentencePiece model"),
        (lambda: b"version https://git-lfs.github.com/spec/v1\n", {}, "git lfs pull"),
        (lambda: trained("unigram"), {"tokenizer_class": "XLMRobertaTokenizer"}, "other ids"),
        (
            lambda: trained("llama"),
            {"added_tokens_decoder": {0: {"content": "<s>"}}},
            "has that id",
        ),
        (lambda: trained("llama"), {"added_tokens_decoder": {"x": 3}}, "damaged"),
    ],
)
def test_a_model_that_would_give_wrong_ids_is_refused(tmp_path, data, config, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, data(), **config)


def test_a_split_rule_is_refused_where_it_would_be_ignored(tmp_path):
    loaded(tmp_path, trained("llama"))
    with pytest.raises(UsageError, match="needs no --split_rule"):
        load_tokenizer(tmp_path, split_rule="gpt2")
