import subprocess
import sys
from collections import Counter
from itertools import pairwise, zip_longest

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.testing import test_pipeline
from apache_beam.testing.util import assert_that, equal_to

import corpusmill
from corpusmill.building.resuming import prepare
from corpusmill.building.running import Sink, Staged
from corpusmill.building.staging import Staging
from corpusmill.building.turns import Turn
from corpusmill.reading import units
from corpusmill.reading.input_plan import Unit
from corpusmill.records.features import MASK_IDS, TOKEN_IDS, WORD_STARTS
from corpusmill.steps.read import Units
from corpusmill.steps.step import Prepass
from corpusmill.tokens.vocabulary import count_characters
from tests.corpora import CLS, PAD, ROOT, SAMPLE, SAMPLE_TEXTS, SEP, VOCABULARY, json_lines, write
from tests.decoders import saved, small_bpe
from tests.judges import library_ids, read_with_tensorflow, text_ids
from tests.outputs import digests
from transforms import (
    BatchTexts,
    CleanArticles,
    CleanPolicy,
    CutSentences,
    DropBlocked,
    GroupArticles,
    HoldOut,
    InputOptions,
    MarkWords,
    MaskWholeWords,
    OutputOptions,
    Pack,
    ReadArticles,
    Segmenter,
    SerializeExamples,
    Tokenize,
    WriteExamples,
    load_tokenizer,
)
from transforms.adapter import drained


def new_pipeline():
    return test_pipeline.TestPipeline(FnApiRunner(), argv=[])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """So that the sample spans many of them."""
    monkeypatch.setattr(units, "_BATCH_CHARACTERS", 250)


@pytest.fixture
def source(tmp_path):
    return lambda *texts: ReadArticles(write(tmp_path / "in.jsonl", json_lines(texts)))


def packed(articles, tokenizer, length=64, **options):
    sentences = articles | CutSentences() | GroupArticles(3)
    return sentences | Tokenize(tokenizer, Segmenter()) | Pack(length, **options)


def texts_of(batch):
    return batch.data.texts()


def test_read_articles_takes_paths_and_options(tmp_path):
    paths = [write(tmp_path / "a.csv", "title\n甲\n"), write(tmp_path / "b", '{"title": "乙"}')]
    with new_pipeline() as p:
        articles = p | ReadArticles(paths, InputOptions(text_field="title"))
        assert_that(articles | beam.FlatMap(texts_of), equal_to(["甲", "乙"]))


def test_batch_texts_keeps_every_text_and_every_unit():
    texts = [*SAMPLE_TEXTS, SAMPLE_TEXTS[0]]
    with new_pipeline() as p:
        articles = p | beam.Create([*texts, " "]) | BatchTexts(units=50)
        assert_that(articles | beam.FlatMap(texts_of), equal_to(texts), label="texts")
        unit_numbers = articles | beam.FlatMap(lambda batch: [batch.unit] * batch.last)
        assert_that(unit_numbers, equal_to(range(50)), label="units")


def test_batch_texts_gives_the_same_bytes_in_any_order(tokenizer, tmp_path):
    for name, texts in ("a", SAMPLE_TEXTS), ("b", SAMPLE_TEXTS[::-1]):
        with new_pipeline() as p:
            records = packed(p | beam.Create(texts) | BatchTexts(units=2), tokenizer)
            records | MaskWholeWords(passes=2) | WriteExamples(tmp_path / name)
    assert corpusmill.open(tmp_path / "a").manifest == corpusmill.open(tmp_path / "b").manifest


def test_hold_out_sends_copies_of_an_article_to_the_same_split(source):
    def check(pairs):
        assert Counter(text for _, text in pairs) == Counter(SAMPLE_TEXTS * 2)
        assert len(set(pairs)) == len(SAMPLE_TEXTS)
        assert {split for split, _ in pairs} == {"train", "validation"}

    with new_pipeline() as p:
        articles = p | source(*SAMPLE_TEXTS * 2) | HoldOut(0.5)
        assert_that(articles | beam.FlatMap(lambda b: [(b.split, t) for t in texts_of(b)]), check)


@pytest.mark.parametrize(
    ("compat", "expected"), [(None, ["甲！", "乙。", "丙"]), ("bert4keras", ["甲！乙。"])]
)
def test_cut_sentences(source, compat, expected):
    with new_pipeline() as p:
        sentences = p | source("甲！乙。丙") | CutSentences(compat=compat)
        assert_that(sentences | beam.FlatMap(texts_of), equal_to(expected))


