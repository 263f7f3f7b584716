"""Our own kernels beside the libraries that could replace them. See docs/performance.md.

Both sides go from the same batches to the same result, on one core. Where a library can be used
in several ways, its fastest counts. This needs TensorFlow, and `pip install ahocorasick-rs`.
"""

import argparse
import random
import re
import string
import tempfile
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import orjson
from apache_beam.io.tfrecordio import _TFRecordUtil
from google.protobuf.internal import api_implementation

from benchmarks import inputs
from benchmarks.measure import best_seconds
from corpusmill.arrays import IdArray, IntArray, codes_of
from corpusmill.articles import Articles
from corpusmill.curating.blocklist import Blocker
from corpusmill.reading.formats.json_text import plain_texts
from corpusmill.shards.tfrecord import frame
from corpusmill.shards.tfrecord.examples import decode_lists, encode_examples
from corpusmill.sizes import MB

LIST_SIZES = 100, 100_000
WIDTH = 512
NAMES = "mask_ids", "token_ids"

Call = Callable[[Any], Any]
Features = dict[str, IdArray]


@dataclass(frozen=True)
class Contest:
    work: str
    batches: Sequence[Any]
    ours: Call
    theirs: Mapping[str, Call]  # each way to use the library
    comparable: Call = lambda result: result

    def row(self, rounds: int) -> str:
        for batch in self.batches:  # this also compiles the kernels
            expected = self.comparable(self.ours(batch))
            for way, call in self.theirs.items():
                assert self.comparable(call(batch)) == expected, f"{self.work}: {way} differs"
        ours, *others = best_seconds([self.ours, *self.theirs.values()], self.batches, rounds)
        theirs, way = min(zip(others, self.theirs, strict=True))
        times = f"{ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.2f}×"
        return f"| {self.work} | {way} | {times} |"


def blocks_of(files: Sequence[bytes], size: float) -> list[list[bytes]]:
    """The first lines that have some text, in blocks of about a megabyte, as a build reads them."""
    blocks: list[list[bytes]] = []
    total = 0
    for line in chain.from_iterable(map(bytes.splitlines, files)):
        if total < size and any(map(str.isalnum, orjson.loads(line)["text"])):
            if total >= len(blocks) * MB:
                blocks.append([])
            blocks[-1].append(line)
            total += len(line)
    return blocks


def json_lines(language: str, blocks: Sequence[list[bytes]]) -> Contest:
    name = codes_of("text")

    def ours(block: bytes) -> Articles:
        return Articles(*plain_texts(np.frombuffer(block, np.uint8), name, len(block))[:2])

    def by_line(block: bytes) -> Articles:
        return Articles.from_texts([orjson.loads(line)["text"] for line in block[:-1].split(b"\n")])

    def as_array(block: bytes) -> Articles:
        rows = orjson.loads(b"[%b]" % block[:-1].replace(b"\n", b","))
        return Articles.from_texts([row["text"] for row in rows])

    ways = {"orjson, a line at a time": by_line, "orjson, a block as one array": as_array}
    joined = [b"\n".join(lines) + b"\n" for lines in blocks]
    return Contest(f"JSON lines to code points, {language}", joined, ours, ways, Articles.texts)


