"""Writing small workbooks in each format, and reading those that the library saves."""

import io
from functools import partial

import openpyxl
import pandas as pd
import xlwt
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P

read_sheet = partial(pd.read_excel, engine="openpyxl")


def make_workbook(suffix, sheets, merge=None):
    """Return the bytes of a workbook. `merge` is the first and last merged row of column 0."""
    build = {".xlsx": _build_xlsx, ".xls": _build_xls, ".ods": _build_ods}[suffix]
    build(sheets, merge).save(file := io.BytesIO())
    return file.getvalue()


def _build_xlsx(sheets, merge):
    (book := openpyxl.Workbook()).remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(f"A{merge[0] + 1}:A{merge[1] + 1}")
    return book


def _build_xls(sheets, merge):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for row_index, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(row_index, column, value)
        if merge:
            sheet.merge(*merge, 0, 0)
    return book


def _build_ods(sheets, merge):
    book = OpenDocumentSpreadsheet()
    for name, rows in sheets.items():
        book.spreadsheet.addElement(table := Table(name=name))
        for row_index, row in enumerate(rows):
            table.addElement(cells := TableRow())
            for column, value in enumerate(row):
                cells.addElement(
                    cell := TableCell(valuetype="string") if value else CoveredTableCell()
                )
                cell.addElement(P(text=value or ""))
                if merge and (row_index, column) == (merge[0], 0):
                    cell.setAttribute("numberrowsspanned", merge[1] - merge[0] + 1)
    return book
