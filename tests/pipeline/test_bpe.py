import json

import numpy as np
import pytest
from tokenizers import Tokenizer

import corpusmill
from corpusmill.reading import units
from pipeline.tasks.gpt import Gpt
from tests.corpora import CLAUSES, FRAGMENTS, SAMPLE_TEXTS, json_lines, made_up_articles, write
from tests.decoders import END, ids_of_each, saved, small_bpe, splitting_by, starting_with
from tests.judges import library_tokenizer, read_with_tensorflow
from tests.loading import column, tf_column
from tests.outputs import digests, manifest_of

TEXTS = [*SAMPLE_TEXTS, "".join(FRAGMENTS), f"Say {END} twice.  ", " 𠀀" * 90, "好。“是”。" * 30]
BY_RECORD = "gpt", "--framing", "record"


@pytest.fixture
def bpe(tmp_path):
    return lambda *special, **rest: saved(tmp_path, small_bpe(*special, **rest)) / "tokenizer.json"


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "in.jsonl", json_lines(TEXTS))


def assert_decodes_to_the_text(folder):
    data = corpusmill.open(folder)
    library = Tokenizer.from_file(str(folder / "tokenizer.json"))
    library.encode_special_tokens = True
    records, end = read_with_tensorflow(data.files()), library.token_to_id(END)
    assert "".join(library.decode(record) for record in records) == "".join(TEXTS)
    ids = [each for text in TEXTS for each in library.encode(text).ids]
    assert records[records != end].tolist() == ids

    counts, batches = data.manifest["counts"], [*data.to_numpy(shuffle=False)]
    attended = column(batches, "attention_mask") == 1
    for record, mask in zip(records, attended, strict=True):
        assert record[0] == end != record[1]
        assert (record[mask] == end)[-2:].tolist() == [False, True]
        assert (record[~mask] == end).all()
    assert (counts["tokens"], counts["unknown_tokens"]) == (len(ids), 0)
    assert counts["padding"] == (~attended).sum() > 0
    assert counts["special_tokens"] == attended.sum() - len(ids)
    assert np.array_equal(column(batches, "labels"), np.where(attended, records, -100))
    assert "token_type_ids" not in batches[0]


@pytest.mark.parametrize("length", [16, 100])
def test_each_record_decodes_to_its_part_of_the_text(build, bpe, source, length):
    outcome = build(*BY_RECORD, "--sequence_length", length, input=source, vocab=bpe(END))
    assert_decodes_to_the_text(outcome.dataset())
    assert outcome.stderr == ""


@pytest.mark.network
def test_gpt2s_own_tokenizer(build, source):
    folder = build(*BY_RECORD, "--sequence_length", 32, input=source, vocab="openai-community/gpt2")
    assert_decodes_to_the_text(folder.dataset())
    assert corpusmill.open(folder.output).manifest["tokenizer"]["vocab_size"] == 50257


def framed(library, texts, start=()):
    return [[*start, *ids, library.token_to_id(END)] for ids in ids_of_each(library, texts)]


def end_to_end(articles):
    return [each for article in articles for each in article]


@pytest.mark.parametrize("packing", ["stream", "greedy"])
@pytest.mark.parametrize("start", [None, "<s>", END])
def test_a_decoders_records_load_as_its_articles_end_to_end(
    build, source, tmp_path, packing, start
):
    library = small_bpe(END, "<s>")
    vocab = saved(tmp_path, starting_with(library, start) if start else library)
    outcome = build("gpt", "--packing", packing, "--sequence_length", 50, input=source, vocab=vocab)
    data = corpusmill.open(outcome.dataset())
    articles = framed(library, TEXTS, [library.token_to_id(start)] if start else [])
    batches = [*data.to_numpy(shuffle=False, article_mask=False)]
    assert batches[0].keys() == {"input_ids", "attention_mask", "labels"}
    ids, is_real = column(batches), column(batches, "attention_mask") == 1
    assert ids[is_real].tolist() == end_to_end(articles)
    assert np.array_equal(column(batches, "labels"), np.where(is_real, ids, -100))
    assert np.array_equal(tf_column(data.to_tf(shuffle=False), "is_token"), is_real)

    counts = data.manifest["counts"]
    assert counts["special_tokens"] == len(TEXTS) * (2 if start else 1)
    assert (
        counts["padding"]
        == ids.size - counts["tokens"] - counts["special_tokens"]
        == (~is_real).sum()
    )
    assert data.manifest["format_version"] == 2

    positions = column(data.to_numpy(shuffle=False), "position_ids")
    is_first = np.zeros(ids.shape, bool)
    is_first[is_real] = end_to_end([True] + [False] * (len(each) - 1) for each in articles)
    assert np.array_equal((positions == 0)[:, 1:], (is_first | ~is_real)[:, 1:])


