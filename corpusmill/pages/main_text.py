"""Choosing a page's main text, and leaving out its menus, footers and lists of links.

Lines of prose vote for the elements around them, and votes count for less in furniture and far from
the headline. An article is the winner, grown for as long as that brings in more prose than clutter.
A thread is the winner and its posts, which are known by looking alike.
"""

import html
import re
from itertools import pairwise

import numpy as np

from corpusmill.arrays import BoolArray, FloatArray
from corpusmill.pages import names
from corpusmill.pages.markup import NEW_CELL, NEW_LINE
from corpusmill.pages.outline import SENTENCE, Outline

_FURNITURE_VOTE = 0.15
_LEVELS, _LEVEL_VOTE = 4, 0.7  # how far up a vote goes, and what is left of it at each step
_CONTENT_BONUS = 1.3
_ABOVE_HEADLINE_VOTE = 0.3
_FAR = 1000  # letters of prose after the headline, at which a vote counts half
_CLUTTER_DISTANCE = 0.2  # where a letter of prose is 1
_WRAPPER_SHARE = 0.6  # of the page's prose, in an element that only has a name like a sidebar's
_LARGEST_NOTICE = 400  # a winner with more prose is main text, whatever the names around it say
_LEAST_GROWTH = 0.3
_LARGEST_TEASER, _FEWEST_TEASERS = 800, 3
_LEAST_POSTS_SHARE = 0.15  # of the winner's prose
_NEAR_TIE = 0.85
_LEGAL_NOTICE = re.compile(
    r"all rights? reserved|copyright ?(©|\(c\)|\d{4})|^©"
    r"|版[权權]所有(?![人者权權])|icp[备证]\d|公网安备"
)
_HOLDS_ONE_TEXT = names.PARAGRAPH | names.HEADING | names.ITEM | names.LIST | names.VERBATIM


def main_text(page: bytes) -> str:
    """`page` is in UTF-8. Each paragraph becomes a line, and tabs part a table's cells.

    >>> print(main_text(b"<nav><a href=/>Home</a></nav><p>It rained, and then it didn&#39;t."))
    It rained, and then it didn't.
    """
    outline = Outline(page)
    lines = lines_of_runs(outline, _main_runs(outline, outline.is_thread()))
    return "\n".join(line for line in lines if not _is_legal_notice(line))


def _main_runs(outline: Outline, is_thread: bool) -> BoolArray:
    is_furniture = _furniture(outline, is_thread)
    votes = outline.prose * np.where(outline.runs_in(is_furniture), _FURNITURE_VOTE, 1)
    winner = int((_scores(outline, votes) * _nearness(outline, votes)).argmax())
    if not is_thread and (outline.has(names.COMMENTS) & outline.around(winner)).any():
        return _main_runs(outline, is_thread=True)  # a page of comments alone
    if outline.element_prose[winner] > _LARGEST_NOTICE:
        is_furniture &= ~outline.around(winner)
    is_in = ~outline.runs_in(is_furniture)
    prose = outline.totals(outline.prose * is_in)
    if is_thread and (posts := _posts(outline, prose, is_in, winner)).any():
        return outline.runs_in(posts) & is_in & ~outline.is_links | outline.is_headline
    story = _grown(outline, prose, outline.totals(outline.clutter * is_in), winner)
    is_in &= outline.runs_in(outline.within(story)) & ~outline.is_links
    return is_in | outline.is_headline if is_thread else is_in & ~outline.is_headline


def _furniture(outline: Outline, is_thread: bool) -> BoolArray:
    """Elements whose names, shape or place say that they are beside the main text."""
    prose, sizes = outline.element_prose, outline.element_sizes
    has_headline = outline.totals(outline.is_headline) > 0
    found = outline.has(names.FURNITURE | names.HIDDEN)
    if not is_thread:
        found |= outline.has(names.COMMENTS) | _teasers(outline, prose)
    # On a short page, a footer may have most of the prose.
    is_large = (prose > _LARGEST_NOTICE) | (sizes > _WRAPPER_SHARE * sizes[0])
    is_wrapper = is_large & (prose > _WRAPPER_SHARE * prose[0])
    found &= ~(has_headline | is_wrapper & (_distances(outline, outline.prose) < 2 * SENTENCE))
    stories = np.flatnonzero(outline.has(names.ARTICLE) & has_headline & (prose >= 2 * SENTENCE))
    if len(stories) and not is_thread:
        found |= ~outline.around(stories[-1]) & ~outline.within(stories[-1])
    return found


def _teasers(outline: Outline, prose: FloatArray) -> BoolArray:
    """Siblings that each link to another page, and say a little about it."""
    parents, has_link = outline.elements.parents, outline.totals(outline.is_long_link) > 0
    may_be = has_link & (prose > 0) & (prose < _LARGEST_TEASER) & ~outline.has(names.PARAGRAPH)
    return may_be & (np.bincount(parents, may_be, outline.count)[parents] >= _FEWEST_TEASERS)


