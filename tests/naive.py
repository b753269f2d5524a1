"""The oracle: brute-force results from the definitions, and random input data."""

import random
from collections import Counter
from itertools import combinations


def parse_baskets(text):
    """Turn `"ab*2 c"` into the baskets ab, ab and c."""
    words = (word.partition("*") for word in text.split())
    return [list(items) for items, _, repeats in words for _ in range(int(repeats or 1))]


def make_random_baskets(seed, size, *, dense=None):
    """Make baskets with skewed items, repeated baskets, and items that imply others."""
    rng = random.Random(seed)
    dense = seed % 2 if dense is None else dense
    item_count = rng.randint(3, 9) if dense else rng.randint(20, 90)
    probabilities = [
        rng.choice([0.2, 0.5, 0.9, 1]) if dense else 0.6 / (1 + i) for i in range(item_count)
    ]
    implied = {rng.randrange(item_count): rng.randrange(item_count) for _ in range(3)}
    baskets = []
    while len(baskets) < size:
        basket = [
            item for item, probability in enumerate(probabilities) if rng.random() < probability
        ][:9]
        baskets += [basket + [implied[i] for i in basket if i in implied]] * rng.choice([1, 1, 3])
    return baskets[:size]


def make_random_weights(seed, size):
    rng = random.Random(seed)
    return [rng.choice([0, 1, 1, 2, 7, 100]) for _ in range(size)]


def iter_subsets(items, min_length=1):
    return (s for size in range(min_length, len(items) + 1) for s in combinations(items, size))


def count_supports(baskets, weights=None):
    """Count every itemset that occurs, the empty one too."""
    distinct, counts = Counter(), Counter()
    for basket, weight in zip(baskets, weights or [1] * len(baskets), strict=True):
        distinct[tuple(sorted(set(basket)))] += weight
    for basket, weight in distinct.items():
        counts.update(dict.fromkeys(iter_subsets(basket, 0), weight))
    return counts


def find_itemsets(baskets, min_count, weights=None, min_length=1, max_length=99):
    counts = count_supports(baskets, weights)
    return {
        itemset: count
        for itemset, count in counts.items()
        if count >= min_count and min_length <= len(itemset) <= max_length
    }


def find_rules(itemsets, counts, min_confidence=0.0, max_consequent=99):
    """Map each rule of `itemsets` to its count, confidence and lift."""
    rules = {}
    for itemset, count in itemsets.items():
        for consequent in iter_subsets(itemset):
            antecedent = tuple(item for item in itemset if item not in consequent)
            a, b = counts[antecedent], counts[consequent]
            if antecedent and len(consequent) <= max_consequent and count / a >= min_confidence:
                rules[antecedent, consequent] = count, count / a, count * counts[()] / (a * b)
    return rules


def to_dict(result):
    """Convert `result` to the oracle's form, and assert that no row is repeated."""
    frame = result.to_pandas()
    if "itemset" in frame:
        rows = dict(zip(frame["itemset"], frame["count"], strict=True))
    else:
        keys = zip(frame["antecedent"], frame["consequent"], strict=True)
        values = zip(frame["count"], frame["confidence"], frame["lift"], strict=True)
        rows = dict(zip(keys, values, strict=True))
    assert len(rows) == len(result)
    return rows


def to_letter_dict(result):
    """Write a result on letters as `{"ab": count}` or `{"a>b": confidence}`."""
    return {
        ">".join(map("".join, key)) if isinstance(value, tuple) else "".join(key): (
            value[1] if isinstance(value, tuple) else value
        )
        for key, value in to_dict(result).items()
    }


def list_baskets(transactions):
    """List the items of each basket."""
    onehot = transactions.to_onehot()
    return [list(onehot.columns[row]) for row in onehot.to_numpy()]


def find_itemsets_of_kind(kind, counts, min_count):
    """List the frequent itemsets of one kind."""
    frequent = {itemset: count for itemset, count in counts.items() if count >= min_count}
    excluded = {()}
    for itemset, count in frequent.items():
        for subset in combinations(itemset, len(itemset) - 1) if itemset else ():
            if kind == "maximal" or (kind == "closed" and counts[subset] == count):
                excluded.add(subset)
            if kind == "generators" and counts[subset] == count:
                excluded.add(itemset)
    return {itemset: count for itemset, count in frequent.items() if itemset not in excluded}


def filter_non_redundant(rules):
    return {
        (antecedent, consequent): values
        for (antecedent, consequent), values in rules.items()
        if not any(
            subset != antecedent and rules.get((subset, consequent), (0, -1))[1] >= values[1]
            for subset in iter_subsets(antecedent)
        )
    }
