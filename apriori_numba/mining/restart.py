"""Searching for the k best results, whose minimum count is not known in advance.

A search starts from a guessed count, and raises its threshold as it finds results. The threshold
cannot fall, so a search that finds too little is restarted at a geometrically lower count.
"""

from collections.abc import Callable
from typing import NamedTuple


class Attempt[Result](NamedTuple):
    """The outcome of one search."""

    result: Result
    searched_count: int
    """The search was complete from this count up."""
    required_count: int
    """The results so far rule out anything below this count. It is 0 if they are too few."""
    divisor: float = 4
    """How many times lower the next search starts."""


def search_with_restarts[Result](
    search: Callable[[int], Attempt[Result]], initial_count: int, min_count: int = 1
) -> Result:
    """Call `search` with falling counts, down to `min_count`, until it has missed nothing.

    >>> def search(count):
    ...     print(count)
    ...     return Attempt("done", count, 20 if count <= 100 else 0)
    >>> search_with_restarts(search, 400)
    400
    100
    25
    20
    'done'
    """
    count = max(initial_count, min_count)
    while True:
        result, searched_count, required_count, divisor = search(count)
        if searched_count <= (lower_bound := max(required_count, min_count)):
            return result
        del result  # The next search may need its memory.
        count = max(min(int(searched_count / divisor), searched_count - 1), lower_bound)
