"""The upper tail of the Poisson distribution, as a logarithm."""

import math

import numpy as np
from numba import prange

from ..typing import Array
from .fisher import compute_stirling_term
from .jit import helper, parallel_kernel
from .schedule import Schedule, claim_task, get_rows, split_evenly
from .signatures import MutableVector, Vector


def compute_log_poisson_p(counts: Array, means: Array) -> Array:
    """Return the log of the probability that a variable with each of `means` reaches its count.

    >>> np.exp(compute_log_poisson_p(np.array([0, 1, 5]), np.array([2, 2, 2]))).round(3).tolist()
    [1.0, 0.865, 0.053]
    """
    counts, means = (np.ascontiguousarray(values, float) for values in (counts, means))
    # A series has at most about 9 terms for each standard deviation.
    ns_per_row = 50 + 10 * float(np.sqrt(counts).sum()) / max(len(counts), 1)
    out = np.empty(len(counts))
    _compute_tails(split_evenly(len(counts), ns_per_row), counts, means, out)
    return out


@parallel_kernel
def _compute_tails(
    schedule: Schedule,
    counts: Vector[np.float64],
    means: Vector[np.float64],
    out: MutableVector[np.float64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                out[row] = _compute_log_tail(counts[row], means[row])


@helper
def _compute_log_pmf(count: float, mean: float) -> float:
    """Return the log of the probability of exactly `count`, without cancellation near `mean`."""
    if count == 0:
        return -mean
    ratio, excess = mean / count, mean - count
    log_ratio = math.log(ratio) if ratio < 0.5 else math.log1p(excess / count)
    return count * log_ratio - excess - compute_stirling_term(count)


@helper
def _compute_log_tail(count: float, mean: float) -> float:
    """Sum the decreasing probabilities from `count` upwards, or else those below `count`."""
    if count <= 0:
        return 0.0
    if mean <= 0:
        return -math.inf
    is_above_mean = count > mean
    term, total, step = 1.0, 1.0, 1.0
    while term > 1e-16 * total:
        term *= mean / (count + step) if is_above_mean else (count - step) / mean
        total += term
        step += 1
    log_sum = _compute_log_pmf(count if is_above_mean else count - 1, mean) + math.log(total)
    return log_sum if is_above_mean else math.log1p(-math.exp(log_sum))
