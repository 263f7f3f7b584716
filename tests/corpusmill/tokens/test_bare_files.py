"""vocab.json with merges.txt, and .tiktoken files, judged by `tokenizers` and `tiktoken`."""

import json
import tempfile
from functools import cache
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given, settings
from tokenizers import Tokenizer, normalizers

from corpusmill.errors import InputError, UsageError
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.tokens.split_rules import WHOLE_RULES
from corpusmill.tokens.tables import path_for
from tests.corpora import SAMPLE_TEXTS, write
from tests.corpusmill.tokens.paths import encoded
from tests.decoders import (
    END,
    awkward_texts,
    ids_of_each,
    ranks,
    small_bpe,
    splitting_by,
    tiktoken_file,
    two_files,
)

# As tiktoken spells cl100k's rule.
POSSESSIVE = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
TEXTS = [*SAMPLE_TEXTS, "e\u0301 0000000 \n  \nIt'S \n ", END]


@cache
def from_ranks(rule):
    with tempfile.TemporaryDirectory() as folder:
        special = {END: len(ranks()) + 1}
        tokenizer = load_tokenizer(
            tiktoken_file(Path(folder)), split_rule=rule, special_ids=special
        )
    pattern = POSSESSIVE if rule == "cl100k" else WHOLE_RULES.get(rule, rule)
    theirs = tiktoken.Encoding(
        "test", pat_str=pattern, mergeable_ranks=ranks(), special_tokens=special
    )
    return tokenizer, path_for(tokenizer), theirs


@pytest.mark.parametrize("rule", ["gpt2", "llama3", "cl100k", "o200k", POSSESSIVE])
@settings(max_examples=40)
@given(texts=awkward_texts)
def test_ids_are_tiktokens_and_so_are_the_saved_tokenizers(rule, texts):
    tokenizer, path, theirs = from_ranks(rule)
    # The two libraries know different versions of Unicode.
    texts = ["".join(filter(str.isprintable, text)) + "\n " for text in texts] + TEXTS[-2:]
    expected = [*map(theirs.encode_ordinary, texts)]
    assert encoded(path, texts)[0] == expected
    assert (tokenizer.slow_because is None) == (rule != POSSESSIVE)


def test_the_saved_tokenizer_has_tiktokens_ids_even_after_a_gap():
    tokenizer, _, theirs = from_ranks("cl100k")
    saved = Tokenizer.from_str(tokenizer.tokenizer_json)
    assert [saved.encode(t).ids for t in TEXTS] == theirs.encode_batch(TEXTS, allowed_special="all")
    assert tokenizer.id_of("eos") == len(ranks()) + 1


def test_ranks_are_known_by_their_content_however_they_were_saved(tmp_path):
    file = tiktoken_file(tmp_path, "tokenizer.model", "\r\n\r\n") / "tokenizer.model"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    found = load_tokenizer(tmp_path, split_rule="CL100K", special_ids={END: len(ranks()) + 1})
    assert found.sha256 == from_ranks("cl100k")[0].sha256


def test_qwens_first_folders_need_no_flags(tmp_path):
    write(tmp_path / "tokenizer_config.json", '{"tokenizer_class": "QWenTokenizer"}')
    tokenizer = load_tokenizer(tiktoken_file(tmp_path, "qwen.tiktoken"))
    assert tokenizer.id_of("eos") == len(ranks())
    assert (
        Tokenizer.from_str(tokenizer.tokenizer_json).token_to_id("<|im_end|>") == len(ranks()) + 2
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            {},
            "its split rule or its special tokens. Pass --split_rule .* --special_ids",
        ),
        ({"split_rule": "qwen", "eos_token": END}, "does not tell its special tokens"),
        ({"special_ids": {END: 5000}}, "does not tell its split rule"),
        ({"split_rule": "qwen", "special_ids": {END: 3}}, "has that id"),
        ({"split_rule": "qwen", "special_ids": {END: 10**8}}, "ids must be from 0"),
        ({"split_rule": "qwen9", "special_ids": {END: 5000}}, "--split_rule must be gpt2, "),
        ({"split_rule": "(a", "special_ids": {END: 5000}}, "not a regex"),
    ],
)
def test_what_the_file_does_not_tell_is_asked_for(tmp_path, flags, message):
    with pytest.raises((InputError, UsageError), match=message):
        load_tokenizer(tiktoken_file(tmp_path), **flags)


