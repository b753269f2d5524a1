"""Parsers for the text of cells: whitespace and Unicode, numbers, booleans and lists."""

import json
import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..exceptions import InputError
from ..kernels.ragged import Ragged
from ..typing import Item
from .table import factorize

NULL_WORDS = frozenset(["na", "n/a", "#n/a", "nan", "null", "none", "\\n", "<na>"])
"""What programs write for a missing value, in lower case."""
NON_NUMBERS = NULL_WORDS | {"-", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
"""What counts as missing in a column of numbers."""
UNCOMPUTED_FORMULA = "#UNCOMPUTED"
"""The text of a workbook cell whose formula has no stored result."""
BOOLEANS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
FLAG_WORDS = BOOLEANS | dict.fromkeys(["no", "n", "f"], False)
FLAG_WORDS |= dict.fromkeys(["yes", "y", "t", "x"], True)
NUMBER_OR_DATE = re.compile(r"[-+$€£]?\d[\d.,:/ T-]*")
NUMERAL = r"^[+-]?[\d., ']*\d([eE].?\d+)?$"
QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.|"")*["]"""

_SPACE_VARIANTS = str.maketrans("\xa0\u2007\u202f", "   ", "\ufeff\u200b")
_CURRENCY = "(?P<sign>[$€£¥₹])"
_PLAIN_NUMBER = r"(?i)[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?|[+-]?inf"
_GROUPED_NUMBER = r"[+-]?(0|[1-9]\d*|[1-9]\d{{0,2}}([{0} ']\d{{3}})+)([{1}]\d+)?"
_DECIMAL_POINT, _DECIMAL_COMMA = _GROUPED_NUMBER.format(",", "."), _GROUPED_NUMBER.format(".", ",")

_LIST = re.compile(
    r"\[(.*)\]|\{(.*)\}|frozenset\(\{(.*)\}\)"
    r"|c?\((\s*['\"].*|[-\d ]*,[-\d, ]*)\)|(?:(?:frozen)?set)?\(\)",
    re.DOTALL,
)
_LIST_EVIDENCE = re.compile(r"""[,'"]|\d\.? +\d|^\W\d*\.?\W$""")
"""Without one of these, `[red]` may as well be a name."""
_LIST_ENTRY = re.compile(
    rf"(?:np\.\w+\()?({QUOTED}|[-\d.]+(?=\)|[-\d.\s]*$)|[^,\s][^,]*)\)?", re.DOTALL
)
_ESCAPE = re.compile(r"\\(x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8}|.)", re.IGNORECASE | re.DOTALL)
_INTEGER_ENTRY = re.compile(r"(0|-?[1-9]\d{0,17})(\.0?)?")
_NULL_ENTRIES = {"None", "null", "NULL", "nan", "NaN", "<NA>"}
_NULL_LISTS = _NULL_ENTRIES | {"NA", "character(0)"}
_R_LIST_START = 'c("'
"""R writes a list of one item as that item alone."""


def normalize_text(text: str) -> str:
    r"""Trim `text`, compose its accents, and replace its no-break spaces.

    >>> normalize_text(" the\u0301\xa0vert ") == "thé vert"
    True
    """
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_SPACE_VARIANTS)
    return text.strip()


def normalize_strings(strings: pa.Array, missing_values: Collection[str] = ()) -> pa.Array:
    """Apply `normalize_text`, and replace empty strings and `missing_values` by null."""
    strings = pc.utf8_trim_whitespace(strings)
    if (is_non_ascii := pc.invert(pc.string_is_ascii(strings))).true_count:
        normalized = map(normalize_text, strings.filter(is_non_ascii).to_pylist())
        strings = pc.replace_with_mask(strings, is_non_ascii, pa.array(normalized, strings.type))
    is_missing = pc.is_in(strings, pa.array(["", *missing_values], strings.type))
    return pc.if_else(is_missing, None, strings) if is_missing.true_count else strings


