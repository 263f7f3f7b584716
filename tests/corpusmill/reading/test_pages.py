import gzip
import http.server
import json
import shutil
import subprocess
import threading

import pytest

from corpusmill import extras
from tests.corpora import as_json_lines, json_lines, wet_record, write
from tests.crawls import page, record, response, story
from tests.outputs import manifest_of, rejects_of

STORY = story(0)
PAGE, TEXT = page(STORY), "\n".join(STORY)
IN_GBK = page(STORY, charset="gb2312").encode("gb18030")


@pytest.fixture
def text(build):
    return lambda source, *flags: build("text", *flags, input=source, vocab=None, on_beam=False)


def rows(outcome):
    shards = sorted(outcome.dataset().glob("corpus*"))
    return [json.loads(line) for shard in shards for line in shard.read_bytes().splitlines()]


def chunked(data):
    pieces = [data[start : start + 100] for start in range(0, len(data), 100)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def test_a_page_is_the_same_however_it_was_sent(text, tmp_path):
    records = [
        response(PAGE, url="<http://example.com/>"),
        response(IN_GBK, content_type="TEXT/HTML; Charset=GB2312"),
        response(chunked(IN_GBK), "Transfer-Encoding: chunked"),
        response(
            chunked(gzip.compress(IN_GBK)), "transfer-encoding: chunked", "content-encoding: gzip"
        ),
        response(PAGE, "X-Crawler-Content-Encoding: gzip"),
        response(PAGE, "Content-Encoding: gzip", "Transfer-Encoding: chunked"),  # undone already
        response(PAGE, "Content-Encoding: UTF-8"),
        response(PAGE, content_type=None),
        record(PAGE.encode(), "resource", content_type="text/html"),
    ]
    outcome = text(write(tmp_path / "a.WARC", b"".join(records)), "--keep_fields", "url,date")
    expected = {"text": TEXT, "url": "http://example.com/", "date": "2024-05-18T01:58:10Z"}
    assert rows(outcome) == [expected] * len(records)


def test_every_other_record_is_counted_by_its_reason(text, tmp_path):
    records = [
        *(record(b"a: b", kind) for kind in ("warcinfo", "request", "metadata", "revisit")),
        *(response(PAGE, status=status) for status in (200, 301, 404, 500, 206)),
        response(b"%PDF-1.4", content_type="application/pdf"),
        response(b"\x89PNG", content_type=None),
        response(page([])),
    ]
    outcome = text(write(tmp_path / "a.warc.gz", b"".join(map(gzip.compress, records))))
    counts = manifest_of(outcome.dataset())["counts"]
    skipped = {name[8:]: count for name, count in counts.items() if name.startswith("skipped_")}
    assert skipped == dict(other_records=3, revisits=1, redirects=1, failures=3, not_html=2)  # noqa: C408
    assert "2 read = 1 used + 1 empty" in outcome.stdout
    assert "2 WARC records that are not HTML" in outcome.stdout


def test_a_broken_page_is_a_reject_with_its_place(text, tmp_path):
    packed = gzip.compress(PAGE.encode())
    broken = {
        response("<div>" * 2000): "too_deep",
        response(gzip.compress(b" " * 50_000_000), "Content-Encoding: gzip"): "too_long",
        response(packed[:20] + b"\xff" * 50, "Content-Encoding: gzip"): "broken_page",
        record(b"no HTTP at all"): "broken_page",
        response(bytes(2000)): "encoding",
        response(f"<p>&#{'9' * 5000};"): "broken_page",
    }
    source = write(tmp_path / "a.warc", b"".join([*broken, response(PAGE)]))
    outcome = text(source, "--max_rejected", 1)
    assert rows(outcome) == [{"text": TEXT}]
    found = [(each["line"], each["reason"], each["excerpt"]) for each in rejects_of(outcome.output)]
    assert found == [(n, why, "http://example.com/") for n, why in enumerate(broken.values(), 1)]


@pytest.mark.parametrize(
    "last",
    [response(PAGE), response(bytes(30_000_000), content_type="video/mp4")],
    ids=["page", "film"],
)
def test_an_archive_that_is_cut_short_is_refused(text, tmp_path, last):
    source = write(tmp_path / "a.warc", response(PAGE) + last[:-50])
    assert "record 2 is cut short" in text(source).refusal()


def test_a_misnamed_archive_gets_the_flag_that_reads_it(text, tmp_path):
    assert "--format wet" in text(write(tmp_path / "a.warc", wet_record("甲"))).refusal()
    assert "--format warc" in text(write(tmp_path / "crawl", response(PAGE))).refusal()
    assert rows(text(tmp_path / "crawl", "--format", "warc")) == [{"text": TEXT}]


def test_a_folder_of_pages_leaves_the_rest_of_their_site_out(text, tmp_path):
    pages = {
        "a.html": PAGE,
        "b/c.HTM": IN_GBK,
        "d.html.gz": gzip.compress(IN_GBK),
        "e.html?p=1": PAGE,
    }
    others = ["a_files/ad.html", "a_files/x.js.下载", "s.css", "robots.txt", "sitemap.xml", "a.pdf"]
    for name, content in (pages | dict.fromkeys(others, "<x>")).items():
        write(tmp_path / "in" / name, content)
    outcome = text(tmp_path / "in", "--keep_fields", "url")
    assert rows(outcome) == [{"text": TEXT, "url": name} for name in pages]
    assert "6 files beside the data" in outcome.stdout


def test_a_page_without_its_suffix_is_read_once_the_format_is_named(text, tmp_path):
    for name, content in {"a.html": PAGE, "b.php": PAGE, "c": PAGE, "d.map": "{}"}.items():
        write(tmp_path / "in" / name, content)
    assert "b.php, c: may be data" in text(tmp_path / "in").refusal()
    assert len(rows(text(tmp_path / "in", "--format", "html"))) == 3


def test_a_page_beside_other_data_is_not_taken_for_data(text, tmp_path):
    write(tmp_path / "in/a.jsonl", json_lines(STORY * 20))
    write(tmp_path / "in/index.html", PAGE)
    assert "index.html: may be data" in text(tmp_path / "in").refusal()


def test_a_rows_field_may_hold_a_page(text, tmp_path):
    found = [{"page": {"html": each}, "id": n} for n, each in enumerate([PAGE, "<i>" * 2000, PAGE])]
    source = write(tmp_path / "a.jsonl", as_json_lines(found))
    assert "Pass --html_field page.html" in text(source, "--html_field", "html").refusal()
    outcome = text(source, "--html_field", "page.html", "--keep_fields", "id", "--max_rejected", 1)
    assert rows(outcome) == [{"text": TEXT, "id": 0}, {"text": TEXT, "id": 2}]
    assert [(each["line"], each["reason"]) for each in rejects_of(outcome.output)] == [
        (2, "too_deep")
    ]


def test_a_missing_extra_is_named_with_its_command(text, tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    pages, plain = write(tmp_path / "a.html", PAGE), write(tmp_path / "a.jsonl", json_lines(STORY))
    for arguments in [pages], [plain, "--language", "zh"], [plain, "--score", "a=b.bin:c"]:
        assert 'pip install ".[web]"' in text(*arguments).refusal()


@pytest.mark.skipif(not shutil.which("wget"), reason="needs wget")
def test_wgets_own_archive_is_read(text, tmp_path):
    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            head = (
                b"Content-Type: text/html\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked"
            )
            self.wfile.write(
                b"HTTP/1.1 200 OK\r\n%s\r\n\r\n%s" % (head, chunked(gzip.compress(IN_GBK)))
            )

    with http.server.HTTPServer(("127.0.0.1", 0), Site) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a"
        subprocess.run(
            ["wget", "-q", "--no-proxy", "--warc-file=crawl", url], cwd=tmp_path, check=True
        )
    outcome = text(tmp_path / "crawl.warc.gz", "--keep_fields", "url")
    assert rows(outcome) == [{"text": TEXT, "url": url}]
