"""Subgroups by exhaustive listing, straight from their definition, and tables to compare on."""

from itertools import combinations

import numpy as np
import pandas as pd

import apriori_numba as an

TOLERANCE = 1e-9


def make_random_table(seed, row_count):
    """Make columns that are related, have missing cells, and include a duplicate for ties."""
    random = np.random.default_rng(seed)
    size = random.integers(0, 4, row_count)
    frame = pd.DataFrame(
        {
            "size": size,
            "height": (size + random.normal(size=row_count)).round(2),
            "color": random.choice(["blue", "green", "red"], row_count, p=[0.5, 0.3, 0.2]),
            "is_new": random.random(row_count) < 0.4,
        }
    )
    frame["copy"] = frame["is_new"].map({True: "yes", False: "no"})
    for name in ("height", "color")[: seed % 3]:
        frame[name] = frame[name].mask(random.random(row_count) < 0.15)
    return frame


def make_random_target(frame, kind, seed):
    random = np.random.default_rng(seed)
    signal = random.normal(size=4) @ [
        (frame["size"] >= 2) & (frame["color"] == "blue"),
        frame["height"].between(0.5, 2.5) & frame["is_new"],
        (frame["size"] == 1) & (frame["color"] != "red") & ~frame["is_new"],
        frame["height"] > 2,
    ]
    values = 3 * signal + random.normal(size=len(frame))
    return {
        "boolean": (values > np.quantile(values, 0.7)).astype(float),
        "integer": values.round(),
        "real": values,
        "heavy-tailed": np.exp(values / 2),
    }[kind]


def list_conditions(frame, bins):
    """Map each condition, as (column, operator, operand), to the mask of its rows."""
    masks = {}
    for name, cells in frame.items():
        values = sorted(cells.dropna().unique())
        if cells.dtype.kind not in "if":
            masks |= {(name, "=", value): (cells == value).to_numpy() for value in values}
            continue
        edges = values[1:]
        if len(values) > bins:
            items = an.Transactions.from_table(frame[[name]], bins=bins).items
            edges = sorted(float(item.rpartition("<")[2]) for item in items if "<" in item)
        for edge in edges:
            masks[name, ">=", f"{edge:g}"] = (cells >= edge).to_numpy()
            masks[name, "<", f"{edge:g}"] = (cells < edge).to_numpy()
    return masks


def format_conjunction(conjunction):
    operands = {(name, operator): operand for name, operator, operand in conjunction}
    labels = set()
    for name, operator, operand in conjunction:
        is_interval = (name, ">=") in operands and (name, "<") in operands
        interval = is_interval and f"{operands[name, '>=']}<={name}<{operands[name, '<']}"
        labels.add(interval or f"{name}{operator}{operand}")
    return tuple(sorted(labels))


def compute_score(mask, target, weights):
    """Compute the root of Kish's sample size times the weighted correlation."""
    if not weights[mask].any() or not weights[~mask].any():
        return 0.0
    x, y = (each - each @ weights / weights.sum() for each in (mask, target))
    correlation = (x * y) @ weights / np.sqrt((x * x) @ weights * ((y * y) @ weights))
    return correlation * weights.sum() / np.sqrt(weights @ weights)


def find_subgroups(
    frame, target, k, *, direction, max_length, min_count, bins, max_overlap, sample_weight
):
    """Return the conditions, length, count, mean and score of each subgroup."""
    has_target = ~np.isnan(target)
    weights = np.ones(len(frame)) if sample_weight is None else sample_weight
    frame, target, weights = frame[has_target], target[has_target], weights[has_target]
    masks, scores, eligible = list_conditions(frame, bins), {}, []
    orient = {"high": np.positive, "low": np.negative, "both": np.abs}[direction]
    for length in range(1, max_length + 1):
        for conjunction in combinations(masks, length):
            mask = np.logical_and.reduce([masks[each] for each in conjunction])
            if mask.sum() < min_count:
                continue
            score = scores[conjunction] = orient(compute_score(mask, target, weights))
            subsets = (x for size in range(1, length) for x in combinations(conjunction, size))
            if score >= 3 - TOLERANCE and all(score > 1.1 * scores[x] + TOLERANCE for x in subsets):
                eligible.append(
                    (conjunction, mask, np.average(target[mask], weights=weights[mask]))
                )

    overall_mean, taken = np.average(target, weights=weights), []
    for conjunction, mask, mean in sorted(eligible, key=lambda row: -round(scores[row[0]], 8)):
        if all(
            (mask & other).sum() / min(mask.sum(), other.sum()) <= max_overlap
            or not 0 < (mean - overall_mean) / (other_mean - overall_mean) < 1.5 - TOLERANCE
            for _, other, other_mean in taken
        ):
            taken.append((conjunction, mask, mean))
    rows = [(format_conjunction(x), len(x), m.sum(), mean, scores[x]) for x, m, mean in taken[:k]]
    return pd.DataFrame(rows, columns=["conditions", "length", "count", "mean", "score"])
