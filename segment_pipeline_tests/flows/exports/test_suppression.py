"""Who is left out of an export, and erased from one later."""

import hashlib
from decimal import Decimal

import pyarrow as pa
import pytest

from segment_pipeline_tests.flows.exports.files import (
    column,
    export,
    read,
    sha,
    skipped,
    state_bytes,
    write_parquet,
)
from segment_pipeline_tests.projects import codes

PLAIN = {"hash": False}
HOME = "+12025550143"


def test_opt_outs_and_denials_reach_ids_through_the_identity_table(shop):
    rows = [("1", "ada@example.com", ""), ("2", "bo@example.com", "no"), ("3", "cy@example.com", "yes")]
    shop.identities("ID,email,ad_user_data_consent", rows)
    shop.opt_outs("email", ["ADA@example.com"])
    result = export(shop, "ID", ["1", "2", "3", "unknown"])
    assert column(shop, "ID") == ["3", "unknown"]
    assert skipped(result) == {"suppressed": 1, "no_consent": 1}


def test_a_denial_on_any_row_leaves_out_the_person_though_the_column_is_not_exported(shop):
    rows = [("1", "yes"), ("1", "no"), ("2", "")]
    result = export(shop, "ID,ad_personalization_consent", rows, output={"columns": {"ID": "ID"}})
    assert (column(shop, "ID"), skipped(result)) == (["2"], {"no_consent": 2})


def test_nothing_is_exported_while_suppressions_cannot_be_read(shop):
    shop.opt_outs("ID")
    export(shop, "ID", ["1"])
    (shop.folder / "warehouse/shop_wh/opt_outs.csv").unlink()
    shop.activation("mail", "ID", ["1", "2"])
    assert "suppression_unreadable" in codes(shop.deliver("mail"))
    assert column(shop, "ID") == ["1"]


def test_an_opt_out_leaves_an_earlier_file_alone(shop):
    export(shop, "ID", ["1"])
    shop.opt_outs("ID", ["1"])
    shop.forget()
    assert column(shop, "ID") == ["1"]


def test_a_deleted_person_goes_though_the_file_shows_no_identifier(deleting, file_format):
    rows = [("a.da+x@gmail.com", "first"), ("bo@example.com", "second"), ("ADA@gmail.com", "third")]
    output = {"columns": {"note": "note"}, "strings": {"tag": "q1"}}
    assert deleting(("email", ["ada@gmail.com"]), "email,note", rows, output=output) == [
        {"note": "second", "tag": "q1"}
    ]


def test_someone_who_shares_a_phone_stays_without_it(shop, deleting, file_format):
    rows = [("ada", "ada@example.com", HOME), ("ben", "ben@example.com", HOME), ("cy", "", HOME)]
    rows += [("", "", HOME), ("di", "", "+12025550188")]
    assert deleting(("ID", ["ada"]), "ID,email,phone", rows, output=PLAIN) == [
        {"ID": "ben", "email": "ben@example.com"},
        {"ID": "cy"},
        {"ID": "di", "phone": "+12025550188"},
    ]


def test_only_the_cell_that_holds_a_blocked_identifier_is_emptied(deleting, file_format):
    rows = [
        ("ada", "ada@example.com", "home@example.com", "ben@example.com"),
        ("ben", "ben@example.com", "home@example.com", "ada@example.com"),
        ("cy", "cy@example.com", "", "ben@example.com"),
    ]
    assert deleting(("ID", ["ada"]), "ID,email,email_2,referrer_email", rows) == [
        {"ID": "ben", "email": sha("ben@example.com")},
        {"ID": "cy", "email": sha("cy@example.com"), "referrer_email": sha("ben@example.com")},
    ]


