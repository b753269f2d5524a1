"""What a search is to find, and within which limits."""

from dataclasses import dataclass

from ..checks import MAX_RESULTS, UNLIMITED
from ..lattice.ancestors import AncestorTable


@dataclass(frozen=True)
class MiningOptions:
    """The validated options of `mine`."""

    min_count: int
    min_length: int = 1
    max_length: int = UNLIMITED
    max_results: int = MAX_RESULTS
    merge_duplicates: bool = True
    ancestors: AncestorTable | None = None
    kind: str = "all"
    containing: tuple[int, ...] = ()
    top_k: int | None = None
    stops_at_limit: bool = False
    """Whether to stop at `max_results` at once, and not find the `max_length` that would fit."""

    @property
    def is_unconstrained(self) -> bool:
        """Whether these ask for all itemsets that meet the threshold and the lengths."""
        return self.kind == "all" and not (self.containing or self.ancestors or self.top_k)
