"""What a search did, length by length."""

from collections import defaultdict
from dataclasses import dataclass, fields
from operator import add

import pandas as pd

from ..counting.base import ScanStats


@dataclass
class LengthStats:
    """The work at one length. Each candidate is either pruned, counted, cached or implied.

    Saved results list the fields in this order, so a new one goes last.
    """

    candidates: int = 0
    pruned: int = 0
    counted: int = 0
    cached: int = 0
    frequent: int = 0
    passes: int = 0
    words_read: int = 0
    seconds: float = 0.0
    implied: int = 0
    counted_ahead: int = 0
    bytes_scanned: int = 0

    def add_implied(self, itemset_count: int) -> None:
        """Record frequent itemsets whose counts were known without counting them."""
        self.candidates += itemset_count
        self.implied += itemset_count
        self.frequent += itemset_count

    def add_scans(self, scans: ScanStats) -> None:
        """Record what a counter read."""
        self.passes += scans.passes
        self.words_read += scans.words_read
        self.bytes_scanned += scans.bytes_scanned


class MiningStats(defaultdict[int, LengthStats]):
    """The `LengthStats` of each length."""

    def __init__(self) -> None:
        super().__init__(LengthStats)

    def add(self, other: MiningStats) -> None:
        """Add the work of another search."""
        for length, stats in other.items():
            sums = map(add, vars(self[length]).values(), vars(stats).values(), strict=True)
            self[length] = LengthStats(*sums)

    def to_rows(self) -> list[list[float]]:
        """List each length at which something was counted, followed by its figures."""
        return [
            [length, *vars(stats).values()]
            for length, stats in sorted(self.items())
            if stats.candidates or stats.passes or stats.counted_ahead
        ]


def make_stats_frame(rows: list[list[float]]) -> pd.DataFrame:
    """Make the table that `Itemsets.stats` shows. Columns that saved `rows` lack are missing."""
    dtypes = {"length": "int64"}
    dtypes |= {field.name: f"{type(field.default).__name__}64" for field in fields(LengthStats)}
    saved = list(dtypes)[: len(rows[0]) if rows else None]
    frame = pd.DataFrame(rows, columns=saved).reindex(columns=list(dtypes))
    return frame.astype(
        {name: dtype if name in saved else "Int64" for name, dtype in dtypes.items()}
    )
