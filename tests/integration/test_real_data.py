"""Checks on Chinese Wikipedia and against the reference script. See docs/development.md."""

import csv
import json
import random
import runpy
import subprocess
import sys
from collections import Counter, defaultdict
from inspect import signature
from itertools import chain, islice

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from corpusmill.articles import Articles
from corpusmill.compat import bert4keras
from corpusmill.words.hmm import import_jieba
from corpusmill.words.segmenter import Segmenter
from tests.corpora import CLAUSES, FRAGMENTS, SEP, SHARED, as_json_lines, json_lines, write
from tests.judges import jieba_starts, library_ids, library_tokenizer, read_with_tensorflow
from tests.loading import tf_column
from tests.outputs import digests, manifest_of
from tests.similarity import edited, jaccard, ngrams
from transforms import Deduplicate, ReadArticles

pytestmark = pytest.mark.real_data

CORPUS, VOCAB = SHARED / "data/corpus", SHARED / "data/vocab.txt"
FIRST_FILE = CORPUS / "wiki_zh/AA/wiki_00"


@pytest.fixture(scope="module")
def texts():
    lines = [
        line for path in sorted(CORPUS.glob("*/*/*")) for line in path.read_bytes().splitlines()
    ]
    assert lines
    return [json.loads(line)["text"] for line in lines]


@pytest.fixture(scope="module")
def library():
    return library_tokenizer(True, tuple(VOCAB.read_text("utf-8").split("\n")[:-1]))


def layout(parts):
    """Keys, dtypes and shapes of an `(x, y)` of tensors, or of specs."""
    return [{key: (value.dtype, [*value.shape]) for key, value in part.items()} for part in parts]


def test_words_are_jiebas(texts):
    starts = Segmenter().word_starts(Articles.from_texts(texts))
    assert np.array_equal(np.flatnonzero(starts), jieba_starts(texts))


def test_one_pass_holds_exactly_the_librarys_tokens(build, texts, library):
    expected = np.array(library_ids(texts, library))
    special = [library.token_to_id(token) for token in ("[PAD]", "[CLS]", "[SEP]")]

    def ids(task, *flags):
        folder = build(task, *flags, input=CORPUS, vocab=VOCAB, output=task).dataset()
        records = read_with_tensorflow(folder.glob("*.tfrecord"))
        return records[~np.isin(records, special)]

    assert np.array_equal(ids("gpt"), expected)
    assert np.array_equal(np.sort(ids("roberta", "--dupe_factor", 1)), np.sort(expected))


@pytest.fixture(params=["wikipedia", "mixed scripts"])
def source(request, tmp_path):
    if request.param == "wikipedia":
        return FIRST_FILE
    rng = random.Random(0)
    pieces = [*FRAGMENTS, *rng.sample(CLAUSES, 10)]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(60))) for _ in range(2000)]
    return write(tmp_path / "mixed.jsonl", json_lines(texts))


@pytest.mark.parametrize("task", ["gpt", "roberta"])
def test_compat_gives_the_reference_scripts_records(build, tmp_path, task, source):
    script = SHARED / "reference/run_pretraining.py"
    paths = ["--input", source, "--vocab", VOCAB, "--output", tmp_path / "theirs"]
    subprocess.run([sys.executable, script, task, *paths], check=True)
    flags = ["--compat", "bert4keras", *(["--dupe_factor", 1] if task == "roberta" else [])]
    ours = build(task, *flags, input=source, vocab=VOCAB).dataset()
    theirs, ours = (read_with_tensorflow(f.glob("*.tfrecord")) for f in (tmp_path / "theirs", ours))
    assert sorted(ours.tolist()) == sorted(theirs.tolist())


