"""The evidence for a selection of rules, from the unadjusted and the adjusted test.

| Fisher's test | Poisson test of the expected count | evidence       |
|---------------|------------------------------------|----------------|
| passes        | passes, or is not available        | strong         |
| passes        | fails                              | size-dependent |
| fails         | either                             | weak           |
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.fisher import compute_log_fisher_p
from ..kernels.poisson import compute_log_poisson_p
from ..typing import Array
from ..views.protocols import EVIDENCE_LEVELS
from .ruleset import RuleSet
from .significance import DEFAULT_ALPHA, DEFAULT_CORRECTION, mask_significant
from .stratified import compute_adjusted_lift

type ExpectedCountSource = Callable[[Array], Array]
"""Returns the expected counts of the rules at the given rows."""


def compute_evidence_columns(
    rules: RuleSet, rows: Array, item_count: int, get_expected: ExpectedCountSource | None
) -> dict[str, Array]:
    """Compute `evidence`, and with `get_expected` also `adjusted_lift`, for `rows` of `rules`."""
    columns, test = {}, _PartialTest(rules.get_lengths(), rows, item_count)
    is_significant = is_strong = test.mask_significant(
        compute_log_fisher_p(*rules.take(rows).get_tables()),
        lambda: compute_log_fisher_p(*rules.get_tables()),
    )
    if get_expected is not None:
        counts, expected = rules.counts[rows], get_expected(rows)
        columns["adjusted_lift"] = compute_adjusted_lift(counts, expected)
        is_strong = is_significant & test.mask_significant(
            compute_log_poisson_p(counts, expected),
            lambda: compute_log_poisson_p(rules.counts, get_expected(np.arange(len(rules.counts)))),
        )
    levels = is_significant.astype(np.int64) + is_strong
    return columns | {"evidence": np.array(EVIDENCE_LEVELS, object)[levels]}


class _PartialTest(NamedTuple):
    """The default test of all rules, which have these `lengths`, where only `rows` are needed."""

    lengths: Array
    rows: Array
    item_count: int

    def mask_significant(self, log_p: Array, compute_all_log_p: Callable[[], Array]) -> Array:
        """Return a mask of the `rows` that pass, given their `log_p`.

        Holm's limit for a rule rises with the number of rules that have a lower p-value. The other
        rules are only tested if the outcome differs between p = 1 and p = 0 for all of them.
        """
        if (lower_bound := self._apply(log_p, self.lengths[self.rows])).all():
            return lower_bound
        optimistic_log_p = np.full(len(self.lengths), -np.inf)
        optimistic_log_p[self.rows] = log_p
        if np.array_equal(lower_bound, self._apply(optimistic_log_p, self.lengths)[self.rows]):
            return lower_bound
        return self._apply(compute_all_log_p(), self.lengths)[self.rows]

    def _apply(self, log_p: Array, lengths: Array) -> Array:
        return mask_significant(log_p, lengths, DEFAULT_ALPHA, DEFAULT_CORRECTION, self.item_count)