def test_deletions_by_identity_and_by_address_reach_rows_without_an_id(shop, deleting):
    shop.people("ada")
    header = "email,first_name,last_name,country,zip"
    rows = [
        ("ada@example.com", "", "", "", ""),
        ("", "Bo", "Lee", "US", "02134"),
        ("", "Cy", "Lee", "US", "02134"),
    ]
    deletion = (
        "ID,first_name,last_name,country,zip",
        [("ada", "", "", "", ""), ("", "bo", "lee", "US", "2134")],
    )
    assert [row["first_name"] for row in deleting(deletion, header, rows, output=PLAIN)] == ["Cy"]


def test_state_holds_no_plain_contact_and_then_nothing_of_the_deleted(shop):
    digest = hashlib.sha256(b"ada@example.com").digest()
    export(
        shop, "ID,email,phone", [("1", "ada@example.com", HOME), ("2", "bo@example.com", "")], output=PLAIN
    )
    assert digest in state_bytes(shop)
    assert b"@example.com" not in state_bytes(shop)
    assert HOME[2:].encode() not in state_bytes(shop)
    shop.deletions("ID", ["1"])
    shop.forget()
    assert digest not in state_bytes(shop)


@pytest.mark.parametrize("file_format", ["csv", "jsonl"], indirect=True)
def test_erasing_changes_no_byte_of_anyone_elses_row(shop, file_format):
    notes = ["=1+1", "gone", None, "", 'a,"b"\r\nc', " é ", "#x", "gone"]
    amounts = [Decimal("123456789012345678901234.123456789")] * len(notes)
    write_parquet(shop, "mail", pa.table({"ID": list("abcdefgh"), "=note": notes, "amount": amounts}))
    for columns in ({"=note": "=note"}, None):
        name = "all" if columns is None else "one"
        export(shop, name=name, source={"table": "shop_wh.mail"}, output={"columns": columns})
    before = {path: path.read_bytes() for path in (shop.folder / "out").iterdir()}
    for deleted in (["b"], ["b", "h"]):
        shop.deletions("ID", deleted)
        shop.forget()
    for path, data in before.items():
        assert path.read_bytes() == b"".join(line for line in data.splitlines(True) if b"gone" not in line)


def test_any_sync_erases_from_every_file_even_of_a_removed_destination(shop):
    for name in ("ada", "bo"):
        shop.file(f"in/{name}.csv", "ID,note", [(name, "x"), ("cy", name)])
        export(shop, source={"files": "in/*.csv"})
        shop.clock.advance(days=1)
    del shop.config["activations"], shop.config["destinations"]["drop"]
    shop.deletions("ID", ["cy"])
    shop.sync()
    assert [[row["ID"] for row in read(each)] for each in sorted(shop.folder.glob("out/*"))] == [
        ["ada"],
        ["bo"],
    ]


def test_a_file_without_the_person_is_not_rewritten_and_a_collected_one_is_forgotten(shop):
    export(shop, "ID", ["1"])
    export(shop, "ID", ["2"], name="collected")
    (shop.folder / "out/collected.csv").unlink()
    inode = (shop.folder / "out/mail.csv").stat().st_ino
    shop.deletions("ID", ["2"])
    assert all(result.status == "success" for result in shop.forget())
    assert [(each.name, each.stat().st_ino) for each in shop.folder.glob("out/*")] == [("mail.csv", inode)]
    assert len(list(shop.folder.glob(".state/exports/*.parquet"))) == 1


def test_an_edited_file_is_reported_until_it_is_exported_again(shop):
    export(shop, "ID", ["1", "2"])
    export(shop, "ID", ["1", "2"], name="other")
    shop.file("out/mail.csv", "ID", ["2", "1"])
    shop.deletions("ID", ["1"])
    for expected in (["not_erased", "erased"], ["not_erased"]):
        (result,) = shop.forget()
        assert (result.status, codes(result)) == ("fail", expected)
    assert (column(shop, "ID"), column(shop, "ID", "other")) == (["2", "1"], ["2"])
    assert codes(export(shop)) == ["records_removed"]
    assert all(result.status == "success" for result in shop.forget())
