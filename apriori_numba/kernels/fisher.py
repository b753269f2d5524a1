"""Fisher's exact test, from the tails of the hypergeometric distribution.

A table is given by floats: `both` sides' count, each side's count `a` and `b`, and the total `n`.
"""

import math

import numpy as np
from numba import prange

from ..typing import Array
from .jit import helper, parallel_kernel, subroutine
from .schedule import Schedule, claim_task, get_rows, split_evenly
from .signatures import MutableVector, Vector

_LOG_RESOLUTION = 2.0**-33
"""Logarithms are rounded to this, so that different tables with the same p tie."""
_TIE_TOLERANCE = 1e-12
"""Log probabilities that differ by less than this fraction are equal but for rounding."""


def compute_log_fisher_p(both: Array, a: Array, b: Array, n: Array | float) -> Array:
    """Return the log of the probability that the sides co-occur at least `both` times."""
    log_p = _run_tests(both, a, b, n, is_two_sided=False)
    return (log_p / _LOG_RESOLUTION).round() * _LOG_RESOLUTION


def compute_two_sided_p(both: Array, a: Array, b: Array, n: Array | float) -> Array:
    """Return the total probability of the tables that are at most as likely as the given one."""
    return _run_tests(both, a, b, n, is_two_sided=True)


def _run_tests(both: Array, a: Array, b: Array, n: Array | float, *, is_two_sided: bool) -> Array:
    both, a, b, totals = (np.ascontiguousarray(counts, float) for counts in (both, a, b, n))
    schedule, out = split_evenly(len(both), 1500 if is_two_sided else 400), np.empty(len(both))
    _test_tables(schedule, both, a, b, totals, is_two_sided, out)
    return out


@parallel_kernel
def _test_tables(
    schedule: Schedule,
    both: Vector[np.float64],
    a: Vector[np.float64],
    b: Vector[np.float64],
    totals: Vector[np.float64],
    is_two_sided: bool,
    out: MutableVector[np.float64],
) -> None:
    for thread in prange(schedule.thread_count):
        while claim_task(schedule, thread):
            for row in get_rows(schedule, thread):
                table = both[row], a[row], b[row], totals[row if len(totals) > 1 else 0]
                out[row] = _test_two_sided(table) if is_two_sided else _test_one_sided(table)


@subroutine
def compute_stirling_term(x: float) -> float:
    """Compute log(x!) - (x log x - x), which is small and so causes no cancellation."""
    if x < 16:
        return math.lgamma(x + 1) - x * math.log(x) + x if x > 0 else 0.0
    y = 1 / (x * x)
    series = 1 / 12 - y * (1 / 360 - y * (1 / 1260 - y / 1680))
    return 0.5 * math.log(2 * math.pi * x) + series / x


@helper
def _compute_cell_term(count: float, row: float, column: float, n: float, excess: float) -> float:
    """Return one cell's term of the log probability. `excess` is `count` minus its mean."""
    deviance = count * math.log1p(excess * n / (row * column)) if count > 0 else 0.0
    return -deviance - compute_stirling_term(count)


@subroutine
def _compute_log_pmf(both: float, a: float, b: float, n: float) -> float:
    """Return the log of the probability that the sides co-occur exactly `both` times."""
    only_a, only_b, neither = a - both, b - both, n - a - b + both
    excess = (both * neither - only_a * only_b) / n
    total = compute_stirling_term(a) + compute_stirling_term(n - a) + compute_stirling_term(b)
    total = total + compute_stirling_term(n - b) - compute_stirling_term(n)
    total += _compute_cell_term(both, a, b, n, excess)
    only_a_term = _compute_cell_term(only_a, a, n - b, n, -excess)
    total += only_a_term + _compute_cell_term(only_b, n - a, b, n, -excess)
    return total + _compute_cell_term(neither, n - a, n - b, n, excess)


@helper
def _compute_log_tail(both: float, a: float, b: float, n: float) -> float:
    """Sum the decreasing probabilities from `both` upwards, until they are negligible."""
    only_a, only_b, neither = a - both, b - both, n - a - b + both
    # Normalize the order of the cells, so that transposed tables get bit-identical p-values.
    both, neither = min(both, neither), max(both, neither)
    only_a, only_b = min(only_a, only_b), max(only_a, only_b)
    first = _compute_log_pmf(both, both + only_a, both + only_b, n)
    term, total, step = 1.0, 1.0, 0.0
    while term > 1e-16 * total:
        term *= (only_a - step) * (only_b - step) / ((both + step + 1) * (neither + step + 1))
        total += term
        step += 1
    return first + math.log(total)


@helper
def _test_one_sided(table: tuple[float, float, float, float]) -> float:
    both, a, b, n = table
    if both <= max(0.0, a + b - n):
        return 0.0
    # Below the mean, the other tail is the short one: it is that of "a without b".
    is_above_mean = both * n > a * b
    count, other = (both, b) if is_above_mean else (a - both + 1, n - b)
    log_tail = min(_compute_log_tail(count, a, other, n), 0.0)
    return log_tail if is_above_mean else math.log1p(-math.exp(log_tail))


@helper
def _test_two_sided(table: tuple[float, float, float, float]) -> float:
    both, a, b, n = table
    if both * n < a * b:  # Test "a without b", which is above its mean.
        both, b = a - both, n - b
    # All counts between the mean and `both` are likelier. Find the last below the mean that is not.
    log_pmf, minimum = _compute_log_pmf(both, a, b, n), max(0.0, a + b - n)
    lower, upper = minimum - 1, min(both, math.floor(a * b / n) + 1.0)
    while upper - lower > 1:
        middle = (lower + upper) // 2
        if _compute_log_pmf(middle, a, b, n) <= log_pmf + _TIE_TOLERANCE * (1 - log_pmf):
            lower = middle
        else:
            upper = middle
    p = math.exp(_compute_log_tail(both, a, b, n))
    if lower >= minimum:
        p += math.exp(_compute_log_tail(a - lower, a, n - b, n))
    return min(p, 1.0)
