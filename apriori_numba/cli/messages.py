"""Everything that goes to standard error: errors, warnings, and the cause of an empty result."""

import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import click

import apriori_numba as an

from ..exceptions import Arguments, MessagePart, Parameter, StructuredError, Suggestions
from .options import MINE, OPTION_NAMES, RULES, Options, to_flag
lazy from ..results.base import ResultTable

_PYTHON_CALL = re.compile(r"\w\(")


class _CommandError(click.ClickException):
    """An error that click prints without a traceback, with the exit code of a usage error."""

    exit_code = 2


@contextmanager
def translate_errors(**option_names: str) -> Iterator[None]:
    """Convert the library's errors to `_CommandError`.

    `option_names` has the option of each parameter that the block passes under another name.
    """
    try:
        yield
    except (an.InputError, an.TooManyResults) as error:
        raise _CommandError(format_error(error, option_names)) from None


@contextmanager
def report_problems() -> Iterator[None]:
    """Print the warnings and the errors of a whole command, without tracebacks."""
    with warnings.catch_warnings(), translate_errors():
        warnings.simplefilter("always", an.DataWarning)
        warnings.showwarning = lambda message, *_, **__: print_note(f"Warning: {message}")
        try:
            yield
        except BrokenPipeError:  # The reader has exited, so Python's final flush would fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (ImportError, OSError) as error:
            raise _CommandError(str(error)) from None


def print_note(message: str) -> None:
    """Print `message` to standard error."""
    click.echo(message, err=True)


def format_error(error: StructuredError, option_names: Mapping[str, str] = frozendict()) -> str:
    """Write `error` with flags for parameters, and without the suggestions that need Python.

    >>> print(format_error(an.InputError(t"{Parameter('k')} is too large."), {"k": "best"}))
    --best is too large.
    """

    def rename(arguments: Arguments) -> Options:
        return {option_names.get(name, name): value for name, value in arguments.items()}

    def format_part(part: MessagePart) -> str:
        if isinstance(part, Parameter):
            name = option_names.get(part.name, part.name)
            return to_flag(name) if name in OPTION_NAMES else name
        return format_flags(rename(part)) if isinstance(part, Arguments) else part

    def is_applicable(suggestion: Arguments | str) -> bool:
        if isinstance(suggestion, str):
            return not _PYTHON_CALL.search(suggestion)
        return rename(suggestion).keys() <= OPTION_NAMES

    applicable = {text: each for text, each in error.suggestions.items() if is_applicable(each)}
    return error.format_message(format_part, {**_get_flag_suggestions(error), **applicable})


def _get_flag_suggestions(error: StructuredError) -> Suggestions:
    """Return the flags that stand for the methods that the library suggests for `error`."""
    match error.code:
        case "too_many_rows":
            return {
                "Keep the best rows": Arguments(top=error.limit),
                "For rules, keep a shortlist": Arguments(shortlist=...),
                "Use a format with no row limit": Arguments(output="result.parquet"),
            }
        case "not_valued":
            return {"Read the value of each row": Arguments(value=...)}
        case "no_customers":
            return {"Read each row's value and buyer": Arguments(value=..., customer=...)}
        case "not_adjusted":
            return {"For rules, allow for basket size": Arguments(adjust=True)}
        case "not_evaluated":
            return {"Count the rules on other baskets": Arguments(evaluate=...)}
    return {}


def format_flags(options: Options, names: Iterable[str] | None = None) -> str:
    """Write `options`, or only those in `names`, as the arguments of a shell command.

    >>> format_flags({"by": ["shop", "day"], "header": False, "sep": ";"})
    "--by shop --by day --no-header --sep ';'"
    """
    names = options if names is None else names
    return " ".join(_format_flag(name, options[name]) for name in names if name in options)


def _format_flag(name: str, value: object) -> str:
    if name not in OPTION_NAMES or isinstance(value, dict):
        return f"{Arguments({name: value})}, in Python"
    if value is ...:
        return f"{to_flag(name)} ..."
    if name == "header" and isinstance(value, list):
        name, value = "names", ",".join(value)
    if isinstance(value, bool):
        return to_flag(name if value else f"no_{name}")
    if name in ("min", "max") and isinstance(value, tuple):
        return " ".join(f"--{name} {shlex.quote(column)} {bound:g}" for column, bound in value)
    if isinstance(value, list | tuple):
        return " ".join(_format_flag(name, each) for each in value or [""])
    text = shlex.quote(str(value).replace("\t", "\\t"))
    return f"{to_flag(name)}{'=' if text.startswith('-') else ' '}{text}"


def explain_no_itemsets(data: an.Transactions, options: Options) -> None:
    """Print why mining `data` found no itemset."""
    counts = data.item_counts()
    if not counts.any():
        print_note("There are no itemsets: no basket has an item.")
        return
    print_note(
        f"No itemset meets {format_flags(options, MINE)}. The most frequent item is in "
        f"{counts.iloc[0]:,} of {len(data):,} baskets, a support of "
        f"{counts.iloc[0] / len(data):.3g}."
    )


def explain_no_rules(itemsets: an.Itemsets, options: Options) -> None:
    """Print why `itemsets` gave no rule."""
    if itemset_count := int((itemsets["length"] > 1).sum()):
        flags = format_flags(options, RULES)
        cause = f"of those that {itemset_count:,} itemsets give, none meets {flags}."
    else:
        suggestion = "Add --min-length 2" if "top_k" in options else "Lower the threshold"
        suggestion = "Raise --max-length" if options.get("max_length") == 1 else suggestion
        cause = f"a rule needs two items, and the search found only single items. {suggestion}."
    print_note(f"There are no rules: {cause}")


def explain_no_best_rules(options: Options) -> None:
    """Print why the search for the best rules found none."""
    flags = format_flags(options, [*MINE, *RULES])
    print_note(
        "There are no rules: no items are together more often than by chance"
        f"{f', with {flags}' if flags else ''}."
    )


def explain_empty_selection(
    result: ResultTable, selection: ResultTable, options: Options, names: Iterable[str]
) -> None:
    """If the options in `names` selected no row of `result`, print so."""
    if len(result) and not len(selection):
        noun = type(result).__name__.lower()
        print_note(f"Of {len(result):,} {noun}, {format_flags(options, names)} keeps none.")
