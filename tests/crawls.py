"""Made-up web pages, the archives that hold them, and a classifier to score them."""

import gzip
import random

from tests.corpora import CLAUSES, write

PROMOTION = "关注我们的公众号，每天都有新的故事等着你。"
ENGLISH = (
    "The ferry leaves at six, and the people of the town have come down to the pier with their "
    "baskets. Nobody wants to be late for the market that opens across the river."
)
JAPANESE = "渡し船は六時に出発します。町の人々はかごを持って桟橋に集まりました。"


def story(seed):
    """Paragraphs that pass the rules for Chinese."""
    clauses = random.Random(seed).sample([each.strip() for each in CLAUSES], 30)
    return ["".join(clauses[n::3]).rstrip("，。") + "。" for n in range(3)]


def page(paragraphs, title="渡口的早晨", charset="utf-8"):
    links = "".join(f'<li><a href="/{n}">第{n}条别处的新闻，很值得一看</a>' for n in range(8))
    return (
        f"<!DOCTYPE html><html><head><meta charset={charset}><title>{title}_小镇网</title>"
        "<script>if (a < b) document.write('<p>脚本里的话，不是正文。</p>')</script></head><body>"
        f"<div class=top><ul>{links}</ul></div><h1>{title}</h1>"
        f"<div class=box>{''.join(f'<p>{each}' for each in paragraphs)}</div>"
        f"<div><ul>{links}</ul></div>"
        "<div class=site-footer>本站的内容都来自网络，如有疑问，请写信告诉我们。</div></html>"
    )


def record(block, kind="response", url="http://example.com/", content_type="application/http"):
    head = (
        f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Date: 2024-05-18T01:58:10Z\r\nContent-Type: {content_type}\r\n"
        f"Content-Length: {len(block)}\r\n\r\n"
    )
    return head.encode() + block + b"\r\n\r\n"


def response(body, *headers, status=200, url="http://example.com/", content_type="text/html"):
    lines = [f"HTTP/1.1 {status} X", *[f"Content-Type: {content_type}"] * bool(content_type)]
    head = "".join(f"{line}\r\n" for line in (*lines, *headers, ""))
    return record(head.encode() + (body if isinstance(body, bytes) else body.encode()), url=url)


def crawl(folder, files=3, pages=8):
    """Each file has stories, a copy of the very first, and one page of each kind that must go."""
    for file in range(files):
        texts = [[*story(pages * file + n), PROMOTION] for n in range(pages)]
        texts[1][0] += f"请拨打1381234000{file}。"
        texts += [
            [*story(0), PROMOTION],
            [ENGLISH],
            [JAPANESE],
            ["太短了，请拨打13912345678再问一问。"],
        ]
        records = [
            response(page(t), url=f"http://example.com/{file}/{n}") for n, t in enumerate(texts)
        ]
        records += [record(b"GET / HTTP/1.1\r\n\r\n", "request"), response("没有", status=404)]
        write(folder / f"{file}.warc.gz", b"".join(map(gzip.compress, records)))
    return folder


def classifier(path, cut=None, **settings):
    """Tells the sample's clauses, as `good`, from the same characters in a random order."""
    import fasttext

    from corpusmill.words.hmm import import_jieba

    rng, cut = random.Random(0), cut or import_jieba().lcut
    texts = [("good", each.strip()) for each in CLAUSES]
    texts += [("bad", "".join(rng.sample(each, len(each)))) for _, each in texts]
    lines = [f"__label__{label} {' '.join(cut(text))}\n" for label, text in texts]
    data = write(path.with_suffix(".train"), "".join(rng.sample(lines, len(lines))))
    # With fewer threads, the library leaves part of its first matrix as it finds the memory.
    settings = {"dim": 8, "epoch": 20, "lr": 0.5, "thread": 10, "verbose": 0} | settings
    model = fasttext.train_supervised(str(data), **settings)
    if path.suffix == ".ftz":
        model.quantize(qnorm=True, cutoff=300)
    model.save_model(str(path))
    data.unlink()
    return path
