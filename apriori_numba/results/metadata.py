"""What a result holds beside its counts: assigned columns, and how its rows were selected.

The `describe_*` functions write the steps that the HTML report lists. Its readers are not expected
to know association rules, so those sentences avoid technical terms.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..checks import UNLIMITED, format_values, to_list
from ..data.provenance import Provenance
from ..data.selection import align_series
from ..exceptions import InputError
from ..mining.options import MiningOptions
from ..typing import Array
from ..views.text import format_count

CUSTOMER_COLUMNS = ("customer_count", "top_customer_share")
UTILITY_COLUMNS = ("value", "extra_value", *CUSTOMER_COLUMNS)
"""The columns that `valued` assigns."""
ADJUSTED_COLUMNS = ("expected_count", "adjusted_lift", "adjusted_leverage", "adjusted_p")
"""The columns that `adjust_lift` assigns."""
_NUMERIC_KINDS = ("boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float")
_KIND_DESCRIPTIONS = {
    "all": "",
    "closed": " Only those were kept to which no item can be added without losing a basket.",
    "maximal": " Only those were kept to which no item can be added without becoming too rare.",
    "generators": " Only those were kept from which no item can be taken without gaining a basket.",
}
_SIDE_DESCRIPTIONS = {"": "", "antecedent": " on the left", "consequent": " on the right"}


@dataclass(frozen=True)
class ResultMetadata:
    """The metadata of a result, which every selection of rows propagates."""

    assigned_columns: Mapping[str, Array] = field(default_factory=dict)
    computed_names: tuple[str, ...] = ()
    """The names of the assigned columns that were computed from baskets, and not by the user."""
    steps: tuple[str, ...] = ()
    """A sentence for each operation that selected rows."""
    is_ordered: bool = False
    """Whether the rows were ranked or selected by index, rather than left in mining order."""
    provenance: Provenance = field(default_factory=Provenance)
    """That of the baskets that the counts refer to."""

    def take(self, rows: Array) -> ResultMetadata:
        """Select `rows` of the assigned columns."""
        if not self.assigned_columns:
            return self
        columns = {name: column[rows] for name, column in self.assigned_columns.items()}
        return replace(self, assigned_columns=columns)

    def with_step(self, step: str, *, is_ordered: bool = False) -> ResultMetadata:
        """Append `step`, unless it is empty or repeats the last one."""
        is_new = step and self.steps[-1:] != (step,)
        steps = (*self.steps, step) if is_new else self.steps
        is_ordered = is_ordered or self.is_ordered
        return ResultMetadata(
            self.assigned_columns, self.computed_names, steps, is_ordered, self.provenance
        )

    def with_columns(self, columns: Mapping[str, Array]) -> ResultMetadata:
        """Add or replace the user's own `columns`."""
        return replace(
            self,
            assigned_columns={**self.assigned_columns, **columns},
            computed_names=tuple(name for name in self.computed_names if name not in columns),
        )

    def with_computed(
        self, columns: Mapping[str, Array], replaced_names: Collection[str] = ()
    ) -> ResultMetadata:
        """Add or replace computed `columns`, and drop the other computed `replaced_names`."""
        stale_names = set(self.computed_names).intersection(replaced_names).difference(columns)
        assigned, names = {**self.assigned_columns, **columns}, (*self.computed_names, *columns)
        return replace(
            self,
            assigned_columns={k: column for k, column in assigned.items() if k not in stale_names},
            computed_names=tuple(name for name in dict.fromkeys(names) if name not in stale_names),
        )

    def with_data(self, provenance: Provenance) -> ResultMetadata:
        """Refer to other baskets, for which the computed columns are not valid."""
        return replace(self.with_computed({}, self.computed_names), provenance=provenance)


class HasMetadata:
    """The base class of results, whose metadata is empty until it is attached."""

    _metadata = ResultMetadata()


def attach_metadata[T: HasMetadata](result: T, metadata: ResultMetadata) -> T:
    """Set the `metadata` of a newly constructed `result`, and return the result."""
    result._metadata = metadata
    return result


def check_computed_column(name: str, message: str) -> None:
    """Raise `InputError` with `message` if the missing column `name` is one that a call assigns."""
    if name in CUSTOMER_COLUMNS:
        code, call, source = "no_customers", "result.valued(baskets)", "values and customers"
    elif name in UTILITY_COLUMNS:
        code, call, source = "not_valued", "result.valued(baskets)", "values"
    elif name in ADJUSTED_COLUMNS:
        code, call, source = "not_adjusted", "rules.adjust_lift(baskets)", "sizes, for rules"
    else:
        return
    raise InputError(
        f"{message} {name!r} is computed from the baskets and their {source}.",
        code=code,
        value=name,
        suggestions={"Compute it first": call},
    )


