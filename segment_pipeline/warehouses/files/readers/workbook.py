"""Reads the one sheet of an xlsx workbook that holds a table, with every column as text."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from segment_pipeline.model.member_columns import member_column
from segment_pipeline.warehouses.files.readers.arrays import text_array
from segment_pipeline.warehouses.files.readers.content import unzipped_path
from segment_pipeline.warehouses.files.readers.header import PADDING, Row
from segment_pipeline.warehouses.files.readers.header_search import SAMPLE_ROWS, holds_table, read_header
from segment_pipeline.warehouses.files.readers.reader import LocalFile
from segment_pipeline.warehouses.files.readers.typed import EXACT_BELOW, TypedReader, number_text
from segment_pipeline.warehouses.files.readers.workbook_xml import (
    CellTexts,
    check_contents,
    error_cells,
    shown_digits,
)

_BATCH_CELLS = 250_000

SheetRow = tuple[int, list[str], list[Any]]
"""Its line, its cells as text, and their typed values."""


class WorkbookReader(TypedReader):
    def _keys_by_name(self) -> Mapping[str, str]:
        return {name: name for name in self._header.positions}

    def _convert(self) -> Iterator[pa.RecordBatch]:
        path = unzipped_path(self._file)
        with _refusing_damage(self._file), ZipFile(path) as archive:
            check_contents(self._file, archive)
            sheet = _data_sheet(self._file, path)
            digits = shown_digits(archive, sheet.name)
            errors = error_cells(archive, sheet.name)
        self._header = header = read_header(self._file, _sample(sheet))
        body = self._body(sheet, digits, errors)
        while batch := list(islice(body, max(1, _BATCH_CELLS // len(header.row.cells)))):
            arrays = [
                text_array([cells[position] for cells in batch]) for position in header.positions.values()
            ]
            yield pa.RecordBatch.from_arrays(arrays, names=list(header.positions))

    def _body(
        self, sheet: CalamineSheet, digits: dict[int, dict[int, int]], errors: CellTexts
    ) -> Iterator[list[str]]:
        header = self._header
        first_column = sheet.start[1] if sheet.start else 0
        rows = _rows(sheet, self._errors_to_read(errors, first_column))
        for row, following in pairwise(chain(rows, [None])):
            assert row
            line, cells, values = row
            is_footer = not following and header.is_footer(cells)
            if line <= header.row.line or is_footer or header.is_repeated_by(cells):
                continue
            header.check_not_another(self._file, line, cells)
            header.check_unnamed(self._file, line, cells)
            shown = digits.get(line, {})
            for name, position in header.positions.items():
                if isinstance(value := values[position], float):
                    if abs(value) >= EXACT_BELOW:
                        self._rounded.setdefault(name, line)
                    if shown and cells[position].isdigit():
                        cells[position] = cells[position].zfill(shown.get(first_column + position, 0))
            yield cells

    def _errors_to_read(self, errors: CellTexts, first_column: int) -> CellTexts:
        """Error cells keep their text, as in a CSV, so that a broken consent or opt-out is reported.

        `#N/A` means that there is no value. Outside the member columns it stays empty, so that a column of
        numbers remains one.
        """
        names = {position: name for name, position in self._header.positions.items()}
        member_positions = {position for position, name in names.items() if member_column(name)}
        texts: CellTexts = {}
        for line, of_line in errors.items():
            for column, error in of_line.items():
                position = column - first_column
                if position in member_positions or (position in names and error != "#N/A"):
                    texts.setdefault(line, {})[position] = error
        return texts


def _rows(sheet: CalamineSheet, errors: CellTexts) -> Iterator[SheetRow]:
    for line, values in enumerate(sheet.iter_rows(), 1):
        cells = [value if isinstance(value, str) else _text(value) for value in values]
        for position, error in errors.get(line, {}).items():
            cells[position] = error
        if "".join(cells).strip(PADDING):
            yield line, cells, values


def _sample(sheet: CalamineSheet) -> list[Row]:
    return [Row(line, cells) for line, cells, _ in islice(_rows(sheet, {}), SAMPLE_ROWS)]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, datetime):
        return value.isoformat(" ")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _data_sheet(file: LocalFile, path: Path) -> CalamineSheet:
    """Sheets of notes are passed over, but only where another is plainly the table."""
    tables: list[CalamineSheet] = []
    notes: list[CalamineSheet] = []
    with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        for each in workbook.sheets_metadata:
            is_visible = each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
            if is_visible and len(tables) < 2:
                sample = _sample(sheet := workbook.get_sheet_by_name(each.name, load_merged_cells=False))
                if holds_table(sample):
                    tables.append(sheet)
                elif sample and len(notes) < 2:
                    notes.append(sheet)
    if not (sheets := tables or notes):
        raise file.empty()
    if len(sheets) > 1:
        raise file.problem(
            "several_sheets",
            f"the sheets {sheets[0].name!r} and {sheets[1].name!r} both hold data",
            "Hide or delete every sheet but the one to read, or save that one as CSV.",
        )
    return sheets[0]


@contextmanager
def _refusing_damage(file: LocalFile) -> Iterator[None]:
    try:
        yield
    except (CalamineError, BadZipFile, zlib.error, ParseError, EOFError, KeyError, RuntimeError, ValueError):
        raise file.damaged("an xlsx workbook") from None
