"""How many quoted exam items --exclude finds, and how many other articles it drops."""

import argparse
import csv
import random
from collections.abc import Sequence
from pathlib import Path

import orjson

from benchmarks import inputs
from corpusmill.articles import Articles
from corpusmill.curating.exclusion import Excluder
from corpusmill.listing import read_evaluation_sets

LAYOUTS = {  # the options' labels, and what is between the options
    "letters, on several lines": (["A. ", "B. ", "C. ", "D. "], "\n"),
    "numbers, on one line": (["(1)", "(2)", "(3)", "(4)"], " "),
    "circled numbers, shuffled": ([*"①②③④"], ""),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--exam", required=True, type=Path, help="a folder of CMMLU's or MMLU's CSV"
    )
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    options, rng = parser.parse_args(), random.Random(0)
    exclude = Excluder(read_evaluation_sets([str(options.exam)]))
    lines = (line for file in inputs.corpus_files(options.corpus) for line in file.splitlines())
    clean = [orjson.loads(line)["text"] for line in lines]
    items = [
        row[-6:-1]  # a question and four options, before the answer
        for path in sorted(options.exam.glob("*.csv"))
        for row in csv.reader(path.read_text("utf-8").splitlines(keepends=True))
        if row[-1] != "Answer"
    ]

    def report(name: str, texts: Sequence[str]) -> None:
        dropped = len(exclude.quoted_sets(Articles.from_texts(texts)))
        print(f"{name}: {dropped:,} of {len(texts):,} dropped, {dropped / len(texts):.3%}")

    report("the corpus as it is", clean)
    for name, (labels, gap) in LAYOUTS.items():
        planted = []
        for number, (question, *choices) in enumerate(items, 1):
            choices = rng.sample(choices, len(choices)) if "shuffled" in name else choices
            item = gap.join([f"{number}. {question}", *map(str.__add__, labels, choices)])
            host = rng.choice(clean)
            planted.append(f"{host[:200]}\n{item}\n{host[200:400]}")
        report(name, planted)


if __name__ == "__main__":
    main()
