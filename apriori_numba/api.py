"""The public searches, which validate their arguments and then start the search."""

from bisect import bisect_left
from collections.abc import Callable
from numbers import Integral

from . import checks, memory, methods
from .data.dask import DaskTransactions
from .data.database import Database
from .data.transactions import Transactions, TransactionsLike, get_provenance, to_dataset
from .data.vocabulary import ItemVocabulary
from .exceptions import Arguments, InputError, Message, Parameter, TooManyResults
from .kernels.threads import limit_threads
from .lattice.ancestors import AncestorTable
from .mining.constraints import find_itemsets
from .mining.limits import LimitExceededError
from .mining.options import MiningOptions
from .mining.result_cache import cache_result, get_cached_result
from .mining.search import Method
from .mining.top_k import find_top_itemsets
from .results.itemsets import Itemsets
from .results.metadata import ResultMetadata, attach_metadata, describe_mining, describe_ranking
from .results.rules import Rules
from .rules.item_rules import ITEM_RULE_SCORES, ItemRuleOptions, search_item_rules
from .rules.top_k import RankingOptions, find_top_rules
from .typing import Items
from .views.progress import Progress
from .views.text import format_count

_METHODS = frozendict({name.lower(): getattr(methods, name) for name in methods.__all__})
_RULE_SCORES = ("leverage", "fisher_p", "lift", "confidence")
_UNBOUNDED_SCORES = ("lift", "confidence")
"""A rule that occurs once can have the best of these, so they need a threshold."""
_THRESHOLDS = t"{Parameter('min_count')} or {Parameter('min_support')}"


def mine(
    data: TransactionsLike | DaskTransactions,
    *,
    min_support: float | None = None,
    min_count: int | None = None,
    top_k: int | None = None,
    min_length: int = 1,
    max_length: int | None = None,
    containing: Items | None = None,
    kind: str = "all",
    method: str | Method = "lookahead",
    merge_duplicates: bool = True,
    cache: bool = True,
    threads: int | None = None,
    max_results: int = checks.MAX_RESULTS,
    progress: bool | None = None,
) -> Itemsets:
    """Find the frequent itemsets.

    Parameters
    ----------
    data : Transactions, list of baskets, matrix or DataFrame
        A matrix or DataFrame has booleans, or 0 and 1. The result of `an.from_dask` works too.
    min_support : float, optional
        The minimum share of the baskets, inclusive. Pass exactly one of `min_support`,
        `min_count` and `top_k`.
    min_count : int, optional
        The minimum number of baskets, inclusive.
    top_k : int, optional
        Find this many of the most frequent itemsets. Ties go to the shorter itemset, and then to
        the first by label.
    min_length, max_length : int, optional
        Bounds on the number of items in an itemset.
    containing : item or list of items, optional
        Items that every itemset must contain.
    kind : {"all", "closed", "maximal", "generators"}, default "all"
        A closed itemset has no superset of the same count, a maximal one no frequent superset,
        and a generator no subset of the same count. The lengths and `containing` only select
        among those.
    method : str or object of `an.methods`, default "lookahead"
        All methods find the same itemsets.
    merge_duplicates : bool, default True
        Count equal baskets once, where that is faster.
    cache : bool, default True
        Let `Transactions` keep the default method's last result, up to 128 MB, so that a higher
        threshold is answered without counting.
    threads : int, optional
        Use at most this many. By default, as many as Numba is set to use.
    max_results : int, default 20,000,000
        Raise `TooManyResults` if there are more itemsets to return.
    progress : bool, optional
        Whether to show a progress bar. By default, one appears in a terminal or notebook after a
        second.

    Returns
    -------
    Itemsets
        Shortest first.

    Examples
    --------
    >>> mine([["tea", "jam"], ["tea"], ["fig"]], min_count=1, min_length=2)
    Itemsets: 1 from 3 baskets
    itemset     length  count  support
    {jam, tea}       2      1   0.3333
    """
    if [min_support, min_count, top_k].count(None) != 2:
        raise InputError(
            t"Pass exactly one of {Parameter('min_support')}, {Parameter('min_count')} and "
            t"{Parameter('top_k')}.",
            code="threshold_required",
        )
    checks.check_choice("kind", kind, checks.KINDS)
    if top_k is not None and kind == "maximal":
        raise InputError(
            t"{Parameter('top_k')} cannot be used with {Arguments(kind=kind)}, since the threshold "
            t"decides which itemsets are maximal. Pass {Parameter('min_support')} or "
            t"{Parameter('min_count')}, and take the top of the result.",
            code="conflicting_options",
        )
    min_length = checks.check_integer("min_length", min_length)
    length_limit = checks.check_length_limit("max_length", max_length)
    if min_length > length_limit:
        raise InputError(
            t"{Arguments(min_length=min_length)} is above {Arguments(max_length=max_length)}.",
            code="conflicting_options",
        )
    strategy = _get_method(method)
    threshold = "top_k" if top_k else "min_count" if min_support is None else "min_support"

    def search(bar: Progress) -> Itemsets:  # A function, so that an error frees its variables.
        database, vocabulary = _get_database(data)
        options = MiningOptions(
            1 if top_k is not None else _get_min_count(min_support, min_count, database),
            min_length,
            length_limit,
            checks.check_integer("max_results", max_results),
            bool(merge_duplicates),
            AncestorTable.from_rows(vocabulary.ancestor_ids),
            kind,
            () if containing is None else _get_required_ids(vocabulary, containing),
            None if top_k is None else checks.check_integer("top_k", top_k),
        )
        _check_method_support(strategy, options, database)
        is_cached = cache and options.is_unconstrained and isinstance(data, Transactions)
        is_cached = is_cached and strategy == methods.Lookahead()
        if not (found := get_cached_result(data, options) if is_cached else None):
            find = find_itemsets if top_k is None else find_top_itemsets
            try:
                found = find(database, options, strategy, bar)
            except LimitExceededError as error:
                raise _make_limit_error(error, options, database, threshold) from None
            if is_cached:
                cache_result(data, options, found[0])
        itemsets, stats = found
        result = Itemsets(
            itemsets, vocabulary, database.transaction_count, stats.to_rows(), database
        )
        step = describe_mining(options, [vocabulary.labels[item] for item in options.containing])
        metadata = ResultMetadata(steps=(step,), provenance=get_provenance(data))
        return attach_metadata(result, metadata)

    suggestion = (
        t"{'Lower' if top_k else 'Raise'} {Parameter(threshold)}, lower {Parameter('max_length')}, "
        t"or mine fewer baskets or items."
    )
    return _run_search(search, threads, Progress(progress, "itemsets"), suggestion)


