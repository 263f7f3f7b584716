"""Checks on real pages, crawls and news. See docs/development.md."""

import json
from collections import Counter

import pytest

from benchmarks.web import FLAGS, f1, mean_f1, read_pages
from corpusmill.articles import Articles
from corpusmill.curating.languages import LanguageFinder
from corpusmill.curating.personal_data import masked
from corpusmill.curating.rule_sets import BUILT_IN, read_rules
from corpusmill.pages.main_text import main_text
from tests.corpora import SHARED
from tests.judges import our_visible_text, visible_text
from tests.outputs import dropped_of, manifest_of

pytestmark = pytest.mark.real_data

WEB = SHARED / "data/web"


@pytest.fixture(scope="module")
def pages():
    return read_pages(WEB / "pages.jsonl.xz")


def test_the_main_texts_are_near_the_gold_ones(pages):
    articles, overall = mean_f1(pages, [main_text(page["html"].encode()) for page in pages])
    assert articles > 0.95
    assert overall > 0.85


def test_the_text_of_a_real_page_is_what_a_browsers_parser_finds(pages):
    scores = [f1(our_visible_text(page["html"]), visible_text(page["html"])) for page in pages]
    assert sum(score > 0.99 for score in scores) >= 0.98 * len(pages)


def test_japanese_pages_are_told_from_chinese_ones(pages):
    pages = [page for page in pages if page["chinese"]]  # which goes by their characters alone
    languages, _ = LanguageFinder()(Articles.from_texts([page["text"] for page in pages]))
    is_japanese = ["//jp." in page["url"] or "livedoor" in page["url"] for page in pages]
    assert languages == ["ja" if each else "zh" for each in is_japanese]


def test_the_rules_for_chinese_are_fineweb_2s():
    assert read_rules(str(WEB / "cmn_Hani.yml")) == BUILT_IN["zh"]


def test_real_headlines_are_chinese_and_have_nothing_to_mask():
    files = (SHARED / "data/news_titles").iterdir()
    titles = [
        line.split("\t")[0] for file in files for line in file.read_text("utf-8").splitlines()
    ]
    assert sum(masked(title) != title for title in titles) <= len(titles) / 5000
    assert Counter(LanguageFinder()(Articles.from_texts(titles))[0])["zh"] > 0.999 * len(titles)


def test_real_archives_are_read_whole_and_decoded(command, tmp_path):
    arguments = "--input", *WEB.glob("*.warc.gz"), *FLAGS, "--keep_fields", "url", "--save_dropped"
    assert command("build", "text", *arguments, "--output", tmp_path).status == 0
    counts = manifest_of(tmp_path)["counts"]
    assert (counts["articles_read"], counts["articles_rejected"]) == (17, 0)
    kept = [json.loads(line) for line in next(tmp_path.glob("corpus*")).read_bytes().splitlines()]
    assert not any("\ufffd" in row["text"] for row in kept + dropped_of(tmp_path))