def test_group_articles_carries_a_group_over_to_the_next_batch(source):
    def groups(batch):
        texts = batch.data.sentences.articles.texts()
        return [texts[start:end] for start, end in pairwise(batch.data.offsets)]

    with new_pipeline() as p:
        paragraphs = p | source(*SAMPLE_TEXTS) | CutSentences() | GroupArticles(7)
        expected = [SAMPLE_TEXTS[:7], SAMPLE_TEXTS[7:14], SAMPLE_TEXTS[14:]]
        assert_that(paragraphs | beam.FlatMap(groups), equal_to(expected))


def test_tokenize_gives_ids_and_words(source, tokenizer):
    with new_pipeline() as p:
        paragraphs = p | source("月球的引力") | CutSentences() | GroupArticles()
        tokens = paragraphs | Tokenize(tokenizer, Segmenter())
        lists = tokens | beam.Map(lambda b: (b.data.ids.tolist(), b.data.word_starts.tolist()))
        assert_that(lists, equal_to([(library_ids(["月球的引力"]), [1, 0, 1, 1, 0])]))


@pytest.mark.parametrize("unilm", [False, True])
def test_pack_leaves_a_position_free_for_unilm(source, tokenizer, unilm):
    one, two = VOCABULARY.index("一"), VOCABULARY.index("二")
    apart = [[CLS, one, SEP, PAD, PAD], [CLS, two, SEP, PAD, PAD]]
    with new_pipeline() as p:
        records = packed(p | source("一", "二"), tokenizer, 5, unilm=unilm)
        rows = records | beam.FlatMap(lambda b: b.data.features[TOKEN_IDS].tolist())
        assert_that(rows, equal_to(apart if unilm else [[CLS, one, SEP, two, SEP]]))


def test_mask_whole_words_gives_each_pass_its_own_masks(source, tokenizer):
    def check(passes):
        assert sorted(index for index, _ in passes) == [0, 1, 2]
        assert len({masks for _, masks in passes}) == 3

    with new_pipeline() as p:
        masked = packed(p | source(SAMPLE_TEXTS[0]), tokenizer, 256) | MaskWholeWords(passes=3)
        masks = masked | beam.Map(lambda b: (b.pass_index, b.data.features[MASK_IDS].tobytes()))
        assert_that(masks, check)


def test_mark_words_stores_where_each_word_starts(source, tokenizer):
    with new_pipeline() as p:
        marked = packed(p | source("月球的引力"), tokenizer, 8) | MarkWords()
        rows = marked | beam.FlatMap(lambda b: b.data.features[WORD_STARTS].tolist())
        assert_that(rows, equal_to([[0, 1, 0, 1, 1, 0, 0, 0]]))


def test_a_sink_finishes_with_the_sum_of_all_its_batches():
    with new_pipeline() as p:
        articles = p | beam.Create(SAMPLE_TEXTS) | BatchTexts(3)
        total = drained(articles, Sink.of("Count", Prepass(count_characters, conclude=dict)))
        assert_that(total, equal_to([dict(Counter("".join(SAMPLE_TEXTS)))]))


def test_write_examples_and_the_stock_writer_store_the_same_records(tokenizer, tmp_path):
    with new_pipeline() as p:
        records = packed(p | ReadArticles(SAMPLE), tokenizer) | MaskWholeWords(passes=2)
        writer = WriteExamples(tmp_path / "ours", OutputOptions(compression="gzip"))
        assert_that(records | writer, equal_to([str(tmp_path / "ours")]))
        records | SerializeExamples() | beam.io.WriteToTFRecord(str(tmp_path / "stock"))

    def rows(paths):
        features = [read_with_tensorflow(paths, name) for name in ("token_ids", "mask_ids")]
        return sorted(np.hstack(features).tolist())

    data = corpusmill.open(tmp_path / "ours")
    assert isinstance(writer, beam.io.WriteToTFRecord)
    assert rows(data.files()) == rows([*tmp_path.glob("stock-*")])
    ids = text_ids(read_with_tensorflow(data.files()))
    assert sorted(ids) == sorted(library_ids(SAMPLE_TEXTS) * 2)
    assert data.manifest["options"]["articles_per_paragraph"] == 3


