import json
import subprocess
import sys
import uuid
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from segment_pipeline.members.reading import Reading, batches, dropped_problems, explain, read_people
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.ids import canonical_id
from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline_tests.members.reading.sources import (
    ADA,
    Table,
    address,
    email,
    outcomes,
    phone,
    read,
    sha,
    source_id,
)

DEVICE = "6d92078a-8246-4ba4-ae5b-76104861e7dc"
CONTACT = {"email": "ada@example.com", "phone": "202 555 0143", **ADA}
CONTACT_IDS = [email("ada@example.com"), phone("+12025550143"), address()]
CRM = MemberRules((Kind.CRM_ID,))


def one(row):
    return {name: [value] for name, value in row.items()}


def test_a_row_is_one_member_with_its_identifiers_in_order(workspace):
    [row] = read(workspace, one({"ID": " c-17 ", **dict(reversed(CONTACT.items()))}))
    assert row.pop("key") is not None
    assert row == {
        "id": "c-17",
        "ids": [*CONTACT_IDS, source_id("c-17")],
        "aliases": [],
        "consent": "--",
        "account": None,
        "attributes": None,
        "dropped": [],
        "row": 1,
    }


def test_the_key_follows_the_identifiers_and_not_their_columns(workspace):
    a, b = "a@example.com", "b@example.com"
    keys = [
        row["key"] for row in read(workspace, {"email": [a, b, a, a, None], "email_2": [b, a, a, None, None]})
    ]
    assert keys[0] == keys[1] != keys[2] == keys[3] == read(workspace, {"email": [a]})[0]["key"]
    assert keys[4] is None


def test_identifiers_past_the_limit_and_of_other_kinds_are_aliases(workspace):
    columns = one(
        {"ID": "7", **CONTACT, "phone": "+12025550143", "idfa": DEVICE, "crm_id": "c-1", "gaid": "bad"}
    )
    [row] = read(workspace, columns, MemberRules(max_identifiers=2), aliases=True)
    assert row["ids"] == [*CONTACT_IDS[:2], source_id("7")]
    assert row["aliases"] == [address(), b"4" + DEVICE.encode(), b"5c-1"]
    assert row["dropped"] == []


def test_a_column_of_lists_gives_each_of_its_values(workspace):
    columns = {
        "email": [["b@example.com", "bad", None, sha("a@example.com").hex(), "B@example.com"], None, []],
        "phone": [[], ["020 7946 0958"], None],
        "country": ["US", "GB", "US"],
    }
    assert outcomes(workspace, columns, aliases=True) == [
        [*sorted([email("a@example.com"), email("b@example.com")]), "invalid_email:email"],
        [phone("+442079460958")],
        [],
    ]


def test_device_ids_go_unhashed_unless_zero_or_malformed(workspace):
    column = [DEVICE.upper(), str(uuid.UUID(int=0)), DEVICE[:-1], DEVICE.replace("-", ""), ""]
    assert outcomes(workspace, {"idfa": column}, MemberRules((Kind.MOBILE_ID,))) == [
        [b"4" + DEVICE.encode()],
        *[["invalid_mobile_id:idfa"]] * 3,
        [],
    ]


def test_crm_ids_go_as_they_are(workspace):
    column = [" Zoë\\x41 ", "007", sha("a").hex(), "1.23457E+15", "null"]
    assert outcomes(workspace, {"thirdPartyUserId": column}, CRM) == [
        ["5Zoë\\x41".encode()],
        [b"5007"],
        [b"5" + sha("a").hex().encode()],
        ["rounded_number:thirdPartyUserId"],
        [],
    ]


def test_an_id_is_the_crm_id_only_without_a_column_for_that(workspace):
    assert outcomes(workspace, {"ID": ["007", None]}, CRM, id_type="ppid") == [[b"57", source_id("7")], []]
    assert outcomes(workspace, {"ID": ["7"], "crm_id": ["c-1"]}, CRM) == [[b"5c-1", source_id("7")]]


def test_a_urn_holds_the_lists_kind_and_outranks_other_columns(workspace):
    columns = one({"urn": "A@example.com", "email": "b@example.com"})
    assert outcomes(workspace, columns, MemberRules((Kind.EMAIL,), urn_kind=Kind.EMAIL)) == [
        [email("a@example.com")]
    ]
    assert outcomes(workspace, columns) == [[email("b@example.com")]]


