import json
import re
from collections import Counter

import pytest

from corpusmill import Vocab
from corpusmill.reading import units
from corpusmill.words.hmm import import_jieba
from tests.corpora import SAMPLE, SAMPLE_TEXT, SAMPLE_TEXTS, write
from tests.judges import library_ids, lists_by_tensorflow
from tests.outputs import digests, manifest_of

TEXT = f"\u3000\u3000第一回\tThe <unk> night\n\n{SAMPLE_TEXT}\n \n完"
SPLITTERS = {"char": list, "jieba": import_jieba().lcut, "whitespace": str.split}


def plain_tokens(kind):
    lines = [re.sub(r"\s", " ", line) for line in TEXT.splitlines(keepends=True)]
    return [token for line in lines for token in SPLITTERS[kind](line)]


def stream_of(folder):
    return [n for ids in lists_by_tensorflow(folder.glob("*.tfrecord"), "token_ids") for n in ids]


@pytest.fixture
def novel(tmp_path, monkeypatch):
    """In three files and many batches, as Windows saves Chinese."""
    monkeypatch.setattr(units, "_BATCH_ARTICLES", 3)
    lines = TEXT.replace("\n", "\r\n").encode("gb18030").splitlines(keepends=True)
    third = len(lines) // 3
    for part, chosen in enumerate([lines[:third], lines[third:-third], lines[-third:]]):
        write(tmp_path / f"in/{part}.txt", b"".join(chosen))
    return tmp_path / "in"


@pytest.fixture
def count(command, novel, tmp_path):
    def run(*flags):
        paths = ["--input", novel, "--output", tmp_path / "vocab.json"]
        return command("vocab", *paths, "--encoding", "gbk", *flags)

    return run


@pytest.mark.parametrize("kind", SPLITTERS)
def test_tokens_rank_by_count_then_first_appearance_and_the_stream_is_their_ids(
    count, build, novel, tmp_path, kind
):
    assert count("--token", kind).status == 0
    vocab, tokens = Vocab.load(tmp_path / "vocab.json"), plain_tokens(kind)
    ranked = [token for token, _ in Counter(tokens).most_common() if token != "<unk>"]
    assert vocab.idx_to_token == ["<unk>", *ranked]
    assert sum(vocab.counts) == len(tokens)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "vocab.json"]
    flags = ["--encoding", "gbk", "--num_shards", 3]
    given = build("windows", *flags, input=novel, vocab=tmp_path / "vocab.json").dataset()
    counted = build("windows", *flags, "--token", kind, input=novel, vocab=None, output="b")
    assert digests(counted.dataset(), "co*") == digests(given, "co*")
    assert stream_of(given) == vocab[tokens] == Vocab.load(given).encode(TEXT)


def test_min_freq_is_inclusive_and_max_size_counts_the_reserved_tokens(count, tmp_path):
    assert count("--min_freq", 3, "--reserved_tokens", "<pad>", "的").status == 0
    vocab, counts = Vocab.load(tmp_path / "vocab.json"), Counter(plain_tokens("char"))
    assert vocab.idx_to_token[:3] == ["<unk>", "<pad>", "的"]
    assert set(vocab.idx_to_token[2:]) == {token for token in counts if counts[token] >= 3}
    assert "already exists" in count().refusal()
    assert count("--max_size", 5, "--reserved_tokens", "<pad>", "的", "--overwrite").status == 0
    assert Vocab.load(tmp_path / "vocab.json").idx_to_token == vocab.idx_to_token[:5]


def test_a_damaged_line_is_listed_beside_the_vocabulary(count, novel, tmp_path):
    write(novel / "3.txt", b"fine\n\xff\xff\n")
    assert "3.txt:2: damaged" in count().refusal()
    assert "1 encoding; see vocab.json.rejected.jsonl" in count("--max_rejected", 0.5).stdout
    assert json.loads((tmp_path / "vocab.json.rejected.jsonl").read_bytes())["line"] == 2


@pytest.mark.parametrize("limit", [2, len(TEXT) // 2, 10**6])
def test_max_tokens_keeps_the_start_of_a_stream_that_spans_units(build, novel, limit):
    flags = ["--encoding", "gbk", "--max_tokens", limit]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpusmill.reading.input_plan.default_unit_count", lambda _: 3)
        folder = build("windows", *flags, input=novel, vocab=None).dataset()
    tokens, manifest = plain_tokens("char"), manifest_of(folder)
    assert Vocab.load(folder).to_token(stream_of(folder)) == tokens[:limit]
    assert manifest["counts"]["tokens_truncated"] == len(tokens[limit:])
    assert manifest["input"]["units"] == 3


def test_articles_and_a_models_tokenizer_make_a_stream_too(build):
    folder = build("windows", "--max_tokens", 900, input=SAMPLE).dataset()
    assert stream_of(folder) == library_ids(SAMPLE_TEXTS)[:900]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shuffle global", "must keep its order"),
        ("--min_freq 2", "Leave them out, or --vocab"),
        ("--token jieba", "has no jieba tokens"),
        ("--max_rounds 2", "--max_rounds is for dialogue only"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(build, flags, message):
    assert message in build("windows", *flags.split()).refusal()
