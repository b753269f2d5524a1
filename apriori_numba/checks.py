"""The valid values of the public parameters, and validators whose errors name the parameter."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from .exceptions import InputError, Message, Parameter

LAYOUTS = ("baskets", "long", "onehot", "table")
EMPTY_ROWS = ("count", "skip")
KINDS = ("all", "closed", "maximal", "generators")
TABLE_SUFFIXES = (".parquet", ".csv", ".xlsx")
SUFFIXES = (*TABLE_SUFFIXES, ".html")
MAX_RESULTS = 20_000_000
UNLIMITED = 2**31
"""A length that no itemset reaches."""


def make_value_error(name: str, value: object, expected: str, hint: Message = "") -> InputError:
    """Build the error for a parameter `name` whose `value` is not what is `expected`."""
    return InputError(
        t"{Parameter(name)} must be {expected}, not {value!r:.200}.{hint}",
        code="invalid_value",
        value=value,
    )


def check_integer(name: str, value: object, minimum: int = 1) -> int:
    """Return `value` if it is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise make_value_error(name, value, f"a whole number of at least {minimum}")
    return int(value)


def check_length_limit(name: str, value: object) -> int:
    """Return `value` if it is a positive integer, or `UNLIMITED` if it is None."""
    return UNLIMITED if value is None else min(check_integer(name, value), UNLIMITED)


def check_number(name: str, value: object) -> float:
    """Return `value` if it is a real number other than NaN."""
    if isinstance(value, bool) or not isinstance(value, Real) or math.isnan(value):
        raise make_value_error(name, value, "a number")
    return float(value)


def check_fraction(name: str, value: object, hint: Message = "") -> float:
    """Return `value` if it is a number from 0 to 1."""
    if not 0 <= (fraction := check_number(name, value)) <= 1:
        hint = t" Write a percentage as a fraction: 5% is 0.05.{hint}"
        raise make_value_error(name, value, "a fraction from 0 to 1", hint)
    return fraction


def check_path(value: object) -> Path:
    """Return `value` as a path, with `~` expanded."""
    if not isinstance(value, str | PathLike):
        raise InputError(
            f"Expected the path of a file, not {type(value).__name__}.", parameter="path"
        )
    return Path(value).expanduser()


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Raise `InputError` unless `value` is one of `choices`."""
    if not any(value is each or (isinstance(value, str) and value == each) for each in choices):
        raise make_value_error(name, value, f"one of {format_values(choices, 30)}")


def to_list(values: object) -> list[Any]:
    """Convert an iterable to a list, and wrap a scalar or a string in one."""
    is_iterable = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return list(values) if is_iterable else [values]  # type: ignore[call-overload]


def format_values(values: Collection[object], limit: int = 8) -> str:
    """Quote the first `limit` values for a message, and count the rest."""
    text = ", ".join(repr(value)[:80] for value in islice(values, limit))
    return text + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def suggest_names(name: object, known_names: Iterable[object]) -> str:
    """Write a sentence with the `known_names` closest to `name`, or nothing if none is close."""
    by_text = {str(known).casefold(): known for known in islice(known_names, 100_000)}
    matches = [by_text[text] for text in get_close_matches(str(name).casefold(), by_text)]
    return f" Did you mean {format_values(matches)}?" if matches else ""
