"""The opening of a report: up to ten findings as sentences, in HTML that needs no script."""

import math
from collections.abc import Iterable, Mapping
from html import escape
from string.templatelib import Template
from typing import Any

from ...typing import Item
from ..protocols import ResultView, SubgroupTarget, SupportsShortlist
from ..text import escape_unprintable, format_count
from .columns import NumberFormat, describe_column
from .numbers import Currency, format_contrast, format_number
from .source import ExplorerSource, encode_column

type Row = Mapping[str, Any]

MAX_FINDINGS = 10
_RANKING_COLUMNS = ("extra_value", "adjusted_leverage")
_MAX_NAMED_ITEMS = 10
_MIN_NOTABLE_CUSTOMER_SHARE = 0.25
_EVIDENCE_TEXTS = {
    "strong": ("Strong evidence:", "chance does not explain it."),
    "size-dependent": (
        "Doubtful evidence:",
        "it may be only that large baskets have more of everything.",
    ),
    "weak": ("Weak evidence:", "it could be chance."),
}
_BASKET_RULE_ADVICE = (
    "Findings like these suggest what to shelve together, to bundle, or to offer at the checkout. "
    "They do not prove that one item sells the other, or that an offer would add sales: these "
    "customers bought both without one. Try a change on a small scale first, and compare."
)
_ADVICE = {
    "rules": "Findings like these show which values come together, and so where to look more "
    "closely or whom to address. They do not prove that one causes the other: something else may "
    "lie behind both. Check a finding on new data before you rely on it.",
    "itemsets": "Common combinations are candidates for a bundle, a kit or a closer look. These "
    "are counts, not tests: they do not prove a connection, since common items often meet by "
    "chance. Rules make that comparison.",
    "subgroups": "Findings like these show where to look more closely, or whom to address first. "
    "They do not prove that the conditions cause the difference, and subgroups may overlap. The "
    "search favours large differences, so expect smaller ones on new data.",
}


def render_html(template: Template) -> str:
    """Render `template`, in which each value is text unless it is a template or a list of them."""

    def render_value(value: object) -> str:
        if isinstance(value, list):
            return "".join(map(render_value, value))
        if isinstance(value, Template):
            return render_html(value)
        return escape(escape_unprintable(str(value)))

    return "".join(part if isinstance(part, str) else render_value(part.value) for part in template)


def describe_findings[R: ResultView](source: ExplorerSource[R], currency: Currency) -> Template:
    """Select the findings of `source` and state them, followed by advice on their use."""
    findings, selection = _select_findings(source)
    if not len(findings):
        return t"<p>No {source.row_noun} were found.</p>"
    is_rules = source.row_noun == "rules"
    frame = findings.to_pandas(["antecedent_count", "consequent_support"] if is_rules else None)
    rows = frame.drop(columns=list(source.user_columns), errors="ignore").to_dict("records")
    writer = _FindingWriter(source, currency)
    entries = [writer.describe_row(row) for row in rows]
    is_basket_rules = is_rules and source.transaction_noun == "baskets"
    advice = _BASKET_RULE_ADVICE if is_basket_rules else _ADVICE[source.row_noun]
    return t"""<p class="an-caption">{selection}</p>
<ol class="an-findings">{entries}</ol>
<p class="an-advice">{advice}</p>"""


def _select_findings[R: ResultView](source: ExplorerSource[R]) -> tuple[ResultView, str]:
    """Return the rows to state, and a sentence on how they were selected."""
    result = source.result
    is_rules, is_ordered = isinstance(result, SupportsShortlist), source.default_sort is None
    total = format_count(len(result), source.row_noun)
    if is_ordered and (not is_rules or source.has_builtin_column("evidence")):
        is_complete = len(result) <= MAX_FINDINGS
        sentence = f"{total} in all." if is_complete else f"The first {MAX_FINDINGS} of {total}."
        return result[:MAX_FINDINGS], sentence
    if isinstance(result, SupportsShortlist):
        is_valued = source.has_builtin_column("extra_value")
        ranking = "value" if is_valued else f"number of {source.transaction_noun}"
        by = next(filter(source.has_builtin_column, _RANKING_COLUMNS), "leverage")
        shortlist = result.shortlist(MAX_FINDINGS, by)
        return (
            shortlist[(-encode_column(shortlist, "evidence")).argsort(kind="stable")],
            f"A shortlist from {total}, without near repeats, by the {ranking} beyond chance. "
            "Those with the strongest evidence come first.",
        )
    is_valued = source.has_builtin_column("value")
    combinations = result.filter(min_length=2)
    suffix = " that have two items or more" if 0 < len(combinations) < len(result) else ""
    return (
        (combinations or result).top(MAX_FINDINGS, "value" if is_valued else "count"),
        f"From {total}, the most {'valuable' if is_valued else 'common'}{suffix}.",
    )


