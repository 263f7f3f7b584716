"""A crawl's WARC file, whose `response` records hold what the servers sent."""

import io
import re
from collections.abc import Iterator
from typing import Any

from etils import epy

from corpusmill.batch import Reject
from corpusmill.errors import InputError
from corpusmill.reading.formats.web_archive import block_of, records_of
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.pages import page_limit, text_of_page
from corpusmill.reading.source import Article, Source

with epy.lazy_imports():
    from fastwarc import warc

_OK = 200
_HEAD_BYTES = 1 << 16  # for the HTTP headers
_PAGE_TYPES = "text/html", "application/xhtml+xml"
_BEGINS_AS_PAGE = re.compile(
    rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|\?xml|!--)", re.IGNORECASE
)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


class Warc(InputFormat):
    suffixes = (".warc",)
    is_binary = holds_pages = True

    def read(self, source: Source) -> Iterator[Article | Reject]:
        """A page's line is its record's number. Its fields are `url`, `date` and the headers."""
        for number, record in records_of(source):
            headers = dict(record.headers.items())
            found = _page_in(source, number, record)
            if isinstance(found, _Skipped):
                source.counts[f"skipped_{found}"] += 1
                continue
            url = (record.headers.get("WARC-Target-URI") or "").strip("<>")  # as wget writes it
            fields = {"url": url, "date": record.headers.get("WARC-Date"), **headers}
            if isinstance(found, Reject):
                found = source.reject(number, found.reason, found.message, url)
            yield source.article(number, found, fields)


class _Skipped(str):
    """Why a record is no page."""


def _page_in(source: Source, number: int, record: Any) -> str | Reject:
    kind, limit = record.headers.get("WARC-Type"), page_limit(source)
    if kind == "conversion":
        raise InputError(f"{source.path}: record {number:,} is extracted text. Pass --format wet.")
    is_resource = kind == "resource" and _is_page(record.headers.get("Content-Type"))
    if not (is_resource or (kind == "response" and record.is_http)):
        block_of(source, number, record, 0)
        return _Skipped("revisits" if kind == "revisit" else "other_records")
    block = block_of(source, number, record, 2 * limit + _HEAD_BYTES)  # with room for chunking
    if is_resource:
        return text_of_page(source, number, block, _charset(record.headers.get("Content-Type")))
    try:
        response = _response(block)
        status, content_type = (
            response.http_headers.status_code,
            response.http_headers.get("Content-Type"),
        )
        if status is None:
            raise OSError("no status line")
        if status != _OK:
            return _Skipped("redirects" if status // 100 == 3 else "failures")
        if content_type and not _is_page(content_type):
            return _Skipped("not_html")
        page = b"".join(_up_to(response.reader, limit + 1))
        # Some crawlers undo chunking and compression, and keep the headers that announce them.
        if not _BEGINS_AS_PAGE.match(page):
            page = b"".join(_up_to(_response(block, "all").reader, limit + 1))
    except (OSError, ValueError) as error:
        message = f"a response that cannot be read ({error!s:.100}). Fetch it again, or remove it."
        return source.reject(number, "broken_page", message)
    if not content_type and not (_BEGINS_AS_PAGE.match(page) and b"<html" in page[:1024].lower()):
        return _Skipped("not_html")
    return text_of_page(source, number, page, _charset(content_type))


def _response(block: bytes, undoing: Any = "none") -> Any:
    head = b"WARC/1.1\r\nContent-Type: application/http\r\nContent-Length: %d\r\n\r\n" % len(block)
    record = warc.WarcRecord.from_reader(io.BytesIO(head + block))
    record.parse_http(undoing, _HEAD_BYTES, quirks_mode=True)
    return record


def _up_to(reader: Any, size: int) -> Iterator[bytes]:
    while size > 0 and (piece := reader.read(min(size, 1 << 20))):
        size -= len(piece)
        yield piece


def _is_page(content_type: str | None) -> bool:
    return (content_type or "").strip().lower().startswith(_PAGE_TYPES)


def _charset(content_type: str | None) -> str | None:
    return (found := _CHARSET.search(content_type or "")) and found[1]
