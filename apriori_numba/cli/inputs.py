"""From the parsed options to transactions, and to the arguments of a library call."""

import re
import sys
from collections.abc import Hashable, Iterable
from typing import Any

lazy import pandas as pd

import apriori_numba as an

from ..exceptions import Parameter
from .options import ALL_FLAGS, ITEM_OPTIONS, READ, Options
lazy from ..data.vocabulary import get_vocabulary
lazy from ..io.read import read_lookup

STANDARD_INPUT = "-"


def select_arguments(data: an.Transactions, options: Options, names: Iterable[str]) -> Options:
    """Select the options in `names`. An item becomes an integer if `data` has it as one."""
    arguments = {name: options[name] for name in names if name in options}
    for name in arguments.keys() & ITEM_OPTIONS:
        vocabulary = get_vocabulary(data)
        by_text = {str(item): item for item in (*vocabulary.id_by_code, *vocabulary.id_by_label)}
        arguments[name] = [by_text.get(text, text) for text in arguments[name]]
    return arguments


def check_source(options: Options) -> None:
    """Require exactly one source of transactions."""
    if ("file" in options) == ("example" in options):
        raise an.InputError("Give a FILE, or --example iris.")


def load_transactions(options: Options, like: an.Transactions | None = None) -> an.Transactions:
    """Read the files, add names and groups, and drop items. With `like`, those may be absent."""
    data = read_transactions(options, like)
    if "item_names" in options:
        data = data.with_names(read_lookup(options["item_names"], options.get("encoding")))
    dropped = select_arguments(data, options, ["drop"]).get("drop", [])
    vocabulary = get_vocabulary(data)
    items = [x for x in dropped if vocabulary.find_id(x) is not None or x in vocabulary.columns]
    data = data.drop(items) if items else data  # Before the groups, so that they need none.
    if "parents" in options:
        data = data.with_parents(read_lookup(options["parents"], options.get("encoding")))
    groups = [item for item in dropped if item not in items and like is None]
    return data.drop(groups) if groups else data


def read_transactions(options: Options, like: an.Transactions | None = None) -> an.Transactions:
    """Read the files or the example, and print the read log. `like` supplies the bin edges."""
    if "example" in options:
        if unused := (options.keys() & READ.keys()) - {"bins"}:
            raise an.InputError(t"{Parameter(min(unused))} is for a FILE, not for --example.")
        return an.Transactions.from_table(an.datasets.iris(), bins=options.get("bins", 3))
    if attributes := _list_attributes(options):
        options = options | {"attributes": attributes}
    arguments = get_read_arguments(options)
    if like is not None and (columns := get_vocabulary(like).columns):
        arguments["bins"] = {
            name: each.edges and list(each.edges) for name, each in columns.items()
        }
        arguments["flags"] = [name for name, each in columns.items() if each.is_flag]
    data = an.read(get_origins(options["file"]), **arguments)
    for sentence in data.read_log:
        print(sentence, file=sys.stderr)
    return data


def get_read_arguments(options: Options) -> Options:
    """Convert the reading options among `options` to the arguments of `read`."""
    arguments = {name: options[name] for name in READ if name in options}
    for name in arguments.keys() & {"by", "columns", "exclude", "value", "attributes", "flags"}:
        arguments[name] = [parse_column(text) for text in arguments[name] if text]
    for name in arguments.keys() & {"item", "quantity", "name", "customer", "sheet"}:
        arguments[name] = parse_column(arguments[name])
    if ALL_FLAGS in arguments.get("flags", ()):
        arguments["flags"] = True
    if "names" in arguments:
        arguments["header"] = arguments.pop("names").split(",")
    if arguments.get("sep") == "\\t":
        arguments["sep"] = "\t"
    return arguments


def get_origins(names: Iterable[str]) -> list[Any]:
    """Replace `STANDARD_INPUT` among the file `names` by that stream."""
    return [sys.stdin.buffer if name == STANDARD_INPUT else name for name in names]


def resolve_adjustment_columns(data: an.Transactions, options: Options) -> list[Hashable]:
    """Return the attributes of `data` that `adjust_by` refers to, by name or by position."""
    if "adjust_by" not in options:
        return []
    references, names = _list_attributes(options), data.attributes.columns
    if len(references) != len(names) or "" in options["adjust_by"]:
        raise an.InputError(
            t"{Parameter('adjust_by')} must name columns, each spelled as in "
            t"{Parameter('compare')} and {Parameter('attributes')} if they name it too.",
        )
    return [names[references.index(text)] for text in options["adjust_by"]]


def resolve_across(data: an.Transactions, options: Options) -> str | pd.DataFrame:
    """Return the level `across`, or its column of `parents` if `drop` removed it from `data`."""
    if (level := options["across"]) in get_vocabulary(data).levels.values():
        return level
    parents = read_lookup(options["parents"], options.get("encoding"))
    return parents[[parents.columns[0], level]] if level in parents.columns[1:] else level


def _list_attributes(options: Options) -> list[str]:
    """List the distinct columns to read as attributes. That of `compare` is the first."""
    compared = [options["compare"]] if "compare" in options else []
    texts = *compared, *options.get("adjust_by", ()), *options.get("attributes", ())
    return [text for text in dict.fromkeys(texts) if text]


def parse_column(text: str) -> str | int:
    """Convert `text` to a position if it is a whole number, and otherwise keep it as a name."""
    return int(text) if re.fullmatch(r"0|[1-9][0-9]*", text) else text
