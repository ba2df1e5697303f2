"""What a workbook's XML says and its reader does not: its size, error cells and leading zeros."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from segment_pipeline.warehouses.files.readers.reader import MB, LocalFile

MAX_CELLS = 20_000_000
MAX_XML_BYTES = 1024 * MB
_MAX_SETTINGS_BYTES = 32 * MB
_FILLED_CELL = re.compile(rb"""r=["']([A-Za-z]+)(\d+)["'][^<>/]*>""")
_FORMULA_WITHOUT_RESULT = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
# Such as 00000, or 00000\-0000 for a ZIP+4.
_ZEROS = re.compile(r"(0[-\\ ]*){2,40}")
# A cell's attributes, then any formula, then its value.
_ERROR_CELL = re.compile(
    rb"""<(?:\w+:)?c(\s[^<>]*?\bt=["']e["'][^<>/]*)>"""
    rb"""\s*(?:<(?:\w+:)?f\b[^<>]*>(?:[^<>]*</(?:\w+:)?f>)?\s*)?"""
    rb"""<(?:\w+:)?v>([^<>]{1,40})<"""
)
_PLACE = re.compile(rb"""\sr=["']([A-Za-z]*)(\d+)["']""")

CellTexts = dict[int, dict[int, str]]
"""By line and position."""


def check_contents(file: LocalFile, archive: ZipFile) -> None:
    """Refuse, before the sheets are loaded whole, what would not fit or would be read as empty."""
    size = sum(member.file_size for member in archive.infolist())
    file.check_expansion(file.path.stat().st_size, size)
    if size > MAX_XML_BYTES:
        raise file.too_large(f"the workbook unzips to more than {MAX_XML_BYTES // MB:,} MB")
    for name in archive.namelist():
        if "sheets/" in name.lower() and name.lower().endswith(".xml"):
            _check_sheet(file, _chunks(archive, name))


def shown_digits(archive: ZipFile, sheet: str) -> dict[int, dict[int, int]]:
    """By line and position, how many digits a cell's format shows, where it pads numbers with zeros."""
    styles = _settings(archive, "xl/styles.xml")
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    digits = {
        str(number).encode(): code.count("0")
        for number, style in enumerate(styles.iterfind("{*}cellXfs/*"))
        if _ZEROS.fullmatch(code := codes.get(style.get("numFmtId"), ""))
    }
    shown: dict[int, dict[int, int]] = {}
    if digits:
        cell = re.compile(rb' r="([A-Z]+)(\d+)"[^<>/]*? s="(%b)"[^<>/]*>' % b"|".join(digits))
        for xml in _chunks(archive, _sheet_file(archive, sheet)):
            for letters, line, number in cell.findall(xml):
                shown.setdefault(int(line), {})[_column_number(letters) - 1] = digits[number]
    return shown


def error_cells(archive: ZipFile, sheet: str) -> CellTexts:
    """What each error cell shows, such as `#REF!`."""
    errors: CellTexts = {}
    for xml in _chunks(archive, _sheet_file(archive, sheet)):
        # Most sheets have none, and a plain search is much quicker than the pattern.
        if b"v>#" in xml:
            for attributes, error in _ERROR_CELL.findall(xml):
                if place := _PLACE.search(attributes):
                    line, position = int(place[2]), _column_number(place[1]) - 1
                    errors.setdefault(line, {})[position] = error.decode(errors="replace")
    return errors


def _sheet_file(archive: ZipFile, name: str) -> str:
    sheets = _settings(archive, "xl/workbook.xml").iterfind("{*}sheets/*")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[name]
    targets = {
        link.get("Id"): link.get("Target", "") for link in _settings(archive, "xl/_rels/workbook.xml.rels")
    }
    [target] = (targets[value] for key, value in attributes.items() if key.endswith("}id"))
    return str(PurePosixPath("/xl") / target)[1:]


def _settings(archive: ZipFile, name: str) -> ElementTree.Element:
    if name not in archive.namelist():
        return ElementTree.Element("none")
    with archive.open(name) as member:
        return ElementTree.fromstring(member.read(_MAX_SETTINGS_BYTES))


def _chunks(archive: ZipFile, name: str) -> Iterator[bytes]:
    """They overlap, so that every cell is whole in one of them."""
    tail = b""
    with archive.open(name) as member:
        while chunk := member.read(MB):
            yield tail + chunk
            tail = chunk[-20_000:]


def _check_sheet(file: LocalFile, chunks: Iterator[bytes]) -> None:
    width, height = 0, 0
    for xml in chunks:
        if cells := _FILLED_CELL.findall(xml):
            letters, numbers = zip(*cells, strict=True)
            width = max(width, *map(_column_number, set(letters)))
            height = max(height, *map(int, set(numbers)))
        if width * height > MAX_CELLS:
            raise file.too_large(
                f"a sheet spans {height:,} rows by {width:,} columns, over {MAX_CELLS:,} cells"
            )
        for formula in _FORMULA_WITHOUT_RESULT.finditer(xml):
            cell = xml[xml.rfind(b"<c ", 0, formula.start()) : formula.start()]
            # Empty text is a result.
            if b't="str"' not in cell and (place := _FILLED_CELL.search(cell)):
                raise file.problem(
                    "uncomputed_formula",
                    f"the formula in column {place[1].decode()} has no saved result",
                    "Open the workbook in a spreadsheet and save it again.",
                    int(place[2]),
                )


def _column_number(letters: bytes) -> int:
    return sum(
        (letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters.upper()[:4]))
    )
