"""`Rules.recommend` and `Rules.score_recommendations`: their arguments, and their tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from .. import checks
from ..data.matching import get_indexer
from ..data.transactions import Transactions, TransactionsLike, to_dataset
from ..data.vocabulary import ItemVocabulary, check_item
from ..exceptions import Arguments, InputError, Message, Parameter, Suggestions, warn
from ..kernels.ragged import Ragged
from ..rules.holdout import hide_items, score_lists
from ..rules.recommendation import RecommendationIndex
from ..typing import Array, Items
from .alignment import AlignedTransactions

if TYPE_CHECKING:
    from .rules import Rules


class _Candidates(NamedTuple):
    """The items that may be recommended."""

    mask: Array | None = None
    """None allows every item."""
    may_be_omitted: bool = True
    """Whether they may include an item that a saved result does not name."""


def recommend_items(
    rules: Rules,
    baskets: TransactionsLike,
    n: int,
    by: str,
    candidates: Items | None,
    *,
    fill: bool,
) -> pd.DataFrame:
    """Implement `Rules.recommend`."""
    rules._check_column(by)
    n, vocabulary = checks.check_integer("n", n), rules._vocabulary
    if not isinstance(fill, bool | np.bool_):
        raise checks.make_value_error("fill", fill, "True or False")
    allowed = _Candidates() if candidates is None else _resolve_candidates(candidates, vocabulary)
    aligned, index = rules._align_transactions(baskets), _get_index(rules, by)
    lists = _find_lists(index, aligned, n, allowed.mask, fill=fill)
    if fill and allowed.may_be_omitted and not _is_fill_exact(rules, index, lists, n):
        named = 'candidates={item for side in rules["consequent"] for item in side}'
        raise _make_fill_error(
            t"{Arguments(fill=True)}",
            {"Fill with the named items": named, "Accept shorter lists": Arguments(fill=False)},
        )
    keys = aligned.transactions.keys.to_flat_index().repeat(lists.lengths)
    codes, entries = pd.factorize(lists.values)
    del aligned, lists
    columns = _describe_entries(rules, index, entries, by)
    return pd.DataFrame(
        {"basket": keys, **{name: column.take(codes) for name, column in columns.items()}},
        copy=False,
    )


def score_recommendations(
    rules: Rules, transactions: TransactionsLike, n: int, by: str, seed: int
) -> pd.DataFrame:
    """Implement `Rules.score_recommendations`."""
    rules._check_column(by)
    n, seed = checks.check_integer("n", n), checks.check_integer("seed", seed, 0)
    dataset, vocabulary = to_dataset(transactions), rules._vocabulary
    holdout = hide_items(dataset, np.random.default_rng(seed))
    if not len(holdout.weights):
        raise InputError(
            t"{Parameter('transactions')} has no basket with two or more items, so no item can be "
            t"hidden and predicted from the others.",
            code="no_test_baskets",
        )
    aligned = rules._align_transactions(Transactions(holdout.visible))
    hidden_items = get_indexer(dataset.vocabulary, vocabulary)[holdout.hidden_items]
    indexes = {"rules": _get_index(rules, by), "best_sellers": _get_index(rules[:0], by)}
    omitted_count = rules._fingerprint.other_item_count if rules._fingerprint else 0
    item_count, scores = int(np.count_nonzero(_get_item_counts(rules))) + omitted_count, {}
    for name, index in indexes.items():
        lists = _find_lists(index, aligned, n, ~vocabulary.group_mask, fill=True)
        if not _is_fill_exact(rules, index, lists, n):
            subject = t"Scoring with {Arguments(n=n)}"
            raise _make_fill_error(subject, {"Score shorter lists": Arguments(n=...)})
        items = Ragged(lists.offsets, index.entry_items[lists.values])
        scores[name] = score_lists(items, hidden_items, holdout.weights, item_count)
    return pd.DataFrame(list(scores.values()), list(scores))


def _resolve_candidates(candidates: Items, vocabulary: ItemVocabulary) -> _Candidates:
    """Look up `candidates`. A stock list may have new products, so unknown ones only warn."""
    try:
        items = list(map(check_item, checks.to_list(candidates)))
    except InputError as error:
        raise checks.make_value_error("candidates", error.value, "strings or integers") from None
    unnamed = [item for item in items if vocabulary.find_id(item) is None]
    collections = {*vocabulary.columns, *vocabulary.levels.values()}
    unknown = [item for item in unnamed if item not in collections]
    if unknown and not vocabulary.omitted_count:
        if len(unknown) == len(items):
            raise InputError(
                t"{Parameter('candidates')} has no item of the mined data: "
                t"{checks.format_values(unknown)}."
                t"{checks.suggest_names(unknown[0], vocabulary.id_by_label)}",
                code="unknown_item",
                value=unknown[0],
            )
        warn(f"The mined data lacks these candidates: {checks.format_values(unknown)}.")
    mask = vocabulary.get_mask([item for item in items if item is not None], errors="ignore")
    return _Candidates(mask, bool(unnamed))


def _get_index(rules: Rules, by: str) -> RecommendationIndex:
    """Return the index of `rules` for the measure `by`, which is built on first use."""
    if by not in rules._index_by_measure:
        order, item_count = rules._compute_sort_key(by).argsort(stable=True), len(rules._vocabulary)
        index = RecommendationIndex(rules._ruleset, order, item_count, _rank_best_sellers(rules))
        rules._index_by_measure[by] = index
    return rules._index_by_measure[by]


def _rank_best_sellers(rules: Rules) -> Array:
    """List the items that occur, but no group, by descending count and then by label."""
    counts = _get_item_counts(rules)
    return np.argsort(-counts, stable=True)[: np.count_nonzero(counts)]


def _get_item_counts(rules: Rules) -> Array:
    """Return the count of each named item. It is 0 for a group, and in files without counts."""
    counts = rules._fingerprint.item_counts if rules._fingerprint else 0
    return counts * ~rules._vocabulary.group_mask


def _find_lists(
    index: RecommendationIndex,
    aligned: AlignedTransactions,
    n: int,
    item_mask: Array | None,
    *,
    fill: bool,
) -> Ragged:
    columns = aligned.find_target_columns(index.all_items if fill else index.consequent_items)
    return index.find_entries(aligned.database, n, columns, item_mask, fill=fill)


def _is_fill_exact(rules: Rules, index: RecommendationIndex, lists: Ragged, n: int) -> bool:
    """Return whether no item that a saved result omits could belong in the filled `lists`.

    That holds if all lists are full, and their best-sellers are more frequent than any such item.
    """
    if rules._fingerprint is None:
        max_count = None
    elif (max_count := rules._fingerprint.get_max_omitted_count(rules._vocabulary)) == 0:
        return True
    known_count = 0 if max_count is None else np.count_nonzero(_get_item_counts(rules) > max_count)
    is_full = len(lists.values) == n * lists.row_count
    return is_full and bool((lists.values < len(index.entry_rules) + known_count).all())


def _make_fill_error(subject: Message, suggestions: Suggestions) -> InputError:
    return InputError(
        t"{subject} needs best-sellers that this result may lack: a saved or pickled result names "
        t"only the items of its rows.",
        code="unknown_best_sellers",
        suggestions={**suggestions, "Use rules that were not saved": "an.find_item_rules(baskets)"},
    )


def _describe_entries(
    rules: Rules, index: RecommendationIndex, entries: Array, by: str
) -> dict[str, pd.Index]:
    """Make the columns of `recommend`, except `basket`, with a row for each of `entries`."""
    vocabulary, is_rule = rules._vocabulary, entries < len(index.entry_rules)
    items = {"item": vocabulary.labels[index.entry_items[entries]]}
    if vocabulary.products:
        codes = [vocabulary.get_product(label).code for label in items["item"]]
        items["code"] = np.array(codes, object)
    best_rules = rules._take(index.entry_rules[entries[is_rule]])
    scores, antecedents = best_rules[by], best_rules["antecedent"]
    if not is_rule.all():
        rows = np.where(is_rule, is_rule.cumsum(), 0)
        scores = np.append(np.nan, scores)[rows]
        antecedents = np.append(np.fromiter([()], object), antecedents)[rows]
    return {
        **{
            name: pd.Index(each, object, copy=False).infer_objects() for name, each in items.items()
        },
        "score": pd.Index(scores, copy=False),
        "antecedent": pd.Index(antecedents, object, copy=False, tupleize_cols=False),
    }
