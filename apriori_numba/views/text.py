"""Formatting of items and numbers, and summary tables as plain text, HTML or terminal output."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from shutil import get_terminal_size
from typing import NamedTuple
from unicodedata import combining, east_asian_width

import numpy as np
lazy from rich.box import SIMPLE_HEAD
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from ..typing import Array, Item

type Cell = Item | float | np.integer | tuple[Item, ...]

_MAX_ITEM_LENGTH = 120
_MAX_ITEM_COUNT = 30
_DEFAULT_TERMINAL_WIDTH = 240
_MIN_TEXT_COLUMN_WIDTH = 16
"""`print_table` prints records instead of a table that would wrap text at a smaller width."""
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NEEDS_QUOTES = re.compile(r'[,{}"]|^\s|\s$|^$|' + _UNPRINTABLE.pattern)


class Summary(NamedTuple):
    """A title, a few rows, and a note on which rows they are."""

    title: str
    columns: Mapping[str, Array]
    note: str
    footer: Sequence[str] = ()
    """Sentences that follow the table."""


class Summarizable(ABC):
    """A base class that derives the text and HTML representations from `_summarize`."""

    @abstractmethod
    def _summarize(self) -> Summary:
        """Build the summary to display."""

    def __repr__(self) -> str:
        return _format_text(self._summarize())

    def _repr_html_(self) -> str:
        return _format_html(self._summarize())


def get_summary(source: Summarizable) -> Summary:
    """Return the summary that `repr(source)` displays."""
    return source._summarize()


def print_table(summary: Summary) -> None:
    """Print `summary` within the terminal's width, without splitting words. Labels are not markup.

    If the columns do not fit side by side, each row is printed as a record of named values.
    """
    title, columns, note, footer = summary
    console = Console(highlight=False)
    width = _compute_text_column_width(columns, console.width)
    is_table = all(_fits_width(name, values, width) for name, values in columns.items())
    body = _make_table(columns, width) if is_table else _make_records(columns, console.width)
    console.print(Text(title, "bold"), body, *([Text(note, "dim")] if note else []))
    for sentence in footer:
        console.print(Text(escape_unprintable(sentence)))


def _fits_width(name: str, values: Array, text_width: int) -> bool:
    """Return whether the column is readable, with whole words, if text wraps at `text_width`."""
    if _is_numeric(values) or _measure_column(name, values) <= text_width:
        return True
    words = (word for cell in values for token in _tokenize_cell(cell) for word in token.split())
    max_word_width = max(map(get_display_width, [name, *words]))
    return text_width >= max(max_word_width + 1, _MIN_TEXT_COLUMN_WIDTH)  # Lines are indented by 1.


def _make_records(columns: Mapping[str, Array], width: int) -> Text:
    """Format each row as its itemsets, and below them its other values with their names."""
    text = Text()
    for row in zip(*columns.values(), strict=True):
        itemsets = [_tokenize_cell(cell) for cell in row if isinstance(cell, tuple)]
        tokens = [token for itemset in itemsets for token in ("=>", *itemset)][1:]
        fields = [
            f" {name} {_tokenize_cell(cell)[0]}"
            for name, cell in zip(columns, row, strict=True)
            if not isinstance(cell, tuple)
        ]
        text.append("\n")
        text.append(
            "".join(f"{line}\n" for line in wrap_tokens(tokens, width)) if tokens else "", "bold"
        )
        text.append("\n".join(wrap_tokens([f" {fields[0]}", *fields[1:]], width)) + "\n")
    return text


def _make_table(columns: Mapping[str, Array], text_width: int) -> Table:
    table = Table(box=SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name, values in columns.items():
        is_numeric = _is_numeric(values)
        table.add_column(
            Text(name),
            justify="right" if is_numeric else "left",
            no_wrap=is_numeric or _measure_column(name, values) <= text_width,
            overflow="fold",
        )
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text("\n".join(_wrap_cell(cell, text_width))) for cell in row))
    return table


def _format_text(summary: Summary) -> str:
    """Format `summary` as aligned columns, with itemsets wrapped to the terminal's width."""
    title, columns, note, footer = summary
    terminal_width = get_terminal_size((_DEFAULT_TERMINAL_WIDTH, 0)).columns
    text_width = _compute_text_column_width(columns, terminal_width)
    wrapped_columns = [
        [[name], *(_wrap_cell(value, text_width) for value in values)]
        for name, values in columns.items()
    ]
    line_counts = [max(map(len, row)) for row in zip(*wrapped_columns, strict=True)]
    padded_columns = []
    for cells, values in zip(wrapped_columns, columns.values(), strict=True):
        lines = [
            line
            for cell, line_count in zip(cells, line_counts, strict=True)
            for line in cell + [""] * (line_count - len(cell))
        ]
        width = max(map(get_display_width, lines))
        pad = str.rjust if _is_numeric(values) else str.ljust
        padded_columns.append(
            [pad(line, width - get_display_width(line) + len(line)) for line in lines]
        )
    body = ["  ".join(row).rstrip() for row in zip(*padded_columns, strict=True)]
    notes = [f"({note})"] if note else []
    return "\n".join([title, *body, *notes, *map(escape_unprintable, footer)])


