"""Workbooks: xlsx, xls and ods."""

import io
import math
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from types import ModuleType
from typing import Any
from xml.etree import ElementTree

from .. import memory
from ..checks import format_values
from ..data.profile import Row, drop_empty
from ..data.table import format_value
from ..data.text import UNCOMPUTED_FORMULA
from ..exceptions import Arguments, InputError
from ..extras import import_optional
from .columns import FileInput
from .grid import Grid
from .header import find_row_with_names
from .options import find_position
from .source import Source, require_memory

_BYTES_PER_CELL = 48
_MAX_CELLS = 10**8
"""Calamine rejects a larger sheet."""
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_UNCOMPUTED_CELL = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*>'
    rb"<f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>"
)
_ERROR_TEXTS = (
    "#N/A",
    "#DIV/0!",
    "#NAME?",
    "#NULL!",
    "#NUM!",
    "#REF!",
    "#VALUE!",
    "#SPILL!",
    "#CALC!",
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"

type _Position = tuple[int, int]


def parse_workbook(source: Source, file: FileInput) -> Grid:
    """Read the sheet that the options name, or else the only one that can be meant."""
    calamine, options = import_optional("python_calamine", "xlsx"), file.options
    content = io.BytesIO(source.read_all())
    with _translate_errors(calamine):
        archive = zipfile.ZipFile(content) if zipfile.is_zipfile(content) else None
        if archive:
            require_memory(source.name, sum(member.file_size for member in archive.infolist()))
        if archive and memory.get_available_bytes() < _BYTES_PER_CELL * _MAX_CELLS:
            require_memory(source.name, _BYTES_PER_CELL * min(_count_cells(archive), _MAX_CELLS))
        content.seek(0)
        book = calamine.load_workbook(content)
        if options.sheet is None:
            visible = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
            names = [x.name for x in book.sheets_metadata if (x.typ, x.visible) == visible]
        else:
            names = [book.sheet_names[find_position(options.sheet, book.sheet_names, "sheet")]]
        grids = {
            name: _load_sheet(book, name, archive, source, options.skip_rows or 0) for name in names
        }

    names = [name for name in names if any(grids[name].head)]
    candidates = [x for x in names if _may_be_meant(grids[x].head, options.header_names)] or names
    if len(candidates) > 1:
        raise InputError(
            f"{source.name!r} has data on {len(candidates)} sheets: {format_values(candidates)}.",
            code="ambiguous_sheet",
            parameter="sheet",
            suggestions={f"read {name!r}": Arguments(sheet=name) for name in candidates[:8]},
        )
    if len(names) > 1:
        file.context.log_setting(f"The data is on the sheet {candidates[0]!r}.")
    return grids[candidates[0]] if candidates else Grid([])


def _load_sheet(
    book: Any, name: str, archive: zipfile.ZipFile | None, source: Source, skip_rows: int
) -> Grid:
    """Read one sheet as text. A cell that is merged over several rows holds for each of them."""
    is_ods = archive is not None and "content.xml" in archive.namelist()
    sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
    last_row, last_column = sheet.end or (0, 0)
    require_memory(source.name, _BYTES_PER_CELL * last_row * last_column)
    error_type = import_optional("python_calamine", "xlsx").CellError
    with memory.pause_garbage_collector():
        rows = [
            [cell.value if type(cell) is error_type else format_value(cell) for cell in row]
            for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
        ]
    if archive and any("" in row for row in rows):
        for row, column in (_find_ods_formulas if is_ods else _find_xlsx_formulas)(archive, name):
            if row <= last_row and column <= last_column and not rows[row][column]:
                rows[row][column] = UNCOMPUTED_FORMULA
    merged_cells = {}
    merges = _find_ods_merges(archive, name) if archive and is_ods else sheet.merged_cell_ranges
    for (top, column), (bottom, _) in merges:
        for row in range(top + 1, min(bottom, last_row) + 1) if column <= last_column else ():
            rows[row][column], merged_cells[column] = rows[top][column], row - skip_rows
    grid = Grid(rows[skip_rows:], ["".join(row) for row in rows[:skip_rows]])
    grid.null_texts, grid.merged_cells = _ERROR_TEXTS, merged_cells
    return grid


def _may_be_meant(head: Sequence[Row], names: Sequence[str]) -> bool:
    """Return whether a sheet has the column `names` or, without any, is more than a few notes."""
    if names:
        return find_row_with_names(head, names) is not None
    are_notes = (len(drop_empty(row)) == 1 and " " in max(row) for row in head if row)
    return len(head) > 20 or not all(are_notes)


def _parse_reference(letters: bytes, digits: bytes) -> _Position:
    """Convert a cell reference such as B3 to a row and a column from 0."""
    return int(digits) - 1, reduce(lambda n, letter: 26 * n + letter - ord("A") + 1, letters, 0) - 1


def _count_cells(archive: zipfile.ZipFile) -> int:
    """Count the cells up to the farthest corner. Calamine allocates them all, or aborts."""
    corners = [
        position for _, position, cell in _iter_ods_cells(archive, b"-repeated") if len(cell)
    ]
    for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
        corners += (_parse_reference(*x) for x in _DIMENSION.findall(archive.open(name).read(4096)))
    return math.prod(max(side) + 1 for side in zip((0, 0), *corners, strict=True))


def _find_xlsx_formulas(archive: zipfile.ZipFile, name: str) -> list[_Position]:
    """Find the formulas without a stored result, which calamine reads as empty cells."""
    if "xl/workbook.xml" not in archive.namelist():
        return []
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    references = {
        v for s in sheets if s.get("name") == name for k, v in s.items() if k.endswith("}id")
    }
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    [target] = (each.attrib["Target"] for each in relations if each.get("Id") in references)
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    return [_parse_reference(*x) for x in _UNCOMPUTED_CELL.findall(xml)] if b"<f" in xml else []


def _find_ods_formulas(archive: zipfile.ZipFile, name: str) -> list[_Position]:
    cells = _iter_ods_cells(archive, b":formula=")
    return [
        x
        for sheet, x, cell in cells
        if sheet == name and cell.get(f"{_ODS}formula") and not len(cell)
    ]


def _find_ods_merges(archive: zipfile.ZipFile, name: str) -> Iterator[tuple[_Position, _Position]]:
    """Find the cells that span rows, which calamine reports only for Excel's formats."""
    for sheet, (row, column), cell in _iter_ods_cells(archive, b"rows-spanned"):
        if sheet == name:
            yield (row, column), (row + int(cell.get(f"{_ODS}number-rows-spanned", 1)) - 1, column)


def _iter_ods_cells(
    archive: zipfile.ZipFile, marker: bytes
) -> Iterator[tuple[str | None, _Position, ElementTree.Element]]:
    """Yield each cell with its sheet and its last position, if the XML contains `marker`."""
    xml = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    for table in ElementTree.fromstring(xml).iter(f"{_ODS}table") if marker in xml else ():
        row_count = 0
        for row in table.iter(f"{_ODS}table-row"):
            row_count, column_count = row_count + int(row.get(f"{_ODS}number-rows-repeated", 1)), 0
            for cell in row:
                column_count += int(cell.get(f"{_ODS}number-columns-repeated", 1))
                yield table.get(f"{_ODS}name"), (row_count - 1, column_count - 1), cell


@contextmanager
def _translate_errors(calamine: ModuleType) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except calamine.PasswordError as error:
        message = "The workbook has a password. Save a copy without it."
        raise InputError(message, code="invalid_archive") from error
    except (calamine.CalamineError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise OSError(error) from error