def test_a_pxid_and_a_crm_id_are_not_sent_together(workspace):
    columns = one({"pxid": "p-1", "user_id": "u-1"})
    assert outcomes(workspace, columns, MemberRules((Kind.EMAIL, Kind.CRM_ID))) == [[b"5p-1"]]
    assert outcomes(workspace, columns, CRM) == [[b"5u-1"]]


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        ([2**63 - 1, None], [str(2**63 - 1), None]),
        ([12345678901234.0, 1.5, float("nan")], ["12345678901234", "1.5", None]),
        (
            pa.array([Decimal("1200"), Decimal("0"), Decimal("1.50")], pa.decimal128(38, 9)),
            ["1200", "0", "1.5"],
        ),
        (pa.array([uuid.UUID(DEVICE).bytes, None], pa.uuid()), [DEVICE, None]),
        (["1e5", "1.0", " "], ["1e5", "1.0", None]),
    ],
)
def test_an_id_is_not_changed_by_its_type(workspace, column, ids):
    assert [row["id"] for row in read(workspace, {"ID": column})] == ids


@pytest.mark.parametrize(
    "column", [[float(2**53 + 1)], pa.array([16777217.0], pa.float32()), ["1.23457E+15"]]
)
def test_an_id_that_lost_digits_names_no_one(workspace, column):
    assert outcomes(workspace, {"ID": column}) == [["rounded_number:ID"]]


@given(
    st.lists(st.none() | st.text("019+a \t\xa0é", max_size=4), max_size=20), st.sampled_from(["text", "ppid"])
)
@settings(max_examples=20)
def test_an_id_is_spelled_as_everywhere_else(workspace, column, id_type):
    query = f"SELECT {canonical_id('$1', id_type)}"
    expected = [workspace.db.execute(query, [each]).fetchall()[0][0] for each in column]
    found = read(workspace, {"ID": pa.array(column, pa.string())}, id_type=id_type)
    assert [row["id"] for row in found] == expected


def test_consent_words(workspace):
    words = {
        "Granted": "g",
        " yes": "g",
        "TRUE": "g",
        "1": "g",
        "denied": "d",
        "No": "d",
        "0": "d",
        " ": "u",
        None: "u",
    }
    found = read(workspace, {"ad_user_data_consent": [*words, "maybe", "N/A"]})
    assert [row["consent"] for row in found] == [f"{letter}-" for letter in [*words.values(), "e", "e"]]
    assert [row["dropped"] for row in found] == [[]] * len(words) + [
        ["unknown_consent:ad_user_data_consent"]
    ] * 2


def test_consent_as_booleans_and_numbers(workspace):
    columns = {
        "ad_user_data_consent": [True, False, None, True],
        "ad_personalization_consent": [1, 0, None, 2],
    }
    assert [row["consent"] for row in read(workspace, columns)] == ["gg", "dd", "uu", "ge"]


def test_of_two_consent_columns_a_denial_wins(workspace):
    columns = {"web": ["yes", "yes", None], "app": ["no", None, None]}
    found = read(workspace, columns, columns={"ad_personalization_consent": ("web", "app")})
    assert [row["consent"] for row in found] == ["-d", "-g", "-u"]


@pytest.mark.parametrize("value", ["123-456-7890", " 123 456 7890", "1234567890.0", 1234567890, 1234567890.0])
def test_accounts_are_bare_digits(workspace, value):
    assert [row["account"] for row in read(workspace, {"customer_id": [value, None]})] == ["1234567890", None]


def test_attributes_and_kept_columns_travel_as_text(workspace):
    columns = {
        "it's": ['"Gold"'],
        "seg_exp": [1801440000.0],
        "day": [date(2027, 1, 2)],
        "tier": [None],
        "Request ID": [7],
    }
    rules = MemberRules(attributes=("it's", "seg_exp", "day", "tier"))
    [row] = read(workspace, columns, rules, keep=("request_id", "absent"))
    assert json.loads(row["attributes"]) == {
        "it's": '"Gold"',
        "seg_exp": "1801440000",
        "day": "2027-01-02",
        "tier": None,
    }
    assert (row["request_id"], row["absent"]) == ("7", None)


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.binary(), pa.dictionary(pa.int8(), pa.string())], ids=str
)
def test_every_type_of_text_reads_alike(workspace, kind):
    columns = {name: pa.array(["skipped", value, None], kind)[1:] for name, value in CONTACT.items()}
    assert outcomes(workspace, columns) == [CONTACT_IDS, []]


