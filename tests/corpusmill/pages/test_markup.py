import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.pages.main_text import main_text
from corpusmill.pages.markup import MAX_DEPTH, TooDeepError, parse
from tests.judges import our_visible_text, visible_text

PIECES = [
    *["<p>", "</p>", "<div>", "</DIV>", "<ul>", "</ul>", "<li>", "</li>", "<br>", "<h2>", "</h3>"],
    *["<b>", "</b>", "<a href=/a>", "</a>", "<span class='a>b' hidden>", "</span>", "<img src=a/>"],
    *["<script>a<b</p></scripts></SCRIPT >", "<style>p{}</style>", "<textarea><b></textarea>"],
    *["<!-- <p>a -- b --!>", "<!-->", "<!x>", "<?php a ?>", "</ a>", '<p a = "<" b=>'],
    *["甲", "a b", "1 < 2", "&amp;", "&lt;p&gt;", "&#x4e2d;", "&nbsp;", "&copy ", "\n", ">"],
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_the_text_is_what_a_browsers_parser_finds(markup):
    assert our_visible_text(markup) == visible_text(markup)


@given(
    st.lists(st.sampled_from([*PIECES, *"<>/=\"'-!&;", "<td>", "<table>", "<svg>"]), max_size=40)
)
def test_any_markup_gives_a_tree(pieces):
    elements, runs = parse(page := "".join(pieces).encode())
    for number, parent in enumerate(elements.parents[1:], 1):
        assert parent < number < elements.ends[number] <= elements.ends[parent]
    assert (runs.starts[1:] >= runs.ends[:-1]).all()
    assert (runs.ends <= len(page)).all()
    assert isinstance(main_text(page), str)


@pytest.mark.parametrize(
    "markup",
    [
        "<p>a" * 5000,
        "<ul>" + "<li><a href=/>a" * 5000,
        "<table>" + "<tr><td><font><b>a<td>b" * 5000,
        "<div><span>a</div>" * 5000,
        "<select>" + "<option>a" * 5000,
        "<svg>" + "<path/>" * 5000,
    ],
    ids=lambda markup: markup[:20],
)
def test_tags_that_a_page_leaves_open_do_not_count_as_nesting(markup):
    assert len(parse(markup.encode())[0].parents) > 1


def test_nesting_has_a_limit():
    assert main_text(b"<div>" * MAX_DEPTH + b"deep") == "deep"
    with pytest.raises(TooDeepError):
        parse(b"<div></span>" * (MAX_DEPTH + 1))
