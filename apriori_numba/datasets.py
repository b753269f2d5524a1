"""Example data that needs no download."""

from importlib.resources import files

import numpy as np
import pandas as pd

from . import checks
from .data.database import TransactionDatabase
from .data.dataset import Dataset
from .data.transactions import Transactions
from .data.vocabulary import ItemVocabulary
from .kernels.arrays import ITEM_DTYPE, compute_offsets
from .kernels.ragged import Ragged
from .typing import Array

__all__ = ["iris", "synthetic"]

_CHUNK_ROWS = 500_000


def iris(rows: int = 150, *, seed: int = 0) -> pd.DataFrame:
    """Load Iris: 150 flowers measured by Edgar Anderson and published by R. A. Fisher (1936).

    Parameters
    ----------
    rows : int, default 150
        Any other number gives whole copies of the 150 rows and a sample of them for the remainder,
        all shuffled.
    seed : int, default 0
        The seed of the sample and the shuffle.

    Returns
    -------
    DataFrame
        Four measurements and the species.

    Examples
    --------
    >>> iris().shape
    (150, 5)
    """
    row_count = checks.check_integer("rows", rows, 0)
    with files(__package__).joinpath("data", "iris.csv").open("rb") as file:
        frame = pd.read_csv(file)
    if row_count == len(frame):
        return frame
    random, (copy_count, remainder) = np.random.default_rng(seed), divmod(row_count, len(frame))
    sample = random.permutation(len(frame))[:remainder]
    indices = np.append(np.tile(frame.index, copy_count), sample)
    return frame.take(random.permutation(indices)).reset_index(drop=True)


def synthetic(
    baskets: int,
    *,
    items: int = 1000,
    mean_length: float = 10,
    mean_pattern: float = 4,
    seed: int = 0,
) -> Transactions:
    """Generate baskets with planted patterns, after Agrawal and Srikant (1994).

    There are two patterns for each item, with exponentially distributed probabilities. A basket is
    the union of some patterns, each of which loses a random fraction of its items.

    Parameters
    ----------
    baskets : int
        The number of baskets.
    items : int, default 1000
        The number of items, which are integers from 0.
    mean_length : float, default 10
        The approximate mean number of items in a basket.
    mean_pattern : float, default 4
        The mean number of items in a pattern.
    seed : int, default 0
        The same seed gives the same baskets.

    Returns
    -------
    Transactions

    Examples
    --------
    >>> data = synthetic(200, items=30)
    >>> len(data), len(data.items)
    (200, 30)
    """
    row_count = checks.check_integer("baskets", baskets, 0)
    item_count = checks.check_integer("items", items)
    for name, mean in {"mean_length": mean_length, "mean_pattern": mean_pattern}.items():
        if checks.check_number(name, mean) < 1:
            raise checks.make_value_error(name, mean, "at least 1")
    random = np.random.default_rng(seed)
    patterns = _draw_patterns(random, item_count, mean_pattern)
    probabilities = random.exponential(size=patterns.row_count)
    probabilities /= probabilities.sum()
    retention_rates = random.normal(0.7, 0.15, patterns.row_count).clip(0.1, 1)
    patterns_per_row = mean_length / (probabilities * retention_rates * patterns.lengths).sum()

    def draw_chunk(size: int) -> TransactionDatabase:
        row_offsets = compute_offsets(random.poisson(patterns_per_row, size))
        pattern_ids = random.choice(patterns.row_count, row_offsets[-1], p=probabilities)
        offsets, values = patterns.take_rows(pattern_ids)
        mask = random.random(len(values)) < retention_rates[pattern_ids].repeat(np.diff(offsets))
        rows = Ragged(offsets[row_offsets], values).filter_values(mask)
        return TransactionDatabase.from_rows(rows, item_count)

    starts, item_ids = range(0, row_count, _CHUNK_ROWS), np.arange(item_count)
    chunks = [draw_chunk(min(_CHUNK_ROWS, row_count - start)) for start in starts]
    database = TransactionDatabase.concat(chunks, [item_ids] * len(chunks), item_count)
    return Transactions(Dataset(database, ItemVocabulary(item_ids)))


def _draw_patterns(random: np.random.Generator, item_count: int, mean_length: float) -> Ragged:
    """Draw patterns, each of which shares some items with the previous one."""
    lengths = 1 + random.poisson(mean_length - 1, 2 * item_count)
    offsets = compute_offsets(lengths)
    values: Array = random.integers(item_count, size=offsets[-1]).astype(ITEM_DTYPE)
    shared_counts = random.binomial(np.minimum(lengths[1:], lengths[:-1]), 0.5)
    for start, count in zip(offsets[1:].tolist(), shared_counts.tolist(), strict=False):
        values[start : start + count] = values[start - count : start]
    return Ragged(offsets, values)
