import subprocess
import sys
import uuid
from datetime import date, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandera.config import config_context

from segment_pipeline.segments.codes import RULES, rules_for

RAMPID = "XY1234" + "a-_B" * 10 + "xyz"


def found(checked):
    return {p.code: (p.count, p.columns) for p in checked.result.problems}


def stored(checked, *columns):
    table = pq.read_table(checked.snapshot.path)
    return sorted(zip(*(table[column].to_pylist() for column in ("id", *columns)), strict=True), key=str)


def test_simple_table_is_trimmed_and_merged(tables):
    checked = tables.check("id\na\n a \nb\u00a0\n007\n7\n")
    result = checked.result
    assert (result.status, result.step, result.rows, result.members) == ("success", "check", 5, 4)
    assert result.skipped.duplicate == 1
    assert result.columns == {"id": "string"}
    assert checked.snapshot.kind == "simple"
    assert stored(checked) == [("007",), ("7",), ("a",), ("b",)]


def test_person_is_in_a_segment_if_any_row_says_so(tables):
    checked = tables.check("Id,vip,At Risk\na,1,0\na, 0 ,1 \nb,0,0\nc,0,1\n")
    assert checked.snapshot.columns == {"vip": "flag", "At Risk": "flag"}
    assert stored(checked, "bits_0") == [("a", 3), ("b", 0), ("c", 2)]


@pytest.mark.parametrize("rows", [3, 20_000])
def test_segments_of_any_string_or_integer_type_keep_their_places(tables, rows):
    kinds = [pa.int8(), pa.uint64(), pa.string(), pa.large_string(), pa.int32()]
    columns = {
        f"s{n}": pa.array([int(n == row % 40) for row in range(rows)]).cast(kinds[n % 5]) for n in range(40)
    }
    columns["s2"] = columns["s2"].dictionary_encode()
    checked = tables.check({"ID": [str(row) for row in range(rows)], **columns})
    assert all(
        low + (high << 32) == 1 << int(id) % 40 for id, low, high in stored(checked, "bits_0", "bits_1")
    )


def test_ppids_compare_as_integers(tables):
    checked = tables.check({"ID": ["007", "+7", " 7", str(2**63 - 1)]}, id_type="ppid")
    assert stored(checked) == [("7",), (str(2**63 - 1),)]


def test_every_broken_rule_is_reported_together_without_values(tables):
    checked = tables.check(
        {
            "vip": ["1", "ada@example.com", None],
            "ID": ["555000111", "secret", None],
            "score": [0.5, 1.0, 0.0],
            "yes": [True, False, True],
            "count": [0, 77123, -1],
            "fine": [0, 1, 1],
        },
        id_type="ppid",
    )
    assert found(checked) == {
        "first_column_not_id": (1, ("vip",)),
        "invalid_ppid": (2, ("ID",)),
        "column_type": (2, ("score", "yes")),
        "not_boolean": (4, ("vip", "count")),
    }
    assert (checked.snapshot, checked.result.status) == (None, "fail")
    assert checked.result.rows == checked.result.skipped.total == 3
    assert not any(
        value in checked.result.model_dump_json() for value in ("ada@", "secret", "555000", "77123")
    )


@pytest.mark.parametrize(
    ("identity", "code", "good", "bad"),
    [
        ({}, "invalid_id", "x", [None, "", " ", "\u00a0\t"]),
        ({"id_type": "ppid"}, "invalid_ppid", "1", [None, "0", "-1", "1.0", "1e3", str(2**63), "١", "1 2"]),
        (
            {"id_type": "rampid", "domain": "1234"},
            "invalid_rampid",
            RAMPID,
            [None, "UNMATCHED", RAMPID.replace("1234", "9999"), RAMPID[:-1], RAMPID + "a"],
        ),
    ],
)
def test_bad_ids_are_counted(tables, identity, code, good, bad):
    assert tables.check({"ID": [good]}, **identity).result.status == "success"
    assert found(tables.check({"ID": [good, *bad]}, **identity)) == {code: (len(bad), ("ID",))}


