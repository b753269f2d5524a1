"""The heading, number format and description of each column.

The readers of a report are not expected to know association rules, so these avoid technical terms.
"""

from typing import Literal, NamedTuple

from ..protocols import ResultView
from .source import ExplorerSource

type NumberFormat = Literal["integer", "number", "share", "money", "p_value", "level"]


class ColumnInfo(NamedTuple):
    """How to present a column."""

    heading: str
    number_format: NumberFormat
    description: str


_COLUMNS: dict[str, tuple[str, NumberFormat, str]] = {
    "length": ("{items}", "integer", "The number of {items}."),
    "count": ("{baskets}", "integer", "The number of {baskets} with all the {items}."),
    "support": (
        "share of all {baskets}",
        "share",
        "The share of all {baskets} that have all the {items}.",
    ),
    "confidence": (
        "how often it holds",
        "share",
        "Of the {baskets} that have the left side, the share that also have the right.",
    ),
    "confidence_lower_bound": (
        "how often it holds, at least",
        "share",
        "A cautious estimate of how often the rule holds: the lower end of a 95% interval. It is "
        "far below the confidence where a rule rests on few {baskets}.",
    ),
    "lift": (
        "times as likely",
        "number",
        "How many times as often the two sides are together as chance would have it. 1 means no "
        "connection. A connection need not be a cause.",
    ),
    "expected_count": (
        "{baskets} expected",
        "number",
        "How many {baskets} would have both sides by chance, among comparable {baskets}, such as "
        "those of the same size.",
    ),
    "adjusted_lift": (
        "times as likely, adjusted",
        "number",
        "How many times as often the two sides are together as chance would have it among "
        "comparable {baskets}, such as those of the same size. 1 means no connection.",
    ),
    "adjusted_leverage": (
        "share beyond chance, adjusted",
        "share",
        "The share of all {baskets} that have both sides, beyond what chance would give among "
        "comparable {baskets}.",
    ),
    "adjusted_p": (
        "p-value, adjusted",
        "p_value",
        "How likely so many {baskets} with both sides would be by chance, among comparable "
        "{baskets}. Smaller is surer. It does not allow for the many rules that were tried.",
    ),
    "evidence": (
        "evidence",
        "level",
        "Strong: chance does not explain the rule, although many were tried. Size-dependent: among "
        "comparable {baskets}, such as those of the same size, it could be chance. Weak: it could "
        "be chance.",
    ),
    "value": (
        "value",
        "money",
        "What these items were worth, in the {baskets} that have them all. It does not add up "
        "across rows, since one sale counts in many.",
    ),
    "extra_value": (
        "value beyond chance",
        "money",
        "The part of the right side's value, in the {baskets} with both sides, that chance does "
        "not explain. It is no forecast of gain, and does not add up across rules.",
    ),
    "customer_count": (
        "customers",
        "integer",
        "The number of different customers with a basket that has all the items. Each basket with "
        "no known customer counts as one.",
    ),
    "top_customer_share": (
        "largest customer's share",
        "share",
        "The share of the value that came from the one largest customer.",
    ),
    "antecedent_count": (
        "{baskets} with the left",
        "integer",
        "The number of {baskets} that have the left side.",
    ),
    "consequent_count": (
        "{baskets} with the right",
        "integer",
        "The number of {baskets} that have the right side.",
    ),
    "antecedent_length": ("items on the left", "integer", "The number of items on the left."),
    "consequent_length": ("items on the right", "integer", "The number of items on the right."),
    "antecedent_support": (
        "share with the left",
        "share",
        "The share of all {baskets} that have the left side.",
    ),
    "consequent_support": (
        "share with the right",
        "share",
        "The share of all {baskets} that have the right side.",
    ),
    "leverage": (
        "share beyond chance",
        "share",
        "The share of all {baskets} that have both sides, beyond what chance would give.",
    ),
    "conviction": (
        "conviction",
        "number",
        "How many times as often the rule would fail by chance as it does.",
    ),
    "zhang": (
        "Zhang's measure",
        "number",
        "From -1, where the sides exclude each other, through 0 to 1, where the right side never "
        "comes without the left.",
    ),
    "jaccard": (
        "overlap",
        "share",
        "Of the {baskets} that have either side, the share that have both.",
    ),
    "certainty": (
        "certainty",
        "number",
        "How much of the way the left side takes the right from its usual share to 100%.",
    ),
    "kulczynski": ("Kulczynski", "number", "The mean of the confidence in both directions."),
    "cosine": ("cosine", "number", "The geometric mean of the confidence in both directions."),
    "imbalance": (
        "imbalance",
        "number",
        "How much the sides differ in how common they are, from 0 to 1.",
    ),
    "odds_ratio": (
        "odds ratio",
        "number",
        "The odds of the right side with the left, divided by its odds without.",
    ),
    "yule_q": (
        "Yule's Q",
        "number",
        "The odds ratio on a scale from -1 to 1, where 0 means no connection.",
    ),
    "phi": ("correlation", "number", "The correlation of the two sides, from -1 to 1."),
    "added_value": (
        "gain in share",
        "share",
        "The confidence, less the right side's share of all {baskets}. It is no money.",
    ),
    "mutual_information": (
        "mutual information",
        "number",
        "How much knowing one side tells of the other, from 0 to 1.",
    ),
    "chi_squared": (
        "chi squared",
        "number",
        "How far the counts are from chance. It grows with the number of {baskets}.",
    ),
    "fisher_p": (
        "p-value",
        "p_value",
        "How likely so many {baskets} with both sides would be if the sides had no connection. "
        "Smaller is surer. It does not allow for the many rules that were tried.",
    ),
    "log_fisher_p": (
        "log p-value",
        "p_value",
        "The natural logarithm of the chance of so many {baskets} with both sides, if the sides "
        "had no connection. Lower is surer.",
    ),
    "relative_risk": (
        "relative risk",
        "number",
        "How many times as common the right side is with the left as without.",
    ),
}
_ITEMSET_COLUMNS = {
    "antecedent": ("if a {basket} has", "The left side: the items that the rule starts from."),
    "consequent": ("it also has", "The right side: what those {baskets} often have as well."),
    "itemset": ("combination", "Items that are in the same {baskets}."),
    "conditions": ("subgroup", "The subgroup is the {baskets} that meet all these conditions."),
}


