"""A page object for the explorer, and the steps that the widget and the report both must pass."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect
from samples import SPECIAL_LABELS


def sort_rows(rows, name="lift"):
    return rows.top(len(rows), name)


class ExplorerPage:
    """The only explorer on `page`, which shows `result`. `headings` renames its columns."""

    def __init__(self, page, result, headings=None):
        self.page, self.root, self.result = page, page.locator(".an-explorer"), result
        self.headings = headings or {}
        self.chips = self.root.locator(".an-chip")
        self.search_box = self.root.locator("input[role=combobox]")

    def expect_rows(self, rows, page=0):
        """Wait for the table to have these rows, in their order."""
        total = f"{len(self.result):,} {type(self.result).__name__.lower()}"
        expect(self.root.get_by_role("status")).to_have_text(f"{len(rows):,} of {total}")
        frame = rows[20 * page : 20 * page + 20].to_pandas()
        sides = frame.filter(["antecedent", "consequent", "itemset", "conditions"])
        expect(self.root.locator("td.an-set")).to_have_text(
            [", ".join(map(str, items)) for items in sides.to_numpy().ravel()]
        )
        expect(self.root).to_have_attribute("aria-busy", "false")
        titles = self.root.locator("td.an-number").evaluate_all("all => all.map(td => td.title)")
        expected = frame.drop(columns=sides.columns).to_numpy(object).ravel().tolist()
        assert [
            type(value)(title) for title, value in zip(titles, expected, strict=True)
        ] == expected

    def search_item(self, text, side=None):
        if side:
            self.root.get_by_label("Side of the rule").select_option(side)
        self.search_box.fill(str(text))
        self.search_box.press("Enter")

    def get_bound(self, column, suffix):
        """Return the control of `column` for "at least", "at most" or "slider"."""
        return self.root.get_by_label(f"{self.headings.get(column, column)} {suffix}", exact=True)

    def enter_bound(self, column, suffix, text):
        self.get_bound(column, suffix).fill(str(text))
        self.page.keyboard.press("Enter")

    def unfold_bounds(self):
        self.root.get_by_text("Filter by the numbers").click()

    def click_button(self, name):
        self.root.get_by_role("button", name=name, exact=True).click()

    def sort_by(self, column):
        self.root.locator("th").get_by_text(self.headings.get(column, column), exact=True).click()

    def read_points(self):
        expect(self.root.locator(".an-plot .point").first).to_be_attached()
        return np.array(self.root.locator(".an-plot").evaluate("p => [p.data[0].x, p.data[0].y]"))

    def count_highlighted_points(self):
        opacities = self.root.locator(".an-plot").evaluate("p => p.data[0].marker.opacity")
        return sum(opacity > 0.5 for opacity in opacities)

    def to_page_coordinates(self, x, y):
        """Convert data coordinates to page coordinates."""
        (plot := self.root.locator(".an-plot")).scroll_into_view_if_needed()
        area = plot.locator(".nsewdrag").bounding_box()
        x_range, y_range = plot.evaluate("p => [p.layout.xaxis.range, p.layout.yaxis.range]")
        return (
            area["x"] + np.interp(x, x_range, [0, area["width"]]),
            area["y"] + np.interp(y, y_range, [area["height"], 0]),
        )

    def download_csv(self):
        with self.page.expect_download() as download:
            self.click_button("Download CSV")
        return pd.read_csv(download.value.path())


def exercise_plot(explorer):
    """Hover over a point, click it, double-click, and drag a box."""
    page, rules = explorer.page, explorer.result
    explorer.expect_rows(sort_rows(rules))
    points = explorer.read_points()
    expected_points = [point["numbers"][:2] for point in rules.explore().view["plot"]["points"]]
    assert sorted(points.T.tolist()) == sorted(map(list, expected_points))

    offsets = (points[:, None] - points[..., None]) / np.ptp(points, axis=1)[:, None, None]
    x, y = points[:, np.sort(np.linalg.norm(offsets, axis=0))[:, 1].argmax()]  # The most isolated.
    best = sort_rows(rules.filter(min_support=x, max_support=x, min_confidence=y, max_confidence=y))
    page.mouse.move(*explorer.to_page_coordinates(x, y))
    items = [str(item) for item in best["antecedent"][0] + best["consequent"][0]]
    expect(explorer.root.get_by_role("tooltip").locator(".an-item")).to_have_text(items)
    page.mouse.down()
    page.mouse.up()
    explorer.expect_rows(best)
    assert explorer.count_highlighted_points() == 1

    explorer.search_item(SPECIAL_LABELS[0])
    explorer.expect_rows(best.filter(has=SPECIAL_LABELS[0]))
    expect(explorer.chips).to_contain_text([SPECIAL_LABELS[0], "Selected in the plot"])
    expect(explorer.root.get_by_text("No rules pass all the filters")).to_be_visible()
    explorer.chips.first.click()
    explorer.expect_rows(best)
    page.mouse.dblclick(*explorer.to_page_coordinates(x, y))
    explorer.expect_rows(sort_rows(rules))
    assert explorer.count_highlighted_points() == points.shape[1]

    page.mouse.move(*explorer.to_page_coordinates(0.1217, 0.611))
    page.mouse.down()
    page.mouse.move(*explorer.to_page_coordinates(0.2517, 0.311), steps=3)
    page.mouse.up()
    expect(explorer.root.get_by_role("status")).not_to_contain_text(f"{len(rules):,} of")
    match_count = int(explorer.root.get_by_role("status").inner_text().split()[0].replace(",", ""))
    inner, outer = (
        rules.filter(
            min_support=0.1217 - tolerance / 3,
            max_support=0.2517 + tolerance / 3,
            min_confidence=0.311 - tolerance,
            max_confidence=0.611 + tolerance,
        )
        for tolerance in (-0.007, 0.007)  # One pixel.
    )
    assert 0 < len(inner) <= match_count <= len(outer)
    explorer.chips.click()
    explorer.expect_rows(sort_rows(rules))


def exercise_controls(explorer, output_directory):
    """Use every control outside the plot, and return the rules that remain selected."""
    rules = explorer.result
    explorer.click_button("Next")
    explorer.expect_rows(sort_rows(rules), page=1)
    explorer.unfold_bounds()
    explorer.get_bound("support", "slider").press("End")
    explorer.expect_rows(sort_rows(rules.filter(min_support=rules["support"].max())))
    explorer.get_bound("support", "slider").press("Home")
    conditions = {}
    for column, suffix, value in [
        ("count", "at least", 14),
        ("support", "at most", 40 / 300 + 1e-9),
        ("confidence", "at least", 0.1),
        ("lift", "at most", 1.5),
        ("length", "at least", 3),
    ]:
        explorer.enter_bound(column, suffix, value)
        conditions[f"{'min' if suffix == 'at least' else 'max'}_{column}"] = value
        explorer.expect_rows(sort_rows(rules.filter(**conditions)))
    for side, item in ("antecedent_has", "ham"), ("has", 7), ("consequent_has", "fig"):
        explorer.search_item(item, side)
        conditions[side] = item
        explorer.expect_rows(remaining := sort_rows(rules.filter(**conditions)))
    expect(explorer.chips).to_have_count(len(conditions))
    explorer.root.get_by_label("across").select_option("lift")
    expect(explorer.root.locator(".xtitle")).to_have_text(explorer.headings.get("lift", "lift"))
    assert sorted(explorer.read_points()[0]) == sorted(remaining["lift"])

    explorer.click_button("Reset")
    explorer.search_item(SPECIAL_LABELS[1])
    explorer.search_item(SPECIAL_LABELS[0], "antecedent_has")
    remaining = rules.filter(antecedent_has=SPECIAL_LABELS[0], has=SPECIAL_LABELS[1])
    explorer.sort_by("antecedent")
    texts = [[(isinstance(item, str), item) for item in items] for items in remaining["antecedent"]]
    explorer.expect_rows(remaining[sorted(range(len(remaining)), key=texts.__getitem__)])
    explorer.sort_by("count")
    explorer.expect_rows(sort_rows(remaining, "count"))
    explorer.sort_by("count")
    explorer.expect_rows(remaining := remaining[remaining["count"].argsort(kind="stable")])
    assert explorer.root.locator("img, mjx-container").count() == 0

    remaining.save(output_directory / "expected.csv")
    expected = pd.read_csv(output_directory / "expected.csv")
    pd.testing.assert_frame_equal(explorer.download_csv(), expected, check_exact=True)
    return remaining