def made_up_words(texts: Sequence[str], count: int, language: str) -> list[str]:
    """Few articles have one, as with a real list. Up to a tenth of them are from the texts."""
    rng, text = random.Random(0), " ".join(texts).lower()
    if language == "English":
        letters, lengths = [each for each in text if each in string.ascii_lowercase], (7, 12)
        longest = sorted({*re.findall("[a-z]+", text)}, key=lambda word: (len(word), word))
        present = longest[-5:]  # the text has few words, and these are rare
    else:
        letters, lengths = [each for each in text if "\u4e00" <= each <= "\u9fff"], (4, 6)
        present = sorted({*re.findall("[\u4e00-\u9fff]{6}", text)})
    words = {*rng.sample(present, min(len(present), count // 10, 100))}
    while len(words) < count:
        words.add("".join(rng.choices(letters, k=rng.randint(*lengths))))
    return sorted(words)


@cache
def _run_kind(character: str) -> str:
    """Letters or digits, in a script that puts spaces between words."""
    is_spaced = character and (character < "\u0e00" or "\u1e00" <= character < "\u2000")
    category = unicodedata.category(character)[0] if is_spaced else ""
    return {"L": "letter", "M": "letter", "N": "digit"}.get(category, "")


def _cuts_run(text: bytes, place: int) -> bool:
    before = text[max(place - 4, 0) : place].decode(errors="ignore")[-1:]
    after = text[place : place + 4].decode(errors="ignore")[:1]
    return "" != _run_kind(before) == _run_kind(after)


def _first_words(automaton: Any, fold: Call, articles: Articles) -> IntArray:
    """In bytes, which spares the library from turning their places into those of characters."""
    found = np.full(len(articles), -1)
    for number, text in enumerate(map(str.encode, fold(articles).texts())):
        if matches := automaton.find_matches_as_indexes(text, overlapping=True):
            for word, start, end in sorted(matches, key=lambda match: match[1:]):
                if not (_cuts_run(text, start) or _cuts_run(text, end)):
                    found[number] = word
                    break
    return found


def blocklists(language: str, blocks: Sequence[list[bytes]]) -> Iterator[Contest]:
    """Making the matcher is not timed. The library folds case and width with our code."""
    library = import_module("ahocorasick_rs")
    texts = [[orjson.loads(line)["text"] for line in lines] for lines in blocks]
    batches = [*map(Articles.from_texts, texts)]
    for count in LIST_SIZES:
        words, ways = made_up_words(texts[0], count, language), {}
        blocker = Blocker(words)
        for kind in "DFA", "ContiguousNFA":
            how = getattr(library.Implementation, kind)
            automaton = library.BytesAhoCorasick([*map(str.encode, words)], implementation=how)
            ways[f"ahocorasick-rs, {kind}"] = partial(_first_words, automaton, blocker._comparable)
        share = np.mean(np.concatenate([*map(blocker.first_words, batches)]) >= 0)
        work = f"{count:,} blocked words, in {share:.0%} of articles, {language}"
        yield Contest(work, batches, blocker.first_words, ways, list)


def features_of(lines: Sequence[bytes]) -> Features:
    """Records like roberta's. An id is a character's rank, and 15% are masked."""
    codes = codes_of("".join(orjson.loads(line)["text"] for line in lines))
    ranks = np.unique(codes, return_inverse=True)[1].astype(np.int32)
    ids = ranks[: len(ranks) // WIDTH * WIDTH].reshape(-1, WIDTH)
    return {"mask_ids": ids * (np.random.default_rng(0).random(ids.shape) < 0.15), "token_ids": ids}


def examples(batches: Sequence[Features]) -> Iterator[Contest]:
    assert api_implementation.Type() == "upb", "this protobuf is not its fast build"
    example_class = import_module("tensorflow").train.Example

    def encode(features: Features, *, reuses: bool) -> list[bytes]:
        example, records = None, []
        for rows in zip(*(features[name].tolist() for name in NAMES), strict=True):
            if example is None or not reuses:
                example = example_class()
                lists = [example.features.feature[name].int64_list.value for name in NAMES]
            for values, row in zip(lists, rows, strict=True):
                del values[:]
                values.extend(row)
            records.append(example.SerializeToString(deterministic=True))
        return records

    def decode(records: list[bytes], *, to_array: Call) -> list[IntArray]:
        parsed = [example_class.FromString(record).features.feature for record in records]
        return [to_array([each[name].int64_list.value for each in parsed]) for name in NAMES]

    def through_lists(rows: Sequence[Any]) -> IntArray:
        values = chain.from_iterable(row[:] for row in rows)
        return np.fromiter(values, np.int64, len(rows) * WIDTH)

    def our_decode(records: list[bytes]) -> list[IntArray]:
        lists, _ = decode_lists(records, dict.fromkeys(NAMES, WIDTH))
        return [lists[name].values for name in NAMES]

    ways: dict[str, Call] = {
        "protobuf, a message for each record": partial(encode, reuses=False),
        "protobuf, one message reused": partial(encode, reuses=True),
    }
    yield Contest("arrays to Examples", batches, encode_examples, ways)
    ways = {
        "protobuf, through lists": partial(decode, to_array=through_lists),
        "protobuf, straight to NumPy": partial(decode, to_array=np.concatenate),
    }
    records = [*map(encode_examples, batches)]
    yield Contest("Examples to arrays", records, our_decode, ways, lambda r: np.array(r).tobytes())


def writing(batches: Sequence[Features], path: Path) -> Contest:
    """`write_record` is all that the sink of `WriteToTFRecord` does with a record."""
    assert google_crc32c.implementation == "c", "both sides need this library's fast build"

    def ours(records: list[bytes]) -> None:
        with path.open("wb") as file:
            file.write(frame(records))

    def beams(records: list[bytes]) -> None:
        with path.open("wb", buffering=MB) as file:
            for record in records:
                _TFRecordUtil.write_record(file, record)

    ways = {"Beam's writer, with google-crc32c": beams}
    records = [*map(encode_examples, batches)]
    return Contest("Examples to a TFRecord file", records, ours, ways, lambda _: path.read_bytes())


def contests(corpus: Path, size: float, scratch: Path) -> Iterator[Contest]:
    chinese = blocks_of(inputs.corpus_files(corpus), size)
    languages = {"Chinese": chinese, "English": blocks_of(inputs.english(size + MB), size)}
    for language, blocks in languages.items():
        yield from blocklists(language, blocks)
    yield from map(json_lines, languages, languages.values())
    batches = [each for each in map(features_of, chinese) if len(each["token_ids"])]
    yield from examples(batches)
    yield writing(batches, scratch / "shard")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of Chinese JSON lines")
    parser.add_argument("--megabytes", type=float, default=10, help="of each language")
    parser.add_argument("--rounds", type=int, default=5, help="of which the best is taken")
    options = parser.parse_args()
    print("| work | library | corpusmill, ms | library, ms | corpusmill's rate is |")
    print("|---|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for contest in contests(options.corpus, options.megabytes * MB, Path(scratch)):
            print(contest.row(options.rounds), flush=True)


if __name__ == "__main__":
    main()