def _scores(outline: Outline, votes: FloatArray) -> FloatArray:
    """A line's vote goes first to the element that holds it together with its neighbours."""
    parents, count = outline.elements.parents, outline.count
    passes_on = outline.has(_HOLDS_ONE_TEXT) | ~outline.has(names.BLOCK | names.CELL)
    holders = np.where(passes_on, parents, np.arange(count))
    while not np.array_equal(holders, further := holders[holders]):
        holders = further
    above = holders[parents]
    scores = level = np.bincount(holders[outline.runs.elements], votes, count)
    for _ in range(_LEVELS):
        level = np.bincount(above[1:], level[1:] * _LEVEL_VOTE, count)
        scores = scores + level
    clutter = outline.totals(outline.clutter) / np.maximum(outline.element_sizes, 1)
    return scores * (1 - clutter) * np.where(outline.has(names.CONTENT), _CONTENT_BONUS, 1)


def _distances(outline: Outline, sizes: FloatArray) -> FloatArray:
    """How much lies between the headline and each element after it."""
    if outline.headline is None:
        return np.zeros(outline.count)
    before = outline.sums_before(sizes)
    between: FloatArray = before[:-1] - before[outline.runs.elements[outline.headline]]
    return between.clip(0)


def _nearness(outline: Outline, votes: FloatArray) -> FloatArray:
    headline = 0 if outline.headline is None else outline.runs.elements[outline.headline]
    distances = _distances(outline, votes + _CLUTTER_DISTANCE * outline.clutter)
    is_above = outline.elements.ends <= headline
    return np.where(is_above, _ABOVE_HEADLINE_VOTE, 1 / (1 + distances / _FAR))


def _grown(outline: Outline, prose: FloatArray, clutter: FloatArray, story: int) -> int:
    outer = story
    while outer:
        outer = outline.elements.parents[outer]
        more, least = prose[outer] - prose[story], _LEAST_GROWTH * prose[story]
        if more - (clutter[outer] - clutter[story]) > least:
            story = outer
        elif more > least:
            break
    return story


def _posts(outline: Outline, prose: FloatArray, is_in: BoolArray, winner: int) -> BoolArray:
    """The elements of one look that hold the most prose and little else, with the winner."""
    looks, sizes = outline.elements.looks, outline.totals(outline.runs.sizes * is_in)
    found = np.flatnonzero((looks != 0) & (sizes > 0) & outline.has(names.BLOCK | names.CELL))
    found = found[looks[found].argsort(kind="stable")]
    kinds = np.cumsum(np.diff(looks[found], prepend=0) != 0)
    # One that is inside another of its look is counted with that.
    reach = np.maximum.accumulate(kinds * outline.count + outline.elements.ends[found])
    is_outer = np.append(0, reach)[:-1] <= kinds * outline.count + found
    found, kinds = found[is_outer], kinds[is_outer]
    held, size, members = (np.bincount(kinds, each[found], 1) for each in (prose, sizes, prose > 0))
    purity = held / np.maximum(size, 1)
    worth, chosen = held * purity * (members > 1), np.zeros(outline.count, bool)
    if worth.max() > _LEAST_POSTS_SHARE * prose[winner]:
        purest = (purity * (worth >= _NEAR_TIE * worth.max())).argmax()
        chosen[found[kinds == purest]] = True
        chosen[winner] |= not (chosen & outline.within(winner)).any()
    return chosen


def _is_legal_notice(line: str) -> bool:
    return len(line) < _LARGEST_NOTICE // 3 and bool(_LEGAL_NOTICE.search(line.lower()))


def lines_of_runs(outline: Outline, is_kept: BoolArray) -> list[str]:
    runs, kept = outline.runs, np.flatnonzero(is_kept)
    lines, cells = (np.cumsum(runs.breaks >= each)[kept] for each in (NEW_LINE, NEW_CELL))
    spans = map(slice, runs.starts[kept].tolist(), runs.ends[kept].tolist())
    pieces = [*map(outline.page.__getitem__, spans)]
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    bounds = pairwise([*firsts.tolist(), len(kept)])
    are_verbatim = (runs.traits[kept[firsts]] & names.VERBATIM).tolist()
    rows: dict[int, list[str]] = {}
    for (first, stop), line, is_verbatim in zip(
        bounds, lines[firsts].tolist(), are_verbatim, strict=True
    ):
        text = html.unescape(b"".join(pieces[first:stop]).decode())
        if is_verbatim:
            text = text.replace("\r\n", "\n").lstrip("\n").rstrip()
        if text := text if is_verbatim else " ".join(text.split()):
            rows.setdefault(line, []).append(text)
    return [*map("\t".join, rows.values())]
