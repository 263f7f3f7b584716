"""From a crawl to clean text: how right each step is, and how fast. See docs/performance.md."""

import argparse
import json
import lzma
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from isal import igzip

from benchmarks import inputs
from benchmarks.measure import best_seconds
from benchmarks.timings import COMMAND, Case, Timer
from corpusmill.articles import Articles
from corpusmill.curating.rule_sets import BUILT_IN
from corpusmill.curating.rules import Rules
from corpusmill.pages import markup
from corpusmill.pages.main_text import main_text
from corpusmill.sizes import MB

PEER = Path(__file__).parent / "peers/datatrove_web.py"
FLAGS = ["--language", "zh", "--rules", "zh", "--dedup", "near", "--dedup_lines", "5", "--mask_pii"]
_LEAST_SHUFFLED = 40  # letters of a run of text

Page = dict[str, Any]  # its url, kind, html and gold text, and whether it is `chinese`


def read_pages(path: Path) -> list[Page]:
    return [*map(json.loads, lzma.decompress(path.read_bytes()).splitlines())]


def f1(text: str, gold: str) -> float:
    """On sets of character 5-grams, without white space."""
    joined = ("".join(each.split()) for each in (text, gold))
    found, wanted = ({each[at : at + 5] for at in range(len(each) - 4)} for each in joined)
    return 2 * len(found & wanted) / (len(found) + len(wanted)) if found or wanted else 1.0


def mean_f1(pages: Sequence[Page], texts: Sequence[str]) -> tuple[float, float]:
    """On Chinese articles, and on all the pages."""
    scores = [(page, f1(text, page["text"])) for page, text in zip(pages, texts, strict=True)]
    articles = [score for page, score in scores if page["chinese"] and page["kind"] == "article"]
    return fmean(articles), fmean(score for _, score in scores)


def datatroves_verdicts(python: object, language: str, texts: Sequence[str]) -> Any:
    with tempfile.NamedTemporaryFile("w") as file:
        print(json.dumps(texts), file=file, flush=True)
        command = [str(python), str(PEER), "verdicts", json.dumps(BUILT_IN[language]), language]
        return json.loads(subprocess.check_output([*command, file.name], stderr=subprocess.DEVNULL))


def extractors(pages: Sequence[Page]) -> Iterator[str]:
    import trafilatura
    from resiliparse.extract.html2text import extract_plain_text

    ways: dict[str, Callable[[str], str | None]] = {
        "corpusmill": lambda html: main_text(html.encode()),
        "trafilatura, precision": lambda html: trafilatura.extract(html, favor_precision=True),
        "trafilatura": trafilatura.extract,
        "Resiliparse": lambda html: extract_plain_text(html, main_content=True),
    }
    htmls = [page["html"] for page in pages]
    size = sum(len(html.encode()) for html in htmls) / MB
    for name, extract in ways.items():
        articles, overall = mean_f1(pages, [extract(html) or "" for html in htmls])
        (seconds,) = best_seconds([extract], htmls, 2)
        yield f"{name}: F1 {articles:.3f} and {overall:.3f}, {size / seconds:.0f} MB/s"


def rules(python: str, language: str, texts: Sequence[str]) -> str:
    theirs, judge = datatroves_verdicts(python, language, texts), Rules(BUILT_IN[language])
    batches = [Articles.from_texts(texts[at : at + 500]) for at in range(0, len(texts), 500)]
    kept = [not broken for batch in batches for broken in judge.first_broken(batch)]
    (seconds,) = best_seconds([judge.first_broken], batches, 3)
    agreed, ratio = np.equal(kept, theirs["kept"]).mean(), theirs["seconds_after_startup"] / seconds
    rate = sum(len(text.encode()) for text in texts) / MB / seconds
    return f"{language}: {agreed:.2%} of {len(texts):,} equal, {rate:.0f} MB/s, {ratio:.0f} times"