def _format_html(summary: Summary) -> str:
    """Format `summary` as HTML in which labels are interpreted neither as markup nor as TeX."""
    title, columns, note, footer = summary
    styles = [
        f' style="text-align: {"right" if _is_numeric(values) else "left"}"'
        for values in columns.values()
    ]

    def format_row(tag: str, contents: Iterable[str]) -> str:
        pairs = zip(styles, contents, strict=True)
        return f"<tr>{''.join(f'<{tag}{style}>{html}</{tag}>' for style, html in pairs)}</tr>"

    header = format_row("th", (escape(str(name)).replace("_", "_<wbr>") for name in columns))
    rows = zip(*columns.values(), strict=True)
    body = "".join(format_row("td", map(_format_html_cell, row)) for row in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(title)}</strong></p>'
        f"<table><thead>{header}</thead><tbody>{body}</tbody></table>"
        f"{f'<p>({escape(note)})</p>' if note else ''}"
        f"{''.join(f'<p>{_escape_html(line)}</p>' for line in footer)}</div>"
    )


def _escape_html(text: str) -> str:
    """Escape HTML, and put each dollar sign in its own tag so that MathJax cannot pair them."""
    return escape(text).replace("$", "<span>$</span>")


def _format_html_cell(value: Cell) -> str:
    """Allow a line break between items, and inside an item only if it fills a line."""
    tokens = list(map(_escape_html, _tokenize_cell(value)))
    if len(tokens) == 1:
        return tokens[0]
    return " ".join(f'<span style="display: inline-block">{token}</span>' for token in tokens)


def _is_numeric(values: Array) -> bool:
    return values.dtype.kind in "iuf"


def _tokenize_cell(value: Cell) -> list[str]:
    """Format `value` as tokens, between which a line may break."""
    if isinstance(value, float):
        return [f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"]
    if isinstance(value, np.integer):
        return [f"{value:,}"]
    if isinstance(value, tuple):
        return tokenize_itemset(
            [truncate_middle(format_item(item), _MAX_ITEM_LENGTH) for item in value]
        )
    return [truncate_middle(format_item(value), _MAX_ITEM_LENGTH)]


def _wrap_cell(value: Cell, width: int) -> list[str]:
    return wrap_tokens(_tokenize_cell(value), width)


def _measure_column(name: str, values: Array) -> int:
    """Return the width that the column takes if it is not wrapped."""
    return max(map(get_display_width, [name, *(" ".join(_tokenize_cell(cell)) for cell in values)]))


def _compute_text_column_width(columns: Mapping[str, Array], total_width: int) -> int:
    """Return the width to wrap text at, so that the `columns` fit in `total_width`."""
    text_widths = []
    for name, values in columns.items():
        total_width -= 2
        if _is_numeric(values):
            total_width -= _measure_column(name, values)
        else:
            text_widths.append(_measure_column(name, values))
    text_widths.sort(reverse=True)
    while len(text_widths) > 1 and text_widths[-1] * len(text_widths) <= total_width:
        total_width -= text_widths.pop()  # A narrow column leaves the rest of its share.
    return total_width // max(len(text_widths), 1)


def format_count(count: int, plural_noun: str) -> str:
    """Format `count` with its noun, which is singular for 1.

    >>> format_count(1, "rules"), format_count(1200, "rules")
    ('1 rule', '1,200 rules')
    """
    return f"{count:,} {plural_noun[:-1] if count == 1 else plural_noun}"


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` takes. A wide character takes two."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))


def escape_unprintable(text: str) -> str:
    """Replace control characters, line breaks and bidirectional controls by escape sequences."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_item(item: Item) -> str:
    """Format `item`, in quotes if it would be ambiguous in an itemset.

    >>> print(format_item("bread"), format_item("salt, fine"))
    bread "salt, fine"
    """
    if isinstance(item, str) and _NEEDS_QUOTES.search(item):
        return '"' + escape_unprintable(item.replace("\\", "\\\\").replace('"', '\\"')) + '"'
    return str(item)


def format_itemset(items: Iterable[Item]) -> str:
    """Format `items` as `{a, b}`."""
    return "{" + ", ".join(map(format_item, items)) + "}"


def truncate_middle(text: str, max_length: int) -> str:
    """Replace the middle of `text` by an ellipsis if it is longer than `max_length`."""
    if len(text) <= max_length:
        return text
    return f"{text[: max_length * 2 // 3]}…{text[-((max_length - 1) // 3) :]}"


def tokenize_itemset(
    item_texts: Sequence[str], max_count: int | None = _MAX_ITEM_COUNT
) -> list[str]:
    """Attach braces and commas to `item_texts`. Those after `max_count` are only counted.

    >>> tokenize_itemset(["tea", "jam"])
    ['{tea,', 'jam}']
    """
    texts = list(item_texts)
    if max_count and len(texts) > max_count + 1:
        texts[max_count:] = [f"… {len(texts) - max_count:,} more"]
    return ("{" + ",\0".join(texts) + "}").split("\0")


def wrap_tokens(tokens: Sequence[str], width: int) -> list[str]:
    """Join `tokens` into lines of at most `width` columns, without splitting a token.

    >>> wrap_tokens(["{green tea,", "jam,", "fig}"], 16)
    ['{green tea, jam,', ' fig}']
    """
    lines = [tokens[0]]
    for token in tokens[1:]:
        if get_display_width(lines[-1]) + 1 + get_display_width(token) > width:
            lines.append("")
        lines[-1] += f" {token}"
    return lines
