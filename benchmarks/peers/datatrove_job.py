"""datatrove's tokenizing writers on a folder of JSON lines. It needs tokenizers below 1.0."""

import json
import sys
import time

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens.megatron_tokenizer import MegatronDocumentTokenizer
from datatrove.pipeline.tokens.tokenizer import DocumentTokenizer


def main(folder: str, tokenizer: str, output: str, workers: str, kind: str = "own") -> None:
    if kind == "megatron":
        writer = MegatronDocumentTokenizer(output, tokenizer_name_or_path=tokenizer)
    else:
        writer = DocumentTokenizer(output, tokenizer, shuffle_documents=False)
    steps = [JsonlReader(folder), writer]
    executor = LocalPipelineExecutor(steps, tasks=int(workers), logging_dir=f"{output}/logs")
    started = time.perf_counter()
    executor.run()
    print(json.dumps({"seconds_after_startup": time.perf_counter() - started}))


if __name__ == "__main__":
    main(*sys.argv[1:])
