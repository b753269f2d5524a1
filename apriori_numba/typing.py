"""The types of the data that users pass. Protocols describe the optional libraries."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, Self

from numpy.typing import NDArray
lazy import pandas as pd


class ArrowTable(Protocol):
    """A Polars or Arrow table."""

    @property
    def columns(self) -> Sequence[Any]: ...

    def select(self, names: list[str], /) -> Self:
        """Keep these columns."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SparseMatrix(Protocol):
    """A SciPy sparse matrix or array."""

    def tocsr(self) -> object:
        """Convert to compressed sparse rows."""


type Array = NDArray[Any]
type Item = int | str
type Items = Item | Iterable[Item]
type Frame = pd.DataFrame | ArrowTable
type BasketLists = Iterable[Iterable[object] | None] | Mapping[Any, Iterable[object] | None]
"""Baskets, optionally by key. A Series or an Arrow array of lists is such an iterable."""
type Matrix = Frame | Array | SparseMatrix | Sequence[Sequence[float]]
type Weights = Sequence[float] | Array | pd.Series | None
type ColumnNames = Hashable | Sequence[Hashable]
"""The name of a column, or a list of names."""
type RowSelection = int | slice | Sequence[int] | Sequence[bool] | Array | pd.Series
"""Row positions, or a boolean mask."""
type BinSpec = int | Sequence[float] | None
"""A number of bins, their edges, or None to leave a column unbinned."""
type Bins = BinSpec | Mapping[Any, BinSpec]
