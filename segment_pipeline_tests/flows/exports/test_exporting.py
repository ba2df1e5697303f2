"""What a `files` destination writes, and where."""

import json
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from segment_pipeline.storage.folder import FolderStore
from segment_pipeline_tests.flows.exports.files import (
    column,
    export,
    exported,
    read,
    sha,
    skipped,
    write_parquet,
)
from segment_pipeline_tests.projects import codes

ADA = ("1", " Made.Up.Ada+shop@Gmail.com", "+44 20 7946 0958", "Ada", "gold")
PEOPLE = "ID,email,phone,first_name,tier"


def test_contacts_are_hashed_and_other_columns_are_kept(shop, file_format):
    result = export(shop, PEOPLE, [ADA, ("2", sha("bo@example.com").upper(), "", "", "basic")])
    assert (result.status, result.confirmed, result.members, result.added) == ("success", True, 2, 2)
    assert result.list_id == str(shop.folder / f"out/mail.{file_format}")
    assert exported(shop) == [
        {
            "ID": "1",
            "email": sha("made.up.ada+shop@gmail.com"),
            "phone": sha("+442079460958"),
            "first_name": sha("ada"),
            "tier": "gold",
        },
        {"ID": "2", "email": sha("bo@example.com"), "tier": "basic"},
    ]


def test_output_renames_chooses_and_builds_strings(shop, file_format):
    strings = {"tag": "q1-{segment_name}{audience_id} {{'x'}}", "at": "{timestamp}"}
    export(
        shop, PEOPLE, [ADA], output={"columns": {"customer": "id", "who": "First Name"}, "strings": strings}
    )
    assert exported(shop) == [
        {"customer": "1", "who": sha("ada"), "tag": "q1-mail {'x'}", "at": "2027-01-04T12:00:00Z"}
    ]


def test_hash_false_leaves_contacts_as_they_are(shop):
    export(shop, PEOPLE, [ADA], output={"columns": {"email": "email", "name": "first_name"}, "hash": False})
    assert exported(shop) == [{"email": ADA[1], "name": "Ada"}]


def test_a_column_that_only_its_mapping_shows_as_a_contact_is_hashed(shop):
    output = {"columns": {"x": "a", "email": "b"}}
    export(shop, "a,b", [("ada@example.com", "bo@example.com")], columns={"email": "a"}, output=output)
    assert exported(shop) == [{"x": sha("ada@example.com"), "email": sha("bo@example.com")}]


def test_a_bad_contact_is_emptied_and_a_row_with_nothing_else_is_invalid(shop):
    result = export(shop, "ID,email", [("1", "not an email"), ("", "nor this"), ("", "bo@example.com")])
    assert exported(shop) == [{"ID": "1"}, {"email": sha("bo@example.com")}]
    assert skipped(result) == {"invalid": 1}
    assert [(each.code, each.count) for each in result.problems] == [("invalid_email", 2)]


def test_many_rows_keep_their_order_and_their_repeats(shop, file_format):
    ids = [str(n * 7919 % 150_001) for n in range(300_000)]
    write_parquet(shop, "mail", pa.table({"ID": ids}))
    shop.opt_outs("ID", ["7919"])
    assert skipped(export(shop)) == {"suppressed": 2}
    assert column(shop, "ID") == [each for each in ids if each != "7919"]


def test_no_csv_cell_or_header_is_a_formula(shop):
    risky = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\tx", " =1", "＝1"]
    safe = ["-5", "+12025550143", "-1.5", "a=b", 'two\nlines, "quoted"']
    write_parquet(shop, "mail", pa.table({"ID": ["1"] * 12, "=note": risky + safe}))
    export(shop, output={"strings": {"tag": "={segment_name}"}, "hash": False})
    assert column(shop, "'=note") == [f"'{each}" for each in risky] + safe
    assert set(column(shop, "tag")) == {"'=mail"}


def test_no_formula_starts_where_a_spreadsheet_may_split_a_cell(shop):
    write_parquet(shop, "mail", pa.table({"ID": ["1"] * 4, "note": ["a;=1", "a\n@b", "\t=1", "a; b"]}))
    export(shop)
    assert column(shop, "note") == ["a;'=1", "a\n'@b", "'\t'=1", "a; b"]


def test_typed_columns_stay_typed_and_json_stays_valid(shop):
    columns = {"ID": [7], "n": [-3], "f": [float("nan")], "d": [Decimal("1.25")], "on": [date(2027, 1, 2)]}
    write_parquet(shop, "mail", pa.table(columns | {"tags": [["a", "b"]], "ok": [True]}))
    export(shop)
    assert (shop.folder / "out/mail.csv").read_text().splitlines()[1] == (
        '7,-3,nan,1.25,2027-01-02,"[""a"",""b""]",true'
    )
    shop.config["destinations"]["drop"]["format"] = "jsonl"
    export(shop)
    assert json.loads((shop.folder / "out/mail.jsonl").read_text()) == {
        "ID": 7, "n": -3, "f": None, "d": 1.25, "on": "2027-01-02", "tags": ["a", "b"], "ok": True
    }  # fmt: skip


def test_a_contact_inside_a_record_is_never_written_plain(shop):
    write_parquet(shop, "mail", pa.table({"ID": ["1"], "profile": [{"email": "ada@example.com"}]}))
    assert codes(export(shop)) == ["column_type"]
    assert not (shop.folder / "out").exists()


