"""`load`: constructing a result from a saved Parquet file."""

from os import PathLike

import numpy as np
import pyarrow as pa

from .. import checks, memory
from ..exceptions import InputError
from ..kernels.ragged import Ragged
from ..lattice.itemset_index import deduplicate_itemsets
from ..lattice.itemsets import CountedItemsets
from ..mining.stats import make_stats_frame
from ..rules.ruleset import RuleSet
from ..subgroups.conditions import Condition
from ..subgroups.validation import TargetSource
from .itemsets import Itemsets
from .metadata import attach_metadata
from .rules import Rules
from .serialization import SavedResult, check_integrity
from .subgroups import Subgroups, SubgroupTable, TargetSummary


def load(path: str | PathLike[str]) -> Itemsets | Rules | Subgroups:
    """Read saved itemsets, rules or subgroups.

    Parameters
    ----------
    path : str or path-like
        A Parquet file that `save` wrote, in this or an earlier release.

    Returns
    -------
    Itemsets, Rules or Subgroups
        The saved result, with its assigned columns. It holds no data.

    Examples
    --------
    >>> import tempfile
    >>> import apriori_numba as an
    >>> itemsets = an.mine([["a", "b"], ["a", "b"], ["a"], ["c"]], min_count=2)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     itemsets.save(f"{directory}/itemsets.parquet")
    ...     len(an.load(f"{directory}/itemsets.parquet"))
    3
    """
    try:
        with memory.guard_memory():
            saved = SavedResult.read(checks.check_path(path))
            build_result = {
                "itemsets": _build_itemsets,
                "rules": _build_rules,
                "subgroups": _build_subgroups,
            }
            result = build_result[saved.header["type"]](saved)
            attach_metadata(result, saved.get_metadata())
            return result
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged: {error}", code="damaged_file") from error


def _build_itemsets(saved: SavedResult) -> Itemsets | Rules | Subgroups:
    stats_rows = saved.header["stats"]
    make_stats_frame(stats_rows)  # Raises if the rows are malformed.
    itemsets = CountedItemsets(saved.get_itemsets("itemset"), saved.get_counts("count", 1))
    fingerprint = saved.get_fingerprint()
    return Itemsets(itemsets, saved.vocabulary, saved.header["n"], stats_rows, None, fingerprint)


def _build_rules(saved: SavedResult) -> Itemsets | Rules | Subgroups:
    counts = saved.get_counts("count", 0)
    side_sets, side_rows = deduplicate_itemsets(
        Ragged.concat([saved.get_itemsets("antecedent"), saved.get_itemsets("consequent")])
    )
    antecedents, consequents = side_rows[: len(counts)], side_rows[len(counts) :]
    sides = CountedItemsets(side_sets, np.empty(side_sets.row_count, np.int64))
    sides.counts[antecedents] = saved.get_counts("antecedent_count", counts)
    sides.counts[consequents] = saved.get_counts("consequent_count", counts)
    ruleset = RuleSet(sides, antecedents, consequents, counts, saved.header["n"])
    evaluated_count = None if saved.header["evaluated"] is None else int(saved.header["evaluated"])
    return Rules(ruleset, saved.vocabulary, evaluated_count, fingerprint=saved.get_fingerprint())


def _build_subgroups(saved: SavedResult) -> Itemsets | Rules | Subgroups:
    header, conditions = saved.header, [Condition(*each) for each in saved.header["conditions"]]
    labels = [condition.label for condition in conditions]
    check_integrity(labels == header["items"], "the conditions do not match their labels")
    rows = SubgroupTable(
        saved.get_itemsets("conditions"),
        saved.get_counts("count", 0),
        *map(saved.get_column, ("mean", "score", "evidence", "sign")),
    )
    check_integrity(rows.evidence.dtype == object, "the evidence is not text")
    summary = TargetSummary(
        TargetSource(*header["target"]),
        header["n"],
        int(header["missing_count"]),
        float(header["overall_mean"]),
        bool(header["is_share"]),
        bool(header["is_weighted"]),
    )
    return Subgroups(rows, saved.vocabulary, conditions, summary)
