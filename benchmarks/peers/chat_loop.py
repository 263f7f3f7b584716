"""Calls `apply_chat_template` with the replies marked, a process a core. Writes nothing."""

import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import orjson
import transformers


def _seconds_for(model: str, template: str, files: list[Path]) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokenizer.chat_template = Path(template).read_text("utf-8")
    started = time.perf_counter()
    for line in (line for file in files for line in file.read_bytes().splitlines()):
        row = orjson.loads(line)
        tokenizer.apply_chat_template(
            row["messages"], row.get("tools"), return_dict=True, return_assistant_tokens_mask=True
        )
    return time.perf_counter() - started


def main(model: str, template: str, folder: str, processes: str) -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    files, count = sorted(Path(folder).iterdir()), int(processes)
    with ProcessPoolExecutor(count) as pool:
        shares = [files[first::count] for first in range(count)]
        seconds = max(pool.map(partial(_seconds_for, model, template), shares))
    print(json.dumps({"seconds_after_startup": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
