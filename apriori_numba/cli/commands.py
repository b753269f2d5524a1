"""The commands, which turn options into calls of the library."""

from collections.abc import Iterable

import click

import apriori_numba as an

from .. import checks
from . import inputs, messages, output
from .inputs import select_arguments
from .messages import format_flags, print_note, report_problems, translate_errors
from .options import (
    BEST,
    COMPARE,
    EXPERIMENT,
    EXPERIMENT_OUTPUT,
    FILTER,
    IMAGE_SUFFIXES,
    MINE,
    OUTPUT,
    PREPARE,
    READ,
    RULES,
    SELECT,
    SIDES,
    FileCommand,
    Options,
    to_flag,
)
from .subgroups import SUBGROUPS_COMMAND
lazy from ..results.base import ResultTable
lazy from ..results.metadata import ADJUSTED_COLUMNS, UTILITY_COLUMNS

_EXAMPLE_DEFAULTS = {"min_support": 0.2, "min_confidence": 0.9}
_THRESHOLDS = {"min_support", "min_count", "top_k"}
_SEARCHES = {"best", "per_item"}
"""The options that find rules without mining itemsets first."""
_DEFAULT_BEST_COUNT, _DEFAULT_SCORE, _DEFAULT_ITEM_SCORE = (
    1000,
    "leverage",
    "confidence_lower_bound",
)
_ITEM_PARAMETERS = ("min_count", "min_support", "threads")
_BEST_PARAMETERS = (
    "min_count",
    "min_support",
    "max_length",
    "antecedent_in",
    "consequent_in",
    "threads",
)
_BEST_FILTERS = {
    "min_confidence": "min_confidence",
    "min_lift": "min_lift",
    "min_length": "min_length",
    "max_consequent": "max_consequent_length",
    "containing": "has",
}
"""The options that select among the best rules, each with its condition of `filter`."""
_PREREQUISITES = {"correction": "significant", "held_out": "evaluate", "across": "parents"}


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(an.__version__, prog_name="apriori-numba")
def app() -> None:
    """Find frequent itemsets and association rules.

    \b
    apriori-numba rules --example iris
    apriori-numba rules baskets.csv
    apriori-numba itemsets baskets.csv --min-support 0.01
    apriori-numba rules orders.csv --by order --item product --min-count 50 -o report.html
    apriori-numba subgroups people.csv --target income
    apriori-numba experiment -o scaling.png
    """


@report_problems()
def list_itemsets(options: Options) -> None:
    """List the frequent itemsets."""
    data = _load_input(options, ["min_support"])
    itemsets = _mine_itemsets(data, options)
    itemsets = _apply_filters(
        itemsets.valued(data) if "value" in options else itemsets, data, options
    )
    with translate_errors(by="sort_by"):
        output.write_result(itemsets, options, data if "compare" in options else None)


@report_problems()
def list_rules(options: Options) -> None:
    """List the association rules: the best ones, or all that reach a threshold."""
    if not options.keys() & {*_THRESHOLDS, *_SEARCHES, "example"}:
        options["best"] = _DEFAULT_BEST_COUNT
    _check_rule_options(options)
    data, is_search = _load_input(options, _EXAMPLE_DEFAULTS), options.keys() & _SEARCHES
    by = options.get("sort_by", _get_default_score(options))
    rules = _find_best_rules(data, options, by) if is_search else _mine_rules(data, options)
    evaluation_data = data
    if "evaluate" in options:
        evaluation_data = inputs.load_transactions(options | {"file": [options["evaluate"]]}, data)
        rules = rules.evaluate(evaluation_data)
    if options.keys() & {"adjust", "adjust_by"}:
        columns = inputs.resolve_adjustment_columns(evaluation_data, options)
        with translate_errors(by="adjust_by"):
            rules = rules.adjust_lift(evaluation_data, columns)
    rules = rules.valued(evaluation_data) if "value" in options else rules
    rules = _apply_tests(_apply_filters(rules, data, options), options)
    grouped_data = evaluation_data if "compare" in options else None
    with translate_errors(by="sort_by"):
        if options.keys() & {"best", "shortlist"}:
            output.write_ranked_rules(rules, options, by, grouped_data)
        elif "per_item" in options:
            output.write_item_rules(rules, options, by, grouped_data)
        else:
            output.write_result(rules, options, grouped_data)


@report_problems()
def run_experiment(options: Options) -> None:
    """Time the methods on copies of Iris, or of FILE."""
    if "file" not in options:
        options["example"] = "iris"
    inputs.check_source(options)
    output.check_output(options, (*checks.TABLE_SUFFIXES, *IMAGE_SUFFIXES))
    data = inputs.read_transactions(options)
    arguments = {name: options[name] for name in EXPERIMENT if name in options}
    methods = arguments.pop("method", None)
    with translate_errors(methods="method"):
        result = an.scaling_experiment(data=data, methods=methods, **arguments)
    output.write_experiment(result, options)


@app.command("compile")
@report_problems()
def compile_kernels() -> None:
    """Compile the kernels that are missing for this processor.

    Otherwise each is compiled when a command first needs it.
    """
    kernel_count = an.compile_kernels()
    click.echo(f"Compiled {kernel_count:,} kernel{'s' * (kernel_count != 1)}.")


app.add_command(
    FileCommand(
        "itemsets",
        list_itemsets,
        {"Reading": READ | PREPARE, "Mining": MINE | FILTER, "Output": COMPARE | OUTPUT},
    )
)
app.add_command(
    FileCommand(
        "rules",
        list_rules,
        {
            "Reading": READ | PREPARE,
            "Mining": BEST | MINE,
            "Rules": RULES | FILTER | SIDES | SELECT,
            "Output": OUTPUT,
        },
    )
)
app.add_command(SUBGROUPS_COMMAND)
app.add_command(
    FileCommand(
        "experiment",
        run_experiment,
        {"Experiment": EXPERIMENT, "Output": EXPERIMENT_OUTPUT, "Reading": READ},
    )
)


