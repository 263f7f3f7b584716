"""Common Crawl's WET: a web archive whose `conversion` records each hold a page's text."""

import re
from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.formats.web_archive import block_of, records_of
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source

_ABOUT_THE_CRAWL = "warcinfo", "metadata"


class Wet(InputFormat):
    suffixes = (".wet",)
    is_binary = True
    magic = (
        rb"WARC/1\.\d\r\nWARC-",
        "a web archive. Pass --format warc, or --format wet if it is Common Crawl's text.",
    )
    opening = re.compile(rb"WARC/1\.\d\s")

    def read(self, source: Source) -> Iterator[Article | Reject]:
        """A page's line is its record's number, and its other fields are the record's headers."""
        for number, record in records_of(source):
            kind, most = record.headers.get("WARC-Type"), source.options.max_article_bytes
            block = block_of(source, number, record, most)
            body = block if record.content_length <= most else None
            if kind == "conversion":
                headers = dict(record.headers.items()) if source.other_fields else None
                yield source.article(number, source.decode(number, body), headers)
            elif kind in _ABOUT_THE_CRAWL:
                source.counts["crawl_records_skipped"] += 1
            else:
                raise InputError(
                    f'{source.path}: record {number:,} is a "{kind!s:.40}", not extracted text. '
                    "Pass --format warc."
                )
