"""Product names as labels, and how labels change when items are renamed or batches are merged."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..checks import format_values
from ..exceptions import InputError
from ..memory import pause_garbage_collector
from ..typing import Array, Item
from .database import remap
from .matching import get_indexer
from .table import Column
from .vocabulary import ItemVocabulary, Product, encode_distinct, encode_items, merge_columns


def choose_names(column: Column, item_ids: Array, item_count: int) -> list[str | None]:
    """Return each item's most frequent text in `column`, trimmed. A tie goes to the smallest."""
    column = column.encode()
    ranks, names = encode_distinct(column.format_values())
    # Shifted by one, so that a missing item or name needs no filtering of the rows.
    stride = len(names) + 1
    pairs = np.multiply(item_ids, stride, dtype=np.int64)
    pairs += remap(column.get_codes(), ranks)
    distinct, counts = map(np.asarray, pc.value_counts(pa.array(pairs)).flatten())
    pair_items, pair_ranks = np.divmod(distinct + 1, stride)
    best = np.zeros(item_count + 1, np.int64)
    order = np.lexsort((-pair_ranks, counts))
    order = order[pair_ranks[order] > 0]
    best[pair_items[order]] = pair_ranks[order]  # The last assignment to an item stays.
    return np.concatenate([np.empty(1, object), names.labels])[best[:-1]].tolist()


@pause_garbage_collector()
def apply_names(
    vocabulary: ItemVocabulary, names: Sequence[str | None]
) -> tuple[Array, ItemVocabulary]:
    """Label the items by `names`, where None keeps an item's own. Returns their new IDs too."""
    labels = vocabulary.labels.tolist()
    previous = map(vocabulary.get_product, labels)
    products = [
        Product(old.code, name or old.name) for old, name in zip(previous, names, strict=True)
    ]
    new_labels = dict(zip(labels, _make_labels(products, labels), strict=True))
    id_map, result = rename_items(vocabulary, new_labels)
    by_label = zip(new_labels.values(), products, strict=True)
    return id_map, replace(result, products={x: p for x, p in by_label if x not in result.levels})


def _make_labels(products: Sequence[Product], defaults: Sequence[Item]) -> list[Item]:
    """Label each product by its name, or else by its entry of `defaults`. All labels differ.

    >>> mugs = [Product(1, "mug"), Product(2, "mug"), Product(3, "jug"), Product(4, None)]
    >>> _make_labels(mugs, [1, 2, 3, 4])
    ['mug (1)', 'mug (2)', 'jug', 4]
    """
    labels = [name or default for (_, name), default in zip(products, defaults, strict=True)]
    codes = {product.code for product in products}
    format_code: Callable[[Item], str] = str
    while True:
        label_counts = Counter(labels)
        conflicts = [
            index
            for index, (label, (code, name)) in enumerate(zip(labels, products, strict=True))
            if name and label != code and (label_counts[label] > 1 or label in codes)
        ]
        if not conflicts:
            return labels
        for index in conflicts:
            labels[index] = f"{labels[index]} ({format_code(products[index].code)})"
        format_code = repr  # 7 and "7" may have the same name.


def rename_items(
    vocabulary: ItemVocabulary, new_labels: Mapping[Item, Item]
) -> tuple[Array, ItemVocabulary]:
    """Give each item its entry of `new_labels`. Items that merge lose their product codes."""
    label_counts = Counter(new_labels.values() if vocabulary.products else ())
    products = {
        new_labels[label]: product if new_labels[label] == label else Product(product.code, None)
        for label, product in vocabulary.products.items()
        if label_counts[new_labels[label]] == 1
    }
    columns = {
        name: column._replace(items=tuple(new_labels[x] for x in column.items if x in new_labels))
        for name, column in vocabulary.columns.items()
    }
    id_map, result = encode_items(list(new_labels.values()))
    result = replace(
        result, columns=columns, products=products, has_text_codes=vocabulary.has_text_codes
    )
    return id_map, _merge_taxonomies(result, [(vocabulary, new_labels)], "map_items")


def merge_vocabularies(parts: Sequence[ItemVocabulary]) -> tuple[ItemVocabulary, list[Array]]:
    """Like `ItemVocabulary.union`, but by product code. A code keeps its first name."""
    union, id_maps = ItemVocabulary(), list[Array]()
    for part in parts:
        union, earlier_ids, own_ids = _merge_pair(union, part)
        id_maps = [*(earlier_ids[id_map] for id_map in id_maps), own_ids]
    return replace(union, has_text_codes=any(part.has_text_codes for part in parts)), id_maps


def _merge_pair(
    first: ItemVocabulary, second: ItemVocabulary
) -> tuple[ItemVocabulary, Array, Array]:
    indexer = get_indexer(second, first)
    added = np.flatnonzero(indexer < 0)
    indexer[added] = len(first) + np.arange(len(added))
    labels = [*first.labels, *second.labels[added]]
    products = [*map(first.products.get, first.labels), *[None] * len(added)]
    for label, index in zip(second.labels, indexer.tolist(), strict=True):
        product, known = second.products.get(label), products[index]
        is_unnamed = known is None or (known.name is None and known.code == labels[index])
        if (
            product
            and is_unnamed
            and (index >= len(first) or str(product.code) == str(labels[index]))
        ):
            products[index], labels[index] = product, label
    complete = [product or Product(x, None) for product, x in zip(products, labels, strict=True)]
    new_labels = _make_labels(complete, labels)
    id_map, union = encode_items(new_labels)
    by_label = {x: product for x, product in zip(new_labels, products, strict=True) if product}
    renamings = [
        (part, dict(zip(part.labels, (new_labels[index] for index in indices), strict=True)))
        for part, indices in ((first, range(len(first))), (second, indexer))
    ]
    union = replace(union, columns=merge_columns([first, second]), products=by_label)
    return _merge_taxonomies(union, renamings, "concat"), id_map[: len(first)], id_map[indexer]


def _merge_taxonomies(
    target: ItemVocabulary, parts: Sequence[tuple[ItemVocabulary, Mapping[Item, Item]]], call: str
) -> ItemVocabulary:
    """Give `target` the groups of `parts`, each with the new label of each of its items."""
    merged: dict[Item, tuple[str | None, tuple[Item, ...]]] = {}
    for part, new_labels in parts if any(part.levels for part, _ in parts) else ():
        for old, label in new_labels.items():
            groups = tuple(dict.fromkeys(new_labels[group] for group in part.groups.get(old, ())))
            level, known = merged.setdefault(label, (part.levels.get(old), groups))
            if level != part.levels.get(old) or set(known) != set(groups):
                raise InputError(
                    f"{label!r} would be in the groups {format_values(known) or 'none'}, and also "
                    f"in {format_values(groups) or 'none'}. Call {call} first, and then "
                    "with_parents.",
                    code="conflicting_groups",
                    value=label,
                )
    return replace(
        target,
        levels={label: level for label, (level, _) in merged.items() if level is not None},
        groups={label: groups for label, (_, groups) in merged.items() if groups},
    )
