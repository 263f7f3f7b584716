import gzip

import pytest

from corpusmill.errors import InputError
from tests.corpora import made_up_articles, wet_record

TEXTS = [*made_up_articles(2000), "WARC/1.0\nContent-Length: 3\n\n页面里的记录头"]
RECORDS = [wet_record("software: a crawler", "warcinfo"), *map(wet_record, TEXTS)]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.wet", b"".join(RECORDS)), ("a.warc.WET.gz", b"".join(map(gzip.compress, RECORDS)))],
    ids=["plain", "a member for each record"],
)
def test_each_page_is_an_article(read, name, content):
    reading = read(name, content)
    assert (reading.clean_texts(), reading.counts["crawl_records_skipped"]) == (TEXTS, 1)


def test_a_bad_page_costs_that_page_alone(read):
    pages = ["甲", b"\xff", "长" * 99, "", "乙"]
    reading = read("a.wet", b"".join(map(wet_record, pages)), max_article_mb=0.0001)
    assert (reading.texts, reading.reasons) == (["甲", "乙"], [(2, "encoding"), (3, "too_long")])


def test_a_file_that_is_cut_inside_a_record_is_refused(read):
    first, second = wet_record("甲"), wet_record("渡船开了")
    for size in range(1, len(second) - 4):
        with pytest.raises(InputError, match=r"a\.wet: .*Fetch"):
            read("a.wet", first + second[:size])


def test_a_crawls_raw_pages_are_not_taken_for_text(read):
    with pytest.raises(InputError, match="Pass --format warc"):
        read("a.wet", wet_record("<html>", "response"))
