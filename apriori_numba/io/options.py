"""The validated options of `read`, and the resolution of their column names."""

import codecs
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..checks import (
    EMPTY_ROWS,
    LAYOUTS,
    check_choice,
    check_integer,
    format_values,
    make_value_error,
    suggest_names,
    to_list,
)
from ..data.schema import Schema
from ..data.table import ReadContext
from ..data.text import normalize_text
from ..data.validation import CELL_CHECKS, COLUMN_CHECKS, ROW_CHECKS
from ..exceptions import Arguments, InputError, Parameter
from ..typing import Bins

type ColumnRef = str | int
"""A name in any letter case, or a position from 0."""


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read`. Those that take one or several columns are lists."""

    layout: str | None = None
    by: Sequence[ColumnRef] = ()
    item: ColumnRef | None = None
    quantity: ColumnRef | None = None
    name: ColumnRef | None = None
    value: Sequence[ColumnRef] = ()
    attributes: Sequence[ColumnRef] = ()
    customer: ColumnRef | None = None
    columns: Sequence[ColumnRef] | None = None
    exclude: Sequence[ColumnRef] | None = None
    flags: Sequence[ColumnRef] | bool = False
    sheet: ColumnRef | None = None
    missing: Sequence[str] = ()
    sep: str | None = None
    item_sep: str | None = None
    header: bool | list[str] | None = None
    skip_rows: int | None = None
    empty_rows: str | None = None
    encoding: str = "utf-8"
    bins: Bins = None

    @classmethod
    def from_arguments(cls, **arguments: Any) -> ReadOptions:
        """Validate the keyword `arguments` of `read`, and infer the layout that they imply."""
        values = {name: value for name, value in arguments.items() if value is not None}
        for name in (
            "by",
            "value",
            "attributes",
            "columns",
            "exclude",
            "missing",
            "flags",
            "header",
        ):
            if name in values and not isinstance(values[name], bool):
                values[name] = to_list(values[name])
        for name in ("item", "quantity", "name", "customer"):
            if len(columns := to_list(values.get(name))) != 1:
                raise make_value_error(name, values[name], "one column")
            values[name] = columns[0]
        values["missing"] = [normalize_text(str(x)) for x in to_list(values.get("missing", ()))]
        if isinstance(values.get("header"), list):
            values["header"] = list(map(str, values["header"]))
        options = cls(**values)
        options._check_text_options()
        return replace(options, layout=options._infer_layout())

    def _infer_layout(self) -> str | None:
        check_choice("layout", layout := self.layout, (*LAYOUTS, None))
        by, item = Arguments(by=...), Arguments(item=...)
        has_long_columns = (self.item, self.quantity, self.customer) != (None, None, None)
        if layout == "long" or has_long_columns:
            if layout not in (None, "long") or not self.by or self.item is None:
                raise InputError(
                    t"The long layout needs both {by} and {item}. No other layout takes {item}, "
                    t"{Arguments(quantity=...)} or {Arguments(customer=...)}.",
                    parameter="item" if self.by else "by",
                )
            layout = "long"
        if (self.name is not None or self.value) and (layout != "long" or self.item_sep):
            raise InputError(
                t"{Arguments(name=...)} and {Arguments(value=...)} need a row for each item: pass "
                t"{by} and {item}, and no {Arguments(item_sep=...)}.",
                code="several_items_in_cell",
            )
        if self.flags:
            if layout not in (None, "table"):
                raise InputError(t"{Parameter('flags')} is for {Arguments(layout='table')}.")
            layout = "table"
        if self.item_sep is not None and layout not in (None, "baskets", "long"):
            raise InputError(t"{Parameter('item_sep')} is for the layouts 'baskets' and 'long'.")
        return layout or ("baskets" if self.item_sep else None)

    def _check_text_options(self) -> None:
        check_choice("empty_rows", self.empty_rows, (*EMPTY_ROWS, None))
        if self.skip_rows is not None:
            check_integer("skip_rows", self.skip_rows, 0)
        if not (self.item_sep is None or (isinstance(self.item_sep, str) and self.item_sep)):
            raise make_value_error("item_sep", self.item_sep, "a non-empty string")
        sep = "," if self.sep is None else self.sep
        if not (isinstance(sep, str) and len(sep.encode()) == 1 and sep not in '"\r\n'):
            expected = "one character, such as ';', a tab, or ' ' for any run of spaces"
            raise make_value_error("sep", sep, expected)
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, TypeError) as error:
            message = (
                t"{Arguments(encoding=self.encoding)} is not a text encoding that Python knows."
            )
            raise InputError(message, value=self.encoding) from error

    def make_context(self, file_names: Sequence[str]) -> ReadContext:
        """Create the context for reading these files, with the checks that the options waive."""
        waived = set(ROW_CHECKS if self.skip_rows is not None else ())
        waived |= CELL_CHECKS if self.exclude == [] else set()
        waived |= COLUMN_CHECKS if self.columns is not None else set()
        return ReadContext(file_names, waived, self.missing)

    @property
    def header_names(self) -> list[str]:
        """The names that the file's own header must contain."""
        refs = [*self.by, self.item, self.quantity, self.name, self.customer, *self.value]
        refs += [*self.attributes, *(self.columns or ()), *(self.exclude or ())]
        refs += [] if isinstance(self.flags, bool) else self.flags
        return [ref for ref in refs if isinstance(ref, str) and self.header in (None, True)]

    def resolve(
        self, header: Sequence[str], layout: str, labels: Collection[int] = ()
    ) -> tuple[Schema, list[Hashable]]:
        """Match the options to `header`. Returns the schema, and a unique name for each column.

        By default, the item columns are all that have a name and no other role. The columns at the
        positions `labels` are a saved index: they give the keys, and items only on request.
        """
        names = make_unique_names(header)
        position_by_name = {name: position for position, name in enumerate(names)}
        name_counts = Counter(header)

        def find(ref: ColumnRef) -> Hashable:
            is_exact = isinstance(ref, str) and ref in position_by_name and name_counts[ref] < 2
            return ref if is_exact else names[find_position(ref, header, "column")]

        def find_all(refs: Sequence[ColumnRef] | None) -> list[Hashable]:
            return list(map(find, refs or ()))

        keys, attributes = find_all(self.by), list(dict.fromkeys(find_all(self.attributes)))
        others = {*keys, *find_all(self.exclude), *(attributes if layout != "long" else ())}
        if layout == "long":
            items = find_all(to_list(self.item))
        elif self.columns is not None:
            items = find_all(self.columns)
        else:
            skipped = () if self.exclude == [] else labels
            items = [x for i, x in enumerate(names) if header[i] and i not in skipped]
        items = [name for name in dict.fromkeys(items) if name not in others]
        if not items:
            message = f"No column is left for the items, of {format_values(header, 20)}."
            raise InputError(message, code="no_item_column")
        if layout == "onehot":  # Two columns cannot be the same item.
            find_all(
                [text for name in items if name_counts[text := header[position_by_name[name]]] > 1]
            )
        if layout != "long" and not keys:
            keys = [names[position] for position in labels if names[position] not in items]
        quantity, name, customer = (
            None if ref is None else find(ref) for ref in (self.quantity, self.name, self.customer)
        )
        bins = self.bins
        schema = Schema(
            layout,
            items,
            keys,
            attributes,
            find_all(self.value),
            quantity,
            name,
            customer,
            {find(ref): spec for ref, spec in bins.items()} if isinstance(bins, Mapping) else bins,
            flags=self.flags if isinstance(self.flags, bool) else find_all(self.flags),
            item_sep=self.item_sep,
        )
        return schema, names


def make_unique_names(header: Sequence[str]) -> list[Hashable]:
    """Name an unnamed column by its position, and number repeated names as pandas does.

    >>> make_unique_names(["", "other", "other"])
    [0, 'other', 'other.1']
    """
    names, used, counts = list[Hashable](), set(header), Counter[str]()
    for position, name in enumerate(header):
        unique_name = name
        while name and counts[name] and unique_name in used:
            unique_name, counts[name] = f"{name}.{counts[name]}", counts[name] + 1
        counts[name] = counts[name] or 1
        used.add(unique_name)
        names.append(unique_name or position)
    return names


def fold_name(name: object) -> str:
    """Write a column name as it is compared: normalized, and in one letter case."""
    return normalize_text(str(name)).casefold()


def find_position(ref: ColumnRef, names: Sequence[str], kind: str) -> int:
    """Find a column or a sheet, as `kind` says, by its position or its name in any letter case."""
    if isinstance(ref, int) and 0 <= ref < len(names):
        return ref
    matches = [position for position, name in enumerate(names) if name == ref]
    matches = matches or [i for i, name in enumerate(names) if fold_name(name) == fold_name(ref)]
    if len(matches) > 1:
        message = f"Several {kind}s are named {ref!r}. Choose by position: {matches}."
        raise InputError(message, code=f"repeated_{kind}", column=ref)
    if not matches:
        raise InputError(
            f"There is no {kind} {ref!r}.{suggest_names(ref, names)} The {kind}s are "
            f"{format_values(names, 20)}.",
            code=f"unknown_{kind}",
            column=ref,
        )
    return matches[0]