def crawl(pages: Sequence[Page], copies: int) -> Iterator[bytes]:
    """A gzipped WARC file for each copy, in which every long run of text has its words shuffled."""
    rng, templates = np.random.default_rng(0), [*map(_template, pages)]
    for _ in range(copies):
        records = []
        for page, (fixed, runs) in zip(pages, templates, strict=True):
            for words in runs:
                rng.shuffle(words)
            texts = ["".join(words).encode() for words in runs]
            body = b"".join(b"".join(pair) for pair in zip(fixed, [*texts, b""], strict=True))
            records.append(igzip.compress(_record(page["url"], body), 2))
        yield b"".join(records)


def _template(page: Page) -> tuple[list[bytes], list[list[str]]]:
    """The words of each long run but its last character, and all that lies between those."""
    _, runs = markup.parse(html := page["html"].encode())
    is_long = runs.sizes >= _LEAST_SHUFFLED
    starts, ends = runs.starts[is_long].tolist(), runs.ends[is_long].tolist()
    texts = [
        html[start:end].decode().rstrip()[:-1] for start, end in zip(starts, ends, strict=True)
    ]
    ends = [start + len(text.encode()) for start, text in zip(starts, texts, strict=True)]
    fixed = [html[low:high] for low, high in zip([0, *ends], [*starts, None], strict=True)]
    return fixed, inputs.words_of(texts) if texts else []


def _record(url: str, body: bytes) -> bytes:
    block = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + body
    head = (
        f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:page>\r\n"
        f"WARC-Target-URI: {url}\r\n"
        "WARC-Date: 2024-05-18T00:00:00Z\r\nWARC-Identified-Payload-Type: text/html\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def whole_job(pages: Sequence[Page], python: str, copies: int, scratch: Path) -> Iterator[str]:
    timer, size = Timer(scratch, "", 2, 3), sum(len(page["html"].encode()) for page in pages) / MB

    def case(count: int) -> Case:
        folder = scratch / str(count)
        folder.mkdir()
        for number, content in enumerate(crawl(pages, count)):
            (folder / f"{number:04}.warc.gz").write_bytes(content)
        paths = ["--input", folder, "--output", timer.output, "--keep_fields", "url"]
        return Case("corpusmill", [COMMAND, "build", "text", *paths, *FLAGS], folder, count * size)

    (ours,) = timer.compare(usual := case(copies))
    command = [python, PEER, "whole_job", json.dumps(BUILT_IN["zh"]), usual.corpus, timer.output, 2]
    peer = Case("datatrove", command, usual.corpus, usual.text_mb)
    theirs, tenfold = timer.compare(peer, case(10 * copies), once=True)
    yield f"{ours.rate / theirs.own_rate:.1f} times datatrove ({theirs.own_rate:.1f} MB/s)"
    yield f"ten times the input: {tenfold.peak_bytes / ours.peak_bytes:.2f} times the memory"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", required=True, type=Path, help="JSON lines, with gold texts")
    parser.add_argument("--corpus", required=True, type=Path, help="a folder of Chinese JSON lines")
    parser.add_argument("--english", required=True, type=Path, help="one of English")
    parser.add_argument("--datatrove_python", required=True)
    parser.add_argument("--copies", type=int, default=30, help="of the pages, in the crawl")
    options = parser.parse_args()
    pages, python = read_pages(options.pages), options.datatrove_python
    print(*extractors(pages), sep="\n")
    of_pages = [main_text(page["html"].encode()) for page in pages]
    for language, folder in ("zh", options.corpus), ("en", options.english):
        lines = b"".join(inputs.corpus_files(folder)).splitlines()
        texts = [json.loads(line)["text"] for line in lines[:: len(lines) // 3000 + 1]] + of_pages
        print(rules(python, language, [text for text in texts if text.strip()]))
    with tempfile.TemporaryDirectory() as scratch:
        print(*whole_job(pages, python, options.copies, Path(scratch)), sep="\n")


if __name__ == "__main__":
    main()
