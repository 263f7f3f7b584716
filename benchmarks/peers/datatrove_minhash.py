"""datatrove's four MinHash stages, with its default 14 bands of 8, on a folder of JSON lines.

With `characters` its words are single characters, so that it hashes the same 5-grams as
corpusmill and pays for no segmenter. With `words` they are those that it finds for Chinese.
"""

import json
import sys
import time

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.dedup import minhash
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter
from datatrove.utils.word_tokenizers import WordTokenizer


class Characters(WordTokenizer):  # type: ignore[misc]
    def word_tokenize(self, text: str) -> list[str]:
        return [*text]

    def sent_tokenize(self, text: str) -> list[str]:
        return [text]

    def span_tokenize(self, text: str) -> list[tuple[int, int]]:
        return [(0, len(text))]


def main(folder: str, output: str, workers: str, unit: str) -> None:
    config, count = minhash.MinhashConfig(), int(workers)
    language = Characters() if unit == "characters" else "cmn_Hani"
    signatures, buckets, ids = (f"{output}/{name}" for name in ("signatures", "buckets", "ids"))
    kept = JsonlWriter(f"{output}/kept", compression=None)
    stages = [
        ([JsonlReader(folder), minhash.MinhashDedupSignature(signatures, config, language)], count),
        ([minhash.MinhashDedupBuckets(signatures, buckets, config=config)], config.num_buckets),
        ([minhash.MinhashDedupCluster(buckets, ids, config)], 1),
        ([JsonlReader(folder), minhash.MinhashDedupFilter(ids), kept], count),
    ]
    started = time.perf_counter()
    for number, (steps, tasks) in enumerate(stages):
        logs = f"{output}/logs/{number}"
        executor = LocalPipelineExecutor(
            steps, tasks, min(tasks, count), logging_dir=logs, start_method="fork"
        )
        executor.run()
    print(json.dumps({"seconds_after_startup": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
