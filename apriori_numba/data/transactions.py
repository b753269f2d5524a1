"""`Transactions`: the baskets to mine."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..checks import check_choice, format_values
from ..exceptions import Arguments, InputError
from ..typing import (
    BasketLists,
    Bins,
    ColumnNames,
    Frame,
    Item,
    Items,
    Matrix,
    RowSelection,
    Weights,
)
from ..views.plots import TransactionPlots
from ..views.text import Summarizable, Summary, format_count
from . import layouts
from .dataset import Dataset
from .matching import Lookup, match_lookup
from .naming import apply_names, choose_names, rename_items
from .onehot import to_onehot
from .provenance import Provenance
from .schema import DEFAULT_BINS, Schema
from .selection import resolve_rows
from .table import Table, to_column_names
from .taxonomy import add_groups, drop_items
from .vocabulary import HasVocabulary, check_item, get_vocabulary

type Renaming = Mapping[Any, Item | None] | pd.Series | Callable[[Any], Item | None]


class Transactions(Summarizable, HasVocabulary):
    """Baskets of items, stored compactly. Build them with a `from_` method or `an.read`.

    A basket is a set of strings or integers. `len()` is the number of baskets, weights included,
    and `baskets[mask_or_slice]` selects rows. A `Transactions` is immutable.

    Examples
    --------
    >>> len(Transactions.from_baskets([["tea", "jam"], ["tea"]])[1:])
    1
    """

    def __init__(self, dataset: Dataset) -> None:
        if not isinstance(dataset, Dataset):
            raise InputError(
                "Build Transactions with from_baskets, from_long, from_onehot or from_table."
            )
        self._dataset, self._vocabulary = dataset, dataset.vocabulary

    @classmethod
    def from_baskets(cls, baskets: BasketLists | Frame, *, weights: Weights = None) -> Transactions:
        """Build from one list of items for each basket.

        Parameters
        ----------
        baskets : iterable of iterables, dict, Series, Arrow list array or table
            In a table, a row is padded with missing cells, or one column holds lists, which may be
            written as text.
        weights : sequence of int, optional
            How often each basket occurs. A Series is aligned with the baskets' keys.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> len(Transactions.from_baskets([["tea", "jam"], ["tea"]], weights=[2, 3]))
        5
        """
        return cls(layouts.encode_basket_input(baskets, weights))

    @classmethod
    def from_long(
        cls,
        frame: Frame,
        *,
        by: ColumnNames,
        item: Hashable,
        quantity: Hashable | None = None,
        name: Hashable | None = None,
        value: ColumnNames | None = None,
        attributes: ColumnNames | None = None,
        customer: Hashable | None = None,
    ) -> Transactions:
        """Build from a table with one row for each basket and item, in any order.

        A row with no key is left out with a warning. A row with no item still creates its basket.

        Parameters
        ----------
        frame : pandas, Polars or Arrow table
            Only the columns that the other parameters name are read.
        by : column name or list of names
            The key that identifies a basket.
        item : column name
            Each row's item, or list of items.
        quantity : column name, optional
            A row with 0 or less here is a return, and is left out. A missing quantity is kept.
        name : column name, optional
            Its most frequent text labels each item. Items that share a name become `name (code)`.
            The code stays the item's identity, and a row with no code goes by its name.
        value : column name or list of names, optional
            Each row's amount of money, or factors of it, for `valued`.
        attributes : column name or list of names, optional
            Columns with one value for each basket, for `compare`.
        customer : column name, optional
            The buyer. Among the rows with one customer, item and absolute `quantity`, r returns
            cancel the last r sales. With `value`, `valued` also counts the customers. A basket
            with no customer is its own customer.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> frame = pd.DataFrame({"order": [7, 7, 8], "product": ["tea", "jam", "tea"]})
        >>> Transactions.from_long(frame, by="order", item="product").keys.tolist()
        [7, 8]
        """
        schema = make_long_schema(frame, by, item, quantity=quantity, name=name, customer=customer)
        schema = replace(
            schema,
            values=to_column_names(frame, value),
            attributes=to_column_names(frame, attributes),
        )
        return cls(layouts.encode_frame(Table.from_frame(frame, schema.column_names), schema))

    @classmethod
    def from_onehot(
        cls, matrix: Matrix, *, items: Iterable[Item] | None = None, weights: Weights = None
    ) -> Transactions:
        """Build from a matrix with a row for each basket and a column for each item.

        Parameters
        ----------
        matrix : table, NumPy array or SciPy sparse matrix
            Positive is present, zero and missing are absent, and negative is an error.
        items : iterable of str or int, optional
            The item of each column. By default, the columns' labels or positions.
        weights : sequence of int, optional
            How often each row occurs. A Series is aligned with a table's index.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> Transactions.from_onehot([[1, 1], [2, 0]], items=["tea", "jam"]).count("tea")
        2
        """
        return cls(layouts.encode_onehot_input(matrix, items, weights))

    @classmethod
    def from_table(
        cls,
        frame: Frame,
        *,
        bins: Bins = DEFAULT_BINS,
        flags: ColumnNames | bool | None = None,
        like: HasVocabulary | None = None,
        weights: Weights | Hashable = None,
    ) -> Transactions:
        """Build from records. A cell becomes the item `column=value`, unless it is missing.

        Parameters
        ----------
        frame : pandas, Polars or Arrow table
            One row for each basket.
        bins : int, dict or None, default 3
            A numeric column with more values than this is binned into intervals of about equal
            frequency, such as `31<=age<44`. A dict maps columns to a number, a list of edges, or
            None for no binning.
        flags : column name, list of names or True, optional
            Columns that give an item of their own name where they are true, and none otherwise.
            True selects every boolean or 0/1 column.
        like : Transactions, Itemsets or Rules, optional
            For held-out rows: reuse its bin edges and flags.
        weights : sequence of int or column name, optional
            How often each row occurs. A Series is aligned with the index. A column that is named
            here gives no items. Survey weights belong in `sample_weight` of `find_subgroups`: as
            repeat counts they make noise significant.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> frame = pd.DataFrame({"age": [23, 35, 47, 61], "tea": [1, 0, 1, 1]})
        >>> Transactions.from_table(frame, bins=2, flags="tea").items
        ['age<47', 'age>=47', 'tea']
        """
        model = get_vocabulary(like).columns if isinstance(like, HasVocabulary) else {}
        if like is not None and not model:
            raise InputError(
                "like must be Transactions that from_table built, or Itemsets or Rules from them.",
                parameter="like",
            )
        table = Table.from_frame(frame)
        row_weights: Any = weights
        if np.isscalar(weights) or (isinstance(weights, tuple) and weights in table.names):
            row_weights = np.asarray(table.get_column(weights).values.tolist() or [])
            table = replace(table, columns=[c for c in table.columns if c.name != weights])
        flag_names = flags if isinstance(flags, bool) else to_column_names(frame, flags)
        schema = Schema("table", bins=bins, like=model, flags=flag_names)
        return cls(layouts.encode_frame(table, schema, row_weights))

    @classmethod
    def concat(cls, parts: Iterable[Transactions]) -> Transactions:
        """Concatenate batches, which may each have their own items.

        Parameters
        ----------
        parts : iterable of Transactions
            A product code keeps the first name that it has.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> batches = [Transactions.from_baskets([[item]]) for item in ("tea", "jam")]
        >>> Transactions.concat(batches).items
        ['jam', 'tea']
        """
        batches = [parts] if isinstance(parts, Transactions) else list(parts)
        if not all(isinstance(batch, Transactions) for batch in batches):
            message = "concat takes a list of Transactions. Build each batch first."
            raise InputError(message, parameter="parts")
        datasets = [batch._dataset for batch in batches] or [layouts.encode_basket_input([])]
        dataset = Dataset.concat_batches(datasets)
        if len(datasets) > 1:
            dataset = dataset.with_note(f"The baskets of {len(datasets):,} batches were joined.")
        return cls(dataset)

    def __len__(self) -> int:
        return self._dataset.database.transaction_count

    def __getitem__(self, rows: RowSelection) -> Transactions:
        dataset = self._dataset
        selection = dataset.take(resolve_rows(rows, dataset.database.row_count, dataset.keys))
        if (count := selection.database.transaction_count) < len(self):
            note = f"A selection kept {count:,} of {format_count(len(self), 'baskets')}."
            selection = selection.with_note(note)
        return Transactions(selection)

    __iter__ = None  # Indexing selects rows; it does not yield baskets one by one.

    def __reduce__(self) -> tuple[object, ...]:
        return Transactions, (self._dataset,)

    @property
    def keys(self) -> pd.Index:
        """The key or label of each row.

        Examples
        --------
        >>> Transactions.from_baskets({"ann": ["tea"], "bob": ["jam"]}).keys.tolist()
        ['ann', 'bob']
        """
        return self._dataset.index.copy()

    @property
    def attributes(self) -> pd.DataFrame:
        """The columns that `attributes=` named, indexed by `keys`.

        Examples
        --------
        >>> frame = pd.DataFrame({"order": [7, 7], "product": ["tea", "jam"], "shop": "Leeds"})
        >>> baskets = Transactions.from_long(frame, by="order", item="product", attributes="shop")
        >>> baskets.attributes["shop"].to_dict()
        {7: 'Leeds'}
        """
        frame = self._dataset.attributes
        return pd.DataFrame(index=self.keys) if frame is None else frame.copy().set_axis(self.keys)

    @property
    def sizes(self) -> pd.Series:
        """The number of items in each row, indexed by `keys`. Groups are not counted.

        Examples
        --------
        >>> baskets = Transactions.from_baskets({"ann": ["tea", "jam"], "bob": ["jam"]})
        >>> baskets[baskets.sizes < 2].keys.tolist()
        ['bob']
        """
        rows = self._dataset.database.rows
        sizes = rows.lengths.astype(np.int64)
        if self._vocabulary.levels:
            sizes -= rows.sum_by_row(self._vocabulary.group_mask[rows.values])
        return pd.Series(sizes, self.keys, name="size")

    @property
    def items(self) -> list[Item]:
        """The items, sorted: integers by value, then strings by code point.

        Examples
        --------
        >>> Transactions.from_baskets([["tea", 10, 9]]).items
        [9, 10, 'tea']
        """
        return list(self._vocabulary.labels)

    @property
    def read_log(self) -> list[str]:
        """A sentence for each inferred setting, and for each cause for which rows were left out.

        Examples
        --------
        >>> frame = pd.DataFrame({"order": [7, 8], "product": "tea", "units": [1, -1]})
        >>> Transactions.from_long(frame, by="order", item="product", quantity="units").read_log
        ["Skipped 1 row ('units' is 0 or less): row 1."]
        """
        sentences = list[str]()
        for entry in self._dataset.log:
            if entry.is_omission or entry.text not in sentences:
                sentences.append(entry.text)
        return sentences

    @property
    def plot(self) -> TransactionPlots:
        """Plots: `.plot.items()`.

        Examples
        --------
        >>> axes = Transactions.from_baskets([["tea", "jam"], ["tea"]]).plot.items()
        """
        return TransactionPlots(self)

    def item_counts(self) -> pd.Series:
        """Count the baskets that contain each item.

        Returns
        -------
        Series
            The counts by item, in descending order.

        Examples
        --------
        >>> Transactions.from_baskets([["tea", "jam"], ["tea"]]).item_counts().to_dict()
        {'tea': 2, 'jam': 1}
        """
        items = pd.Index(self.items, name="item")
        counts = pd.Series(self._dataset.database.item_counts, items, name="count")
        return counts.sort_values(ascending=False, kind="stable")

    def count(self, itemset: Items) -> int:
        """Count the baskets that contain an itemset.

        Parameters
        ----------
        itemset : item or iterable of items
            The items that a basket must all contain.

        Returns
        -------
        int

        Examples
        --------
        >>> Transactions.from_baskets([["tea", "jam"], ["tea"]]).count(["tea", "jam"])
        1
        """
        database = self._dataset.database
        rows = database.find_rows(self._vocabulary.get_ids(itemset))
        return int(database.weights[rows].sum()) if len(database.weights) else len(rows)

    def containing(self, itemset: Items) -> pd.Index:
        """Find the rows that contain an itemset.

        Parameters
        ----------
        itemset : item or iterable of items
            The items that a basket must all contain.

        Returns
        -------
        Index
            The keys of those rows.

        Examples
        --------
        >>> Transactions.from_baskets({"ann": ["tea"], "bob": ["jam"]}).containing("jam").tolist()
        ['bob']
        """
        return self.keys[self._dataset.database.find_rows(self._vocabulary.get_ids(itemset))]

    def drop(self, items: Items, errors: str = "raise") -> Transactions:
        """Remove items from every basket.

        After `with_parents`, the result is as if the items had been dropped first. A level keeps
        its groups only if all its members are dropped, which rolls the baskets up to that level.

        Parameters
        ----------
        items : item or iterable of items
            The name of a table's column, or of a level, stands for all its items.
        errors : {"raise", "ignore"}, default "raise"
            Whether an item that the data lacks is an error.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> Transactions.from_baskets([["tea", "jam"], ["tea"]]).drop("tea").items
        ['jam']
        """
        check_choice("errors", errors, ("raise", "ignore"))
        dataset = drop_items(self._dataset, mask := self._vocabulary.get_mask(items, errors))
        count = dataset.dropped_item_count + np.count_nonzero(mask & ~self._vocabulary.group_mask)
        return Transactions(replace(dataset, dropped_item_count=int(count)))

    def map_items(self, mapping: Renaming) -> Transactions:
        """Rename items, for instance to roll them up to categories or to fold their case.

        Parameters
        ----------
        mapping : dict, Series or callable
            Items that get the same name become one. An item is unchanged if the mapping lacks it
            or gives a missing value. A dict or a Series may name an item by its product code.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> Transactions.from_baskets([["Tea"], ["tea"]]).map_items(str.lower).items
        ['tea']
        """
        vocabulary, rename = self._vocabulary, _to_function(mapping)
        names = [check_item(rename(label)) for label in self.items]
        if isinstance(mapping, Mapping | pd.Series) and None in names:
            for key in mapping.keys():  # noqa: SIM118
                item_id = vocabulary.find_id(key)
                if item_id is not None and names[item_id] is None:
                    names[item_id] = check_item(rename(key))
        if names and all(name is None for name in names):
            raise InputError(
                f"The mapping matches none of the items, which are {format_values(self.items)}. "
                "Check the type of its keys: 7 is not '7'.",
                code="no_matching_item",
                parameter="mapping",
            )
        pairs = zip(self.items, names, strict=True)
        new_labels = {label: label if name is None else name for label, name in pairs}
        return Transactions(self._dataset.remap_items(*rename_items(vocabulary, new_labels)))

    def with_names(self, names: Lookup) -> Transactions:
        """Label the items by product names from a second table, as `name=` does in `from_long`.

        Parameters
        ----------
        names : dict, Series or table
            The name of each code. A table has two columns: the code and the name. A code that has
            several names gets the most frequent, and one that has none keeps its label.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> Transactions.from_baskets([[101, 102]]).with_names({101: "tea"}).items
        [102, 'tea']
        """
        table, row_ids, vocabulary, indexer = match_lookup(names, self._vocabulary, "names")
        if len(table.columns) > 2:
            raise InputError(
                f"names must have two columns, the code and the name, not "
                f"{format_values(table.names)}.",
                parameter="names",
            )
        choices = [*choose_names(table.columns[1], row_ids, len(vocabulary)), None]
        indexer[self._vocabulary.group_mask] = -1
        renaming = apply_names(self._vocabulary, [choices[index] for index in indexer.tolist()])
        return Transactions(self._dataset.remap_items(*renaming))

    def with_parents(self, levels: Lookup) -> Transactions:
        """Add to each basket the groups of its items, as the items `level=group`.

        No itemset or rule contains an item together with one of its groups.

        Parameters
        ----------
        levels : table, Series or dict
            A table's first column is the item, and the others are increasingly wide groups. A
            Series or a dict is one level, which is called `parent` unless it has a name. The name
            of a level stands for all its groups.

        Returns
        -------
        Transactions

        Examples
        --------
        >>> baskets = Transactions.from_baskets([["tea"], ["coffee"]])
        >>> baskets.with_parents({"tea": "drinks", "coffee": "drinks"}).count("parent=drinks")
        2
        """
        return Transactions(add_groups(self._dataset, levels))

    def to_onehot(self) -> pd.DataFrame:
        """Convert to a boolean table.

        Returns
        -------
        DataFrame
            A column for each item. A row is repeated by its weight.

        Examples
        --------
        >>> Transactions.from_baskets([["tea", "jam"], ["tea"]]).to_onehot()
             jam   tea
        0   True  True
        1  False  True
        """
        return to_onehot(self._dataset)

    def _summarize(self) -> Summary:
        item_counts, basket_count = self._dataset.database.item_counts, len(self)
        mean = item_counts.sum(dtype=float) / max(basket_count, 1)
        sizes = (
            f"{format_count(basket_count, 'baskets')}, {format_count(len(item_counts), 'items')}"
        )
        title = f"Transactions: {sizes}, {mean:.3g} item{'' if mean == 1 else 's'} a basket"
        top = np.argsort(-item_counts, kind="stable")[:5]
        columns = {
            "item": self._vocabulary.labels[top],
            "count": item_counts[top],
            "support": item_counts[top] / max(basket_count, 1),
        }
        note = "the most frequent items" if len(item_counts) > len(top) else ""
        has_omissions = any(entry.is_omission for entry in self._dataset.log)
        return Summary(title, columns, note, self.read_log if has_omissions else ())


def make_long_schema(frame: Frame, by: ColumnNames, item: Hashable, **roles: Any) -> Schema:
    """Build the schema of a long `frame`. `roles` are further parameters that name one column."""
    for parameter, name in {"item": item, **roles}.items():
        if not isinstance(name, Hashable):
            message = f"{parameter} takes one column, not {name!r:.80}."
            raise InputError(message, parameter=parameter, value=name)
    keys = to_column_names(frame, by)
    if not keys or item in keys:
        raise InputError(
            t"{Arguments(by=...)} must name at least one column, and {Arguments(item=...)} another."
        )
    return Schema("long", [item], keys, **roles)


def _to_function(mapping: Renaming) -> Callable[[Item], object]:
    if isinstance(mapping, pd.Series):
        pairs = (
            pd.DataFrame({"old": mapping.index, "new": mapping.array}).dropna().drop_duplicates()
        )
        if len(repeated := pairs["old"][pairs["old"].duplicated()].unique()):
            raise InputError(
                f"The mapping gives several names to {format_values(repeated.tolist())}. Choose "
                "one, for instance with mapping.groupby(level=0).first().",
                code="repeated_labels",
                parameter="mapping",
            )
        mapping = dict(zip(pairs["old"], pairs["new"], strict=True))
    if not (isinstance(mapping, Mapping) or callable(mapping)):
        message = f"map_items takes a dict, a Series or a function, not {mapping!r:.80}."
        raise InputError(message, parameter="mapping")
    return mapping.get if isinstance(mapping, Mapping) else mapping


type TransactionsLike = Transactions | BasketLists | Matrix
"""`Transactions`, a list of baskets, or a matrix or table of 0 and 1."""


def to_transactions(data: TransactionsLike) -> Transactions:
    """Convert whatever `mine` accepts to `Transactions`."""
    if isinstance(data, Transactions):
        return data
    return Transactions(layouts.encode_unlabelled_input(data))


def get_provenance(data: object) -> Provenance:
    """Return the provenance of `Transactions`. Any other `data` has an empty one."""
    if not isinstance(data, Transactions):
        return Provenance()
    provenance = data._dataset.provenance.with_omissions(data._dataset.log)
    if count := data._dataset.dropped_item_count:
        return provenance.with_note(f"The analyst left out {format_count(count, 'items')}.")
    return provenance


def to_dataset(data: TransactionsLike) -> Dataset:
    """Return the encoded form of whatever `mine` accepts."""
    return to_transactions(data)._dataset
