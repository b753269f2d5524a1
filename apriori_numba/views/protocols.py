"""The interfaces through which views read transactions and results."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self, overload, runtime_checkable

import pandas as pd

from ..typing import Array

EVIDENCE_LEVELS = ("weak", "size-dependent", "strong")
"""The values of a result's column `evidence`, in ascending order."""


class SupportsItemCounts(Protocol):
    """`Transactions`, whose length is the number of baskets."""

    def __len__(self) -> int: ...

    def item_counts(self) -> pd.Series:
        """Return the count of each item, in descending order."""


class ResultView(Protocol):
    """A result, in which a string key selects a column and any other key selects rows."""

    def __len__(self) -> int: ...

    @overload
    def __getitem__(self, key: str) -> Array: ...
    @overload
    def __getitem__(self, key: slice | Array) -> Self: ...

    def filter(self, **conditions: Any) -> Self:
        """Select the rows that meet the `conditions`."""

    def top(self, n: int, by: str) -> Self:
        """Select the `n` best rows by the column `by`, best first."""

    def to_pandas(self, measures: Sequence[str] | None = None) -> pd.DataFrame:
        """Convert the rows to a DataFrame, with `measures` as further columns."""


@runtime_checkable
class SupportsShortlist(Protocol):
    """`Rules`."""

    def shortlist(self, n: int, by: str) -> ResultView:
        """Select at most `n` rules that share no items, with their `evidence`."""


class SubgroupTarget(NamedTuple):
    """The target of `Subgroups`."""

    name: str
    overall_mean: float
    is_share: bool
    """Whether the target is true or false in each row, so that its mean is a share of rows."""
