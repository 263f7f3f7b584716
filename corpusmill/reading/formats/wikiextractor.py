"""WikiExtractor's `<doc>` output. Its titles are not escaped, so no XML parser can read it."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.fields import Item
from corpusmill.reading.formats.plain_text import ArticleOfLines
from corpusmill.reading.formats.text_shapes import SOGOU
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source

_ATTRIBUTE = re.compile(r' (id|revid|url|title)="(.{0,2000}?)"(?= [a-z]+="|>$)')
_UNCLOSED = "unclosed_doc", "a <doc> without its </doc>. Is the file cut short?"
_OUTSIDE = "outside_doc", "text outside a <doc>. Check --format."


class WikiExtractor(InputFormat):
    opening = re.compile(rb"\s*+<doc id=")

    def read(self, source: Source) -> Iterator[Article | Reject]:
        if SOGOU.match(source.head.removeprefix(BOM_UTF8)):
            raise InputError(f"{source.path}: these are Sogou's records. Pass --format sogou.")

        def pick(line: int, opening: bytes, text: str) -> Article | Reject:
            wanted = opening.decode(errors="replace") if source.other_fields else ""
            return source.article(line, text, dict(_ATTRIBUTE.findall(wanted)))

        yield from read_docs(source, pick)


def read_docs(source: Source, pick: Callable[[int, bytes, str], Item]) -> Iterator[Item | Reject]:
    """Gives what `pick` makes of each one's line, opening tag and text."""
    article: ArticleOfLines | None = None
    opened_at, opening = 0, b""
    for number, data in source.lines():
        tag = (data or b"").strip()
        if tag.startswith(b"<doc ") or tag == b"<doc>":
            if article:
                yield source.reject(opened_at, *_UNCLOSED)
            article, opened_at, opening = ArticleOfLines(source), number, tag
        elif article and tag == b"</doc>":
            text = article.finish()
            yield text if isinstance(text, Reject) else pick(opened_at, opening, text)
            article = None
        elif article:
            yield from article.add(number, source.decode(number, data))
        elif tag or data is None:
            yield source.reject(number, *_OUTSIDE, tag)
    if article:
        yield source.reject(opened_at, *_UNCLOSED)