def test_dense_records_train_on_every_end_token_and_on_no_padding(build, bpe, source):
    flags = ["--packing", "dense", "--sequence_length", 50, "--validation_fraction", 0.3]
    data = corpusmill.open(build("gpt", *flags, input=source, vocab=bpe(END)).dataset())
    labels = [column(data.to_numpy(split=split), "labels") for split in ("train", "validation")]
    assert sum((each[:, 1:] == 0).sum() for each in labels) == len(TEXTS)


def test_dense_and_stream_records_are_filled_across_batches_and_long_ones_get_large_units(
    build, bpe, tmp_path
):
    for number in range(3):
        write(tmp_path / f"in/{number}", json_lines(made_up_articles(2500, seed=number)))
    for packing in "dense", "stream":
        flags = ["--packing", packing, "--sequence_length", 8192]
        folder = build(
            "gpt", *flags, input=tmp_path / "in", vocab=bpe(END), output=packing
        ).dataset()
        manifest = manifest_of(folder)
        assert manifest["counts"]["input_bytes"] > 4 << 20
        assert manifest["input"]["units"] == 1
        assert manifest["counts"]["padding"] < 0.01 * manifest["counts"]["tokens"]


def test_by_default_only_the_last_record_of_short_texts_is_padded(build, bpe, tmp_path):
    source = write(tmp_path / "in.jsonl", json_lines(CLAUSES * 20))
    folder = build("gpt", "--sequence_length", 256, input=source, vocab=bpe(END)).dataset()
    counts = manifest_of(folder)["counts"]
    assert counts["padding"] < min(256, 0.01 * counts["tokens"])


def test_word_piece_may_be_framed_by_article_too(build, source):
    data = corpusmill.open(build("gpt", "--framing", "article", input=source).dataset())
    batches, special = (
        [*data.to_numpy(shuffle=False, article_mask=False)],
        data.manifest["tokenizer"]["special_ids"],
    )
    articles = filter(None, ids_of_each(library_tokenizer(), TEXTS))
    expected = end_to_end([special["cls"], *ids, special["sep"]] for ids in articles)
    assert column(batches)[column(batches, "attention_mask") == 1].tolist() == expected


def test_the_summary_the_manifest_and_the_views_tell_the_tokens_and_why(build, command, tmp_path):
    library = small_bpe(END, "<|im_end|>", "<|fill|>")
    library.pre_tokenizer = splitting_by(r"\p{L}{1,4}")
    vocab = saved(tmp_path, library, eos_token="<|im_end|>")
    outcome = build("gpt", "--pad_token", "<|fill|>", vocab=vocab)
    why = "its name, since <|im_end|> ends a turn"
    assert manifest_of(outcome.dataset())["tokenizer"]["special_tokens"] == {
        "pad": {"token": "<|fill|>", "id": 2, "source": "--pad_token"},
        "eos": {"token": END, "id": 0, "source": why},
    }
    shown = command("inspect", outcome.output, "--records", 99).stdout
    assert shown.count(END) == 1 + len(SAMPLE_TEXTS)
    for text in outcome.stdout, shown:
        assert f"by article: start none, end {END} (0, from {why})" in text
        assert "<|fill|> (2, from --pad_token)" in text
        assert "not the fast path, since its split rule is not a known one" in text
    assert command("report", outcome.output).status == command("verify", outcome.output).status == 0
    assert "&lt;|fill|&gt; (2, from --pad_token)" in (outcome.output / "report.html").read_text()


