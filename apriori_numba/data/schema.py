"""`Schema`: the layout of a table, and the role of each of its columns."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ..typing import Bins
from .vocabulary import ColumnEncoding

DEFAULT_BINS = 3


@dataclass(frozen=True)
class Schema:
    """The arguments of a constructor or of `read`, with columns given by their exact names."""

    layout: str
    items: Sequence[Hashable] | None = None
    """The columns that hold items. None stands for all columns."""
    keys: Sequence[Hashable] = ()
    attributes: Sequence[Hashable] = ()
    values: Sequence[Hashable] = ()
    quantity: Hashable | None = None
    name: Hashable | None = None
    customer: Hashable | None = None
    bins: Bins = DEFAULT_BINS
    like: Mapping[str, ColumnEncoding] = frozendict()
    flags: Sequence[Hashable] | bool = ()
    item_sep: str | None = None
    has_list_cells: bool | None = None
    """Whether string cells are lists written as text. None decides from the cells."""

    @property
    def item(self) -> Hashable:
        """The item column of a long table."""
        assert self.items is not None
        return self.items[0]

    @property
    def column_names(self) -> list[Hashable]:
        """Every column that has a role, once."""
        single = (name for name in (self.quantity, self.name, self.customer) if name is not None)
        names = *self.keys, *(self.items or ()), *single, *self.values, *self.attributes
        return list(dict.fromkeys(names))

    def has_explicit_bins(self, name: Hashable) -> bool:
        """Return whether `bins` names the column `name`."""
        return isinstance(self.bins, Mapping) and name in self.bins

    def is_settled(self, name: Hashable) -> bool:
        """Return whether `bins` or `like` shows that the column `name` is meant as it is."""
        has_model = str(name) in self.like and bool(self.like[str(name)].items)
        return self.bins is None or self.has_explicit_bins(name) or has_model