def test_wikiextractors_doc_form_gives_the_records_of_its_json_form(build):
    docs = SHARED / "data/wikiextractor"
    from_docs = build("gpt", "--format", "wikiextractor", input=docs, vocab=VOCAB, output="docs")
    from_json = build("gpt", input=FIRST_FILE, vocab=VOCAB)
    assert digests(from_docs.dataset(), "*.tfrecord") == digests(from_json.dataset(), "*.tfrecord")


def test_the_awkward_cases(build):
    cases = SHARED / "cases"
    clean = digests(build(input=cases / "clean.jsonl", vocab=VOCAB).dataset(), "*.tfrecord")
    for case in json.loads((cases / "cases.json").read_bytes()):
        name = case["input"]
        outcome = build("gpt", *case["flags"], input=cases / name, vocab=VOCAB, output=name)
        if case["expect"] == "same":
            assert digests(outcome.dataset(), "*.tfrecord") == clean, name
        else:
            assert case["expect"] in outcome.refusal()
            assert not outcome.output.exists()


def test_the_reported_cases(build, tmp_path):
    cases, expected = SHARED / "cases/reported", {}
    for number, case in enumerate(json.loads((cases / "cases.json").read_bytes())):
        task, source = case["task"], cases / case["input"]
        vocab = SHARED / "data/tokenizers/qwen" if task == "gpt" else VOCAB
        outcome = build(task, *case["flags"], input=source, vocab=vocab, output=f"{number}")
        if "error" in case:
            assert case["error"] in outcome.refusal()
            continue
        rows = case.get("dialogues") or [{"text": text} for text in case["articles"]]
        if (lines := as_json_lines(rows)) not in expected:
            clean = write(tmp_path / "clean.jsonl", lines)
            folder = build(task, input=clean, vocab=vocab, output=f"{number} clean").dataset()
            expected[lines] = digests(folder, "*.tfrecord")
        assert digests(outcome.dataset(), "*.tfrecord") == expected[lines], source