def _load_input(options: Options, example_defaults: Iterable[str]) -> an.Transactions:
    """Validate `options`, add the named `example_defaults` for --example, and read the data."""
    inputs.check_source(options)
    output.check_output(options, checks.SUFFIXES)
    if "example" in options and (unused := options.keys() & {"evaluate", "compare", "adjust_by"}):
        raise an.InputError(f"{to_flag(min(unused))} is for a FILE, not for --example.")
    thresholds, is_search = options.keys() & _THRESHOLDS, options.keys() & _SEARCHES
    if "example" in options and not is_search:
        unset_names = [
            name
            for name in example_defaults
            if name not in options and not (thresholds and name == "min_support")
        ]
        options |= {name: _EXAMPLE_DEFAULTS[name] for name in unset_names}
        print_note(f"Iris, with {format_flags(options, [*sorted(thresholds), *unset_names])}")
    elif len(thresholds) != 1 and not is_search:
        raise an.InputError("Give one of --min-support, --min-count and --top-k.")
    return inputs.load_transactions(options)


def _check_rule_options(options: Options) -> None:
    """Reject combinations in which an option would have no effect."""
    for name, prerequisite in _PREREQUISITES.items():
        if name in options and prerequisite not in options:
            raise an.InputError(f"{to_flag(name)} needs {to_flag(prerequisite)}.")
    if not options.keys() & _SEARCHES:
        return
    unused = (options.keys() & {"best", *MINE, *RULES}) - {*_ITEM_PARAMETERS, *_BEST_FILTERS}
    if "per_item" in options and unused:
        raise an.InputError(f"{to_flag(min(unused))} cannot be used with --per-item.")
    if unsupported := (options.keys() & {*MINE, *RULES}) - {*_BEST_PARAMETERS, *_BEST_FILTERS}:
        raise an.InputError(
            f"{to_flag(min(unsupported))} does not apply to the search for the best rules. Omit "
            "it, or give one of --min-support, --min-count and --top-k, without --best."
        )
    checks.check_fraction("min_confidence", options.get("min_confidence", 0))
    for name in ("min_length", "max_consequent"):
        checks.check_length_limit(name, options.get(name))


def _mine_itemsets(data: an.Transactions, options: Options) -> an.Itemsets:
    if not len(itemsets := an.mine(data, **select_arguments(data, options, MINE))):
        messages.explain_no_itemsets(data, options)
    return itemsets


def _mine_rules(data: an.Transactions, options: Options) -> an.Rules:
    itemsets = _mine_itemsets(data, options)
    rules = itemsets.rules(**select_arguments(data, options, [*RULES, "max_results"]))
    if len(itemsets) and not len(rules):
        messages.explain_no_rules(itemsets, options)
    return rules


def _get_default_score(options: Options) -> str:
    return _DEFAULT_ITEM_SCORE if "per_item" in options else _DEFAULT_SCORE


def _find_best_rules(data: an.Transactions, options: Options, by: str) -> an.Rules:
    """Run the search of `best` or `per_item`. A column that is assigned later cannot guide it."""
    by = "fisher_p" if by == "log_fisher_p" else by
    by = _get_default_score(options) if by in (*UTILITY_COLUMNS, *ADJUSTED_COLUMNS) else by
    if "per_item" in options:
        arguments = select_arguments(data, options, _ITEM_PARAMETERS)
        with translate_errors(k="per_item", by="sort_by"):
            rules = an.find_item_rules(data, options["per_item"], by=by, **arguments)
        if not len(rules):
            print_note("No two items are together in enough baskets for a rule.")
    else:
        arguments = select_arguments(data, options, _BEST_PARAMETERS)
        with translate_errors(k="best", by="sort_by"):
            rules = an.best_rules(data, options["best"], by=by, **arguments)
        if not len(rules):
            messages.explain_no_best_rules(options)
    if not (filters := select_arguments(data, options, _BEST_FILTERS)):
        return rules
    selection = rules.filter(**{_BEST_FILTERS[name]: value for name, value in filters.items()})
    print_note(
        f"Of the best {len(rules):,} rules, {format_flags(filters)} keeps {len(selection):,}."
    )
    return selection


def _apply_filters[T: ResultTable](result: T, data: an.Transactions, options: Options) -> T:
    conditions = select_arguments(data, options, ["lacks", *SIDES])
    for prefix, choose_stricter in (("min", max), ("max", min)):
        for column, bound in options.get(prefix, ()):
            name = f"{prefix}_{column}"
            conditions[name] = choose_stricter(bound, conditions.get(name, bound))
    if "across" in options:
        conditions["across"] = inputs.resolve_across(data, options)
    if not conditions:
        return result
    selection = result.filter(**conditions)
    messages.explain_empty_selection(result, selection, options, [*FILTER, *SIDES, "across"])
    return selection


def _apply_tests(rules: an.Rules, options: Options) -> an.Rules:
    """Keep the significant rules and then the non-redundant ones, if `options` ask for them."""
    if "significant" in options:
        correction = options.get("correction", "holm")
        with translate_errors(alpha="significant"):
            selection = rules.significant(
                options["significant"],
                None if correction == "none" else correction,
                held_out="held_out" in options,
            )
        messages.explain_empty_selection(rules, selection, options, ["significant"])
        rules = selection
    if options.keys() & {"non_redundant", "alpha"}:
        selection = rules.non_redundant(options.get("alpha"))
        messages.explain_empty_selection(rules, selection, options, ["non_redundant", "alpha"])
        rules = selection
    return rules
