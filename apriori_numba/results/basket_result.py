"""`BasketResult`: what `Itemsets` and `Rules` share because they were counted on baskets."""

from abc import abstractmethod
from typing import Self

import numpy as np

from .. import checks, memory
from ..data.database import TransactionDatabase
from ..data.dataset import ItemUtilities
from ..data.transactions import Transactions, TransactionsLike
from ..typing import Array
from ..views.text import format_count
from .alignment import AlignedTransactions
from .base import ResultTable
from .metadata import UTILITY_COLUMNS, attach_metadata


class BasketResult(ResultTable):
    """A result whose items can be found again in other baskets."""

    @abstractmethod
    def _compute_utilities(
        self, database: TransactionDatabase, utilities: ItemUtilities
    ) -> dict[str, Array]:
        """Compute the columns of `valued`."""

    def valued(self, baskets: Transactions) -> Self:
        """Assign `value`: the total value of each row's items, in the baskets that hold them all.

        Rules also get `extra_value`: the consequent's value in those baskets times 1 - 1/lift, with
        the lift counted on `baskets`. That is the part that chance does not explain. It is not a
        forecast of gain, and is not additive across rules.

        If the baskets were built with `customer=`, it also assigns `customer_count`, the number of
        distinct buyers of those baskets, and `top_customer_share`, the largest buyer's share of
        `value`.

        Parameters
        ----------
        baskets : Transactions
            Baskets that were built with `value=`.

        Returns
        -------
        Itemsets or Rules
            The same rows with the new columns.

        Examples
        --------
        >>> import pandas as pd
        >>> import apriori_numba as an
        >>> sales = pd.DataFrame({"order": [1, 1, 2], "item": ["a", "b", "c"], "paid": [2, 3, 9]})
        >>> baskets = an.Transactions.from_long(sales, by="order", item="item", value="paid")
        >>> rules = an.mine(baskets, min_count=1).rules(consequent_in="b").valued(baskets)
        >>> rules["value"].tolist(), rules["extra_value"].tolist()
        ([5.0], [1.5])
        """
        with memory.guard_memory():
            aligned = self._align_transactions(baskets)
            columns = self._compute_utilities(aligned.database, aligned.utilities)
        aligned.warn_of_absent_items()
        metadata = self._metadata.with_computed(columns, UTILITY_COLUMNS)
        return attach_metadata(self._select_rows(None), metadata)

    def _align_transactions(self, data: TransactionsLike) -> AlignedTransactions:
        """Align any `data`, which is expected to have the items of the rows."""
        return AlignedTransactions(data, self._vocabulary, lambda: self._used_item_mask)

    def _align_mined_transactions(self, data: TransactionsLike) -> AlignedTransactions:
        """Align the `data` that was mined, which is expected to have the whole vocabulary."""
        item_count = len(self._vocabulary)
        return AlignedTransactions(data, self._vocabulary, lambda: np.ones(item_count, bool))

    def _describe_data(self) -> str:
        vocabulary, fingerprint = self._vocabulary, self._fingerprint
        is_item = ~vocabulary.group_mask
        if fingerprint:
            item_count = np.count_nonzero(fingerprint.item_counts[is_item])
            item_count += fingerprint.other_item_count
        else:
            item_count = np.count_nonzero(is_item) + vocabulary.omitted_count
        items = format_count(int(item_count), "different items")
        text = f"The data is {format_count(self.n, 'baskets')}, with {items}."
        if vocabulary.columns:
            text += (
                " A basket is a record of a table, and an item is the value in one of its columns."
            )
        if vocabulary.levels:
            levels = checks.format_values(dict.fromkeys(vocabulary.levels.values()))
            text += f" Each basket also holds its items' groups, by {levels}."
        return text