def unify_integers(strings: pa.Array) -> pa.Array:
    """Write `11.0` as `11`, if all `strings` are whole numbers and both spellings occur.

    pandas writes the integers of a column with missing cells as floats.
    """
    has_both = 0 < pc.ends_with(strings, ".0").true_count < len(strings) - strings.null_count
    if has_both and _match_all(strings, r"-?(0|[1-9]\d*)(\.0)?"):
        return pc.replace_substring(strings, ".0", "")
    return strings


def get_shape(text: str) -> str:
    """Replace each run of digits by 9, so that codes of one series become equal.

    >>> get_shape("INV-2024-7")
    'INV-9-9'
    """
    return re.sub(r"\d+", "9", text)


def parse_numbers(strings: pa.Array) -> pa.Array | None:
    """Parse `strings` that are all numbers in one style, or return None. `007` is no number.

    >>> parse_numbers(pa.array(["1.234,5 €", "NA", "2 €"])).to_pylist()
    [1234.5, None, 2.0]
    """
    strings = _strip_number_decoration(strings)
    if strings.null_count == len(strings):
        return None if len(strings) else pa.array([], pa.float64())
    if not _match_all(strings, _PLAIN_NUMBER):
        if _match_all(strings, _DECIMAL_POINT):
            strings = pc.replace_substring_regex(strings, r"[^\d.+-]", "")
        elif _match_all(strings, _DECIMAL_COMMA):
            strings = pc.replace_substring_regex(strings, r"[^\d,+-]", "")
            strings = pc.replace_substring(strings, ",", ".")
        else:
            return None
    strings = pc.utf8_ltrim(strings, "+")
    if _match_all(strings, r"-?\d{1,18}"):
        return strings.cast(pa.int64())
    if not pc.match_substring_regex(strings, r"^-?\d{16}").true_count:
        return strings.cast(pa.float64())
    # As floats, these would lose their last digits.
    return strings.cast(pa.decimal128(38)) if _match_all(strings, r"-?\d{1,38}") else None


def find_ambiguous_number(strings: pa.Array, *, is_amount: bool) -> str | None:
    """Return a number whose separator could mark thousands or decimals, if there is one.

    That is `1,234`, and among amounts of money also `1.200` beside `850`.
    """
    numbers = _strip_number_decoration(strings)
    is_candidate = pc.match_substring(numbers, ",")
    is_ambiguous = _match_all(numbers, _DECIMAL_COMMA) and _match_all(numbers, _DECIMAL_POINT)
    if is_amount and not is_candidate.true_count:
        is_candidate = pc.match_substring(numbers, ".")
        is_thousands = _match_all(numbers, r"[+-]?(\d{1,3}|[1-9]\d{0,2}(\.\d{3})+)")
        is_ambiguous = is_thousands and is_candidate.false_count > 0
    candidates = strings.filter(is_candidate)
    return candidates[0].as_py() if is_ambiguous and len(candidates) else None


def find_non_number(strings: pa.Array) -> str:
    """Return a string that deviates from the number style of most `strings`."""
    numbers = _strip_number_decoration(strings)
    styles = _PLAIN_NUMBER, _DECIMAL_POINT, _DECIMAL_COMMA
    masks = (pc.match_substring_regex(numbers, f"^({style})$") for style in styles)
    deviating = strings.filter(pc.invert(max(masks, key=lambda mask: mask.true_count)))
    return (deviating or strings)[0].as_py()


def _strip_number_decoration(strings: pa.Array) -> pa.Array:
    """Replace `NON_NUMBERS` by null, and remove the most frequent currency sign."""
    is_missing = pc.is_in(pc.utf8_lower(strings), pa.array(NON_NUMBERS, strings.type))
    strings = pc.if_else(is_missing, None, strings)
    if pc.match_substring_regex(strings, _CURRENCY).true_count:
        signs = pc.extract_regex(strings, _CURRENCY).drop_null().field(0).value_counts()
        sign = max(signs.to_pylist(), key=lambda entry: entry["counts"])["values"]
        strings = pc.utf8_trim_whitespace(pc.replace_substring(strings, sign, ""))
    return strings


