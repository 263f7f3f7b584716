"""An input format: SubRip subtitles, in which a caption is an article and has its times as fields.

To add it, copy this file to corpusmill/reading/formats/subrip.py, and add this line to FORMATS in
that folder's __init__.py:

    "srt": "subrip.SubRip",
"""

from collections.abc import Iterator

from corpusmill.batch import Reject
from corpusmill.reading.formats.plain_text import paragraphs
from corpusmill.reading.input_format import InputFormat
from corpusmill.reading.source import Article, Source


class SubRip(InputFormat):
    suffixes = (".srt",)

    def read(self, source: Source) -> Iterator[Article | Reject]:
        for line, block in paragraphs(source):
            if isinstance(block, Reject):
                yield block
                continue
            times, _, text = block.partition("\n")[2].partition("\n")  # under the caption's number
            start, arrow, end = times.partition(" --> ")
            if arrow:
                yield source.article(line, text, {"start": start, "end": end})
            else:
                yield source.reject(line, "no_times", "a caption with no times. Mend it.", block)