def test_a_dataset_serves_as_the_vocabulary_of_the_next(build, bpe):
    flags = ["--eos_token", "<|a|>", "--bos_token", "<|b|>"]
    first = build("gpt", *flags, vocab=bpe("<|a|>", "<|b|>"), output="first").dataset()
    assert digests(build("gpt", vocab=first).dataset(), "[ct]*") == digests(first, "[ct]*")


def test_a_bpe_without_an_end_token_is_refused_until_one_is_named(build, bpe, source):
    assert "--eos_token" in build("gpt", input=source, vocab=bpe()).refusal()
    outcome = build(*BY_RECORD, "--eos_token", END, input=source, vocab=bpe())
    assert f"{END}, so it is added as id {small_bpe().get_vocab_size()}" in outcome.stderr
    assert_decodes_to_the_text(outcome.dataset())


def test_windows_need_no_end_token(build, bpe):
    manifest = manifest_of(build("windows", "--format", "text", vocab=bpe()).dataset())
    assert manifest["tokenizer"]["vocab_size"] == small_bpe().get_vocab_size()


def test_bytes_that_a_bpe_drops_are_counted_or_else_warned_of(build, bpe, tmp_path):
    source = write(tmp_path / "in.jsonl", json.dumps({"text": "a\x04b\x06"}))
    outcome = build(input=source, vocab=bpe(END, alphabet=False))
    assert "left out  2 bytes that the tokenizer has no token for" in outcome.stdout
    library = small_bpe(END, alphabet=False)
    library.pre_tokenizer.add_prefix_space = True
    outcome = build(vocab=saved(tmp_path / "spaced", library), output="slow")
    assert "drops the characters" in outcome.stderr


def test_robertas_own_special_tokens_are_found_and_masks_keep_characters_whole(build, bpe):
    vocab = bpe("<s>", "<pad>", "</s>", "<unk>", "<mask>")
    data = corpusmill.open(build("roberta", "--masking", "dynamic", vocab=vocab).dataset())
    special = data.manifest["tokenizer"]["special_ids"]
    assert special == {"cls": 0, "pad": 1, "sep": 2, "unk": 3, "mask": 4}
    library, labels = Tokenizer.from_file(str(vocab)), column(data.to_numpy(), "labels")
    assert "\ufffd" not in library.decode(labels[labels != -100]) != ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["roberta"], "no [MASK]"),
        (["gpt", "--compat", "bert4keras"], "not a WordPiece"),
        (["gpt", "--compat", "bert4keras", "--framing", "article"], "Leave --framing out"),
        (["gpt", "--packing", "none", "--framing", "record"], "framed by article"),
        (["roberta", "--packing", "none"], "none is for gpt"),
        (["unilm", "--framing", "article"], "--framing is for gpt only"),
    ],
)
def test_what_a_bpe_cannot_do_is_refused(build, bpe, flags, message):
    assert message in build(*flags, vocab=bpe(END)).refusal()


@pytest.mark.parametrize("flags", [[], ["--packing", "none"], ["--output_format", "megatron"]])
def test_a_job_that_finds_no_cuts_and_takes_large_batches_writes_the_same_shards(
    build, bpe, tmp_path, monkeypatch, flags
):
    monkeypatch.setattr(units, "_BATCH_CHARACTERS", 300)
    source = write(tmp_path / "in.jsonl", json_lines([*TEXTS, *made_up_articles(40)]))
    flags, paths = [*flags, "--validation_fraction", 0.2], {"input": source, "vocab": bpe(END)}
    quick = build("gpt", *flags, **paths).dataset()
    monkeypatch.setattr(Gpt, "cuts_anywhere", False)
    thorough = build("gpt", *flags, output="thorough", **paths).dataset()
    for key in "shards", "counts":
        assert manifest_of(quick)[key] == manifest_of(thorough)[key]