def test_a_damaged_line_is_named(tmp_path):
    file = tiktoken_file(tmp_path) / "mine.tiktoken"
    file.write_text(file.read_text() + "YWJj")
    with pytest.raises(InputError, match=f"mine.tiktoken:{len(ranks()) + 1}: not a token"):
        load_tokenizer(file)


@pytest.mark.parametrize("told_by", ["flag", "class", "model"])
def test_vocab_and_merges_give_gpt2s_ids(tmp_path, told_by):
    two_files(tmp_path, END, **{"tokenizer_class": "GPT2Tokenizer"} if told_by == "class" else {})
    write(tmp_path / "config.json", json.dumps({"model_type": told_by == "model" and "gpt2"}))
    merges = (tmp_path / "merges.txt").read_bytes()
    (tmp_path / "merges.txt").write_bytes(
        b"\xef\xbb\xbf" + merges.replace(b"\n", b"\r\n") + b"\r\n"
    )
    tokenizer = load_tokenizer(tmp_path, split_rule="gpt2" if told_by == "flag" else None)
    assert encoded(path_for(tokenizer), TEXTS)[0] == ids_of_each(small_bpe(END), TEXTS)
    assert (tokenizer.start_ids, tokenizer.id_of("eos"), tokenizer.slow_because) == ([], 0, None)


def test_the_settings_give_qwens_rule_and_its_added_tokens(tmp_path):
    library = small_bpe()
    size = library.get_vocab_size()
    added = {size: {"content": END, "special": True}, size + 1: {"content": "0000000"}}
    two_files(tmp_path, tokenizer_class="Qwen2Tokenizer", added_tokens_decoder=added)
    library.normalizer, library.pre_tokenizer = normalizers.NFC(), splitting_by(WHOLE_RULES["qwen"])
    library.add_special_tokens([END])
    library.add_tokens(["0000000"])
    tokenizer = load_tokenizer(tmp_path / "vocab.json")
    assert encoded(path_for(tokenizer), TEXTS)[0] == ids_of_each(library, TEXTS)
    assert tokenizer.id_of("eos") == size


def test_robertas_texts_are_framed(tmp_path):
    two_files(tmp_path, "<s>", "<pad>", "</s>", "<mask>", tokenizer_class="RobertaTokenizer")
    tokenizer = load_tokenizer(tmp_path)
    assert (tokenizer.start_ids, tokenizer.special_ids) == ([0], (1, None, 0, 2, 3))


def test_vocab_and_merges_that_do_not_fit_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"does not tell its split rule\. Pass --split_rule"):
        load_tokenizer(two_files(tmp_path, END))
    lines = (tmp_path / "merges.txt").read_text().splitlines()
    for kept in [], lines[:-30]:
        write(tmp_path / "merges.txt", "\n".join(kept))
        with pytest.raises(InputError, match=r"merges.txt: cut short"):
            load_tokenizer(tmp_path, split_rule="gpt2")
    write(tmp_path / "merges.txt", "#version: 0.2\nq zz\n")
    with pytest.raises(InputError, match=r"merges.txt:2: not two tokens"):
        load_tokenizer(tmp_path, split_rule="gpt2")
    (tmp_path / "merges.txt").unlink()
    with pytest.raises(InputError, match=r"needs the model's merges.txt beside it"):
        load_tokenizer(tmp_path, split_rule="gpt2")