@pytest.mark.parametrize(
    ("header", "settings", "code", "hint"),
    [
        ("ID,email", {"output": {"columns": {"a": "emial"}}}, "missing_column", "`email`"),
        ("ID,email", {"output": {"strings": {"a": "{segment_nam}"}}}, "bad_output", "`segment_name`"),
        ("ID,email", {"output": {"strings": {"id": "x"}}}, "bad_output", "a name of its own"),
        ("ID,email", {"output": {"columns": {}}}, "bad_output", "columns"),
        ("ID,email", {"mode": "remove"}, "bad_mode", "Leave"),
        ("customer,total", {}, "no_identifier_columns", "columns: {id:"),
        ("email,total", {}, "no_usable_rows", "--rejects"),
    ],
)
def test_what_cannot_be_exported_names_its_fix_and_writes_nothing(shop, header, settings, code, hint):
    result = export(shop, header, [("1", "x")], **settings)
    assert (result.status, result.added, codes(result)[0]) == ("fail", 0, code)
    assert hint in result.problems[0].fix
    assert not (shop.folder / "out").exists()


def test_each_run_replaces_the_file_and_an_empty_source_leaves_no_rows(shop, file_format):
    export(shop, "ID", ["1", "2"])
    export(shop, "ID", ["2", "3"])
    assert column(shop, "ID") == ["2", "3"]
    assert export(shop, "ID", []).status == "success"
    assert exported(shop) == []
    assert len(list((shop.folder / ".state/exports").glob("*.parquet"))) == 1


def test_a_failed_write_leaves_the_old_file_whole(shop, monkeypatch):
    export(shop, "ID", ["1"])
    put = FolderStore.put

    def full_disk(store, name, file):
        if name == "mail.csv":
            raise OSError(28, "No space left on device")
        put(store, name, file)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "put", full_disk)
        assert codes(export(shop, "ID", ["2", "1"])) == ["disk_full"]
    assert column(shop, "ID") == ["1"]
    shop.deletions("ID", ["1"])
    shop.forget()
    assert exported(shop) == []


def test_plan_counts_and_writes_nothing(shop):
    shop.activation("mail", "ID", ["1", "2"], destination="drop", holdout=0.01)
    result = shop.deliver("mail", dry_run=True)
    assert (result.added, result.confirmed) == (2, False)
    assert not (shop.folder / "out").exists()
    assert not (shop.folder / "warehouse/shop_wh/holdout_mail_to_drop.parquet").exists()


def test_someone_elses_file_is_never_replaced(shop):
    theirs = shop.file("out/mail.csv", "precious", ["data"])
    assert codes(export(shop, "ID", ["1"])) == ["foreign_file"]
    assert read(theirs) == [{"precious": "data"}]


def test_two_activations_share_no_file_until_one_is_gone(shop):
    export(shop, "ID", ["1"])
    assert codes(export(shop, "ID", ["2"], name="other", list_name="mail")) == ["list_in_use"]
    del shop.config["activations"]["mail"]
    export(shop, name="other")
    assert column(shop, "ID") == ["2"]


def test_a_list_name_stays_inside_the_folder(shop):
    export(shop, "ID", ["1"], list_name="../Ada's VIPs/2")
    assert [each.name for each in (shop.folder / "out").iterdir()] == ["_Ada_s VIPs_2.csv"]


def test_new_files_are_exported_once_each_whatever_their_headers(shop):
    shop.file("in/a.csv", "Email,tier", [("ada@example.com", "gold")])
    shop.file("in/b.csv", "email", ["bo@example.com"])
    assert export(shop, source={"files": "in/*.csv"}).added == 2
    assert export(shop).added == 0
    shop.clock.advance(hours=1)
    shop.file("in/c.csv", "email", ["cy@example.com"])
    export(shop)
    assert [read(each) for each in sorted((shop.folder / "out").iterdir())] == [
        [{"Email": sha("ada@example.com"), "tier": "gold"}, {"Email": sha("bo@example.com")}],
        [{"email": sha("cy@example.com")}],
    ]


def test_a_labelled_table_is_exported_as_its_ids(shop):
    shop.opt_outs("ID", ["cy"])
    shop.segment("shop_sg.vips", ["bo", "ada", "bo", "cy", "cy"], "drop")
    assert skipped(shop.deliver()) == {"suppressed": 2, "duplicate": 1}
    assert exported(shop, "vips") == [{"ID": "ada"}, {"ID": "bo"}]
    assert shop.labels("shop_sg.vips")["sendtodestination"] == "success"


def test_an_audience_fills_the_strings(shop):
    shop.table("shop_sg.vips", "ID", ["ada", "bo"])
    shop.label("shop_sg.vips", sendtocustomerprofiles="ready")
    shop.sync()
    shop.config["audiences"] = {"best": "vips"}
    export(
        shop, source={"audience": "best"}, output={"strings": {"n": "{segment_name}", "a": "{audience_id}"}}
    )
    ada, bo = exported(shop)
    assert (ada["ID"], bo["ID"], ada["n"]) == ("ada", "bo", "best")
    assert ada["a"] == bo["a"]


def test_a_bucket_is_written_and_purged(shop, strict_bucket):
    shop.config["destinations"]["drop"]["path"] = "gs://acme-state/drop/"
    assert export(shop, "ID", ["1", "2"]).list_id == "gs://acme-state/drop/mail.csv"
    shop.deletions("ID", ["1"])
    shop.forget()
    with shop.project() as project:
        assert project.open_store("gs://acme-state/drop").read("mail.csv")[0] == b"ID\n2\n"
