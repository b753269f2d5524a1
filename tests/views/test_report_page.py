"""The saved report in a browser with no network: on a desktop, on a phone and in print."""

import re
import subprocess

import numpy as np
import pytest
from explorer_page import ExplorerPage, exercise_controls, exercise_plot, sort_rows
from playwright.sync_api import expect
from report_samples import PRODUCTS, make_people, make_valued_rules
from samples import SPECIAL_LABELS, make_rules_with_special_labels

import apriori_numba as an

pytestmark = pytest.mark.browser
HEADINGS = {
    "antecedent": "If a basket has",
    "length": "Items",
    "count": "Baskets",
    "support": "Share of all baskets",
    "confidence": "How often it holds",
    "lift": "Times as likely",
    "value": "Value",
    "extra_value": "Value beyond chance",
}


@pytest.fixture(scope="module")
def rules():
    return make_valued_rules()


@pytest.fixture
def open_report(open_page, tmp_path):
    """Return a function that saves and opens a report. Any request or script error fails."""
    problems, path = [], tmp_path / "report.html"

    def open_report(result, page_options=None, **save_options):
        result.save(path, **save_options)
        page = open_page(offline=True, **page_options or {})
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(path.as_uri())
        expect(page.get_by_role("status")).to_contain_text(f"{len(result):,} of")
        return ExplorerPage(page, result, HEADINGS)

    yield open_report
    assert not problems


def print_pages(page, path):
    """Print `page` on A4, and return the text of each sheet."""
    page.pdf(path=path, format="A4")
    text = subprocess.check_output(["pdftotext", "-layout", path, "-"], encoding="utf-8")
    return text.split("\f")[:-1]


def test_report_controls_match_python(open_report, tmp_path):
    explorer = open_report(make_rules_with_special_labels())
    exercise_plot(explorer)
    exercise_controls(explorer, tmp_path)


def test_search_ignores_word_order_spaces_and_accents(open_report, rules):
    explorer = open_report(rules)
    for text, product in [("saucer pink", 0), ("jumbo bag red", 2), ("creme", 4), ("c103", 3)]:
        explorer.search_item(text)
        explorer.expect_rows(sort_rows(rules.filter(has=PRODUCTS[product])))
        explorer.chips.click()
    explorer.search_box.fill("teacup")
    expect(explorer.root.get_by_role("listbox").get_by_role("option")).to_contain_text(PRODUCTS[:2])
    explorer.search_box.press("ArrowDown")
    explorer.search_box.press("Enter")
    explorer.expect_rows(sort_rows(rules.filter(has=PRODUCTS[1])))
    explorer.search_item("kettle")
    expect(explorer.root.get_by_text("No item in these rules matches")).to_be_visible()


def test_bounds_accept_percentages_commas_and_displayed_values(open_report, rules):
    explorer = open_report(rules, currency="£")
    expect(explorer.get_bound("lift", "at least")).to_be_hidden()
    explorer.unfold_bounds()
    for text in "80%", "0,8", "80", " .8 ":
        explorer.enter_bound("confidence", "at least", text)
        explorer.expect_rows(sort_rows(rules.filter(min_confidence=0.8)))
        expect(explorer.chips).to_have_text(["How often it holds at least 80%"])
        explorer.chips.click()

    first_row = explorer.root.locator("tbody tr").first
    displayed = first_row.locator("td.an-number").all_inner_texts()
    best = sort_rows(rules)[:1].to_pandas().iloc[0]
    assert displayed[3:6] == [f"{best.confidence:.1%}", f"{best.lift:.2f}", f"£{best.value:,.0f}"]
    for column, text in zip(best.index[2:], displayed, strict=True):
        for suffix in "at least", "at most":
            explorer.enter_bound(column, suffix, text)
    explorer.expect_rows(sort_rows(rules)[:1])

    explorer.enter_bound("lift", "at least", "many")
    expect(explorer.root.get_by_text("“many” is not a number")).to_be_visible()
    explorer.search_box.fill("kettle")
    explorer.click_button("Reset")
    explorer.expect_rows(sort_rows(rules))
    boxes = explorer.root.locator("input:not([type=range])")
    assert set(boxes.evaluate_all("all => all.map(box => box.value)")) == {""}
    expect(explorer.root.get_by_role("alert")).to_have_count(0)


def test_headings_explain_columns_and_constant_column_has_no_control(open_report, rules):
    explorer = open_report(rules.filter(max_length=2))
    tooltip = explorer.root.get_by_role("tooltip")
    explorer.root.get_by_role("button", name="Times as likely").hover()
    expect(tooltip).to_contain_text("1 means no connection")
    explorer.root.locator("th").get_by_text("Items", exact=True).focus()
    expect(tooltip).to_have_text("length The number of items.")
    assert explorer.root.locator("[aria-label^='Items '], option[value=length]").count() == 0
    assert explorer.root.get_by_role("button", name="Items", exact=True).count() == 0