def check_assigned_column(
    name: str, values: object, row_count: int, reserved_names: Collection[str]
) -> Array:
    """Validate the `name` of a column for `assign`, and copy its `values` as int64 or float64."""
    if name in reserved_names:
        raise InputError(
            f"{name!r} is the name of a built-in column. Choose another name.",
            code="reserved_name",
            column=name,
        )
    if not (name[:1].isalnum() or name.startswith("_")) or not name.isprintable():
        raise InputError(
            "A column name must be printable and start with a letter, a digit or an underscore, "
            f"not {name!r}.",
            code="invalid_name",
            column=name,
        )
    if isinstance(values, pd.Series):
        values = align_series(values, pd.RangeIndex(row_count), f"The column {name!r}")
    elif np.isscalar(values):
        values = np.full(row_count, values)
    is_vector = (
        pd.api.types.is_list_like(values, allow_sets=False) and getattr(values, "ndim", 1) == 1
    )
    if not is_vector or len(series := pd.Series(values).infer_objects()) != row_count:
        raise InputError(
            f"The column {name!r} must have one number for each of the {row_count:,} rows.",
            code="length_mismatch",
            column=name,
        )
    if pd.api.types.infer_dtype(series) not in _NUMERIC_KINDS:
        is_invalid = pd.to_numeric(series.astype(str), errors="coerce").isna() & series.notna()
        value = series.tolist()[row := int(is_invalid.argmax())]
        raise InputError(
            f"The column {name!r} has the non-numeric value {value!r:.80} in row {row}.",
            code="non_numeric_value",
            column=name,
            row=row,
            value=value,
        )
    is_int64 = series.dtype.kind in "biu" and not series.hasnans and not (series >= 2**63).any()
    return np.array(
        series.to_numpy(np.int64) if is_int64 else series.to_numpy(float, na_value=np.nan)
    )


def describe_mining(options: MiningOptions, required_labels: Collection[object]) -> str:
    """Describe a call of `mine`, where `required_labels` are those of `containing`."""
    if options.top_k:
        search = f"The {options.top_k:,} most frequent sets of items were found"
    else:
        threshold = format_count(options.min_count, "baskets")
        search = f"All sets of items were found that are in {threshold} or more"
    constraints = []
    if options.min_length > 1:
        constraints.append(f"at least {options.min_length} items")
    if options.max_length < UNLIMITED:
        constraints.append(f"at most {format_count(options.max_length, 'items')}")
    if required_labels:
        constraints.append(format_values(required_labels))
    suffix = f", with {' and '.join(constraints)}" if constraints else ""
    return f"{search}{suffix}.{_KIND_DESCRIPTIONS[options.kind]}"


def describe_ranking(k: int, by: str, conditions: Mapping[str, object]) -> str:
    """Describe a call of `best_rules`."""
    return (
        f"A search found the best {format_count(k, 'rules')} by {by}, each with one item on the "
        "right, a lift above 1, and a better score than any simpler rule for that item."
        f"{_describe_conditions(' It required', conditions)}"
    )


def describe_rule_generation(conditions: Mapping[str, object]) -> str:
    """Describe a call of `Itemsets.rules`."""
    suffix = _describe_conditions(" These were kept with", conditions)
    return f"Each set was split in every way into a rule.{suffix}"


def describe_adjustment(grouping_names: Sequence[object], *, by_size: bool) -> str:
    """Describe a call of `adjust_lift`. A grouping without a name is None."""
    names = ("group" if name is None else repr(name) for name in grouping_names)
    if not (criteria := [*["size"] * by_size, *dict.fromkeys(names)]):
        return "The adjusted figures allow for nothing, and compare with all baskets."
    return f"The adjusted figures compare with baskets of the same {' and '.join(criteria)}."


def describe_filter(conditions: Mapping[str, object]) -> str:
    """Describe a call of `filter`."""
    return _describe_conditions("A filter required", conditions)


def _describe_conditions(prefix: str, conditions: Mapping[str, object]) -> str:
    clauses = [
        _describe_condition(name, value) for name, value in conditions.items() if value is not None
    ]
    return f"{prefix} {'; '.join(clauses)}." if clauses else ""


def _describe_condition(name: str, value: object) -> str:
    if name.startswith(("min_", "max_")):
        relation = "at least" if name.startswith("min_") else "at most"
        return f"{name[4:].replace('_', ' ')} {relation} {value}"
    side, _, operator = name.rpartition("_")
    quantifier = {"has": "", "lacks": "none of ", "in": "only "}[operator]
    return f"{quantifier}{format_values(to_list(value), 20)}{_SIDE_DESCRIPTIONS[side]}"
