"""JSON input: one object a line, unless the file plainly is one array."""

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import numpy as np
import orjson

from corpusmill.arrays import IntArray, codes_of, offsets_of
from corpusmill.articles import Articles, Origins, without_surrogates
from corpusmill.batch import Reject
from corpusmill.reading.chunks import clean_line, compression_of, whole_lines
from corpusmill.reading.fields import FieldError, Item, Pick, Wanted
from corpusmill.reading.formats.json_array import rows_field_advice, split_values
from corpusmill.reading.formats.json_text import plain_texts
from corpusmill.reading.formats.text_shapes import SOGOU
from corpusmill.reading.input_format import ObjectFormat
from corpusmill.reading.options import InputOptions
from corpusmill.reading.source import CUT_SHORT, Article, Slice, Source
from corpusmill.storage import Status

_ARRAY_OR_INDENTED = re.compile(rb'(\xef\xbb\xbf)?\s*+(\[\s*+[{\]"]|\{[ \t]*+[\r\n]\s*+")')
_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*+\{")
_LONG_NUMBER = re.compile(rb"[0-9]{19}")
_MOST_DIGITS = 4000  # about where Python's int refuses
_TOO_DEEP = "too_deep", "nested about 1,000 levels deep or more. Flatten it."


class Json(ObjectFormat):
    """Values that may span lines. The elements of an array are each a value."""

    def read_objects(
        self, source: Source, pick: Pick[Item], wanted: Wanted
    ) -> Iterator[Item | Reject]:
        by_line = self.has_one_value_a_line(source)
        return _items(source, source.lines() if by_line else split_values(source), pick)


class JsonLines(Json):
    suffixes = (".jsonl",)
    opening = re.compile(rb'\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:')

    def has_one_value_a_line(self, source: Source) -> bool:
        if source.options.rows_field:
            return False
        return source.part.start > 0 or not _ARRAY_OR_INDENTED.match(source.head)

    def read_in_bulk(self, source: Source) -> Iterator[Articles | Article | Reject]:
        """Many at a time wherever the lines are plain."""
        options = source.options
        if len(options.fields) > 1 or not self.has_one_value_a_line(source):
            yield from self.read(source)
            return
        name, limit = codes_of(options.fields[0]), options.max_article_bytes
        source.chunk_bytes = source.room.chunk_bytes if source.room else source.chunk_bytes
        for block in whole_lines(source.chunks(), limit):
            first = source.line_count + 1
            if block is None:
                source.line_count += 1
                yield _too_long(source, first)
                continue
            data, out = (
                np.frombuffer(block, np.uint8),
                source.room.free(len(block)) if source.room else None,
            )
            codes, offsets, numbers, others, line_starts = plain_texts(data, name, limit, out)
            codes = codes.copy() if len(others) else codes  # whose texts go in the room too
            source.line_count += len(line_starts)
            rows = _parsed(source, block, line_starts, numbers) if source.other_fields else []
            plain, done = source.articles(codes, offsets, first + numbers, rows), 0
            if not len(others):
                del block, data  # which may be as large as an article may
            for line, start, end, before in others.tolist():
                if done < before:
                    yield plain.between(done, before)
                done, value = before, clean_line(block[start:end], limit)
                yield from _items(source, [(first + line, value)], source.pick_article)
            if done < len(plain):
                yield plain.between(done, len(plain)) if done else plain

    def read_small_files(
        self, parts: Sequence[Slice], options: InputOptions, first: int
    ) -> Articles | None:
        """Joins them, since opening each as a `Source` costs far more. It gives up at anything out
        of the ordinary, which reading them one by one then explains.
        """
        if len(options.fields) > 1 or options.codec != "utf-8" or options.rows_field:
            return None
        contents = []
        for (path, size, revision, _), _, _ in parts:
            if path[0] != "/" or compression_of(path):
                return None
            try:
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    contents.append(os.read(descriptor, size + 1))
                    status = Status.of_local(os.fstat(descriptor))
                finally:
                    os.close(descriptor)
            except OSError:
                return None
            if len(contents[-1]) != size or status != (size, revision):
                return None
        data = np.frombuffer(b"\n".join([*contents, b""]), np.uint8)
        name, limit = codes_of(options.fields[0]), options.max_article_bytes
        codes, offsets, numbers, others, line_starts = plain_texts(data, name, limit)
        if len(others):
            return None
        first_lines = line_starts.searchsorted(offsets_of([len(each) + 1 for each in contents]))
        files = first_lines.searchsorted(numbers, "right") - 1
        return Articles(codes, offsets, Origins(first + files, numbers - first_lines[files] + 1))


def _parsed(source: Source, block: bytes, line_starts: IntArray, numbers: IntArray) -> list[object]:
    """These lines, which are known to be valid."""
    starts, stops = np.append(line_starts, len(block))[[numbers, numbers + 1]].tolist()
    parse = json.loads if _may_be_rounded(source, block) else orjson.loads
    return [parse(block[start:stop]) for start, stop in zip(starts, stops, strict=True)]


def _may_be_rounded(source: Source, data: bytes) -> bool:
    """orjson makes a float of a whole number of over 64 bits."""
    return source.copies_fields and _LONG_NUMBER.search(data) is not None


def _items(
    source: Source, values: Iterable[tuple[int, bytes | None]], pick: Pick[Item]
) -> Iterator[Item | Reject]:
    for number, data in values:
        if data is None:
            yield _too_long(source, number)
        elif data and not data.isspace():
            yield parse_item(source, number, data, pick)


def _too_long(source: Source, number: int) -> Reject:
    """A file that is one huge object is seldom one article."""
    if _opens_file(source, number) and (advice := rows_field_advice(source.head)):
        message = f"one JSON object of over {source.options.max_article_mb:g} MB. {advice}"
        return source.reject(number, "wrapped_rows", f"{message} If not, raise --max_article_mb.")
    return source.too_long(number)


def _opens_file(source: Source, number: int) -> bool:
    """Whether this is the line of an object that no other value precedes."""
    if source.part.start > 0 or source.options.rows_field:
        return False
    opening = _OPENING.match(source.head)
    return opening is not None and number <= len(opening[0].splitlines())


def parse_item(source: Source, number: int, data: bytes, pick: Pick[Item]) -> Item | Reject:
    try:
        if _may_be_rounded(source, data):
            return _lenient_item(source, number, data, pick)
        try:
            return pick(number, orjson.loads(data))
        except orjson.JSONDecodeError:
            return _lenient_item(source, number, data, pick)
    except FieldError as error:
        message = str(error)
        is_whole_file = _opens_file(source, number) and data.lstrip().startswith(
            source.head.removeprefix(BOM_UTF8).strip()
        )
        if error.reason == "no_field" and is_whole_file and (advice := rows_field_advice(data)):
            message = message.replace("Pass --text_field", f"{advice} If not, pass --text_field")
        return source.reject(number, error.reason, message, data)
    except RecursionError:
        return source.reject(number, *_TOO_DEEP, data)
    except UnicodeDecodeError:
        return source.undecodable(number, data)
    except json.JSONDecodeError as error:
        if source.ends_in_line(number) and _is_unfinished(error):
            return source.reject(number, "not_json", CUT_SHORT, data)
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        message = f"not JSON ({problem}). {_advice(source, data)}"
        return source.reject(number, "not_json", message, data)


def _is_unfinished(error: json.JSONDecodeError) -> bool:
    """At its end, or in a last `false`, number or escape."""
    is_at_end = error.pos > max(len(error.doc) - 6, 0) and not error.doc.endswith("}")
    return error.msg.startswith("Unterminated") or is_at_end


def _advice(source: Source, data: bytes) -> str:
    if SOGOU.match(source.head):
        return "Pass --format sogou."
    if data.startswith(b"<doc "):
        return "Pass --format wikiextractor."
    if data.lstrip().startswith((b"{", b"[")):
        return "Repair it, or pass --format json if one article spans several lines."
    return "Remove it, or pass --format (text, csv, tsv) if the file is not JSON."


def _whole_number(digits: str) -> int | float:
    return int(digits) if len(digits) < _MOST_DIGITS else float(digits)


def _lenient_item(source: Source, number: int, data: bytes, pick: Pick[Item]) -> Item:
    """What Python's json writes and orjson refuses: NaN, Infinity, half a surrogate pair."""
    parse_int = _whole_number if source.other_fields else float
    value = json.loads(data.decode(errors="surrogatepass"), parse_int=parse_int, strict=False)
    if not isinstance(item := pick(number, value), Article):
        return item
    whole = without_surrogates(item.text)  # now, since nothing may be left of the article
    source.counts["broken_characters"] += len(item.text) - len(whole)
    return cast(Item, item._replace(text=whole))
