"""Choosing a file's parser, and inferring its layout where the content leaves no doubt."""

import re
from collections.abc import Sequence

from ..data.profile import Profile, Row, drop_empty
from ..data.text import BOOLEANS, NON_NUMBERS, NUMBER_OR_DATE, are_lists
from ..data.validation import make_layout_error, validate_first_cells
from ..exceptions import InputError, Parameter
from . import header
from .arff import is_arff, parse_arff
from .columns import ColumnSource, FileInput, profile_head
from .csv import NO_SEPARATOR, CsvGrid, infer_separator
from .excel import parse_workbook
from .grid import Grid
from .json import parse_json
from .options import fold_name
from .parquet import parse_parquet
from .source import WORKBOOK_SUFFIXES, Source, TextStream
from .spmf import COMMENT_MARKS, SpmfFile, has_item_names, is_spmf

type ParsedFile = Grid | ColumnSource | SpmfFile

_MIN_ROWS_WITH_OUTLIER = 6
_MARKDOWN_FENCE = re.compile(r"(```|~~~)[`~]*\w*\s*")
_SEVERAL_CELLS = re.compile(r'^"|[\]}][,;|\t][\[{]')


def parse_source(source: Source, file: FileInput) -> ParsedFile:
    """Start the parser that the suffix, or else the first lines, call for."""
    if source.suffix in WORKBOOK_SUFFIXES:
        parsed: ParsedFile = parse_workbook(source, file)
    elif file.options.sheet is not None:
        raise InputError(t"{Parameter('sheet')} is for workbooks, and {source.name!r} is not one.")
    elif source.suffix in (".parquet", ".pq"):
        parsed = parse_parquet(source)
    elif source.suffix in (".json", ".jsonl", ".ndjson"):
        parsed = parse_json(source, file)
    else:
        parsed = _parse_text(source, file)
    if isinstance(parsed, Grid) and not any(parsed.head):
        raise InputError(f"{source.name!r} has no rows with anything in them.", code="no_rows")
    return parsed


def _parse_text(source: Source, file: FileInput) -> ParsedFile:
    options, sep = file.options, file.options.sep
    text = TextStream(source, options.encoding, options.skip_rows or 0)
    lines = text.lines
    if fence := next(filter(_MARKDOWN_FENCE.fullmatch, text.skipped + lines[:10]), None):
        raise InputError(
            f"The data is inside a Markdown fence, {fence.strip()}. Delete that line, and the one "
            "that closes it.",
            code="markdown_fence",
        )
    if source.suffix == ".arff" or is_arff(lines):
        return parse_arff(text, source.name)

    has_integers = sep in (None, " ") and is_spmf(lines)
    has_columns = options.by or options.exclude or options.columns or options.header
    if options.layout in (None, "baskets") and not (has_columns or options.item_sep):
        if (has_integers and has_item_names(lines)) or (sep is None and source.suffix == ".dat"):
            return SpmfFile(text, may_be_table=False)
        if has_integers and (sep is None or any(line.startswith(COMMENT_MARKS) for line in lines)):
            file.context.log_setting("The items are integers between spaces.")
            return SpmfFile(text, may_be_table=True)
    if sep is None and _are_unquoted_lists(lines):
        sep = NO_SEPARATOR
    elif sep is None:
        sep = " " if has_integers else infer_separator(lines, options.header_names)
        file.context.log_setting(f"The separator is {sep!r}.")
    grid = CsvGrid(text, sep)
    if sep and options.layout in (None, "baskets") and not (has_columns or options.item_sep):
        validate_first_cells(profile_head(grid, file, 0), sep)
    return grid


def _are_unquoted_lists(lines: Sequence[str]) -> bool:
    """Return whether each line is one list, without quotes that would keep it in one cell."""
    texts = [line.strip() for line in lines if line.strip()]
    return are_lists(texts[len(texts) > 1 : 50]) and not any(map(_SEVERAL_CELLS.search, texts))


def infer_layout(parsed: Grid | SpmfFile, file: FileInput) -> str:
    """Return the layout of a text file or a sheet, or raise if it is ambiguous."""
    if isinstance(parsed, SpmfFile):
        profile = parsed.make_profile(file)
        if parsed.may_be_table and len(set(map(len, profile.rows))) == 1:
            raise make_layout_error(profile)
        return "baskets"
    options, head = file.options, parsed.head
    start = header.find_header(head, options.header_names) + 1
    names = head[start - 1]
    if isinstance(options.header, list):
        names, start = options.header, start - 1
    body = [row for row in head[start:] if row and row != names]
    refs = [*options.by, *(options.columns or ()), *(options.exclude or ()), *options.attributes]
    fits_header = all(not isinstance(ref, int) or ref < len(names) for ref in refs)
    if fits_header and all(len(row) >= len(drop_empty(names)) for row in body):
        schema, unique_names = options.resolve(names, "baskets")
        items = set(schema.items or ())
        indices = [index for index, name in enumerate(unique_names) if name in items]
        rows = [[row[index] for index in indices if index < len(row)] for row in body]
        if (
            are_booleans(rows, file)
            and not {fold_name(names[i]) for i in indices} <= BOOLEANS.keys()
        ):
            return "onehot"
        if len(indices) == 1 and header.find_list_column(rows or [names]) is not None:
            return "baskets"
    list_position = header.find_list_column([row for row in head if row])
    if header.is_ragged(head) or (list_position is not None and (refs or len(names) == 1)):
        return "baskets"
    raise make_layout_error(profile_head(parsed, file, start, names))


def infer_typed_layout(profile: Profile, file: FileInput, *, has_lists: bool) -> str:
    """Return the layout of typed item columns, or raise if it is ambiguous."""
    if len(profile.names) == 1 and (has_lists or header.find_list_column(profile.rows) is not None):
        return "baskets"
    if not any(map(any, profile.rows)) or are_booleans(profile.rows, file):
        return "onehot"
    raise make_layout_error(profile)


def are_booleans(rows: Sequence[Row], file: FileInput) -> bool:
    """Return whether `rows` hold nothing but 0, 1, true, false and missing cells.

    One row among many may hold words, so that validation reports that row and not the layout.
    """
    ignored = {"", *map(str.casefold, file.options.missing), *NON_NUMBERS}
    row_words = [set(map(str.casefold, row)) - ignored for row in rows]
    others = [other for words in row_words if (other := words - BOOLEANS.keys())]
    if len(others) == 1 and sum(map(bool, row_words)) >= _MIN_ROWS_WITH_OUTLIER:
        return not any(map(NUMBER_OR_DATE.fullmatch, others[0]))
    return any(row_words) and not others
