"""The benchmarks' data: public files, if their directory is given, and synthetic data."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

lazy import apriori_numba as an
lazy from apriori_numba.data.transactions import to_dataset

from . import held_out


@dataclass(frozen=True)
class Workload:
    """Transactions as a boolean matrix, and what to find in them."""

    name: str
    matrix: sparse.csr_array
    min_count: int | None = None
    min_confidence: float = 0.0
    options: frozendict[str, Any] = frozendict()
    """Further arguments of our call, such as `kind`."""
    has_text_labels: bool = False
    collects_garbage: bool = True
    """Whether Python's garbage collector is enabled. It slows peers that return tuples."""

    @property
    def title(self) -> str:
        threshold = [f"{self.min_count:,}"] if self.min_count else []
        options = (f"{name}={value}" for name, value in self.options.items())
        return ", ".join([self.name, *threshold, *options]) + " (text)" * self.has_text_labels

    @property
    def min_support(self) -> float:
        """Half a transaction below `min_count`, so that no library's rounding matters."""
        return (self.min_count - 0.5) / self.matrix.shape[0]

    @property
    def labels(self) -> np.ndarray:
        items = range(self.matrix.shape[1])
        return np.array([f"product {i}" for i in items] if self.has_text_labels else items, object)

    def to_lists(self) -> list[list]:
        items = self.matrix.indices.tolist()
        if self.has_text_labels:  # One string object per occurrence, as a parser returns them.
            items = [f"product {item}" for item in items]
        return [items[start:stop] for start, stop in pairwise(self.matrix.indptr.tolist())]

    def to_onehot(self) -> pd.DataFrame:
        return pd.DataFrame(self.matrix.toarray(order="F"), columns=self.labels.tolist())

    def to_long(self) -> pd.DataFrame:
        orders = np.repeat(np.arange(self.matrix.shape[0]), np.diff(self.matrix.indptr))
        frame = pd.DataFrame({"order": orders, "item": self.labels[self.matrix.indices]})
        return frame.infer_objects()


def to_matrix(transactions: an.Transactions) -> sparse.csr_array:
    """Convert through a private interface, since the public `to_onehot` is dense."""
    offsets, items = to_dataset(transactions).database.rows
    return build_matrix(np.diff(offsets), items, len(transactions.items))


def build_matrix(row_lengths: np.ndarray, items: np.ndarray, item_count: int) -> sparse.csr_array:
    """Build a boolean matrix from the concatenated `items` of its rows, without duplicates."""
    offsets = np.append(0, np.cumsum(row_lengths)).astype(np.int32)
    arrays = np.ones(len(items), bool), items.astype(np.int32), offsets
    matrix = sparse.csr_array(arrays, shape=(len(row_lengths), item_count))
    matrix.sum_duplicates()
    return matrix


def _build_from_rows(rows: np.ndarray, item_count: int) -> sparse.csr_array:
    return build_matrix(np.full(len(rows), rows.shape[1]), rows.ravel(), item_count)


def make_survey(
    row_count: int, question_count: int, min_agreement: float, seed: int
) -> sparse.csr_array:
    """Dense: answers to questions with four options, from eight clusters. Most rows differ."""
    rng, shape = np.random.default_rng(seed), (row_count, question_count)
    centers = rng.choice(4, (8, question_count), p=[0.7, 0.2, 0.05, 0.05])
    typical_answers = centers[rng.integers(8, size=row_count)]
    is_typical = rng.random(shape) < rng.uniform(min_agreement, 1, question_count)
    answers = np.where(is_typical, typical_answers, rng.integers(4, size=shape))
    return _build_from_rows(answers + 4 * np.arange(question_count), 4 * question_count)


def make_zipf(
    row_lengths: np.ndarray, item_count: int, exponent: float, seed: int
) -> sparse.csr_array:
    """Sparse: independent items, drawn by a power law."""
    rng, weights = np.random.default_rng(seed), 1 / np.arange(5, item_count + 5) ** exponent
    items = rng.choice(rng.permutation(item_count), row_lengths.sum(), p=weights / weights.sum())
    return build_matrix(row_lengths, items, item_count)


def make_clicks() -> sparse.csr_array:
    """Short sessions, and a few crawlers that visit thousands of pages."""
    row_lengths = np.random.default_rng(2).geometric(1 / 4, 300_000)
    row_lengths[::20_000] = 6_000
    return make_zipf(row_lengths, 10_000, 1.1, 2)


def make_sensors() -> sparse.csr_array:
    """Tall and narrow: 64 alarms, each correlated with the previous one."""
    uniform = np.random.default_rng(12).random((64, 1_000_000), np.float32)
    is_active = uniform < 0.06
    for index in range(1, len(is_active)):
        is_active[index] |= is_active[index - 1] & (uniform[index] < 0.6)
    return sparse.csr_array(is_active.T)


def make_niches() -> sparse.csr_array:
    """Sparse, with long itemsets: each row has 9 draws from the 24 items of one of 800 groups."""
    rng = np.random.default_rng(13)
    draws = 24 * rng.integers(800, size=(300_000, 1)) + rng.integers(24, size=(300_000, 9))
    return _build_from_rows(rng.permutation(800 * 24)[draws], 800 * 24)


