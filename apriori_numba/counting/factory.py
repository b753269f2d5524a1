"""Choosing the counter for a database."""

from ..data.dask import DaskDatabase
from ..data.database import Database, TransactionDatabase
from ..typing import Array
from .base import SupportCounter
from .distributed import DaskCounter
from .horizontal import make_local_counter


def make_counter(
    database: Database, item_ids: Array, *, merge: bool, candidate_count: int | None = None
) -> SupportCounter:
    """Make the counter whose items are the positions in `item_ids`. See `make_local_counter`."""
    if isinstance(database, DaskDatabase):
        return DaskCounter(database, item_ids, merge=merge)
    assert isinstance(database, TransactionDatabase)
    return make_local_counter(database, item_ids, merge=merge, candidate_count=candidate_count)
