"""datatrove from a crawl to clean text, with FineWeb-2's settings, or its rules alone.

It gets CLD2 for languages, which is faster than its own models, and removes no repeated lines.
"""

import json
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datatrove.data import Document
from datatrove.pipeline import filters

LANGUAGES = {"zh": "cmn_Hani", "en": "eng_Latn"}  # to datatrove, "zh" is cut at spaces


def rules(thresholds: Mapping[str, Any], language: str) -> list[Any]:
    language = LANGUAGES[language]

    def named(*keys: str) -> dict[str, Any]:
        return {key: thresholds[key] for key in keys} | {"language": language}

    unused = dict.fromkeys(["dup_para_frac", "dup_line_char_frac", "dup_para_char_frac"], 0)
    of_lines = named("line_punct_thr", "new_line_ratio")
    of_words = named("min_avg_word_length", "max_avg_word_length", "max_non_alpha_words_ratio")
    return [
        filters.GopherRepetitionFilter(
            **unused, **named("dup_line_frac", "top_n_grams", "dup_n_grams")
        ),
        filters.FineWebQualityFilter(short_line_thr=999, char_duplicates_ratio=0.1, **of_lines),
        filters.GopherQualityFilter(stop_words=thresholds["stopwords"], **of_words),
    ]


def verdicts(thresholds: str, language: str, file: str) -> dict[str, Any]:
    """Whether it keeps each text of a JSON array."""
    steps, texts = rules(json.loads(thresholds), language), json.loads(Path(file).read_bytes())
    steps[0].filter(Document("好", ""))  # loads its word cutter
    started = time.perf_counter()
    kept = [all(step.filter(Document(text, "")) is True for step in steps) for text in texts]
    return {"kept": kept, "seconds_after_startup": time.perf_counter() - started}


def _is_chinese(document: Any) -> bool:
    import pycld2

    text = "".join(filter(str.isprintable, document.text[:20_000]))
    return bool(pycld2.detect(text, bestEffort=True)[2][0][1].startswith("zh"))


def whole_job(thresholds: str, folder: str, output: str, workers: str) -> dict[str, Any]:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import extractors, formatters, readers, writers
    from datatrove.pipeline.dedup import minhash

    config, count = minhash.MinhashConfig(), int(workers)
    judged, signatures, buckets, ids = (f"{output}/{number}" for number in range(4))
    first = [
        readers.WarcReader(folder),
        extractors.Trafilatura(favour_precision=True, timeout=10),
        filters.LambdaFilter(_is_chinese),
        *rules(json.loads(thresholds), "zh"),
        writers.JsonlWriter(judged, compression=None),
    ]
    last = [minhash.MinhashDedupFilter(ids), formatters.PIIFormatter()]
    stages = [
        (first, count),
        (
            [
                readers.JsonlReader(judged),
                minhash.MinhashDedupSignature(signatures, config, LANGUAGES["zh"]),
            ],
            count,
        ),
        ([minhash.MinhashDedupBuckets(signatures, buckets, config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster(buckets, ids, config)], 1),
        ([readers.JsonlReader(judged), *last, writers.JsonlWriter(f"{output}/kept")], count),
    ]
    started = time.perf_counter()
    for number, (steps, tasks) in enumerate(stages):
        logs = f"{output}/logs/{number}"
        LocalPipelineExecutor(
            steps, tasks, min(tasks, count), logging_dir=logs, start_method="fork"
        ).run()
    return {"seconds_after_startup": time.perf_counter() - started}


if __name__ == "__main__":
    work: Any = {"verdicts": verdicts, "whole_job": whole_job}[sys.argv[1]]
    print(json.dumps(work(*sys.argv[2:])))
