import json

import huggingface_hub
import pytest
from tokenizers import Tokenizer

from corpusmill.errors import CorpusmillWarning, InputError
from corpusmill.tokens import loading, tables
from corpusmill.tokens.loading import load_tokenizer
from tests.corpora import CLS, MASK, PAD, SEP, UNK, VOCABULARY, write
from tests.corpusmill.tokens.paths import encoded
from tests.decoders import END, ids_of_each, saved, small_bpe
from tests.judges import library_tokenizer

SPECIALS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n"


def ids(tokenizer, text):
    return tokenizer.library().encode(text, add_special_tokens=False).ids


def test_special_ids_come_from_the_vocabulary(tokenizer):
    assert tokenizer.special_ids == (PAD, UNK, CLS, SEP, MASK)
    left_out = set(range(len(VOCABULARY))) - set(tokenizer.ordinary_ids)
    assert left_out == {PAD, UNK, CLS, SEP, MASK, VOCABULARY.index("[unused1]")}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_id_is_its_line_number_whatever_lines_come_before(newline, tmp_path):
    content = "\ufeff" + SPECIALS + "甲\n\n\u2028\n甲\n乙 \n"
    tokenizer = load_tokenizer(write(tmp_path / "v.txt", content.replace("\n", newline)))
    assert ids(tokenizer, "甲乙") == [8, 9]
    assert (tokenizer.vocab_size, tokenizer.special_ids.pad) == (10, 0)
    assert tokenizer.ordinary_ids.tolist() == [7, 8, 9]
    saved = load_tokenizer(write(tmp_path / "saved.txt", tokenizer.vocab_txt))
    assert saved.sha256 == tokenizer.sha256


@pytest.mark.parametrize(
    ("words", "forced", "expected"),
    [("linux", None, 5), ("linux\nLinux", None, 6), ("linux", False, 1), ("linux\nLinux", True, 5)],
)
def test_text_is_lower_cased_when_the_vocabulary_has_no_capitals(words, forced, expected, tmp_path):
    tokenizer = load_tokenizer(write(tmp_path / "v.txt", SPECIALS + words), lower_case=forced)
    assert ids(tokenizer, "Linux") == [expected]


@pytest.fixture
def hub_style_json(tmp_path):
    library = Tokenizer.from_str(library_tokenizer(lower_case=False).to_str())
    library.enable_truncation(2)
    library.enable_padding(length=50)
    return write(tmp_path / "tokenizer.json", library.to_str())


def test_a_tokenizer_json_loses_its_truncation_and_padding_and_gains_lower_casing(hub_style_json):
    tokenizer = load_tokenizer(hub_style_json)
    assert ids(tokenizer, "Linux的的") == [VOCABULARY.index("linux"), 0, 0]
    saved = json.loads(tokenizer.tokenizer_json)
    assert (saved["truncation"], saved["padding"]) == (None, None)
    assert saved["normalizer"]["lowercase"]


def test_a_hub_model_without_a_tokenizer_json_gives_its_vocab_txt(monkeypatch, vocab, tokenizer):
    def download(name, file_name):
        if (name, file_name) != ("owner/model", "vocab.txt"):
            raise OSError("404")
        return str(vocab)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert load_tokenizer("owner/model").sha256 == tokenizer.sha256
    with pytest.raises(InputError, match=r"owner/other: no such file, and Hugging Face .*404"):
        load_tokenizer("owner/other")
    with pytest.raises(InputError, match=r"data/vocab\.txt: No such file"):
        load_tokenizer("data/vocab.txt")


@pytest.mark.network
def test_googles_chinese_tokenizer_from_the_hub_knows_linux():
    tokenizer = load_tokenizer("google-bert/bert-base-chinese")
    assert tokenizer.vocab_size == 21128
    assert tokenizer.library().encode("Linux系统").tokens == ["[CLS]", "linux", "系", "统", "[SEP]"]


def test_chinese_words_that_can_never_be_produced_get_a_warning(tmp_path):
    with pytest.warns(CorpusmillWarning, match="2 tokens are Chinese words"):
        load_tokenizer(write(tmp_path / "v.txt", SPECIALS + "茶\n##园\n茶园\n##渡船\n"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", "", r"no \[PAD\], \[UNK\], \[CLS\], \[SEP\]"),
        ("v.txt", SPECIALS, "special tokens only"),
        ("v.txt", (SPECIALS + "茶").encode("gbk"), r"v\.txt:6: not UTF-8"),
        ("v.json", '{"a": 1}', r"not a tokenizer\.json"),
    ],
)
def test_a_file_that_is_no_vocabulary_is_refused(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_tokenizer(write(tmp_path / name, content))


def test_a_large_tokenizer_comes_from_the_cache_until_one_of_its_files_changes(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(loading, "_FEWEST_CACHED_BYTES", 0)
    monkeypatch.setattr(tables, "_FEWEST_CACHED_TOKENS", 0)
    library, texts = small_bpe(END, "<a>"), ["好。“是”。 the  end"]
    folder = saved(tmp_path, library, eos_token=END, pad_token="<lacking>")
    with pytest.warns(CorpusmillWarning, match="none of its special tokens"):
        first = load_tokenizer(folder)
    with monkeypatch.context() as patch:
        patch.setattr(loading, "_finish", None)
        patch.setattr(tables, "_new_tables", None)
        with pytest.warns(CorpusmillWarning, match="none of its special tokens"):
            again = load_tokenizer(folder)
        assert encoded(tables.path_for(again), texts)[0] == ids_of_each(library, texts)
    assert (again.settings, {**again.files}) == (first.settings, {**first.files})
    assert load_tokenizer(saved(tmp_path, library, eos_token="<a>")).id_of("eos") == 1
