"""What a result passes to the explorer."""

from typing import NamedTuple

import numpy as np

from ...typing import Array, Item
from ..protocols import EVIDENCE_LEVELS, ResultView, SubgroupTarget


class ExplorerSource[R: ResultView](NamedTuple):
    """A result, and what the explorer needs to know about it."""

    result: R
    row_noun: str
    """`"rules"`, `"itemsets"` or `"subgroups"`."""
    itemset_columns: tuple[str, ...]
    column_names: list[str]
    """The other columns. All are numeric, except `evidence`."""
    user_columns: set[str]
    """The columns that came from `assign`."""
    default_sort: str | None
    """The column to sort by initially. None keeps the order of the result."""
    items: list[Item]
    """The items that occur in the rows. The front end identifies an item by its index here."""
    item_codes: list[Item]
    """The user's product code for each of `items`."""
    data_description: str
    steps: tuple[str, ...]
    transaction_noun: str
    """`"baskets"`, `"records"` or `"rows"`."""
    file_names: tuple[str, ...] = ()
    """The files that the data was read from, without their directories."""
    data_notes: tuple[str, ...] = ()
    """A sentence for each part of the data that was dropped or left out."""
    target: SubgroupTarget | None = None

    @property
    def item_noun(self) -> str:
        """The plural noun for the elements of an itemset."""
        return "conditions" if self.target else "items"

    def has_builtin_column(self, name: str) -> bool:
        """Return whether the result has the column `name`, and it did not come from `assign`."""
        return name in self.column_names and name not in self.user_columns

    def encode_columns(self) -> dict[str, Array]:
        """Return the values of `column_names` as numbers, by name."""
        return {name: encode_column(self.result, name) for name in self.column_names}


def encode_column(result: ResultView, name: str) -> Array:
    """Return the column `name` as numbers. Text becomes indices into `EVIDENCE_LEVELS`."""
    if (values := result[name]).dtype.kind in "iuf":
        return values
    return np.argmax([values == level for level in EVIDENCE_LEVELS], axis=0)
