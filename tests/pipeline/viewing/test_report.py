import shutil
from html.parser import HTMLParser

import pytest

from tests.corpora import HOSTILE, ROOT, SAMPLE_TEXTS, json_lines, write
from tests.outputs import digests, manifest_of


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        self.text += data


def test_corpus_text_stays_text(hostile, command):
    assert command("report", hostile).stdout.replace("\n", "").isprintable()
    page = Page(hostile / "report.html")
    assert not page.tags & {"script", "img", "i", "link", "a"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert "<img src=x>.jsonl:4" in page.text
    assert HOSTILE[:30] in page.text
    assert page.text.replace("\n", "").isprintable()


@pytest.mark.parametrize("flags", [("roberta", "--masking", "dynamic"), ("gpt",), ("unilm",)])
def test_every_task_has_a_report(data, command, tmp_path, flags):
    before = digests(data(*flags).path)
    assert command("report", data(*flags).path, "--output", tmp_path / "a.html").status == 0
    text = Page(tmp_path / "a.html").text
    assert "60 articles read" in text
    assert ("Masked-word length" in text) == (flags[0] == "roberta")
    assert digests(data(*flags).path) == before


def test_a_manifest_without_tallies_still_gives_a_page(command, tmp_path):
    folder = ROOT / "tests/corpusmill/dataset/format_1"
    assert command("report", folder, "--output", tmp_path / "a.html").status == 0
    assert "has no lengths" in Page(tmp_path / "a.html").text


def test_overwriting_a_dataset_removes_its_report_but_not_a_strangers(build, command):
    folder = build().dataset()
    assert [command("report", folder).status for _ in range(2)] == [0, 0]
    assert not (build("gpt", "--overwrite").dataset() / "report.html").exists()
    write(folder / "report.html", "mine")
    assert "is in the way" in command("report", folder).refusal()
    assert (build("gpt", "--overwrite").dataset() / "report.html").read_text() == "mine"


def test_a_file_that_cannot_be_written_is_explained(data, command, tmp_path):
    outcome = command("report", data("gpt").path, "--output", tmp_path / "gone/a.html")
    assert (outcome.status, "cannot write" in outcome.stderr) == (1, True)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium")
    assert program, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def visit(browser, path, **settings):
    """The page, and all that it fetched, logged or popped up."""
    page, events = browser.new_page(**settings), []
    for kind in "request", "console", "dialog", "pageerror":
        page.on(kind, lambda _, kind=kind: events.append(kind))
    page.goto(path.as_uri())
    return page, events


@pytest.mark.browser
def test_in_chromium_nothing_runs_and_nothing_is_fetched(browser, hostile, command):
    command("report", hostile)
    page, events = visit(browser, hostile / "report.html", bypass_csp=True)
    assert events == ["request"]  # the page itself
    assert page.title().startswith("<i>")
    assert HOSTILE[:30] in page.inner_text("#rejects")
    page.evaluate("document.querySelectorAll('rt').forEach(each => each.remove())")
    assert HOSTILE[:30] in page.text_content("#samples")


@pytest.mark.browser
@pytest.mark.parametrize("width", [360, 1200])
def test_in_chromium_the_page_fits_and_shows_its_figures(browser, build, command, tmp_path, width):
    source = write(tmp_path / "in.jsonl", json_lines([*SAMPLE_TEXTS * 6, "", "‘’‘"]) + "{\n")
    folder = build("roberta", "--sequence_length", 64, input=source).dataset()
    command("report", folder)
    page, events = visit(browser, folder / "report.html", viewport={"width": width, "height": 800})
    assert events == ["request"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "rejected\t1\t" in page.inner_text("#accounts")
    assert "not_json\t1" in page.inner_text("#rejects")
    assert "‘\tU+2018 left single quotation mark\t2\t" in page.inner_text("#unknown")
    heights = page.locator("#plots svg").evaluate_all(
        "plots => plots.map(plot => Math.max(...[...plot.querySelectorAll('rect')]"
        ".map(bar => bar.getBoundingClientRect().height)))"
    )
    assert len(heights) == 3
    assert min(heights) > 80
    assert page.locator("#samples mark").first.is_visible()


@pytest.mark.browser
@pytest.mark.parametrize("width", [360, 1200])
def test_in_chromium_a_mixtures_sources_stand_side_by_side(browser, kitchen, command, width):
    write(kitchen.folder / "<img src=x>.jsonl", json_lines(kitchen.texts["wiki"][:3]))
    kitchen.sources["wiki"]["exclude"] = "<img src=x>.jsonl"
    kitchen.run(weights={"wiki": 0.5, "novel": 0.1, "news": 0.4}, dedup="exact")
    command("report", kitchen.output)
    settings = {"viewport": {"width": width, "height": 800}, "bypass_csp": True}
    page, events = visit(browser, kitchen.output / "report.html", **settings)
    assert events == ["request"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "<img src=x>.jsonl: 3 (100.0%)" in page.text_content("details")
    news = manifest_of(kitchen.output)["mixture"][2]
    cells = page.locator("#sources tr").last.inner_text().split("\t")
    assert cells[:2] == ["news", f"{news['tokens']:,}"]
    assert cells[-2:] == ["40.00%", f"{news['repeats']:.2f} times"]
    heading, *_, last = (row.split("\t") for row in page.locator("#fates tr").all_inner_texts())
    assert (heading[-1], last[-1]) == ("in_earlier_dataset", "5")
    bars = page.locator("#plots figure").nth(1).locator(".whole")
    widths = [bar.bounding_box()["width"] for bar in bars.all()]
    assert widths[0] > 80
    assert [each / widths[0] for each in widths] == pytest.approx([1, 0.2, 0.8], abs=0.02)
