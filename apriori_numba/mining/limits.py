"""Counting a search's results against `max_results`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from .options import MiningOptions


@dataclass
class LimitExceededError(Exception):
    """A search exceeded a limit. Its caller knows the user's options, and words the error."""

    limit: int
    min_size: int = 0
    """A lower bound on the size that was too large, or 0."""
    max_length: int | None = None
    """The greatest `max_length` with which the same search is known to fit."""
    is_of_method: bool = False
    """Whether the excess is in a method's own candidates, which need not be frequent."""
    is_adjustable: bool = True
    """Whether `limit` is `max_results`."""


class ResultLimit:
    """The number of results so far, by length.

    Once they are too many, `max_length` falls to what still fits, and a breadth-first search
    finishes those lengths. It fails all the same, but can name the `max_length` that works.
    """

    def __init__(self, options: MiningOptions) -> None:
        self._options, self._sizes = options, Counter[int]()
        self.total, self.max_length = 0, options.max_length
        self.completed_length: int | None = None
        """In a breadth-first search, the length up to which all results have been added."""

    def add(self, min_length: int, sizes: Iterable[float]) -> None:
        """Count results of consecutive lengths."""
        for length, size in enumerate(sizes, min_length):
            self._sizes[length] += int(size)
            self.total += int(size)
        if self.total > (limit := self._options.max_results):
            totals = accumulate(self._sizes[length] for length in range(max(self._sizes) + 1))
            self.max_length = sum(total <= limit for total in totals) - 1
            completed = self.completed_length
            if completed is None or self._options.stops_at_limit or self.max_length <= completed:
                self.check(completed or 0)

    def check(self, completed_length: int) -> None:
        """Raise `LimitExceededError` if the results are too many."""
        if self.total > (limit := self._options.max_results):
            max_length = max(min(completed_length, self.max_length), 0)
            raise LimitExceededError(limit, self.total, max_length or None)

    def check_candidates(self, candidate_count: int) -> None:
        """Raise `LimitExceededError` if a method holds too many candidates of its own."""
        if self.total + candidate_count > self._options.max_results:
            raise LimitExceededError(self._options.max_results, is_of_method=True)
