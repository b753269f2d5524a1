"""Weka's ARFF, dense or sparse. Each instance is a record."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..data.table import Column
from ..data.text import QUOTED, normalize_text, parse_quoted
from ..exceptions import InputError
from ..memory import pause_garbage_collector
from ..typing import Array
from .columns import ColumnSource
from .source import TextStream, require_memory

_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_NUMERIC_TYPES = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    is_numeric: bool
    nominal_values: list[str]


def is_arff(lines: Sequence[str]) -> bool:
    """Return whether the first `lines` declare a relation and an attribute."""
    keywords = (line.lower().split()[0] for line in lines if line.strip()[:1] not in ("", "%"))
    return list(islice(keywords, 2)) == ["@relation", "@attribute"]


@pause_garbage_collector()
def parse_arff(text: TextStream, file_name: str) -> ColumnSource:
    """Parse the attributes and the instances. An attribute with a single value is a flag."""
    all_lines = (
        x for block in text.iter_blocks(0) for x in io.StringIO(block.decode(), newline="")
    )
    lines = (line for line in map(str.strip, all_lines) if line and not line.startswith("%"))
    attributes = list(_parse_attributes(lines))
    rows, width = list(map(_tokenize, lines)), len(attributes)
    require_memory(file_name, 12 * len(rows) * width)
    dense_rows = (
        row if len(row) == width and "{" not in row else _densify(row, width) for row in rows
    )
    tokens = np.fromiter(chain.from_iterable(dense_rows), object, len(rows) * width)
    cells = tokens.reshape(len(rows), width)
    flags = [index for index, each in enumerate(attributes) if len(each.nominal_values) == 1]
    # Weka omits a first value from a sparse row, and so writes "?" where a flag is absent. In a
    # file that has no such "?" but lists the flags that are present, the omitted ones are absent.
    flag_tokens = set(cells[:, flags].flat)
    omits_absent = "?" not in flag_tokens and flag_tokens != {None}
    return ColumnSource(
        [attribute.name for attribute in attributes],
        lambda indices: [_to_column(attributes[i], cells[:, i], omits_absent) for i in indices],
        layout="table",
        flag_names={attributes[index].name for index in flags},
    )


def _parse_attributes(lines: Iterator[str]) -> Iterator[_Attribute]:
    for line in lines:
        if line.lower().startswith("@data"):
            return
        if not line.lower().startswith("@relation"):
            match = _ATTRIBUTE.fullmatch(line)
            kind, *values = (_tokenize(match[2]) if match else None) or [""]
            if not match or kind.lower() not in ("{", "string", "date", *_NUMERIC_TYPES):
                raise _make_error(f"This is not an attribute of a plain ARFF file: {line!r:.120}")
            nominal_values = list(map(_parse_token, values[:-1])) if kind == "{" else []
            yield _Attribute(_parse_token(match[1]), kind.lower() in _NUMERIC_TYPES, nominal_values)
    raise _make_error("The ARFF file has no @data line. It may be truncated.")


def _tokenize(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _parse_token(token: str) -> str:
    return normalize_text(parse_quoted(token) if token[0] in "'\"" else token)


def _densify(row: list[str], width: int) -> Sequence[str | None]:
    """Give a sparse `row` a cell for each attribute, with None where it has no value."""
    text = f"{' '.join(row)!r:.120}"
    if row[-3:-2] == ["{"] and len(row) > 3:
        raise InputError(f"ARFF's instance weights are not read: {text}", code="unsupported_format")
    if row[:1] != ["{"]:
        message = f"The row {text} has {len(row)} values, not {width}. The file may be truncated."
        raise InputError(message, code="row_width")
    is_valid = (x.isdecimal() and len(x) < 10 and int(x) < width for x in row[1:-1:2])
    if row[-1] != "}" or len(row) % 2 or not all(is_valid):
        raise _make_error(
            f"A sparse row is pairs of an index below {width} and a value, in braces: {text}"
        )
    cells: list[str | None] = [None] * width
    for index, value in zip(row[1:-1:2], row[2:-1:2], strict=True):
        cells[int(index)] = value
    return cells


def _to_column(attribute: _Attribute, tokens: Array, omits_absent: bool) -> Column:
    name, is_numeric, nominal_values = attribute
    codes, distinct = pd.factorize(tokens)
    values: list[object] = [None if token == "?" else _parse_token(token) for token in distinct]
    if nominal_values and (undeclared := set(values) - {None, *nominal_values}):
        raise _make_error(
            f"The header gives {name!r} no value {min(map(str, undeclared))!r}.", name
        )
    values.append("0" if is_numeric else next(iter(nominal_values), None))  # For the code -1.
    if len(nominal_values) == 1:
        is_set = [value is not None for value in values[:-1]]
        return Column(name, pd.Series(np.array([*is_set, not omits_absent])[codes]))
    try:
        series = pd.Series(values, dtype=object)
        return Column(name, (pd.to_numeric(series) if is_numeric else series).iloc[codes])
    except ValueError as error:
        raise _make_error(f"The attribute {name!r} is numeric. {error}.", name) from error


def _make_error(message: str, column: str | None = None) -> InputError:
    return InputError(message, code="invalid_arff", column=column)