def _match_all(strings: pa.Array, pattern: str) -> bool:
    """Return whether every string that is not null matches. A sample fails fast."""
    parts = strings[:100], strings[100:]
    return not any(pc.match_substring_regex(part, f"^({pattern})$").false_count for part in parts)


def split_cells(cells: pa.Array, separator: str) -> tuple[Ragged, pa.Array]:
    """Split `cells` at `separator`. Returns each cell's indices into the distinct parts."""
    parts = pc.split_pattern(cells.cast(pa.large_string()), separator)
    codes, distinct = factorize(parts.flatten())
    return Ragged(parts.offsets.to_numpy().astype(np.int64), codes), distinct


def are_lists(cells: Sequence[str]) -> bool:
    """Return whether most `cells` are lists as Python, JSON, R or SQL write them.

    >>> are_lists(["{tea,jam}", "{tea}"]), are_lists(["[red]", "[blue]"])
    (True, False)
    """
    cells = [cell for cell in cells if cell and cell not in _NULL_LISTS]
    lists = list(filter(_LIST.fullmatch, cells))
    if any(cell.startswith(_R_LIST_START) for cell in lists):
        return True
    return 2 * len(lists) > len(cells) and any(map(_LIST_EVIDENCE.search, lists))


def parse_lists(cells: pa.Array) -> tuple[Ragged, list[Item | None]]:
    """Parse `cells` that are lists, without evaluating them. Returns what `split_cells` does."""
    texts = cells.to_pylist()
    if pc.starts_with(cells, _R_LIST_START).true_count:
        texts = [x if x in _NULL_LISTS or x.startswith("c(") else json.dumps([x]) for x in texts]
    lists = pa.array(map(_split_list, texts), pa.large_list(pa.large_string()))
    codes, entries = factorize(lists.flatten())
    rows = Ragged(lists.offsets.to_numpy().astype(np.int64), codes)
    return rows, list(map(_parse_entry, entries.to_pylist()))


def _split_list(text: str) -> list[str]:
    """Split a list into its entries.

    >>> _split_list("['tea' 'salt, fine']"), _split_list("{green tea,7}"), _split_list("[1. 2.]")
    (["'tea'", "'salt, fine'"], ['green tea', '7'], ['1.', '2.'])
    """
    if not (match := _LIST.fullmatch(text.strip())):
        if text in _NULL_LISTS:
            return []
        raise _make_list_error(text)
    return _LIST_ENTRY.findall(match[match.lastindex]) if match.lastindex else []


def _parse_entry(entry: str) -> Item | None:
    entry = entry.strip()
    if re.fullmatch(QUOTED, entry, re.DOTALL):
        return parse_quoted(entry)
    if entry.startswith(("...", "[", "{", "'", '"')):
        raise _make_list_error(entry)
    if match := _INTEGER_ENTRY.fullmatch(entry):
        return int(match[1])
    return None if entry in _NULL_ENTRIES else entry


def parse_quoted(text: str) -> str:
    r"""Remove the quotes around `text`, and resolve its escape sequences.

    >>> parse_quoted(r"'it\'s'"), parse_quoted(r'"th\u00e9"')
    ("it's", 'thé')
    """
    with suppress(ValueError):  # Only JSON writes some characters as surrogate pairs.
        return str(json.loads(text))
    inner = text[1:-1].replace('""', '"') if text[0] == '"' else text[1:-1]
    return _ESCAPE.sub(lambda match: _resolve_escape(match[1]), inner)


def _resolve_escape(sequence: str) -> str:
    if len(sequence) > 1:
        return chr(min(int(sequence[1:], 16), 0x10FFFF))
    return {"n": "\n", "r": "\r", "t": "\t"}.get(sequence, sequence)


def _make_list_error(text: str) -> InputError:
    return InputError(
        f"The cells hold lists of items, but {text!r:.80} is neither a complete, flat list nor an "
        "item of one. It is nested, or was truncated when it was saved.",
        code="invalid_list",
        value=text,
    )
