"""Published tokenizers, on Wikipedia and on awkward text, judged by the `tokenizers` library."""

import json
import os
import shutil
from functools import cache

import huggingface_hub
import pytest
from hypothesis import given, settings
from tokenizers import Tokenizer

import corpusmill
from corpusmill.tokens.encoder import Encoder
from corpusmill.tokens.loading import load_tokenizer
from corpusmill.tokens.tables import path_for
from tests.corpora import SAMPLE_TEXTS, SHARED
from tests.corpusmill.stages import paragraphs_of
from tests.corpusmill.tokens.paths import encoded
from tests.decoders import awkward_texts, ids_of_each
from tests.loading import column
from tests.sentencepieces import processor

LOCAL, HUB = pytest.mark.real_data, pytest.mark.network
QWEN, DEEPSEEK = (str(SHARED / "data/tokenizers" / name) for name in ("qwen", "deepseek"))
XLM_R = "FacebookAI/xlm-roberta-base"
# The start tokens and the end token of each.
FRAMES = {
    QWEN: ([], 151643),
    DEEPSEEK: ([], 1),
    "openai-community/gpt2": ([], 50256),
    "HuggingFaceTB/SmolLM2-135M-Instruct": ([], 0),
    XLM_R: ([0], 2),
    "google-t5/t5-small": ([], 1),
    "google/flan-t5-small": ([], 1),
}
EACH = [
    pytest.param(name, marks=LOCAL if name in (QWEN, DEEPSEEK) else HUB, id=name.split("/")[-1])
    for name in FRAMES
]


@cache
def judge(name):
    if name in (QWEN, DEEPSEEK):
        return Tokenizer.from_file(f"{name}/tokenizer.json")
    return Tokenizer.from_file(huggingface_hub.hf_hub_download(name, "tokenizer.json"))


@cache
def encoder(name):
    return Encoder(load_tokenizer(name))


@pytest.mark.parametrize("name", EACH)
@settings(max_examples=100)
@given(texts=awkward_texts)
def test_awkward_text_gets_the_librarys_ids(name, texts):
    if name == XLM_R or "t5" in name:  # for these the library gives control ids, and we must not
        texts = [text.replace("s>", "s") for text in texts]
    paragraphs = paragraphs_of(texts)
    expected = ids_of_each(judge(name), paragraphs.sentences.articles.texts())
    assert encoder(name).encode(paragraphs).ids.tolist() == [n for ids in expected for n in ids]


@HUB
@pytest.mark.parametrize("name", [XLM_R, "google-t5/t5-small"])
def test_text_that_spells_a_control_token_stays_text(name):
    ids = encoder(name).encode(paragraphs_of(["a <s> b</s> <pad> ＜/s＞ <extra_id_0>"])).ids
    added = judge(name).get_added_tokens_decoder()
    assert {added[n].content for n in ids.tolist() if n in added} <= {"<unk>"}  # T5 has no <


@LOCAL
@pytest.mark.parametrize("name", EACH)
def test_a_stream_of_wikipedia_is_each_articles_ids_and_its_end_token(build, name):
    """The library is slow, so this reads one file unless CORPUSMILL_TEST_WHOLE_CORPUS is set."""
    files = sorted(path for path in (SHARED / "data/corpus").rglob("*") if path.is_file())
    files = files if os.environ.get("CORPUSMILL_TEST_WHOLE_CORPUS") else files[:1]
    flags = ["--packing", "stream", "--sequence_length", 4096, "--input", *files[1:]]
    outcome = build("gpt", *(flags if files[1:] else flags[:-1]), input=files[0], vocab=name)
    data, (start, end) = corpusmill.open(outcome.dataset()), FRAMES[name]
    assert "not the fast path" not in outcome.stdout
    assert data.manifest["tokenizer"]["vocab_size"] == judge(name).get_vocab_size()

    expected = []
    for file in files:
        texts = [json.loads(line)["text"] for line in file.read_bytes().splitlines()]
        expected += [n for ids in ids_of_each(judge(name), texts) for n in (*start, *ids, end)]
    batches = [*data.to_numpy(shuffle=False, article_mask=False)]
    assert column(batches)[column(batches, "attention_mask") == 1].tolist() == expected


@LOCAL
@pytest.mark.parametrize("name", ["mistral", "internlm2"])
def test_a_folder_with_only_a_model_gives_sentencepieces_ids_between_its_start_and_end(build, name):
    folder, file = SHARED / "data/tokenizers" / name, min((SHARED / "data/corpus").rglob("wiki_0*"))
    outcome = build("gpt", input=file, vocab=folder)
    assert outcome.stderr == ""
    texts = [json.loads(line)["text"] for line in file.read_bytes().splitlines()]
    theirs = processor((folder / "tokenizer.model").read_bytes())
    batches = [*corpusmill.open(outcome.dataset()).to_numpy(shuffle=False, article_mask=False)]
    expected = [n for ids in theirs.encode(texts, add_bos=True, add_eos=True) for n in ids]
    assert column(batches)[column(batches, "attention_mask") == 1].tolist() == expected

    path, saved = (
        path_for(load_tokenizer(folder)),
        Tokenizer.from_file(f"{outcome.output}/tokenizer.json"),
    )

    @given(awkward_texts)
    def awkward_text_too(texts):
        texts = [*texts, "\0 [UNUSED_TOKEN_7]Ｉ"]
        assert encoded(path, texts)[0] == theirs.encode(texts) == ids_of_each(saved, texts)

    awkward_text_too()


@HUB
def test_a_published_vocab_and_merges_give_the_ids_of_its_tokenizer_json(tmp_path):
    name = "FacebookAI/roberta-base"
    for file in "vocab.json", "merges.txt", "config.json":
        shutil.copy(huggingface_hub.hf_hub_download(name, file), tmp_path)
    tokenizer = load_tokenizer(tmp_path)
    assert tokenizer.special_ids == load_tokenizer(name).special_ids
    assert encoded(path_for(tokenizer), SAMPLE_TEXTS)[0] == ids_of_each(judge(name), SAMPLE_TEXTS)


@LOCAL
@pytest.mark.parametrize("length", [512, 32768])
def test_dense_records_of_wikipedia_pad_under_a_hundredth(build, length):
    flags = ["--packing", "dense", "--sequence_length", length]
    folder = build("gpt", *flags, input=SHARED / "data/corpus", vocab=QWEN).dataset()
    counts = corpusmill.open(folder).manifest["counts"]
    assert counts["padding"] < 0.01 * counts["records_per_pass"] * length
