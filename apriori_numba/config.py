"""The sizes into which work is split. They change its time and memory, and never its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Config:
    """The defaults suit large data. Tests use small values, to reach every path with little."""

    batch_size: int = 2**18
    """The itemsets or rules that one step holds: enough to amortize Python's overhead."""
    pass_size: int = 2**21
    """The candidates of one pass, where each pass reads all the data, as on Dask."""
    matrix_bytes: int = 2**30
    """The memory for bit matrices. Projections that need more are packed in parts."""
    cache_bytes: int = 2**24
    """A matrix up to this size stays in the processor's cache between passes."""
    partition_rows: int = 2**19
    """The rows that are packed at a time by the methods that never pack all the data."""
    max_local_itemsets: int = 2**21
    """A shard or a sample with more frequent itemsets than this is mined at a higher count."""
    min_task_ns: int = 40_000
    """The least work that is worth giving to another thread."""
    lookup_ns: int = 40
    """The cost of looking up one subset, which decides whether the prune pays."""
    prediction_ns: int = 500_000
    """The fixed cost of predicting the candidates of one length."""
    wide_transaction_length: int = 100
    """The mean length from which closed and maximal sets are searched with all items at hand."""
    layout: Literal["horizontal", "vertical"] | None = None
    """Overrides the cost model's choice of how the whole database is stored."""
    always_project: bool | None = None
    """Overrides the cost model: True projects every prefix, and False none that need not be."""
    always_filter: bool | None = None
    """Overrides the cost model's choice of whether to filter extensions before counting them."""


_current_config = ContextVar("config", default=Config())  # noqa: B039
get_config = _current_config.get


@contextmanager
def override_config(**settings: Any) -> Iterator[None]:
    """Change fields of the `Config` for the calls that this thread makes in the block."""
    token = _current_config.set(replace(get_config(), **settings))
    try:
        yield
    finally:
        _current_config.reset(token)