def test_user_text_is_not_markup(open_report):
    markup = SPECIAL_LABELS[0]
    table = make_people().rename(columns={"hours": markup})
    subgroups = an.find_subgroups(table, markup)
    explorer = open_report(subgroups, title=f"</title>{markup}", currency="<a href=x>€</a>")
    explorer.expect_rows(subgroups)
    assert explorer.page.title() == explorer.page.locator("h1").inner_text() == f"</title>{markup}"
    expect(explorer.root.locator(".ytitle")).to_have_text(f"Mean of {markup} (<a href=x>€</a>)")
    assert explorer.page.locator("img, a, i").count() == 0


def test_evidence_is_filtered_and_downloaded_as_text(open_report, rules):
    explorer = open_report(shortlist := rules.shortlist())
    explorer.unfold_bounds()
    explorer.root.get_by_label("Evidence", exact=True).select_option(label="weak")
    explorer.expect_rows(weak := shortlist[shortlist["evidence"] == "weak"])
    assert 0 < len(weak) < len(shortlist)
    assert explorer.download_csv()["evidence"].tolist() == ["weak"] * len(weak)


def test_empty_report_opens(open_report, rules):
    open_report(rules[:0]).expect_rows(rules[:0])


def test_print_has_every_column_of_filtered_rows(open_report, rules, tmp_path):
    explorer = open_report(rules, {"color_scheme": "dark"}, currency="£")
    explorer.search_item("jumbo")
    explorer.expect_rows(rows := sort_rows(rules.filter(has=PRODUCTS[2])))
    sheets = print_pages(explorer.page, tmp_path / "filtered.pdf")
    number = "\N{MINUS SIGN}" r"?£?[\d,.]+%?"
    row_pattern = re.compile(" +".join([f"({number})"] * 7) + "$", re.MULTILINE)
    cells = row_pattern.findall("\n".join(sheets))
    printed = [
        [float(re.sub("[£,%]", "", cell).replace("\N{MINUS SIGN}", "-")) for cell in row]
        for row in cells
    ]
    expected = rows.to_pandas().select_dtypes("number") * [1, 1, 100, 100, 1, 1, 1]
    np.testing.assert_allclose(printed, expected, rtol=0.03)
    table_sheets = [sheet for sheet in sheets if row_pattern.search(sheet)]
    assert len(table_sheets) > 2
    assert all("If a basket has" in sheet and "chance" in sheet for sheet in table_sheets)
    assert "Only the first" not in "".join(sheets)

    explorer.click_button("Reset")
    text = "\n".join(print_pages(explorer.page, tmp_path / "all.pdf"))
    assert f"Only the first 500 of these {len(rules):,} rules are printed" in text
    assert len(row_pattern.findall(text)) == 500


def test_print_of_all_measures_truncates_no_value(open_report, rules, tmp_path):
    explorer = open_report(rules.top(3), measures="all", currency="£")
    values = explorer.root.locator("td.an-number").all_inner_texts()
    words = "\n".join(print_pages(explorer.page, tmp_path / "measures.pdf")).split()
    assert len(values) > 60
    assert set(values) <= set(words)


def test_phone_shows_rule_with_its_numbers_and_scrolls_over_plot(open_report, rules):
    phone = {"width": 390, "height": 844, "has_touch": True, "is_mobile": True}
    explorer = open_report(rules, phone, currency="£")
    page = explorer.page
    explorer.search_box.tap()
    page.keyboard.type("pink tea")
    explorer.root.get_by_role("listbox").get_by_role("option").tap()
    explorer.expect_rows(rows := sort_rows(rules.filter(has=PRODUCTS[0])))
    explorer.root.get_by_text("Filter by the numbers").tap()
    (first_row := explorer.root.locator("tbody tr").first).scroll_into_view_if_needed()
    for cell in first_row.locator("td").all():
        expect(cell).to_be_in_viewport(ratio=0.95)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    explorer.root.get_by_text("Plot", exact=True).tap()
    x, y = explorer.to_page_coordinates(*explorer.read_points().mean(axis=1))
    scroll_position, session = page.evaluate("scrollY"), page.context.new_cdp_session(page)
    for step in range(8):
        points = [{"x": x + step, "y": y - 12 * step}]
        event = {"type": "touchMove" if step else "touchStart", "touchPoints": points}
        session.send("Input.dispatchTouchEvent", event)
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("start => scrollY > start + 30", arg=scroll_position)
    explorer.expect_rows(rows)