def test_the_writer_has_no_side_input_at_which_a_runner_could_stop_fusing(tokenizer, tmp_path):
    p = new_pipeline()
    packed(p | ReadArticles(SAMPLE), tokenizer) | WriteExamples(tmp_path)
    transforms = p.to_runner_api().components.transforms.values()
    (write_units,) = [each for each in transforms if each.unique_name.endswith("WriteUnits")]
    assert len(write_units.inputs) == 1


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (lambda records: records | beam.Filter(lambda b: not b.first), "together and in order"),
        (lambda records: records | beam.Filter(lambda b: not b.last), "together and in order"),
        (lambda records: records | beam.Filter(lambda b: False), "no receipt"),
    ],
)
def test_a_pipeline_that_loses_batches_publishes_nothing(tokenizer, tmp_path, meddle, message):
    with pytest.raises(corpusmill.CorpusmillError, match=message), new_pipeline() as p:
        meddle(packed(p | ReadArticles(SAMPLE), tokenizer)) | WriteExamples(tmp_path)
    assert not (tmp_path / "manifest.json").exists()


def test_two_sources_cannot_overwrite_each_others_units(tokenizer, tmp_path):
    p = new_pipeline()
    both = [p | name >> ReadArticles(SAMPLE) for name in "AB"] | beam.Flatten()
    packed(both, tokenizer) | WriteExamples(tmp_path)
    with pytest.raises(corpusmill.UsageError, match="two sources"):
        p.run()


@pytest.mark.slow
def test_the_example_pipeline_runs(vocab, tmp_path):
    script = ROOT / "examples/own_pipeline.py"
    subprocess.run([sys.executable, script, SAMPLE, vocab, tmp_path], check=True)
    assert corpusmill.open(tmp_path).manifest["counts"]["articles_used"] == len(SAMPLE_TEXTS) - 1


def test_workers_that_take_units_get_each_unfinished_one_once(tmp_path):
    staging = Staging(tmp_path, "run")
    prepare(staging)
    Staged(staging, Units()).save([Unit(index, ()) for index in range(5)])
    staging.receipt_path(1).touch()
    workers = [Turn(staging, "Building").units(claiming=True) for _ in range(3)]
    taken = [unit for turn in zip_longest(*workers) for unit in turn if unit]
    assert taken == [Unit(index, ()) for index in (0, 2, 3, 4)]


@pytest.mark.parametrize("task", ["gpt", "roberta"])
def test_pack_follows_the_tokenizer_as_the_command_does(build, tmp_path, task):
    vocab = saved(tmp_path / "vocab", small_bpe("<s>", "<pad>", "</s>", "<mask>"))
    with new_pipeline() as p:
        paragraphs = p | ReadArticles(SAMPLE) | CutSentences() | GroupArticles()
        records = paragraphs | Tokenize(load_tokenizer(vocab), Segmenter()) | Pack(64)
        records = records | MarkWords() if task == "roberta" else records
        records | WriteExamples(tmp_path / "own")
    flags = ["--masking", "dynamic"] * (task == "roberta")
    folder = build(task, *flags, "--sequence_length", 64, vocab=vocab).dataset()
    assert digests(tmp_path / "own", "*.tfrecord") == digests(folder, "*.tfrecord")


def test_serialize_examples_reports_rejects_and_fails_on_too_many(tokenizer, tmp_path):
    def run(**limit):
        source = write(tmp_path / "in.jsonl", json_lines(SAMPLE_TEXTS[:3]) + "{\n")
        with new_pipeline() as p:
            packed(p | ReadArticles(source), tokenizer) | SerializeExamples(**limit)

    with pytest.raises(Exception, match=r"1 of 4 articles were rejected, such as .*in.jsonl:4"):
        run()
    with pytest.warns(corpusmill.CorpusmillWarning, match="1 of 4 articles"):
        run(max_rejected=0.5)


def test_a_blocked_word_is_found_after_the_cleaning_that_rewrote_it(source, tmp_path):
    with new_pipeline() as p:
        articles = (
            p | source("去賭場玩", "去茶園玩") | CleanArticles(CleanPolicy(script="simplified"))
        )
        kept = articles | DropBlocked(write(tmp_path / "words.txt", "賭場"))
        assert_that(kept | beam.FlatMap(texts_of), equal_to(["去茶园玩"]))