def make_routes() -> sparse.csr_array:
    """Items co-occur only with their neighbours: random walks of 12 steps on a 70 by 70 torus."""
    rng = np.random.default_rng(14)
    steps = rng.choice([1, -1, 70, -70], (500_000, 12))
    cells = (rng.integers(4900, size=(len(steps), 1)) + steps.cumsum(axis=1)) % 4900
    return _build_from_rows(cells, 4900)


def make_bundles() -> sparse.csr_array:
    """Medium density: three of 60 kits, each 8 of 250 parts, with a fifth of the parts omitted."""
    rng = np.random.default_rng(15)
    parts = rng.integers(250, size=(60, 8))[rng.integers(60, size=(150_000, 3))]
    mask = rng.random((len(parts), 24)) < 0.8
    return build_matrix(mask.sum(axis=1), parts.reshape(-1, 24)[mask], 250)


def make_uniform(row_count: int, item_count: int, density: float) -> sparse.csr_array:
    """Independent items of equal frequency."""
    return sparse.csr_array(np.random.default_rng(0).random((row_count, item_count)) < density)


def make_quest(row_count: int, **options: float) -> sparse.csr_array:
    return to_matrix(an.datasets.synthetic(row_count, **options))


def make_iris(row_count: int) -> sparse.csr_array:
    return to_matrix(an.Transactions.from_table(an.datasets.iris(row_count)))


_make_rng = np.random.default_rng
_GENERATORS: dict[str, Callable[[], sparse.csr_array]] = {
    "iris 150": lambda: make_iris(150),
    "iris 500k": lambda: make_iris(500_000),
    "iris 5M": lambda: make_iris(5_000_000),
    "survey 60k": lambda: make_survey(60_000, 40, 0.9, 7),
    "survey 200k": lambda: make_survey(200_000, 24, 0.6, 0),
    "quest 100": lambda: make_quest(100, items=30, mean_length=5),
    "quest 1k": lambda: make_quest(1_000, items=100, mean_length=6),
    "quest 10M": lambda: make_quest(10_000_000, mean_length=6),
    "quest long 100k": lambda: make_quest(100_000, mean_length=35, mean_pattern=8, seed=7),
    "deep shop 500k": lambda: make_quest(
        500_000, items=5000, mean_length=14, mean_pattern=7, seed=3
    ),
    "shop 400k": lambda: make_zipf(_make_rng(1).geometric(1 / 10, 400_000), 30_000, 1.0, 1),
    "catalogue 300k": lambda: make_zipf(np.full(400_000, 10), 300_000, 0.7, 3),
    "flat 1M": lambda: make_zipf(_make_rng(7).poisson(6, 1_000_000), 3_000, 0.7, 7),
    "documents 40k": lambda: make_zipf(_make_rng(11).poisson(110, 40_000), 80_000, 1.0, 11),
    "clicks 300k": make_clicks,
    "sensors 1M": make_sensors,
    "niches 300k": make_niches,
    "routes 500k": make_routes,
    "bundles 150k": make_bundles,
    "wide 12 x 1,000": lambda: make_uniform(12, 1_000, 0.5),
    "wide 13 x 2,000": lambda: make_uniform(13, 2_000, 0.75),
    "wide 100 x 10,000": lambda: make_uniform(100, 10_000, 0.05),
    **held_out.GENERATORS,
}
_FIMI_NAMES = "chess", "mushroom", "accidents", "pumsb", "retail", "T10I4D100K", "BMS-WebView-1"
_FILES = {
    **{name: (f"{name}.dat.gz", {}) for name in _FIMI_NAMES},
    "groceries": ("groceries.csv", {}),
    "online retail": ("online_retail.csv.gz", {"by": "InvoiceNo", "item": "StockCode"}),
    "store": ("store_data.csv", {}),
    "bakery": ("BreadBasket_DMS.csv", {"by": "Transaction", "item": "Item"}),
    "adult": ("adult.data.gz", {"layout": "table", "header": False, "missing": "?"}),
}


@cache
def _load_matrix(name: str, directory: Path | None) -> sparse.csr_array | None:
    if name in _GENERATORS:
        return _GENERATORS[name]()
    if directory is None:
        return None
    file_name, options = _FILES[name]
    with warnings.catch_warnings(action="ignore", category=an.DataWarning):
        return to_matrix(an.read(directory / file_name, **options))


@dataclass(frozen=True)
class Catalog:
    """The data sets that are available, and whose workloads match `pattern`."""

    directory: Path | None
    pattern: str = ""

    def is_selected(self, title: str) -> bool:
        return bool(re.search(self.pattern, title))

    def iter_workloads(self, *specifications: tuple, **fields: Any) -> Iterator[Workload]:
        """Load a workload for each (name, min_count, min_confidence), with these other `fields`."""
        for name, *thresholds in specifications:
            if not self.is_selected(Workload(name, None, *thresholds, **fields).title):
                continue
            if (matrix := _load_matrix(name, self.directory)) is not None:
                yield Workload(name, matrix, *thresholds, **fields)
