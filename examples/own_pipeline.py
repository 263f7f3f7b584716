"""corpusmill's transforms in a Beam pipeline of your own, behind your own source and filter.

python examples/own_pipeline.py INPUT.jsonl VOCAB DIR
"""

import json
import signal
import sys

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner

import corpusmill
from transforms import (
    BatchTexts,
    CutSentences,
    GroupArticles,
    MaskPolicy,
    MaskWholeWords,
    Pack,
    Segmenter,
    Tokenize,
    WriteExamples,
    load_tokenizer,
)


def main(source: str, vocab: str, output: str) -> None:
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        (
            pipeline
            | beam.io.ReadFromText(source)
            | beam.Map(json.loads)
            | beam.Filter(lambda article: not article["title"].isascii())
            | beam.Map(lambda article: article["text"])
            | BatchTexts(units=2)
            | CutSentences()
            | GroupArticles(10)
            | Tokenize(load_tokenizer(vocab), Segmenter())
            | Pack(128)
            | MaskWholeWords(MaskPolicy(mask_rate=0.2), passes=3, seed=7)
            | WriteExamples(output)
        )
    data = corpusmill.open(output)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so that `| head` ends it with no traceback
    print(f"{data.manifest['counts']['articles_used']} articles, {data.num_records()} records")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