@pytest.mark.parametrize("kind", [pa.null(), pa.string(), pa.float64(), pa.int64()], ids=str)
@pytest.mark.parametrize("count", [0, 2])
def test_columns_with_nothing_in_them(workspace, kind, count):
    names = [*CONTACT, "ID", "idfa", "crm_id", "customer_id", "ad_user_data_consent"]
    assert outcomes(workspace, dict.fromkeys(names, pa.nulls(count, kind)), aliases=True) == [[]] * count


def test_rows_are_counted_when_no_column_is_of_use(workspace):
    assert outcomes(workspace, {"tier": [{"a": 1}, None]}) == [[], []]


def test_only_the_needed_columns_are_read_and_once(workspace):
    source = Table(one({**CONTACT, "tier": "gold"}))
    read(workspace, source, MemberRules((Kind.EMAIL,)))
    assert source.reads == [["email"]]


@pytest.mark.parametrize("batch_rows", [3, 500])
def test_rows_keep_their_numbers_across_batches(workspace, monkeypatch, batch_rows):
    monkeypatch.setattr(batches, "BATCH_ROWS", 64)
    column = [f"p{number}@example.com" if number % 7 else "bad" for number in range(1000)]
    source, seen = Table({"email": column}, batch_rows), []
    assert outcomes(workspace, source) == [
        [email(each) if "@" in each else "invalid_email:email"] for each in column
    ]
    read_people(workspace, source, Reading(MemberRules()), lambda task, done, total: seen.append(done))
    assert seen == sorted(seen) and seen[-1] == 1000


def test_batches_may_each_have_a_dictionary_of_their_own(workspace):
    parts = [[f"p{part}.{number}@example.com" for number in range(100)] for part in range(2)]
    column = pa.chunked_array(pa.array(part, pa.dictionary(pa.int8(), pa.string())) for part in parts)
    assert outcomes(workspace, {"email": column}) == [[email(each)] for part in parts for each in part]


def test_a_source_that_fails_midway_fails_the_reading(workspace):
    class Failing(Table):
        def batches(self, columns):
            yield from super().batches(columns)
            raise TransientError("The warehouse went away")

    with pytest.raises(TransientError):
        read(workspace, Failing(one(CONTACT)))


@pytest.mark.parametrize(
    ("column", "code"),
    [
        ([{"home": "secret@example.com"}], "column_type"),
        (pa.array([b"secret\xff"]).view(pa.string()), "bad_encoding"),
    ],
    ids=["records", "bytes"],
)
def test_a_column_that_cannot_be_read_is_named_without_its_values(workspace, column, code):
    with pytest.raises(ProblemError, match=f"{code}.*`email`") as raised:
        read(workspace, {"email": column})
    assert "secret" not in str(raised.value)


def test_drops_become_a_warning_for_each_code():
    counts = {"invalid_email:email": 1200, "invalid_email:a:b": 1, "unknown_consent:ok": 1}
    emails, consent = dropped_problems(counts, "shop.people")
    assert (emails.code, emails.severity, emails.count) == ("invalid_email", "warning", 1201)
    assert emails.columns == ("a:b", "email")
    assert consent.reason == f"shop.people: 1 value in ok is {explain('unknown_consent')}."


READ_AND_LIST_IMPORTS = """
import sys
import pyarrow.parquet as pq
from types import SimpleNamespace
from segment_pipeline.members.reading import HashedRows, Reading, read_people
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.storage.workspace import open_workspace

file, reading = pq.ParquetFile(sys.argv[1]), Reading(MemberRules(), default_country="US", aliases=True)
rows = SimpleNamespace(name="", schema=file.schema_arrow)
rows.batches = lambda names: file.iter_batches(columns=names)
with open_workspace() as workspace:
    read_people(workspace, rows, reading)
list(HashedRows(rows, reading).batches(rows.schema.names))
print(*sorted({"pandas", "phonenumbers", "pycountry"} & sys.modules.keys()))
"""


@pytest.mark.parametrize(
    ("row", "loaded"),
    [
        ({"ID": 1.0, "email": "A.b@gmail.com", "ad_user_data": "maybe"}, []),
        ({**CONTACT, "phone_2": "1-800-FLOWERS", "zip": 2134}, ["phonenumbers", "pycountry"]),
    ],
)
def test_heavy_libraries_load_only_when_needed(tmp_path, row, loaded):
    pq.write_table(pa.table(one(row)), tmp_path / "people.parquet")
    command = [sys.executable, "-c", READ_AND_LIST_IMPORTS, tmp_path / "people.parquet"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == loaded
