"""What can be told of a page before choosing from it: its prose, its links and its headline."""

import re

import numpy as np

from corpusmill.arrays import BoolArray, FloatArray, IntArray
from corpusmill.pages import names
from corpusmill.pages.markup import NEW_LINE, parse

# Sizes are in letters, and a Chinese character counts as two.
SENTENCE = 50  # a line of this size is prose, unless half of it is links
_CLAUSE = 20  # which is enough for a line that has a comma or a full stop
_LINKS_SHARE = 0.6  # of a line that is only there for its links
_SHORT_LINE_COST = 0.15  # as clutter, where a link's letter costs 1

_TITLE = re.compile(rb"<title[^<>]{,200}>([^<]{1,1000})", re.IGNORECASE)
_BETWEEN_TITLE_PARTS = re.compile(r"[_|｜]|\s[-–—·»]+\s|(?<=[^ -~])-|-(?=[^ -~])|&#?\w+;")
_LEAST_TITLE_BYTES, _AMPLE_TITLE_BYTES, _MOST_TITLE_BYTES = 9, 24, 40
_MOST_REPEATS = 50  # of the title, that are looked at
_FORUM_NAME = re.compile(r"forum|\bbbs\b|论坛|論壇|社区|问答|贴吧", re.IGNORECASE)
_THREAD_TYPES = b"DiscussionForumPosting", b"QAPage"  # schema.org's
_FORUM_ELEMENTS, _FORUM_SHARE = 3, 0.4  # so many have a forum's words, and hold so much prose


class Outline:
    """Arrays named `is_...`, `prose` and `clutter` have a value for each run of text."""

    def __init__(self, page: bytes) -> None:
        self.page, (self.elements, runs) = page, parse(page)
        self.runs, self.count = runs, len(self.elements.parents)
        self._lines = lines = np.cumsum(runs.breaks == NEW_LINE) - 1
        linked = runs.sizes * (runs.traits & names.LINK > 0)
        size, links, stops = (np.bincount(lines, each) for each in (runs.sizes, linked, runs.stops))
        is_prose = (2 * links < size) & (size - links >= np.where(stops, _CLAUSE, SENTENCE))
        is_prose = is_prose[lines] | (runs.traits & names.VERBATIM > 0)
        self.is_links: BoolArray = ((links > _LINKS_SHARE * size) & (size - links < SENTENCE))[
            lines
        ]
        self.is_long_link = self.is_links & (links >= _CLAUSE)[lines]

        title = _TITLE.search(page)
        self._title = title[1].decode(errors="ignore") if title else ""
        self.headline = self._find_headline(title.end() if title else 0)  # a run, or None
        self.is_headline: BoolArray = lines == (
            -1 if self.headline is None else lines[self.headline]
        )
        self.prose = runs.sizes * (is_prose & ~self.is_headline)
        self.clutter = runs.sizes * ~is_prose * np.where(self.is_links, 1, _SHORT_LINE_COST)
        self.element_sizes, self.element_prose = self.totals(runs.sizes), self.totals(self.prose)

    def has(self, traits: int) -> BoolArray:
        """Which elements have any of these."""
        return self.elements.traits & traits > 0

    def totals(self, by_run: FloatArray | IntArray | BoolArray) -> FloatArray:
        """For each element, the sum over all the runs inside it."""
        sums = self.sums_before(by_run)
        return sums[self.elements.ends] - sums[:-1]

    def sums_before(self, by_run: FloatArray | IntArray | BoolArray) -> FloatArray:
        """For each element and for the page's end, the sum over the runs of earlier elements."""
        return np.append(0.0, np.bincount(self.runs.elements, by_run, self.count).cumsum())

    def runs_in(self, chosen: BoolArray) -> BoolArray:
        """Which runs are inside any of these elements."""
        ended = np.bincount(self.elements.ends[chosen], minlength=self.count + 1)
        inside: BoolArray = (chosen - ended[:-1]).cumsum() > 0
        return inside[self.runs.elements]

    def around(self, element: int) -> BoolArray:
        """The element and its ancestors."""
        return np.logical_and(np.arange(self.count) <= element, self.elements.ends > element)

    def within(self, element: int) -> BoolArray:
        """The element and its descendants."""
        found = np.zeros(self.count, bool)
        found[element : self.elements.ends[element]] = True
        return found

    def is_thread(self) -> bool:
        """Whether its replies are part of its text, as on a forum, and not comments on that."""
        site = sorted(_BETWEEN_TITLE_PARTS.split(self._title), key=len)[:-1]
        if any(map(_FORUM_NAME.search, site)) or any(each in self.page for each in _THREAD_TYPES):
            return True
        named = self.has(names.FORUM)
        held = self.prose[self.runs_in(named)].sum()
        return bool(named.sum() >= _FORUM_ELEMENTS and held > _FORUM_SHARE * self.prose.sum())

    def _find_headline(self, after: int) -> int | None:
        """A heading that repeats the page's title, or else an <h1>, or else any such short line."""
        runs, repeats = self.runs, self._runs_with_title(after)
        in_h1 = self.runs_in(self.has(names.HEADLINE)) & (runs.sizes > 0)
        in_heading = self.runs_in(self.has(names.HEADING))
        sizes = np.bincount(self._lines, runs.sizes)[self._lines[repeats]]
        is_plain = (sizes < 2 * len(self._title) + _CLAUSE) & ~self.is_links[repeats]
        choices = (
            repeats[in_h1[repeats]],
            repeats[in_heading[repeats]],
            np.flatnonzero(in_h1 & ~self.is_links),
            repeats[is_plain],
        )
        return next((int(each[0]) for each in choices if len(each)), None)

    def _runs_with_title(self, at: int) -> IntArray:
        """A title also names the site, mostly in a later part or a shorter one."""
        parts = (part.strip().encode() for part in _BETWEEN_TITLE_PARTS.split(self._title))
        wanted = max(parts, key=lambda part: min(len(part), _AMPLE_TITLE_BYTES))[:_MOST_TITLE_BYTES]
        found: list[int] = []
        while len(wanted) >= _LEAST_TITLE_BYTES and len(found) < _MOST_REPEATS:
            if (at := self.page.find(wanted, at + 1)) < 0:
                break
            found.append(at)
        places = np.array(found, np.int64)
        holders = self.runs.starts.searchsorted(places, "right") - 1
        places, holders = places[holders >= 0], holders[holders >= 0]
        return holders[self.runs.ends[holders] > places]
