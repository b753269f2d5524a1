"""Greedy selection of high-scoring rules that share no item.

| rule     | leverage | outcome                                  |
|----------|----------|------------------------------------------|
| a b => c | 0.21     | skipped: less than 10% above a => c      |
| a => c   | 0.20     | selected                                 |
| c => a   | 0.20     | skipped: a and c are in a selected rule  |
| d => e   | 0.05     | selected                                 |
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from ..data.vocabulary import ItemVocabulary
from ..kernels.ragged import Ragged, concatenate_rows, group_by
from ..typing import Array
from .recommendation import get_item_columns
from .redundancy import mask_redundant
from .ruleset import RuleSet

_MIN_IMPROVEMENT = 0.1 - 1e-12
"""Relative to a more general rule's score. Exactly 10% passes, despite rounding errors."""
_MIN_SCORE = np.finfo(float).min


def select_shortlist(
    rules: RuleSet, vocabulary: ItemVocabulary, scores: Array, max_count: int
) -> Array:
    """Return the rows of at most `max_count` rules, by descending `scores`. NaN ranks last."""
    scores = np.fmax(scores, _MIN_SCORE)
    thresholds = scores + _MIN_IMPROVEMENT * np.abs(scores)
    rows = np.flatnonzero(~mask_redundant(rules, scores, thresholds))
    rows = rows[np.lexsort((-rules.take(rows).compute_measure("confidence"), -scores[rows]))]

    sides, antecedents = rules.sides.sets.ranges, rules.antecedents[rows]
    if _has_single_target(rules.compact_if_sparse(), vocabulary):
        sets = sides.take_rows(antecedents)
    else:
        sets = concatenate_rows(sides, antecedents, sides, rules.consequents[rows])
    selected: Iterator[int] = (rows[index] for index in _iter_disjoint(sets, len(vocabulary)))
    if vocabulary.columns:
        selected = _skip_mirror_images(selected, rules, vocabulary)
    return np.fromiter(islice(selected, min(max_count, len(rows))), np.int64)


def _has_single_target(rules: RuleSet, vocabulary: ItemVocabulary) -> bool:
    """Return whether the consequents are all equal, or of one column that no antecedent uses."""
    consequents = rules.get_distinct_sides(rules.consequents)
    consequent_items = np.unique(consequents.values)
    if (consequents.lengths == len(consequent_items)).all():
        return True
    if not vocabulary.columns:
        return False
    columns = get_item_columns(vocabulary, vocabulary)
    if (target := columns[consequent_items[0]]) is None:
        return False
    is_target = columns == target
    antecedent_items = rules.get_distinct_sides(rules.antecedents).values
    return bool(is_target[consequent_items].all() and not is_target[antecedent_items].any())


def _iter_disjoint(sets: Ragged, item_count: int) -> Iterator[int]:
    """Yield the row of each of `sets` that overlaps none of those yielded before."""
    rows_by_item = group_by(sets.values, item_count, sets.get_row_indices())
    is_eligible, row = np.ones(sets.row_count + 1, bool), 0  # The last element is a sentinel.
    while (row := row + int(is_eligible[row:].argmax())) < sets.row_count:
        yield row
        items = sets.slice_rows(slice(row, row + 1)).values
        is_eligible[rows_by_item.take_rows(items).values] = False


def _skip_mirror_images(
    rows: Iterable[int], rules: RuleSet, vocabulary: ItemVocabulary
) -> Iterator[int]:
    """Skip each pair of items from two-valued columns whose two other values were yielded.

    `a=y => b=q`, `b=p => a=x` and `a=x => b=p` all have the same contingency table.
    """
    other_values = {
        vocabulary.id_by_label[label]: vocabulary.id_by_label[other]
        for column in vocabulary.columns.values()
        if len(column.items) == 2 and all(x in vocabulary.id_by_label for x in column.items)
        for label, other in (column.items, column.items[::-1])
    }
    counts_by_pair: dict[frozenset[int | None], dict[int, int]] = {}
    for row in rows:
        sides = rules.sides.take(np.array([rules.antecedents[row], rules.consequents[row]]))
        if len(items := sides.sets.values.tolist()) == 2:
            counts = dict(zip(items, sides.counts.tolist(), strict=True))
            mirror = counts_by_pair.get(frozenset(map(other_values.get, items)))
            # A saved result may omit a third value, so there the two must cover every record.
            if mirror and not (
                vocabulary.omitted_count
                and any(
                    counts[x] + mirror[other_values[x]] < rules.transaction_count for x in items
                )
            ):
                continue
            counts_by_pair[frozenset(items)] = counts
        yield row
