"""The page in headless Chromium, with the network off."""

import shutil

import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright
from report_outputs import COLOURS, MARKUP, manifest_for, renamed, vocabulary_of, with_entries

from gramsift.pipeline.report import page

pytestmark = pytest.mark.slow
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report, which must then ask for no other file and log no error."""
    path, requests, errors = tmp_path / "report.html", [], []
    tab = browser.new_page(offline=True)
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))

    def open_report(vocabularies, rows, rejected=()):
        manifest = manifest_for(*vocabularies, rejected=len(rejected))
        path.write_text(page.render(manifest, vocabularies, pa.table(rows), list(rejected)), encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    yield open_report
    tab.close()
    assert (requests, errors) == ([path.as_uri()], [])


def listed(within):
    return within.locator(".entries tbody .ngram").all_text_contents()


def test_markup_in_ngrams_labels_columns_and_file_names_is_shown_as_text(visit):
    rows = {"text": [[text] for text in MARKUP] * 20, "label": MARKUP * 20}
    vocabulary = renamed(vocabulary_of(rows, pretokenized=True), MARKUP[0])
    tab = visit([vocabulary], rows, [dict.fromkeys(("file", "place", "reason", "row"), text) for text in MARKUP])
    assert tab.evaluate("window.ran") is None
    assert tab.locator("img").count() == 0
    assert tab.title() == f"gramsift: {MARKUP[0]}"
    assert listed(tab) == vocabulary.ngrams
    for place in (".labels td button", ".labels .ngram", ".leaks .ngram", "option[value]:not([value=''])"):
        assert sorted(tab.locator(place).all_text_contents()) == sorted(MARKUP)
    assert [text.strip() for text in tab.locator("#rejected td:first-child").all_text_contents()] == MARKUP
    tab.get_by_role("searchbox").fill("<img")
    assert listed(tab) == [MARKUP[1]]


def test_100_000_entries_are_searched_filtered_sorted_and_paged(visit):
    tab = visit([with_entries(vocabulary_of(COLOURS), 100_000)], COLOURS)
    status, search = tab.locator("output"), tab.get_by_role("searchbox")
    expect(status).to_have_text("1–25 of 100,000")
    assert tab.locator("*").count() < 2000  # which is what keeps it quick
    tab.get_by_role("button", name="Next").click()
    assert listed(tab)[0] == "w25 x25"

    search.fill("W99999")
    cells = tab.locator(".entries tbody td").all_text_contents()
    assert cells == ["99999", "w99999 x999", "10", "100,000", "B", "75.0%", "25.0%"]
    search.fill("x999")
    expect(status).to_have_text("1–25 of 100")
    tab.locator("select").select_option(label="A")
    expect(status).to_have_text("No entry matches")

    tab.locator(".labels").get_by_role("button", name="B").click()
    expect(status).to_have_text("1–25 of 50,000")
    tab.get_by_role("button", name="Rows").click()
    assert listed(tab)[:2] == ["w99999 x999", "w99997 x997"]
    tab.get_by_role("button", name="Rows").click()
    assert listed(tab)[:2] == ["w1 x1", "w3 x3"]


def test_each_vocabulary_has_a_table_of_its_own_and_plots_that_show(visit):
    rows = {"text": COLOURS["text"]}
    words = vocabulary_of(rows, reserved=["red cups"])
    tab = visit([words, vocabulary_of(rows, char_ngrams="3")], rows)
    first, second = tab.locator("article").all()
    first.get_by_role("searchbox").fill("red cup")
    assert listed(first) == ["red cup", "red cups"]
    assert "<re" in listed(second)
    lines = tab.locator("svg .series path").all()
    assert len(lines) == 4
    assert all(line.bounding_box()["width"] > 100 for line in lines)
