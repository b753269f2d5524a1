"""The functions of `mlxtend.frequent_patterns` 0.25, implemented with this library.

Only the import changes. `verbose`, `low_memory` and `n_jobs` are accepted and have no effect.
Thresholds are inclusive, also where mlxtend's rounding loses a result.
"""

from .frequent_patterns import apriori, association_rules, fpgrowth, fpmax, hmine
from .preprocessing import TransactionEncoder

__all__ = ["TransactionEncoder", "apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
