"""Where one worker's time goes, and the least that reading and writing alone would take."""

import cProfile
import os
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import apache_beam as beam
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

import transforms as t
from corpusmill.building.shard_writer import ShardWriter
from corpusmill.reading.units import read_unit
from corpusmill.records.masking import mask_whole_words
from corpusmill.records.packing import pack
from corpusmill.shards.tfrecord.examples import encode_examples
from corpusmill.text.sentences import Grouper, cut_sentences
from corpusmill.tokens.encoder import Encoder

_STAGES: dict[Callable[..., object], str] = {
    read_unit: "read and parse",
    cut_sentences: "sentences",
    Grouper.add: "sentences",
    t.Segmenter.word_starts: "words",
    Encoder.encode: "tokens",
    Encoder.encode_whole: "tokens",
    pack: "pack",
    mask_whole_words: "mask",
    encode_examples: "encode",
    ShardWriter.write: "frame, hash and write",
}


def stage_shares(task: str, corpus: Path, vocab: str, output: Path) -> dict[str, float]:
    pipeline = beam.Pipeline(FnApiRunner())
    records = (
        pipeline
        | t.ReadArticles(corpus)
        | t.CutSentences()
        | t.GroupArticles()
        | t.Tokenize(t.load_tokenizer(vocab), t.Segmenter() if task == "roberta" else None)
        | t.Pack()
    )
    (records | t.MaskWholeWords() if task == "roberta" else records) | t.WriteExamples(output)
    started = time.perf_counter()
    with cProfile.Profile() as profile:
        pipeline.run().wait_until_finish()
    whole = time.perf_counter() - started
    spent = {entry.code: entry.totaltime for entry in profile.getstats()}
    shares: dict[str, float] = defaultdict(float)
    for function, stage in _STAGES.items():
        shares[stage] += spent.get(function.__code__, 0) / whole
    shares["tokens"] -= shares["words"]  # which it calls
    return {**shares, "Beam, counts and start-up": 1 - sum(shares.values())}


def floor_seconds(corpus: Path, output: Path) -> float:
    """To read the input, and write as many bytes as the shards in `output` have, on one core."""
    sizes = [shard.stat().st_size for shard in output.glob("*.tfrecord")]
    filler = memoryview(os.urandom(max(sizes)))
    started = time.perf_counter()
    for file in corpus.iterdir():
        file.read_bytes()
    for index, size in enumerate(sizes):
        (output / f"floor-{index}").write_bytes(filler[:size])
    return time.perf_counter() - started
