import pytest

from corpusmill.pages.charsets import as_utf8
from corpusmill.pages.main_text import main_text
from tests.crawls import ENGLISH, page, story

STORY, OTHER = story(0), story(1)


def lines(markup):
    return main_text(markup.encode()).split("\n")


def with_more(markup, paragraphs=STORY):
    return page(paragraphs).replace("<div class=site-footer>", markup + "<div class=site-footer>")


def test_an_article_keeps_its_paragraphs_and_loses_all_around_it():
    assert lines(page(STORY)) == STORY


def test_an_article_needs_no_names_of_classes():
    assert lines(page(STORY).replace("class=", "data-x=")) == STORY


@pytest.mark.parametrize(
    "beside",
    [
        f"<div id=comments>{''.join(f'<div>{each}</div>' for each in OTHER * 2)}</div>",
        f"<div style='DISPLAY: none'><p>{'<p>'.join(OTHER * 2)}</div>",
        "<ul>" + "".join(f"<li><h3><a href=/>{t[:20]}</a></h3><p>{t}" for t in OTHER * 2) + "</ul>",
    ],
    ids=["comments", "hidden", "teasers"],
)
def test_longer_text_beside_an_article_stays_out(beside):
    assert lines(with_more(beside)) == STORY


def test_a_wrapper_that_is_named_for_its_sidebar_is_no_sidebar():
    assert lines(page(STORY).replace("class=box", "class=with-sidebar")) == STORY


def test_nor_is_one_around_all_of_a_short_page():
    assert lines(f"<div class=with-sidebar><p>{STORY[0]}</div>") == STORY[:1]


def test_what_is_inside_an_article_keeps_its_form():
    inside = (
        "<h2>用法</h2><pre>def f():\r\n    <b>return</b> 1 &lt; 2\n</pre>"
        "<table><tr><th>站<th>时间<tr><td>渡口<td>六点</table>"
        "<p>见<a href=/>这里</a>的 <i>night</i>\n<b>market</b>&nbsp;。<br>第二行"
        "<div class=share>分享</div>"
    )
    assert lines(page([STORY[0] + inside, STORY[1]])) == [
        *[STORY[0], "用法", "def f():", "    return 1 < 2", "站\t时间", "渡口\t六点"],
        *["见这里的 night market 。", "第二行", STORY[1]],
    ]


def test_a_thread_has_its_title_and_every_post_but_not_their_authors():
    posts = [*STORY, "同意楼上", OTHER[0]]
    markup = "<title>渡船几点开？ - 小镇论坛</title><h1>渡船几点开？</h1>" + "".join(
        f"<div class='row n{n}'><div class=who>会员{n}<br>积分 12</div>"
        f"<div class=said>{post}</div></div>"
        for n, post in enumerate(posts)
    )
    assert lines(markup) == ["渡船几点开？", *posts]


def test_a_page_of_comments_alone_keeps_them():
    items = "".join(f"<div class=comment-item>{each}</div>" for each in STORY)
    assert lines(f"<div id=comments>{items}</div>") == STORY


@pytest.mark.parametrize("markup", ["", "<html><body></body></html>", page([])])
def test_a_page_with_nothing_but_furniture_has_no_text(markup):
    assert main_text(markup.encode()) == ""


def test_a_legal_notice_goes_wherever_it_is():
    assert lines(page([ENGLISH, "Copyright 2024 The Town. All Rights Reserved."])) == [ENGLISH]


TEXT = "朱镕基说，渡船六点开出，大家都在码头上等着。" * 3


@pytest.mark.parametrize(
    ("text", "codec", "meta", "server"),
    [
        (TEXT + "𠀀", "gb18030", "gb2312", None),
        (TEXT, "gb18030", None, "GB2312"),
        (TEXT, "gb18030", None, None),
        (TEXT, "gb18030", "gbk", "ISO-8859-1"),
        (TEXT, "gb18030", "utf-8", "utf-8"),
        (TEXT, "utf-8", "gb2312", "gb2312"),
        (TEXT, "utf-8-sig", None, None),
        (TEXT, "utf-16", None, None),
        ("渡船六點開出，大家都在碼頭上等著。", "big5", "big5", None),
        ("Паром уходит в шесть.", "cp1251", None, "windows-1251"),
        ("Le café est fermé.", "cp1252", "iso-8859-1", None),
    ],
)
def test_a_charset_is_found_whatever_the_page_says(text, codec, meta, server):
    markup = f"<meta charset={meta}>" * bool(meta) + f"<p>{text}"
    assert as_utf8(markup.encode(codec), server).decode() == markup


@pytest.mark.parametrize("codec", ["utf-8", "gb18030"])
def test_a_page_that_is_cut_inside_a_character_loses_only_that(codec):
    assert as_utf8(TEXT.encode(codec)[:-1], codec).decode() == TEXT[:-1]
