"""Item taxonomies: each transaction also contains the groups of its items."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..checks import format_values
from ..exceptions import InputError, warn
from ..kernels.ragged import Ragged
from ..typing import Array, Item
from .database import remap
from .dataset import Dataset
from .matching import Lookup, MatchedLookup, match_lookup
from .table import Table, factorize
from .vocabulary import ItemVocabulary, encode_items


def add_groups(dataset: Dataset, levels: Lookup) -> Dataset:
    """Add to each transaction the groups that the table `levels` gives its items."""
    old = dataset.vocabulary
    lookup = match_lookup(levels, old, "levels")
    chains = _list_ancestors(lookup)
    added = {
        x: chains[i] for x, i in zip(old.labels, lookup.indexer.tolist(), strict=True) if i >= 0
    }
    new_levels, groups = dict[Item, str](), dict[Item, tuple[Item, ...]]()
    for chain in added.values():
        for depth, (group, level) in enumerate(chain):
            new_levels[group], groups[group] = level, tuple(x for x, _ in chain[depth + 1 :])
    _check_new_names(old, new_levels)

    ungrouped = []
    for label in old.labels:  # The table may give parents to groups that the data already has.
        previous = old.groups.get(label, ())
        gained = [group for each in (label, *previous) for group, _ in added.get(each, ())]
        groups[label] = tuple(dict.fromkeys([*previous, *gained]))
        if not gained and label not in old.levels:
            ungrouped.append(label)
    if ungrouped:
        warn(
            f"The levels give no group to {len(ungrouped):,} items: {format_values(ungrouped, 5)}."
        )
    labels = encode_items([*old.labels, *new_levels])[1]
    vocabulary = replace(
        old,
        integers=labels.integers,
        strings=labels.strings,
        levels={**old.levels, **new_levels},
        groups={label: ancestors for label, ancestors in groups.items() if ancestors},
    )
    level_names = set(new_levels.values())
    rows = ([x, *select_groups(vocabulary, groups[x], level_names)] for x in old.labels)
    return expand_to_labels(dataset, rows, vocabulary)


def drop_items(dataset: Dataset, mask: Array) -> Dataset:
    """Remove the items of `mask`, and with them their contribution to their groups.

    A level of which no member would remain keeps its groups as they are: that is a roll-up.
    """
    old = dataset.vocabulary
    kept_items = old.labels[~mask & ~old.group_mask]
    populated = {group for item in kept_items for group in old.groups.get(item, ())}
    if not (populated and (mask & ~old.group_mask).any()):
        return dataset.filter_items(~mask)
    rebuilt_levels = {old.levels[group] for group in populated}
    rolled_up = {
        x for x in old.labels[~mask & old.group_mask] if old.levels[x] not in rebuilt_levels
    }
    populated.update(wider for group in rolled_up for wider in old.groups.get(group, ()))
    sources = {*kept_items, *rolled_up}
    vocabulary = old.filter(~mask & np.array([x in sources or x in populated for x in old.labels]))
    rows = (
        [x, *select_groups(vocabulary, vocabulary.groups.get(x, ()), rebuilt_levels)]
        if x in sources
        else []
        for x in old.labels
    )
    return expand_to_labels(dataset, rows, vocabulary)


def select_groups(
    vocabulary: ItemVocabulary, groups: Iterable[Item], levels: Collection[str]
) -> list[Item]:
    """Return those `groups` that belong to one of `levels`."""
    return [group for group in groups if vocabulary.levels[group] in levels]


def expand_to_labels(
    dataset: Dataset, rows: Iterable[Sequence[Item]], vocabulary: ItemVocabulary
) -> Dataset:
    """Replace each item of `dataset` by its entry of `rows`, a list of labels in `vocabulary`."""
    expansions = Ragged.from_lists(
        [[vocabulary.id_by_label[label] for label in row] for row in rows]
    )
    return dataset.expand_items(expansions, vocabulary)


def _list_ancestors(lookup: MatchedLookup) -> list[list[tuple[str, str]]]:
    """List the groups of each item of `lookup` with their levels, narrowest first."""
    table = lookup.table
    if len(set(map(str, table.names[1:]))) < len(table.names) - 1:
        raise InputError(
            f"Each level needs a distinct name, not {format_values(table.names[1:])}.",
            parameter="levels",
        )
    codes, labels = [lookup.row_ids], [lookup.vocabulary.labels.tolist()]
    for column in (column.encode() for column in table.columns[1:]):
        code_map, distinct = factorize(column.format_values())
        codes.append(remap(column.get_codes(), code_map))
        labels.append([f"{column.name}={text}" for text in distinct.to_pylist()])
    # An empty cell says nothing, so another row may supply it. Two passes reach every chain.
    for _ in range(2):
        for wide in range(1, len(codes)):
            for narrow in range(wide):
                parents = _find_parents(table, wide, codes[narrow], codes[wide], labels[narrow])
                codes[wide] = np.maximum(codes[wide], parents[codes[narrow]])
    chains: list[list[tuple[str, str]]] = [[] for _ in labels[0]]
    item_ids, first_rows = np.unique(lookup.row_ids, return_index=True)
    for wide in range(1, len(codes)):
        for item_id, group in zip(item_ids.tolist(), codes[wide][first_rows].tolist(), strict=True):
            if item_id >= 0 and group >= 0:
                chains[item_id].append((labels[wide][group], str(table.names[wide])))
    return chains


def _find_parents(
    table: Table, column_index: int, children: Array, parents: Array, child_labels: Sequence[Item]
) -> Array:
    """Return the one parent of each child code, or -1. The last entry is for the code -1."""
    rows = np.flatnonzero((children >= 0) & (parents >= 0))
    source_rows = np.full(len(child_labels) + 1, -1)
    source_rows[children[rows]] = rows
    if len(conflicts := rows[parents[rows] != parents[source_rows[children[rows]]]]):
        column, child = table.columns[column_index], children[conflicts[0]]
        pair = np.array([conflicts[0], source_rows[child]])
        cells = zip(column.format_cells(pair), map(table.describe_row, pair), strict=True)
        raise InputError(
            f"{child_labels[child]!r} has two parents in column {column.name!r} of the levels: "
            f"{', and '.join(f'{cell!r} in {row}' for cell, row in cells)}. An item or a group "
            "may have only one in each level.",
            code="two_parents",
            parameter="levels",
            column=column.name,
            row=table.get_label(pair[0]),
            value=child_labels[child],
        )
    return np.append(parents, -1)[source_rows]


def _check_new_names(vocabulary: ItemVocabulary, levels: Mapping[Item, str]) -> None:
    used_names = {*vocabulary.columns, *vocabulary.levels.values()}
    for group, level in levels.items():
        if level in used_names or group in vocabulary.id_by_label:
            raise InputError(
                f"The data already has {level if level in used_names else group!r}. Give that "
                "column of the levels another name.",
                code="repeated_level",
                parameter="levels",
                column=level,
            )
