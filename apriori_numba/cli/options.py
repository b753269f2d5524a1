"""The options in their groups, and the click command that parses them and formats their help."""

from collections.abc import Callable, Mapping
from itertools import chain, starmap
from typing import Any, Required, TypedDict

import click
from click import Choice, IntRange

from .. import checks


class OptionSpec(TypedDict, total=False):
    """The arguments of `click.Option`, and the `flags` if they do not follow from the name."""

    help: Required[str]
    flags: str
    type: object
    metavar: str
    multiple: bool
    is_flag: bool
    flag_value: str


OptionGroup = dict[str, OptionSpec]
Options = dict[str, Any]
"""The options on the command line, by name. Each has the type that its `OptionSpec` states."""

ALL_FLAGS = "*"
"""The value of `--flags` without a column."""
# Each option is passed on under its own name, to the call that its group stands for.
READ: OptionGroup = {
    "layout": {
        "type": Choice(checks.LAYOUTS),
        "help": "What a row is. Required unless it can be inferred.",
    },
    "by": {
        "metavar": "COL",
        "multiple": True,
        "help": "A column of the basket's key.",
    },
    "item": {"metavar": "COL", "help": "Long layout: the column of items."},
    "quantity": {"metavar": "COL", "help": "Long layout: 0 or less here marks a return."},
    "name": {"metavar": "COL", "help": "Long layout: the column of the items' names."},
    "value": {
        "metavar": "COL",
        "multiple": True,
        "help": "Long layout: each row's amount of money. Several are multiplied.",
    },
    "attributes": {"metavar": "COL", "multiple": True, "help": "A column about the whole basket."},
    "customer": {
        "metavar": "COL",
        "help": "Long layout: the buyer. Returns cancel sales, and --value counts the buyers.",
    },
    "flags": {
        "metavar": "[COL]",
        "multiple": True,
        "is_flag": False,
        "flag_value": ALL_FLAGS,
        "help": "Table layout: a column that is an item where true; alone, every boolean column.",
    },
    "columns": {"metavar": "COL", "multiple": True, "help": "Use only this column."},
    "exclude": {"metavar": "COL", "multiple": True, "help": "A column that holds no items."},
    "sheet": {"metavar": "SHEET", "help": "A workbook's sheet."},
    "missing": {"multiple": True, "help": "A text that means no item, such as '?'."},
    "sep": {"help": "The separator: ';', '\\t', or ' ' for spaces. Inferred if not given."},
    "item_sep": {"help": "Split each cell into items at this text."},
    "header": {"flags": "--header/--no-header", "help": "Whether the file has a header."},
    "names": {"metavar": "A,B,...", "help": "Column names for a file with no header."},
    "skip_rows": {"type": int, "help": "Lines to skip at the top."},
    "empty_rows": {"type": Choice(checks.EMPTY_ROWS), "help": "Whether they are baskets."},
    "encoding": {"help": "Such as cp1252 or utf-16. UTF-8 if not given."},
    "bins": {"type": int, "help": "Table layout: intervals for each numeric column (3)."},
}
PREPARE: OptionGroup = {
    "item_names": {"metavar": "FILE", "help": "A table of each item's code and name."},
    "drop": {"metavar": "ITEM", "multiple": True, "help": "An item or column to remove."},
    "parents": {"metavar": "FILE", "help": "A table of each item and its groups, narrowest first."},
}
BEST: OptionGroup = {
    "best": {
        "type": int,
        "metavar": "K",
        "help": "Find the K best rules by --sort-by. With no threshold, K is 1000.",
    },
    "per_item": {
        "type": int,
        "metavar": "K",
        "help": "Or find each item's K best rules by --sort-by (confidence_lower_bound).",
    },
}
MINE: OptionGroup = {
    "min_support": {"type": float, "help": "The minimum fraction of baskets: 0.01 is 1%."},
    "min_count": {"type": int, "help": "Or the minimum number of baskets."},
    "top_k": {"type": int, "help": "Or this many of the most frequent itemsets."},
    "min_length": {"type": int, "help": "The minimum number of items in an itemset."},
    "max_length": {"type": int, "help": "The maximum number of items in an itemset."},
    "containing": {
        "metavar": "ITEM",
        "multiple": True,
        "help": "An item that each itemset contains.",
    },
    "kind": {"type": Choice(checks.KINDS), "help": "Which itemsets to list (all)."},
    "method": {
        "metavar": "NAME",
        "help": "lookahead (the default), levelwise, hashtree, partition, sampling or dic.",
    },
    "merge_duplicates": {
        "flags": "--merge-duplicates/--no-merge-duplicates",
        "help": "Count equal baskets once (on).",
    },
    "threads": {"type": int, "help": "Use at most this many cores."},
    "max_results": {
        "type": int,
        "help": f"Fail beyond this many results ({checks.MAX_RESULTS:,}).",
    },
}
RULES: OptionGroup = {
    "min_confidence": {"type": float, "help": "The minimum confidence, from 0 to 1."},
    "min_lift": {"type": float, "help": "The minimum lift."},
    "max_consequent": {"type": int, "help": "The maximum number of items in a consequent."},
    "antecedent_in": {
        "metavar": "ITEM",
        "multiple": True,
        "help": "An item or column allowed in the antecedent.",
    },
    "consequent_in": {
        "metavar": "ITEM",
        "multiple": True,
        "help": "An item or column allowed in the consequent.",
    },
}
FILTER: OptionGroup = {
    "lacks": {
        "metavar": "ITEM",
        "multiple": True,
        "help": "An item or column that no row contains.",
    },
    **{
        name: {
            "type": (str, float),
            "metavar": "NAME NUMBER",
            "multiple": True,
            "help": f"The {word} value of any column or measure.",
        }
        for name, word in (("min", "minimum"), ("max", "maximum"))
    },
}
SIDES: OptionGroup = {
    f"{side}_{condition}": {
        "metavar": "ITEM",
        "multiple": True,
        "help": f"An item or column that is {word} in the {side}.",
    }
    for side in ("antecedent", "consequent")
    for condition, word in (("has", "always"), ("lacks", "never"))
}
ITEM_OPTIONS = {"containing", "antecedent_in", "consequent_in", "drop", "lacks", *SIDES}
COMPARE: OptionGroup = {
    "compare": {
        "metavar": "COL",
        "help": "Count each row for each value of this column, and test it against the rest.",
    },
}
SELECT: OptionGroup = {
    "across": {
        "metavar": "LEVEL",
        "help": "Keep rules whose sides share no group at this level of --parents.",
    },
    "evaluate": {"metavar": "FILE", "help": "Count the rules again on this file, read like FILE."},
    "adjust": {
        "is_flag": True,
        "help": "Add adjusted_lift and related columns, which allow for basket size.",
    },
    "adjust_by": {
        "metavar": "COL",
        "multiple": True,
        "help": "The same, and also allow for this column, such as the month.",
    },
    "non_redundant": {"is_flag": True, "help": "Drop rules that a more general one matches."},
    "alpha": {
        "type": float,
        "help": "The same, with a test of each antecedent item at this significance level.",
    },
    "significant": {
        "type": float,
        "metavar": "ALPHA",
        "help": "Keep rules that pass Fisher's test, or with --adjust that of adjusted_p.",
    },
    "correction": {
        "type": Choice(["holm", "bonferroni", "bh", "none"]),
        "help": "How --significant corrects for many tests (holm).",
    },
    "held_out": {
        "is_flag": True,
        "help": "The file of --evaluate took no part in choosing the rules.",
    },
    "shortlist": {
        "type": IntRange(0),
        "metavar": "N",
        "help": "Keep at most N high-scoring rules about different items, with their evidence.",
    },
    **COMPARE,
    "measures": {
        "metavar": "NAME",
        "multiple": True,
        "help": "Add a measure, such as leverage, or all.",
    },
}
OUTPUT: OptionGroup = {
    "top": {"type": IntRange(0), "metavar": "N", "help": "Keep only the N best rows."},
    "sort_by": {
        "metavar": "NAME",
        "help": "The sort key. By default support, lift for rules, and leverage for the best "
        "rules and a shortlist.",
    },
    "output": {
        "flags": "-o --output",
        "metavar": "FILE",
        "help": "Save as .html (a report), .xlsx, .csv or .parquet.",
    },
    "title": {"metavar": "TEXT", "help": "The heading of an .html report."},
    "currency": {
        "metavar": "TEXT",
        "help": "The unit of money in an .html report, such as EUR.",
    },
}
SUBGROUPS: OptionGroup = {
    "target": {"metavar": "COL[=VALUE]", "help": "A numeric or boolean column, or a value of one."},
    "direction": {"type": Choice(["high", "low", "both"]), "help": "Which means to find (high)."},
    "best": {"type": int, "metavar": "K", "help": "The maximum number of subgroups (20)."},
    "max_length": {"type": int, "help": "The maximum number of conditions in a subgroup (3)."},
    "min_count": {"type": int, "help": "The minimum number of rows in a subgroup (20)."},
    "bins": {"type": int, "help": "The number of intervals for each numeric column (10)."},
    "columns": {"metavar": "COL", "multiple": True, "help": "Take conditions from this column."},
    "max_overlap": {"type": float, "help": "The share of rows that two subgroups may share (0.5)."},
    "sample_weight": {"metavar": "COL", "help": "A column of survey weights."},
    "evaluate": {"metavar": "FILE", "help": "Measure the subgroups on this file, read like FILE."},
    "threads": MINE["threads"],
}
IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
EXPERIMENT: OptionGroup = {
    "rows": {
        "type": int,
        "multiple": True,
        "help": "A number of rows (150, 50000, 500000 and 5000000).",
    },
    "method": {"metavar": "NAME", "multiple": True, "help": "A method to time (all six)."},
    "threads": {"type": int, "multiple": True, "help": "A number of threads (1, 2, 4 ... all)."},
    "min_support": {"type": float, "help": "The minimum fraction of baskets (0.025)."},
    "merge_duplicates": MINE["merge_duplicates"] | {"help": "Count equal baskets once (off)."},
    "repeats": {"type": int, "help": "Each time is the median of this many runs (5)."},
}
EXPERIMENT_OUTPUT: OptionGroup = {
    "output": OUTPUT["output"]
    | {"help": "Save the table as .csv, .parquet or .xlsx, or its plot as .png, .svg or .pdf."},
}
OPTION_NAMES = frozenset(
    READ | PREPARE | BEST | MINE | RULES | FILTER | SIDES | SELECT | OUTPUT | SUBGROUPS | EXPERIMENT
)