@pytest.fixture(scope="module")
def reference():
    """The script as a module, and a tokenizer of bert4keras's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(SHARED / "reference")
        patch.setattr(sys, "dont_write_bytecode", True)
        runner = runpy.run_path(str(SHARED / "reference/run_pretraining.py"))
        module, tokenizer_class = runner["import_reference"]()
    return module, tokenizer_class(str(VOCAB), do_lower_case=True), runner["paragraphs"]


@pytest.mark.parametrize("name", ["RoBERTa", "GPT", "UniLM"])
def test_the_drop_in_classes_and_the_reference_read_each_others_files(reference, tmp_path, name):
    module, tokenizer, paragraphs = reference
    arguments = [tokenizer, *[import_jieba().lcut] * (name == "RoBERTa")]
    classes = [getattr(each, f"TrainingDataset{name}") for each in (module, bert4keras)]
    theirs, ours = (each(*arguments, sequence_length=64) for each in classes)
    for method in "__init__", "sentence_process", "paragraph_process", "process", "load_tfrecord":
        expected, found = (
            [(p.name, p.default) for p in signature(getattr(each, method)).parameters.values()]
            for each in classes
        )
        assert found == expected
    corpus = [*islice(paragraphs(str(FIRST_FILE)), 20)]
    assert ours.sentence_process(corpus[0][0])[0] == theirs.sentence_process(corpus[0][0])[0]
    instances = [each for texts in corpus for each in theirs.paragraph_process(texts)]
    assert [each[0] for texts in corpus for each in ours.paragraph_process(texts)] == [
        each[0] for each in instances
    ]

    paths = [str(tmp_path / "theirs"), str(tmp_path / "ours")]
    theirs.process(corpus, paths[0], workers=2)
    ours.process(corpus, paths[1], workers=2)
    records = [read_with_tensorflow([path]).tolist() for path in paths]
    assert sorted(records[0]) == sorted(records[1])
    for path in paths:
        rest = [64, len(instances), *[tokenizer._token_end_id] * (name == "UniLM")]
        found = ours.load_tfrecord(path, *rest)
        expected = theirs.load_tfrecord(path, 64, 4, *rest[2:]).unbatch().batch(rest[1], True)
        # Against a real batch, because the script's graph leaves UniLM's width unknown.
        assert layout(found.element_spec) == layout(next(iter(expected)))
        assert layout(next(iter(found))) == layout(found.element_spec)
        if name != "UniLM":
            seen = {*map(tuple, tf_column(found.take(1)))}
            assert {*map(tuple, tf_column(expected.take(1)))} <= seen


@pytest.mark.parametrize(
    ("task", "name"), [("roberta", "RoBERTa"), ("gpt", "GPT"), ("unilm", "UniLM")]
)
def test_to_tf_has_the_references_keys_dtypes_and_shapes(reference, data, task, name):
    load = getattr(reference[0], f"TrainingDataset{name}").load_tfrecord
    theirs = load(data(task).files(), 48, 4, *[SEP] * (task == "unilm"))
    assert layout(next(iter(data(task).to_tf(4)))) == layout(next(iter(theirs)))


def test_the_novels_unknown_tokens_are_mostly_curly_quotes(build, command, library):
    novel, flags = SHARED / "data/novel", ["--format", "text", "--encoding", "gbk"]
    folder = build("gpt", *flags, input=novel, vocab=VOCAB).dataset()
    manifest = manifest_of(folder)
    counts, culprits = manifest["counts"], manifest["tallies"]["unknown_characters"]
    ids = library_ids([path.read_text("gbk") for path in novel.iterdir()], library)
    unknown = ids.count(library.token_to_id("[UNK]"))
    assert (counts["unknown_tokens"], counts["tokens"]) == (unknown, len(ids))
    assert sum(culprits[quote] for quote in "“”") > unknown / 2
    assert {*islice(culprits, 2)} == {"“", "”"}
    assert command("report", folder).status == 0
    assert "replace it in the text with &#34;" in (folder / "report.html").read_text("utf-8")


def test_dense_packing_pads_under_one_per_cent_and_keeps_every_token(build, texts, library):
    folder = build("gpt", "--packing", "dense", input=CORPUS, vocab=VOCAB).dataset()
    ids = read_with_tensorflow(folder.glob("*.tfrecord"))
    pad, *framing = map(library.token_to_id, ["[PAD]", "[CLS]", "[SEP]"])
    assert (ids == pad).mean() < 0.01
    assert np.array_equal(
        np.sort(ids[~np.isin(ids, [pad, *framing])]), np.sort(library_ids(texts, library))
    )


def test_normalizing_takes_the_novels_unknown_tokens_under_half_a_per_cent(build):
    flags = ["--encoding", "gbk", "--normalize"]
    folder = build("gpt", *flags, input=SHARED / "data/novel", vocab=VOCAB).dataset()
    counts = manifest_of(folder)["counts"]
    print(f"\n[UNK]: {counts['unknown_tokens']} of {counts['tokens']}")
    assert counts["unknown_tokens"] < 0.005 * counts["tokens"]


def surviving(texts, mode, tmp_path):
    source = write(tmp_path / "planted.jsonl", json_lines(texts))
    with beam.Pipeline(FnApiRunner()) as p:
        kept = p | Deduplicate(ReadArticles(source), mode) | beam.FlatMap(lambda b: b.data.texts())
        (
            kept
            | beam.Map(json.dumps)
            | beam.io.WriteToText(str(tmp_path / "kept"), shard_name_template="")
        )
    return Counter(map(json.loads, (tmp_path / "kept").read_bytes().splitlines()))


def test_exact_deduplication_removes_every_planted_copy_and_nothing_else(texts, tmp_path):
    planted = random.Random(0).choices(texts, k=3000)
    firsts = {text.strip(): text for text in reversed(texts) if text.strip()}
    assert surviving(texts + planted, "exact", tmp_path) == Counter(firsts.values())


def test_near_deduplication_agrees_with_brute_force(texts, tmp_path):
    rng, texts = random.Random(0), [text for text in texts if text.strip()]
    originals = rng.sample(texts, 6000)
    copies = [edited(text, rng.randint(1, len(text) // 80 + 1), rng) for text in originals]
    kept = surviving(texts + copies, "near", tmp_path)
    similarity = np.array([*map(jaccard, map(ngrams, originals), map(ngrams, copies))])
    is_gone = np.array([copy not in kept for copy in copies])
    close, barely = similarity >= 0.9, (similarity >= 0.9) & (similarity < 0.92)

    # Every article that went, and a sample of the rest, against each one that shares an n-gram.
    sets, holders = [*map(ngrams, texts)], defaultdict(list)
    for number, grams in enumerate(sets):
        for gram in grams:
            holders[gram].append(number)
    sizes = np.array([*map(len, sets)])

    def is_alone(number):
        shared = np.bincount(
            [*chain.from_iterable(map(holders.get, sets[number]))], minlength=len(sets)
        )
        shared[number] = 0
        return (shared / (sizes + sizes[number] - shared)).max() <= 0.5

    gone = [number for number, text in enumerate(texts) if text not in kept]
    wrongly = sum(map(is_alone, gone))
    alone = len(texts) * np.mean([*map(is_alone, rng.sample(range(len(texts)), 2000))])
    print(f"\nremoved {is_gone[close].sum()} of {close.sum()} at 0.9 or more,", end=" ")
    print(f"{is_gone[barely].sum()} of {barely.sum()} below 0.92; {wrongly} of {alone:.0f} alone")
    assert barely.sum() > 300
    assert min(is_gone[close].mean(), is_gone[barely].mean()) >= 0.99
    assert wrongly < 0.001 * alone


def test_the_curating_cases(command, tmp_path, monkeypatch):
    for path in sorted((SHARED / "cases/curating").glob("*/case.json")):
        monkeypatch.chdir(path.parent)
        case, output = json.loads(path.read_bytes()), tmp_path / path.parent.name
        outcome = command("build", "text", *case["flags"], "--output", output)
        if "error" in case:
            assert case["error"] in outcome.refusal()
        else:
            lines = next(output.glob("corpus-*")).read_bytes().splitlines()
            assert [json.loads(line)["text"] for line in lines] == case["texts"], path


def test_exclude_finds_cmmlus_items_and_spares_wikipedia(build, tmp_path):
    files = sorted((SHARED / "data/cmmlu").iterdir())
    rows = [row for path in files for row in [*csv.reader(path.open(encoding="utf-8"))][1:]]
    layouts = ["{}\nA. {}\nB. {}\nC. {}\nD. {}", "3、{}（ ） (1){} (2){} (3){} (4){} 答案略"]
    texts = [layouts[n % 2].format(*row[1:6]) for n, row in enumerate(rows)]
    quoting = write(tmp_path / "a.jsonl", as_json_lines({"text": t} for t in [*texts, "别的"]))
    for source, least, most in (quoting, 0.98, 1), (SHARED / "data/corpus", 0, 0.0005):
        flags = ["--exclude", SHARED / "data/cmmlu", "--overwrite"]
        outcome = build("text", *flags, input=source, vocab=None)
        counts = manifest_of(outcome.dataset())["counts"]
        assert least <= counts.get("articles_dropped", 0) / counts["articles_read"] < most
        assert f"exclude   {counts.get('articles_dropped', 0):,} article" in outcome.stdout


def test_the_default_decoder_build_pads_under_one_per_cent(build):
    paths = {"input": SHARED / "data/corpus", "vocab": SHARED / "data/tokenizers/qwen"}
    counts = manifest_of(build("gpt", "--sequence_length", 4096, **paths).dataset())["counts"]
    assert counts["padding"] < 0.01 * counts["tokens"]
