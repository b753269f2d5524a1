"""The text that a report opens on, compared with counts from the data."""

import html
import re

import numpy as np
import pytest
from assertions import expect_error
from report_samples import PRODUCTS, make_people, make_sales, make_valued_rules
from samples import SPECIAL_LABELS, make_rules_with_special_labels

import apriori_numba as an
from apriori_numba.views.explorer.numbers import Currency, format_number


@pytest.fixture
def read_report(tmp_path):
    """Return a function that saves a report, and returns its text and the text of each finding."""

    def strip_tags(markup):
        return html.unescape(re.sub("<.*?>", "", markup.replace("</p>", " "))).strip()

    def read_report(result, **options):
        result.save(tmp_path / "report.html", **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        body = page[page.index("<main") : page.index("</main>")]
        return strip_tags(body), list(map(strip_tags, re.findall("<li>.*?</li>", body)))

    return read_report


def test_rule_finding_states_shares_money_and_evidence(read_report):
    rules = make_valued_rules().filter(max_length=2, consequent_lacks=PRODUCTS[0])
    text, findings = read_report(rules, title="Spring range", currency="£")
    paid = make_sales().pivot_table("paid", "order", "name")
    left, right = paid[PRODUCTS[0]].notna(), paid[PRODUCTS[1]].notna()
    both = paid.loc[left & right, PRODUCTS[:2]]
    extra_value = both[PRODUCTS[1]].sum() * (1 - right.mean() / right[left].mean())
    assert text.startswith("Spring range")
    assert findings[0].startswith(
        f"{right[left].mean():.0%} of baskets with {PRODUCTS[0]} also have {PRODUCTS[1]}, against "
        f"{right.mean():.0%} of all baskets. That is {len(both)} baskets. These items were worth "
        f"£{both.sum(axis=None):,.0f} there, of which £{extra_value:,.0f} is beyond chance. Strong"
    )
    assert all("Weak evidence" in finding for finding in findings[1:])
    assert "do not prove" in text


def test_findings_are_limited_to_ten_and_keep_the_order_of_a_shortlist(read_report):
    baskets = [[f"a{index}", f"b{index}"] for index in range(12) for _ in range(5 + index)]
    rules = an.mine(baskets, min_count=2).rules()
    for result, indices in (rules, range(11, 1, -1)), (rules.shortlist(12, "lift"), range(10)):
        _, findings = read_report(result)
        assert [int(re.search(r"with \w(\d+)", text)[1]) for text in findings] == list(indices)


def test_report_names_file_and_omissions_but_no_directory_or_cell(read_report, tmp_path):
    sales = make_sales().assign(quantity=1)
    sales.loc[:2, ["name", "code", "quantity"]] = "returned secret", "S1", -1
    sales.to_csv(tmp_path / "orders.csv", index=False)
    baskets = an.read(tmp_path / "orders.csv", by="order", item="name", quantity="quantity")
    text, _ = read_report(an.best_rules(baskets, 5))
    assert "read from orders.csv" in text
    assert f"{len(baskets)} baskets" in text
    assert "left out 3 rows" in text
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "returned secret" not in page
    assert tmp_path.name not in page


def test_itemset_findings_prefer_combinations(read_report):
    itemsets = an.mine([["a", "b", "c"], ["a", "b"], ["a"], ["d"]], min_count=1)
    _, findings = read_report(itemsets)
    assert findings[0] == "50% of baskets have a and b. That is 2 baskets."
    assert "25% of baskets have a, b and c. That is 1 basket." in findings
    assert read_report(itemsets.filter(max_length=1))[1][0].startswith("75% of baskets have a.")


def test_subgroup_findings_state_mean_or_share(read_report):
    people = make_people()
    hours, is_member = people["hours"], people["team"] == "<i>a"
    _, findings = read_report(an.find_subgroups(people, "hours", max_length=1))
    assert findings[0].startswith(
        f"In rows with team=<i>a, the mean of hours is {hours[is_member].mean():.1f}, against "
        f"{hours.mean():.1f} in all rows. {is_member.sum()} rows, or {is_member.mean():.0%} of all."
        " Strong evidence"
    )
    table = people[["team"]].assign(overtime=hours > 45)
    _, findings = read_report(an.find_subgroups(table, "overtime"))
    assert findings[0].startswith(
        f"{(hours > 45)[is_member].mean():.0%} of rows with team=<i>a have overtime, against "
        f"{(hours > 45).mean():.0%} of all rows."
    )


def test_rule_without_matching_basket_states_no_share(read_report):
    rules = an.mine([["a", "b"], ["c"]] * 2, min_count=2).rules(consequent_in="b")
    with pytest.warns(an.DataWarning):
        evaluated = rules.evaluate([["b"], ["c"]])
    assert read_report(evaluated)[1][0].startswith("No baskets have a,")


def test_assigned_column_is_not_stated_as_money(read_report):
    rules = an.mine([["a", "b"], ["c"]] * 2, min_count=2).rules().assign(value=7, mean=1)
    assert "worth" not in read_report(rules, currency="£")[0]


def test_title_and_labels_are_escaped(read_report, tmp_path):
    rules = make_rules_with_special_labels().filter(has=SPECIAL_LABELS[0])
    text, findings = read_report(rules, title="<h2>\udcff & co")
    assert text.startswith(r"<h2>\udcff & co")
    assert SPECIAL_LABELS[0] in findings[0]
    assert SPECIAL_LABELS[0] not in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file_name", "parameter", "value", "code"),
    [
        ("rules.csv", "title", "Spring", "report_only"),
        ("rules.xlsx", "currency", "£", "report_only"),
        ("rules.html", "title", 2024, "invalid_value"),
        ("rules.html", "currency", " ", "invalid_value"),
        ("rules.html", "currency", "x" * 21, "invalid_value"),
    ],
)
def test_invalid_report_option_is_rejected(tmp_path, file_name, parameter, value, code):
    with expect_error(code, parameter=parameter, value=value):
        an.mine([["a"]], min_count=1).save(tmp_path / file_name, **{parameter: value})
    assert not list(tmp_path.iterdir())


def test_formatted_share_is_close_and_is_not_rounded_to_an_extreme():
    shares = 10 ** np.random.default_rng(0).uniform(-7, 0, 200)
    for share in [*shares, *(1 - shares)]:
        stated = float(format_number(share, "share", Currency()).rstrip("%")) / 100
        assert 0 < stated < 1
        assert stated == pytest.approx(share, rel=0.05)