def to_flag(name: str) -> str:
    """Convert the `name` of an option to its flag.

    >>> to_flag("min_support")
    '--min-support'
    """
    return f"--{name.replace('_', '-')}"


class FileCommand(click.Command):
    """A command that reads a file, and shows its options in groups."""

    def __init__(
        self, name: str, run: Callable[[Options], None], groups: Mapping[str, OptionGroup]
    ) -> None:
        def call_with_options(**values: object) -> None:
            run({key: value for key, value in values.items() if value not in (None, ())})

        self._groups = {
            title: list(starmap(_make_option, group.items())) for title, group in groups.items()
        }
        example = click.Option(
            ["--example"], type=Choice(["iris"]), help="Use this instead of a FILE."
        )
        self._groups["Reading"].insert(0, example)
        super().__init__(
            name,
            callback=call_with_options,
            params=[click.Argument(["file"], nargs=-1), *chain(*self._groups.values())],
            help=f"{run.__doc__}\n\nFILE is CSV, TSV, FIMI, SPMF, ARFF or JSON (each also "
            "compressed), Parquet, or a workbook; - is standard input. Several files are read "
            "as one. A terminal shows a table, and a pipe gets "
            "every row as CSV. A COL or a SHEET is a name, or a position from 0.",
        )

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self._groups.items():
            with formatter.section(title):
                formatter.write_dl([row for each in options if (row := each.get_help_record(ctx))])


def _make_option(name: str, spec: OptionSpec) -> click.Option:
    arguments: dict[str, Any] = dict(spec)
    flags = arguments.pop("flags", to_flag(name))
    if spec.get("multiple"):
        arguments["help"] += " May be repeated."
    elif not (spec.get("is_flag") or "/" in flags):
        # By default, click silently keeps the last value of a repeated option.
        arguments |= {"multiple": True, "callback": _get_single_value}
    return click.Option([*flags.split(), name], default=None, **arguments)


def _get_single_value(_: click.Context, __: click.Parameter, values: tuple[object, ...]) -> object:
    if len(set(values)) > 1:
        raise click.BadParameter(f"give it once, not as {checks.format_values(values)}.")
    return values[0] if values else None