def test_integer_ids_pass_as_text_but_not_as_ppids(tables):
    assert stored(tables.check({"ID": [1, 2]})) == [("1",), ("2",)]
    assert found(tables.check({"ID": [1, 2]}, id_type="ppid")) == {"invalid_ppid": (2, ("ID",))}
    assert found(tables.check({"ID": [1.0]})) == {"invalid_id": (1, ("ID",))}


def test_bad_value_late_in_a_long_table_is_found(tables):
    rows = 300_000
    checked = tables.check({"ID": pa.array(range(rows)).cast("string"), "vip": [1] * (rows - 1) + [256]})
    assert found(checked) == {"not_boolean": (1, ("vip",))}


@pytest.mark.parametrize(
    "value",
    [
        b"1",
        date(2025, 1, 1),
        time(9),
        Decimal(1),
        [1],
        {"ada@example.com": 1},
        uuid.UUID(int=1),
        timedelta(1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_other_type_is_refused(tables, value):
    checked = tables.check({"ID": [value], "index": [value], "é.*": [None]})
    assert found(checked) == {
        "invalid_id": (1, ("ID",)),
        "column_type": (1, ("index",)),
        "not_boolean": (1, ("é.*",)),
    }
    assert "ada@" not in repr(checked.result)


def test_rules_hold_where_pandera_is_switched_off(tables):
    with config_context(validation_enabled=False):
        assert list(found(tables.check("ID,vip\na,2\n"))) == ["not_boolean"]


def test_a_thousand_columns_is_the_limit(tables):
    columns = {"ID": ["a"]} | {f"s{n}": [1] for n in range(999)}
    assert len(tables.check(columns).snapshot.columns) == 999
    assert found(tables.check(columns | {"extra": [1]})) == {"too_many_columns": (1, ("extra",))}


def test_names_that_differ_only_in_case_are_refused(tables):
    checked = tables.check({"ID": ["a"], "vip": [1], "VIP": [0], "other": [2]})
    assert found(checked) == {"duplicate_column": (2, ("vip", "VIP")), "not_boolean": (1, ("other",))}


def test_repeated_csv_header_loses_no_segment(tables):
    assert list(tables.check("ID,vip,vip\na,1,0\n").snapshot.columns) == ["vip", "vip_2"]


@pytest.mark.parametrize("content", ["ID,vip\n", {"ID": pa.array([], "string")}])
def test_table_without_rows_passes_with_a_warning(tables, content):
    checked = tables.check(content)
    assert (checked.result.status, checked.snapshot.members) == ("success", 0)
    assert list(found(checked)) == ["empty_table"]


def test_table_without_rows_still_needs_the_right_columns(tables):
    checked = tables.check({"ID": pa.array([], "string"), "vip": pa.array([], "bool")})
    assert found(checked) == {"column_type": (1, ("vip",))}


def test_table_of_nulls_fails(tables):
    checked = tables.check({"ID": [None, None], "vip": [None, None]})
    assert found(checked) == {"invalid_id": (2, ("ID",)), "not_boolean": (2, ("vip",))}


def test_missing_header_does_not_put_the_first_row_in_messages(tables):
    checked = tables.check("ada@example.com,1\nbo@example.com,0\n")
    assert checked.result.status == "fail"
    assert "ada" not in repr(checked.result).replace("header", "")


@pytest.mark.parametrize("name", ["acme_wh.people", "acme_sg.people__dbt_tmp"])
def test_other_datasets_are_refused(tables, name):
    assert list(found(tables.check("ID\na\n", name))) == rules_for(name, "text") == ["not_segment_dataset"]


def test_missing_table_fails_the_result(tables):
    assert list(found(tables.check_again("acme_sg.nothing"))) == ["table_not_found"]


def test_rules_that_apply_follow_the_dataset_and_id_type():
    segment, audience = rules_for("a_sg.t", "ppid"), rules_for("a_aud.t", "text")
    assert {"invalid_ppid", "not_boolean"} <= set(segment) <= RULES.keys()
    assert {"invalid_ppid", "not_boolean"}.isdisjoint(audience)


def test_version_follows_content_and_not_order_or_spelling(tables):
    def version(content):
        return tables.check(content).snapshot.version

    first = version("ID,x,y\na,1,0\nb,0,1\n")
    assert first == version({"id": ["b", " a", "a"], "x": [0, 1, 0], "y": [1, 0, 0]})
    changed = [
        "ID,x,y\na,0,1\nb,1,0\n",
        "ID,x,z\na,1,0\nb,0,1\n",
        "ID,x,y\na,1,0\nc,0,1\n",
        "ID,x,y\na,1,0\n",
    ]
    assert len({first, *map(version, changed)}) == 5


def test_audience_table_keeps_rows_and_scalar_types(tables):
    checked = tables.check(
        {
            "ID": ["a", "a", "b"],
            "country": [" FR ", "", None],
            "spend": [1.5, float("nan"), None],
            "exact": pa.array([Decimal(1)] * 3, pa.decimal256(76, 38)),
            "joined": [date(2024, 1, 1)] * 3,
            "active": [True] * 3,
            "opens": [time(9)] * 3,
            "raw": [b"\xff"] * 3,
        },
        "acme_aud.people",
    )
    assert list(checked.snapshot.columns.values()) == [
        "text",
        "number",
        "number",
        "date",
        "boolean",
        "text",
        "other",
    ]
    assert stored(checked, "attribute_0", "attribute_1") == [
        ("a", "FR", 1.5),
        ("a", None, None),
        ("b", None, None),
    ]
    assert (checked.result.rows, checked.result.members, checked.result.skipped.duplicate) == (3, 2, 1)


def test_nested_attributes_are_refused(tables):
    checked = tables.check({"ID": ["a"], "tags": [["x"]]}, "acme_aud.people")
    assert found(checked) == {"column_type": (1, ("tags",))}


def test_contact_details_are_not_stored_under_any_name(tables):
    rows = 20
    checked = tables.check(
        {
            "ID": [str(row) for row in range(rows)],
            "Work Email": ["leak"] * rows,
            "vorname": ["leak"] * rows,
            "login": ["leak@example.com"] * rows,
            "reach": ["(202) 555-0143", "+44 20 7946 0958", "leak", "202-555-0143"] * 5,
            "notes": ["write to leak@example.com"] + ["none"] * (rows - 1),
            "seen": ["2024-01-02 03:04:05+01:00", "+1234.50", "1234567890", "10.200.100.1"] * 5,
        },
        "acme_aud.people",
        columns={"first_name": "Vorname"},
    )
    assert list(checked.snapshot.columns) == ["notes", "seen"]
    assert found(checked) == {
        "contact_columns": (4, ("Work Email", "vorname", "login", "reach")),
        "contact_values": (1, ("notes",)),
    }
    assert not any(b"leak" in path.read_bytes() for path in tables.workspace.folder.glob("snapshot*"))


def test_passing_tables_are_checked_without_loading_pandas(tables):
    tables.check("ID,vip\na, 1\na,0\n")
    tables.check("ID,note\na,ada@example.com\n", "acme_aud.people")
    script = f"""
import pathlib, sys
from segment_pipeline.storage.workspace import open_workspace
from segment_pipeline_tests.segments.tables import Tables
with open_workspace() as workspace:
    tables = Tables(pathlib.Path({str(tables.folder)!r}), workspace)
    print(*(tables.check_again(name).result.status for name in tables.warehouse.tables()))
print("pandas" in sys.modules)
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["success", "success", "False"]


@pytest.mark.parametrize(
    "value",
    [
        "+49 151/12345678",
        "+49\u00a0151\u00a012345678",
        "+ 1 202 555 0143",
        "+44 - 20 - 7946 0958",
        "A <a@b.de>",
    ],
)
def test_a_sparse_column_of_contacts_is_not_stored_however_they_are_spelt(tables, value):
    checked = tables.check(
        {"ID": list("abcd"), "Handy": ["", None, "", value], "n": [1] * 4}, "acme_aud.people"
    )
    assert list(checked.snapshot.columns) == ["n"]
