"""Rules between different groups of items, for `filter(across=)`."""

import numpy as np

from ..checks import format_values, suggest_names
from ..config import get_config
from ..data.database import remap
from ..data.dataset import expand_rows
from ..data.matching import Lookup, match_lookup
from ..data.table import factorize
from ..data.taxonomy import select_groups
from ..data.vocabulary import ItemVocabulary
from ..exceptions import InputError, Parameter
from ..kernels.ragged import Ragged, group_by
from ..typing import Array, Item
from .ruleset import RuleSet


def resolve_item_groups(vocabulary: ItemVocabulary, across: str | Lookup) -> Ragged:
    """List the IDs of the groups that the level or lookup table `across` gives each item."""
    if isinstance(across, str):
        _check_level(vocabulary, across)
        groups = (
            select_groups(vocabulary, _list_own_groups(vocabulary, label), [across])
            for label in vocabulary.labels
        )
        return Ragged.from_lists([[vocabulary.id_by_label[x] for x in own] for own in groups])
    table, row_ids, items, indexer = match_lookup(across, vocabulary, "across")
    if len(table.columns) > 2:
        raise InputError(
            t"{Parameter('across')} must have two columns, the item and its group, not "
            t"{format_values(table.names)}.",
            code="invalid_value",
        )
    column = table.columns[1].encode()
    group_ids = remap(column.get_codes(), factorize(column.format_values())[0])
    is_valid = (row_ids >= 0) & (group_ids >= 0)
    groups_by_item = group_by(row_ids[is_valid], len(items) + 1, group_ids[is_valid])
    result = groups_by_item.take_rows(np.where(indexer < 0, len(items), indexer))
    if len(vocabulary) and not len(result.values):
        message = t"{Parameter('across')} gives a group to none of the items."
        raise InputError(message, code="no_matching_item")
    return result


def _list_own_groups(vocabulary: ItemVocabulary, label: Item) -> list[Item]:
    """List the ancestors of `label`, after `label` itself if it is a group."""
    return [*[label] * (label in vocabulary.levels), *vocabulary.groups.get(label, ())]


def _check_level(vocabulary: ItemVocabulary, level: str) -> None:
    suggestions = {"Pass the groups": "rules.filter(across=group_by_item)"}
    if vocabulary.omitted_count:
        raise InputError(
            t"{Parameter('across')} cannot be the level {level!r}, since a saved result has only "
            t"the groups that its rows name. Pass a dict or Series from item to group.",
            code="incomplete_hierarchy",
            value=level,
            suggestions=suggestions,
        )
    if level not in (levels := dict.fromkeys(vocabulary.levels.values())):
        raise InputError(
            t"{Parameter('across')} must be a level of the hierarchy, not {level!r}."
            t"{suggest_names(level, levels)} The data has {format_values(levels) or 'none'}.",
            code="unknown_level",
            value=level,
            suggestions=suggestions,
        )


def mask_across_groups(rules: RuleSet, item_groups: Ragged) -> Array:
    """Return a mask of the `rules` whose two sides have none of `item_groups` in common."""
    rules, group_count = rules.compact_if_sparse(), int(item_groups.values.max(initial=0)) + 1
    side_groups = expand_rows(rules.sides.sets, item_groups)
    mask, batch_size = np.ones(len(rules.counts), bool), get_config().batch_size

    def encode_pairs(side_rows: Array) -> Array:
        groups = side_groups.take_rows(side_rows)
        return np.repeat(np.arange(len(side_rows)) * group_count, groups.lengths) + groups.values

    for start in range(0, len(mask), batch_size):
        rows = slice(start, start + batch_size)
        left, right = encode_pairs(rules.antecedents[rows]), encode_pairs(rules.consequents[rows])
        mask[start + right[np.isin(right, left)] // group_count] = False
    return mask
