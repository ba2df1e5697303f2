"""Generated tables, each with the tally that a right upload of it has. They are kept for the next run."""

import json
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.people import one_in, people, prefixes
from benchmarks.tally import Tally, tally_sql

SEGMENTS = 999
_ADDRESS = "first_name, last_name, country_code, postal_code"
_CONTACT = ("clean_email", "clean_phone", "clean_first_name", "clean_last_name")
_HAS_PHONE = one_in(2, 20)
_IDENTITY = ("clean_email", f"CASE WHEN {_HAS_PHONE} THEN clean_phone END")
_WIDE_ROWS = 100_000
_STORE_PHONE = "+12122000999"


class Table(NamedTuple):
    path: Path
    rows: int
    tally: Tally


class Data:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def emails(self, rows: int, *, fold_gmail: bool = True) -> Table:
        name, clean = ("emails", "clean_email") if fold_gmail else ("unfolded", "lower(trim(email))")
        return self._table(f"{name}-{rows}.parquet", "email", people(rows), clean)

    def contacts(self, rows: int, suffix: str = "parquet") -> Table:
        return self._table(f"contacts-{rows}.{suffix}", f"email, phone, {_ADDRESS}", people(rows), *_CONTACT)

    def untidy(self, members: int, suffix: str) -> Table:
        """Each person three times, in three spellings, one of them hashed. Some phones are bad or missing."""
        bad, missing = one_in(20, 21), one_in(10, 22)
        columns = f"""
            [email, '  ' || upper(email) || chr(160), upper(sha256(clean_email))][copy] AS "Email Address",
            CASE WHEN {bad} THEN '12' WHEN {missing} THEN 'N/A'
                ELSE [phone, clean_phone, sha256(clean_phone)][copy] END AS "Phone Number",
            ['Dr. ' || first_name, upper(first_name), sha256(clean_first_name)][copy] AS "First Name",
            [last_name || ' Jr.', upper(last_name), sha256(clean_last_name)][copy] AS "Last Name",
            lower(country_code) AS Country, postal_code AS Zip, 'Said "später", 再见' AS Notes"""
        phone = f"CASE WHEN NOT ({bad} OR {missing}) THEN clean_phone END"
        clean = ("clean_email", phone, *_CONTACT[2:])
        return self._table(f"untidy-{members}.{suffix}", columns, people(members), *clean, copies=3)

    def identities(self, rows: int) -> Table:
        """Everyone has an email, and half have a phone."""
        columns = f"ID, email, CASE WHEN {_HAS_PHONE} THEN phone END phone, country_code"
        return self._table(f"identities-{rows}.parquet", columns, people(rows), *_IDENTITY)

    def ids(self, name: str, identities: int, where: str, column: str = "ID") -> Table:
        """Those of the identity table whose `n` meets a condition."""
        chosen = f"(FROM {people(identities)} WHERE {where})"
        return self._table(f"{name}-{identities}.parquet", column, chosen, *_IDENTITY)

    def store_customers(self, name: str, identities: int, holders: str, where: str, columns: str) -> Table:
        """People with an email and a phone, of whom `holders` gave the store's phone in place of their own.

        Both `holders` and `where` are conditions on `n`. A phone that so many share is never sent, so the
        tally has only its holders' emails.
        """
        phone = f"CASE WHEN {holders} THEN '{_STORE_PHONE}' ELSE clean_phone END"
        chosen = f"(SELECT * REPLACE ({phone} AS phone) FROM {people(identities)} WHERE {where})"
        sent_phone = f"CASE WHEN NOT ({holders}) THEN clean_phone END"
        return self._table(f"store-{name}-{identities}.parquet", columns, chosen, "clean_email", sent_phone)

    def wide(self, rows: int) -> Path:
        """An ID and `SEGMENTS` columns of 0 and 1, as `in_segment` says."""
        path = self._folder / f"wide-{rows}.parquet"
        if not path.exists():
            schema = pa.schema({"ID": pa.string()} | {f"s{at}": pa.int64() for at in range(SEGMENTS)})
            with pq.ParquetWriter(draft := path.with_suffix(".draft"), schema) as writer:
                for start in range(0, rows, _WIDE_ROWS):
                    numbers = np.arange(start, min(rows, start + _WIDE_ROWS))
                    flags = [in_segment(at, numbers).astype(np.int64) for at in range(SEGMENTS)]
                    writer.write_table(pa.table([[f"c{n}" for n in numbers], *flags], schema=schema))
            draft.rename(path)
        return path

    def _table(self, name: str, columns: str, rows: str, *clean: str, copies: int = 1) -> Table:
        path, note = self._folder / name, self._folder / f"{name}.tally"
        if not note.exists():
            query = f"SELECT {columns} FROM {rows}, range(1, {copies + 1}) copies(copy)"
            self._db.execute(f"COPY ({query}) TO '{path}'")
            tally = Tally(*self._db.execute(f"SELECT {tally_sql(*clean)} FROM {rows}").fetchone())
            note.write_text(json.dumps(astuple(tally)))
        tally = Tally(*json.loads(note.read_text()))
        return Table(path, tally.members * copies, tally)

    @cached_property
    def _db(self) -> duckdb.DuckDBPyConnection:
        db = duckdb.connect(config={"autoinstall_known_extensions": False})
        db.execute("SET enable_progress_bar = false")
        db.execute("CREATE TABLE prefixes (prefix INT, country_code TEXT, national TEXT, international TEXT)")
        db.execute(f"INSERT INTO prefixes VALUES {', '.join(map(str, prefixes()))}")
        return db


def in_segment(segment: int, numbers: np.ndarray) -> np.ndarray:
    """Whether each of these rows is in it. Segments hold from 1% to half of the rows."""
    mixed = (numbers.astype(np.uint32) + np.uint32(segment)) * np.uint32(2654435761)
    mixed = (mixed ^ mixed >> 15) * np.uint32((2246822519 + 2 * segment * 40503) % 2**32)
    return mixed < 2**32 // (2 + segment % 99)
