import gzip
import io
from datetime import date

import pytest
from openpyxl import Workbook

from segment_pipeline_tests.warehouses.files.folder import refusal_of, table_of

NAME = "people.xlsx"
PEOPLE = [["email", "zip"], ["ada@example.com", "02134"]]
NOTES = [["About this list"], ["Ask the CRM team before sharing it."]]


def workbook(*sheets, edit=lambda book: None):
    book = Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_typed_cells_become_text(folder):
    rows = [["phone", "share", "vip", "joined"], [2025550143, 0.00001, True, date(2026, 2, 1)]]
    assert folder.read(workbook(rows), NAME)[1] == ["2025550143", "0.00001", "true", "2026-02-01"]


@pytest.mark.parametrize(
    "sheets",
    [
        [[["Spring campaign"], [], PEOPLE[0], [], PEOPLE[1], [], ["Total", 1]]],
        [[[], *([None, *row] for row in PEOPLE)]],
        [[], PEOPLE],
        [NOTES, PEOPLE, NOTES],
    ],
    ids=["title and total", "margins", "empty sheet", "notes"],
)
def test_table_is_found_among_what_surrounds_it(folder, sheets):
    assert folder.read(workbook(*sheets), NAME) == PEOPLE


def test_gzipped_workbook_is_read(folder):
    assert folder.read(gzip.compress(workbook(PEOPLE)), f"{NAME}.gz") == PEOPLE


def test_zeros_that_a_format_shows_are_kept(folder):
    def pad(book):
        book.worksheets[1]["B3"].number_format = "000000"
        book.worksheets[1]["C4"].number_format = r"00000\-0000"

    rows = [[], [None, "ID", "zip"], [None, 123, 2134], [None, 45, 21340001]]
    assert folder.read(workbook(NOTES, rows, edit=pad), NAME)[1:] == [["000123", "2134"], ["45", "021340001"]]


@pytest.mark.parametrize("other", [PEOPLE, PEOPLE[1:]], ids=["table", "continuation"])
def test_second_sheet_of_people_is_refused_unless_hidden(folder, other):
    def hide(book):
        book.worksheets[1].sheet_state = "hidden"

    assert folder.refusal(workbook(PEOPLE, other), NAME).startswith("several_sheets")
    assert folder.read(workbook(PEOPLE, other, edit=hide), NAME) == PEOPLE


def test_number_that_lost_digits_is_refused_if_read(folder):
    rows = folder.rows(workbook([["email", "ID"], ["ada@example.com", 1234567890123456789]]), NAME)
    assert table_of(rows, "email")[1] == ["ada@example.com"]
    assert refusal_of(lambda: table_of(rows, "ID")).startswith("rounded_number")


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        ([], "empty_file"),
        (PEOPLE[1:], "no_header"),
        ([*PEOPLE, ["=LOWER(A2)", "1"]], "uncomputed_formula"),
        ([["email,zip"], ["ada@example.com,02134"]], "unsplit_columns"),
        ([*PEOPLE, ["zip", "email"]], "second_header"),
    ],
)
def test_unclear_sheet_is_refused(folder, rows, code):
    assert folder.refusal(workbook(rows), NAME).startswith(code)


def test_sheet_that_spans_too_many_cells_is_refused(folder):
    content = workbook(PEOPLE, edit=lambda book: book.active.cell(1_000_000, 16_000, "x"))
    assert folder.refusal(content, NAME).startswith("file_limit")


def test_damaged_workbook_is_refused(folder):
    for content in (workbook(PEOPLE)[:-50], "email\nada@example.com\n"):
        assert folder.refusal(content, NAME).startswith("damaged_file")


@pytest.mark.parametrize("margin", [[], [None]], ids=["no margin", "margin"])
def test_error_cell_is_not_taken_for_an_empty_one(folder, margin):
    rows = [
        ["email", "ad_user_data_consent", "spend"],
        ["ada@example.com", "#REF!", "#DIV/0!"],
        ["#N/A", None, None],
        ["ben@example.com", "yes", "#N/A", "#REF!"],
    ]
    assert folder.read(workbook([[*margin, *row] for row in rows]), NAME)[1:] == [
        ["ada@example.com", "#REF!", "#DIV/0!"],
        ["#N/A", None, None],
        ["ben@example.com", "yes", None],
    ]