def _list_items(items: Iterable[Item]) -> list[Template]:
    """List `items` as "a, b and c". Those after `_MAX_NAMED_ITEMS` are only counted."""
    names = [t'<bdi class="an-name">{item}</bdi>' for item in items]
    if len(names) > _MAX_NAMED_ITEMS + 1:
        names[_MAX_NAMED_ITEMS:] = [t"{len(names) - _MAX_NAMED_ITEMS} more"]
    separators = ["", *[", "] * (len(names) - 2), " and "]
    return [t"{separator}{name}" for separator, name in zip(separators, names, strict=False)]


class _FindingWriter[R: ResultView]:
    """States the rows of `source`, which have only built-in columns."""

    def __init__(self, source: ExplorerSource[R], currency: Currency) -> None:
        self._source, self._currency, self._noun = source, currency, source.transaction_noun

    def describe_row(self, row: Row) -> Template:
        """Return a list entry with the claim, its count and money, and its evidence."""
        count = format_count(row["count"], self._noun)
        if target := self._source.target:
            claim = self._describe_subgroup(row, target)
            size = f"{count}, or {self._format(row['support'], 'share')} of all."
        elif "itemset" in row:
            share, size = self._format(row["support"], "share"), f"That is {count}."
            claim = t"<b>{share}</b> of {self._noun} have {_list_items(row['itemset'])}."
        else:
            claim, size = self._describe_rule(row), f"That is {count}."
        details = " ".join([size, *self._describe_money(row)])
        return t"<li><p>{claim}</p><p>{details} {self._describe_evidence(row)}</p></li>\n"

    def _describe_rule(self, row: Row) -> Template:
        left, right, noun = (
            _list_items(row["antecedent"]),
            _list_items(row["consequent"]),
            self._noun,
        )
        if not row["antecedent_count"]:
            return t"No {noun} have {left}, so it is unknown how often they have {right}."
        shares = row["confidence"], row["consequent_support"]
        share, baseline = format_contrast(shares, "share", self._currency)
        return (
            t"<b>{share}</b> of {noun} with {left} also have {right}, "
            t"against {baseline} of all {noun}."
        )

    def _describe_subgroup(self, row: Row, target: SubgroupTarget) -> Template:
        conditions = _list_items(row["conditions"])
        if not row["count"]:
            return t"No rows have {conditions}."
        info = describe_column(self._source, "mean", has_currency=any(self._currency))
        means = row["mean"], target.overall_mean
        mean, baseline = format_contrast(means, info.number_format, self._currency)
        if target.is_share:
            return (
                t"<b>{mean}</b> of rows with {conditions} have <bdi>{target.name}</bdi>, "
                t"against {baseline} of all rows."
            )
        return (
            t"In rows with {conditions}, the mean of <bdi>{target.name}</bdi> is <b>{mean}</b>, "
            t"against {baseline} in all rows."
        )

    def _describe_money(self, row: Row) -> list[str]:
        if "value" not in row:
            return []
        value = f"These items were worth {self._format(row['value'], 'money')} there"
        if row.get("extra_value", 0) > 0 and row.get("evidence") == "strong":
            value += f", of which {self._format(row['extra_value'], 'money')} is beyond chance"
        if "customer_count" not in row:
            return [f"{value}."]
        customers = f"That came from {format_count(row['customer_count'], 'customers')}"
        share = row.get("top_customer_share", 0)
        if row["customer_count"] > 1 and share >= _MIN_NOTABLE_CUSTOMER_SHARE:
            customers += f", but {self._format(share, 'share')} of it from one"
        return [f"{value}.", f"{customers}."]

    def _describe_evidence(self, row: Row) -> Template:
        if "evidence" not in row:
            return t""
        label, reason = _EVIDENCE_TEXTS[level := row["evidence"]]
        if level == "size-dependent" and "adjusted_p" in row:  # `adjust_lift` may have had a `by`.
            reason = f"the size or the group of the {self._noun} may explain it."
        if math.isfinite(lift := row.get("adjusted_lift", math.nan)):
            times = self._format(lift, "number")
            reason += f" It is {times} times as common as expected in comparable {self._noun}."
        elif self._noun == "baskets" and level == "strong":
            reason += " The test did not allow for the size of the baskets."
        return t'<span class="an-evidence" data-level="{level}"><b>{label}</b> {reason}</span>'

    def _format(self, value: float, number_format: NumberFormat) -> str:
        return format_number(value, number_format, self._currency)