def describe_column[R: ResultView](
    source: ExplorerSource[R], name: str, *, has_currency: bool
) -> ColumnInfo:
    """Describe the column `name`. With a currency, the numeric target of subgroups is money."""
    if name in source.user_columns:
        return ColumnInfo(name.replace("_", " "), "number", "A column that the author added.")
    if info := _describe_subgroup_columns(source, has_currency=has_currency).get(name):
        return info
    heading, number_format, description = _COLUMNS[name]
    return ColumnInfo(_format(heading, source), number_format, _format(description, source))


def describe_itemset_column[R: ResultView](source: ExplorerSource[R], name: str) -> tuple[str, str]:
    """Return the heading and the description of the itemset column `name`."""
    heading, description = _ITEMSET_COLUMNS[name]
    return _format(heading, source), _format(description, source)


def _format[R: ResultView](template: str, source: ExplorerSource[R]) -> str:
    noun = source.transaction_noun
    return template.format(basket=noun[:-1], baskets=noun, items=source.item_noun)


def _describe_subgroup_columns[R: ResultView](
    source: ExplorerSource[R], *, has_currency: bool
) -> dict[str, ColumnInfo]:
    if not (target := source.target):
        return {}
    number_format: NumberFormat = "money" if has_currency else "number"
    heading, subject = f"mean of {target.name}", f"The mean of {target.name}"
    if target.is_share:
        number_format = "share"
        heading, subject = f"share with {target.name}", f"The share of rows with {target.name}"
    return {
        "mean": ColumnInfo(heading, number_format, f"{subject} in the subgroup."),
        "difference": ColumnInfo(
            "difference from all rows",
            number_format,
            f"{subject} in the subgroup, less that in all rows"
            f"{', in percentage points' * target.is_share}.",
        ),
        "score": ColumnInfo(
            "score",
            "number",
            "How far the subgroup stands out. It grows with the difference and with the size.",
        ),
        "evidence": ColumnInfo(
            "evidence",
            "level",
            "Strong: chance does not explain the difference, although many subgroups were tried. "
            "Weak: it could be chance.",
        ),
    }