def best_rules(
    data: TransactionsLike | DaskTransactions,
    k: int = 1000,
    *,
    by: str = "leverage",
    max_length: int | None = 4,
    consequent_in: Items | None = None,
    antecedent_in: Items | None = None,
    min_count: int | None = None,
    min_support: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Rules:
    """Find exactly the best rules, with no threshold to guess.

    A rule has one item as its consequent, a lift above 1, and a better score than every rule with
    the same consequent and a subset of its antecedent. Both directions of a pair are listed.

    Parameters
    ----------
    data : Transactions, list of baskets, matrix or DataFrame
        Whatever `mine` takes.
    k : int, default 1000
        The number of rules. There are fewer only if no more exist.
    by : {"leverage", "fisher_p", "lift", "confidence"}, default "leverage"
        The score. The last two require `min_count` or `min_support`.
    max_length : int or None, default 4
        The maximum number of items in a rule.
    consequent_in, antecedent_in : item or list of items, optional
        The only items allowed on that side. A table's column name stands for all its items.
    min_count : int, optional
        The minimum number of baskets that contain a rule.
    min_support : float, optional
        The same as a share of the baskets. Pass at most one of the two.
    threads : int, optional
        As in `mine`.
    progress : bool, optional
        As in `mine`.

    Returns
    -------
    Rules
        Best first. Ties go to the higher count, then the shorter rule, then the higher
        confidence, and then by label.

    Examples
    --------
    >>> best_rules([["tea", "jam"], ["tea", "jam"], ["tea"], ["fig"]], k=1)
    Rules: 1 from 4 baskets
    antecedent  consequent  length  count  support  confidence   lift
    {jam}       {tea}            2      2      0.5           1  1.333
    """
    k = checks.check_integer("k", k)
    checks.check_choice("by", by, _RULE_SCORES)
    if (length_limit := checks.check_length_limit("max_length", max_length)) < 2:
        raise checks.make_value_error("max_length", max_length, "at least 2 for a rule")
    has_threshold = _has_threshold(min_support, min_count)
    if by in _UNBOUNDED_SCORES and not has_threshold:
        raise InputError(t"{Arguments(by=by)} requires {_THRESHOLDS}.", code="threshold_required")

    def search(bar: Progress) -> Rules:  # A function, so that an error frees its variables.
        database, vocabulary = _get_database(data)
        options = RankingOptions(
            k,
            by,
            _get_min_count(min_support, min_count, database) if has_threshold else 1,
            length_limit,
            None if antecedent_in is None else vocabulary.get_mask(antecedent_in),
            None if consequent_in is None else vocabulary.get_mask(consequent_in),
            AncestorTable.from_rows(vocabulary.ancestor_ids),
        )
        rules = Rules(find_top_rules(database, options, bar), vocabulary, database=database)
        conditions = {
            "max_length": max_length,
            "min_count": min_count,
            "min_support": min_support,
            "antecedent_in": antecedent_in,
            "consequent_in": consequent_in,
        }
        step = describe_ranking(k, by, conditions)
        metadata = ResultMetadata(steps=(step,), is_ordered=True, provenance=get_provenance(data))
        return attach_metadata(rules, metadata)

    suggestion = t"Lower {Parameter('k')} or {Parameter('max_length')}, or raise {_THRESHOLDS}."
    return _run_search(search, threads, Progress(progress, "rules"), suggestion)


def find_item_rules(
    data: TransactionsLike | DaskTransactions,
    k: int = 20,
    *,
    by: str = "confidence_lower_bound",
    min_count: int | None = None,
    min_support: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Rules:
    """Find, for every item x, its `k` best rules x => y: the rules to recommend from.

    Every pair that occurs is a candidate, whatever its lift, except an item with its own group.

    Parameters
    ----------
    data : Transactions, list of baskets, matrix or DataFrame
        Whatever `mine` takes.
    k : int, default 20
        The number of rules for each item. An item has fewer only if no more exist.
    by : str, default "confidence_lower_bound"
        The score: also "confidence", "leverage", "fisher_p", "cosine", "jaccard" or "lift". The
        rarest consequents have the highest lift, so with "lift" also pass `min_count`.
    min_count : int, optional
        The minimum number of baskets that contain a rule.
    min_support : float, optional
        The same as a share of the baskets. Pass at most one of the two.
    threads : int, optional
        As in `mine`.
    progress : bool, optional
        As in `mine`.

    Returns
    -------
    Rules
        Sorted by antecedent, and then best first. Ties go to the more frequent consequent, and
        then by label.

    Examples
    --------
    >>> find_item_rules([["tea", "jam"], ["tea", "jam"], ["tea", "fig"]], k=1)
    Rules: 3 from 3 baskets
    antecedent  consequent  length  count  support  confidence  lift
    {fig}       {tea}            2      1   0.3333           1     1
    {jam}       {tea}            2      2   0.6667           1     1
    {tea}       {jam}            2      2   0.6667      0.6667     1
    """
    k = checks.check_integer("k", k)
    checks.check_choice("by", by, ITEM_RULE_SCORES)
    has_threshold = _has_threshold(min_support, min_count)

    def search(bar: Progress) -> Rules:  # A function, so that an error frees its variables.
        database, vocabulary = _get_database(data)
        options = ItemRuleOptions(
            k,
            by,
            _get_min_count(min_support, min_count, database) if has_threshold else 1,
            AncestorTable.from_rows(vocabulary.ancestor_ids),
        )
        rules = Rules(search_item_rules(database, options, bar), vocabulary, database=database)
        step = (
            f"For each item, a search found the best {format_count(k, 'rules')} by {by} that have "
            "it alone on the left and one item on the right, in "
            f"{format_count(options.min_count, 'baskets')} or more."
        )
        metadata = ResultMetadata(steps=(step,), is_ordered=True, provenance=get_provenance(data))
        return attach_metadata(rules, metadata)

    return _run_search(
        search,
        threads,
        Progress(progress, "rules"),
        t"Lower {Parameter('k')}, or raise {_THRESHOLDS}.",
    )


def _has_threshold(min_support: float | None, min_count: int | None) -> bool:
    """Return whether one of the two was passed. Both are an error."""
    if min_count is not None and min_support is not None:
        raise InputError(t"Pass {_THRESHOLDS}, not both.", code="conflicting_options")
    return (min_count, min_support) != (None, None)


def _run_search[Result](
    search: Callable[[Progress], Result], threads: int | None, bar: Progress, suggestion: Message
) -> Result:
    """Call `search` on at most `threads`. `suggestion` is shown if memory runs out."""
    thread_count = None if threads is None else checks.check_integer("threads", threads)
    with limit_threads(thread_count), bar, memory.guard_memory(suggestion):
        return search(bar)


def _get_database(data: TransactionsLike | DaskTransactions) -> tuple[Database, ItemVocabulary]:
    """Encode `data`, unless that has been done."""
    source = data if isinstance(data, DaskTransactions) else to_dataset(data)
    return source.database, source.vocabulary


def _get_min_count(min_support: float | None, min_count: int | None, database: Database) -> int:
    """Validate a threshold, and return it as a count."""
    if min_count is not None:
        return checks.check_integer("min_count", min_count)
    if isinstance(min_support, Integral) and min_support == 1:
        raise InputError(
            t"{Arguments(min_support=1)} is ambiguous.",
            code="ambiguous_threshold",
            value=min_support,
            suggestions={
                "Every basket": Arguments(min_support=1.0),
                "1% of the baskets": Arguments(min_support=0.01),
                "One basket": Arguments(min_count=1),
            },
        )
    hint = t" For a number of baskets, use {Parameter('min_count')}."
    support = checks.check_fraction("min_support", min_support, hint)
    return convert_support_to_count(support, database.transaction_count)


def convert_support_to_count(support: float, total: int) -> int:
    """Return the smallest count, from 1, whose floating-point share of `total` reaches `support`.

    >>> convert_support_to_count(0.07, 100)  # 0.07 * 100 is a little above 7.
    7
    """
    return 1 + bisect_left(range(total), support, key=lambda below: float(below + 1) / float(total))


def _get_required_ids(vocabulary: ItemVocabulary, items: Items) -> tuple[int, ...]:
    item_ids = vocabulary.get_ids(items).tolist()
    for item in (labels := vocabulary.labels[item_ids].tolist()):
        if groups := [group for group in vocabulary.groups.get(item, ()) if group in labels]:
            raise InputError(
                t"No itemset contains {item!r} with its own group {groups[0]!r}. Name one of them "
                t"in {Parameter('containing')}.",
                code="related_items",
                value=item,
            )
    return tuple(item_ids)


def _get_method(method: str | Method) -> Method:
    if isinstance(method, str) or type(method) not in _METHODS.values():
        checks.check_choice("method", method, _METHODS)
        return _METHODS[str(method)]()
    return method


def _check_method_support(method: Method, options: MiningOptions, database: Database) -> None:
    """Raise `InputError` if `method` cannot serve `options` on `database`."""

    def is_able(each: Method | type[Method]) -> bool:
        fits_options = options.is_unconstrained or each.supports_constraints
        return fits_options and (database.is_local or each.supports_dask)

    if is_able(method):
        return
    cause = t"needs local data"
    if options.ancestors and not method.supports_constraints:
        cause = t"cannot keep items apart from their groups"
    elif not (options.is_unconstrained or method.supports_constraints):
        cause = t"takes no {Parameter('kind')}, {Parameter('top_k')} or {Parameter('containing')}"
    name = type(method).__name__.lower()
    raise InputError(
        t"{Arguments(method=name)} {cause}.",
        code="unsupported_method",
        value=name,
        suggestions={
            f"Use {other}": Arguments(method=other)
            for other, each in _METHODS.items()
            if is_able(each)
        },
    )


def _make_limit_error(
    error: LimitExceededError, options: MiningOptions, database: Database, threshold: str
) -> TooManyResults:
    """Describe an exceeded limit. `threshold` is the parameter that the user set it with."""
    counts, suggestions = database.item_counts, dict[str, Arguments | str]()
    max_count = (
        counts[list(options.containing)].min() if options.containing else counts.max(initial=0)
    )
    if options.top_k:
        context = t"With {Arguments(top_k=options.top_k)}"
        suggestions["Ask for fewer"] = Arguments(top_k=min(options.top_k - 1, error.limit))
    else:
        support = options.min_count / database.transaction_count
        context = t"At a count of {options.min_count:,} (support {support:.3g})"
        if options.min_count < max_count:
            suggestions["Raise the threshold"] = Arguments({threshold: ...})
    if error.is_of_method:
        suggestions["Use the default method"] = Arguments(method="lookahead")
    if error.max_length and error.max_length >= options.min_length:
        suggestions["Keep the lengths that fit"] = Arguments(max_length=error.max_length)
    if options.kind == "all" and not (options.top_k or error.is_of_method):
        suggestions["Try the closed itemsets, which may be fewer"] = Arguments(kind="closed")
    limit = t"{error.limit:,}"
    if error.is_adjustable:
        limit = t"{Arguments(max_results=error.limit)}"
        suggestions["Raise the limit, if memory allows"] = Arguments(max_results=...)
    subject = "this method's candidates" if error.is_of_method else "the itemsets"
    size = min(error.min_size, 10**15)
    return TooManyResults(
        t"{context}, {subject} exceed {limit}{f': there are at least {size:,}' if size else ''}.",
        code="too_many_results",
        parameter="max_results" if error.is_adjustable else "method",
        value=size or None,
        limit=error.limit,
        suggestions=suggestions,
    )
