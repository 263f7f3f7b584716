"""The share of articles that --dedup near drops, against their true similarity, as a chart."""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

import corpusmill
from benchmarks.chart import line_chart
from benchmarks.inputs import written

_SIMILARITIES = np.arange(66, 99, 2) / 100
_PAGES, _PAGE_CHARACTERS = 10_000, 612
_PAIRS = 40_000
_SHORTEST = 100  # characters of an article that is copied


def ngrams(text: str) -> set[str]:
    return {text[n : n + 5] for n in range(len(text) - 4)}


def jaccard(one: str, other: str) -> float:
    first, second = ngrams(one), ngrams(other)
    return len(first & second) / len(first | second)


def random_text(length: int, rng: random.Random) -> str:
    return "".join(chr(rng.randrange(0x4E00, 0x9FA5)) for _ in range(length))


def dropped_lines(texts: Sequence[str]) -> set[int]:
    """From 0."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()
        source, output = written(Path(scratch, "in"), [lines]), Path(scratch, "out")
        corpusmill.build("gpt", input=source, output=output, dedup="near", save_dropped=True)
        rows = (output / "dropped.jsonl").read_bytes().splitlines()
    return {json.loads(row)["line"] - 1 for row in rows}


def of_single_copies(articles: Sequence[str], rng: random.Random) -> Mapping[float, float]:
    """Each article gets one copy, in which random characters are replaced."""
    is_copy = dropped_lines(articles)
    originals = [text for n, text in enumerate(articles) if n not in is_copy][:_PAIRS]
    copies = []
    for text in originals:
        characters = [*text]
        for place in rng.sample(range(len(text)), rng.randint(1, len(text) // 20)):
            characters[place] = random_text(1, rng)
        copies.append("".join(characters))
    dropped = dropped_lines([*originals, *copies])
    is_dropped = np.array([len(originals) + n in dropped for n in range(len(copies))])
    true = np.array([*map(jaccard, originals, copies)])
    print(f"copies at 0.9 or more: {is_dropped[true >= 0.9].sum():,} of {(true >= 0.9).sum():,}")
    return {each: is_dropped[abs(true - each) < 0.005].mean() for each in _SIMILARITIES.tolist()}


def of_templates(rng: random.Random) -> Iterator[tuple[float, float]]:
    """Any two pages of a template are equally alike, so one pair tells the similarity of all."""
    for similarity in sorted([0.69, *_SIMILARITIES.tolist()]):
        shared = round((_PAGE_CHARACTERS - 4) * 2 * similarity / (1 + similarity)) + 4
        template = random_text(shared, rng)
        pages = [template + random_text(_PAGE_CHARACTERS - shared, rng) for _ in range(_PAGES)]
        yield jaccard(pages[0], pages[1]), len(dropped_lines(pages)) / (_PAGES - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of JSON-lines files")
    parser.add_argument("--chart", required=True, type=Path, help="an SVG file to draw")
    options, rng = parser.parse_args(), random.Random(0)
    files = sorted(path for path in options.corpus.rglob("*") if path.is_file())
    texts = (json.loads(line)["text"] for path in files for line in path.read_bytes().splitlines())
    curves = {
        "an article with one copy": of_single_copies(
            [t for t in texts if len(t) >= _SHORTEST], rng
        ),
        f"{_PAGES:,} pages of one template": dict(of_templates(rng)),
    }
    for name, curve in curves.items():
        print(name, *(f"{x:.2f}: {y:.2%}" for x, y in curve.items()), sep="\n  ")
    options.chart.write_text(line_chart(curves, "true Jaccard similarity", "dropped"))


if __name__ == "__main__":
    main()
