"""The table of who was held out and who was sent."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml

from segment_pipeline_tests.flows.exports.files import column, export, read, sha, state_bytes
from segment_pipeline_tests.projects import emails

NAMES = [f"p{n}" for n in range(200)]
YAHOO = {"type": "yahoo", "mdm_id": 4711, "endpoint": "sandbox", "gdpr_mode": "oath_is_processor"}


def group(shop, table, held_out, by="ID"):
    return {row[by] for row in shop.rows(f"shop_wh.holdout_{table}") if row["held_out"] == held_out}


def test_every_destination_holds_out_the_same_people_and_says_who(shop):
    shop.people(*NAMES)
    shop.config["destinations"]["yahoo"] = YAHOO
    shop.config["tables"] = {"shop_sg.vips": {"holdout": 0.25}}
    shop.opt_outs("ID", ["p0"])
    shop.segment("shop_sg.vips", NAMES, "ads-drop-yahoo")
    shop.sync(wait=True)

    sent = set(column(shop, "ID", "vips"))
    held = set(NAMES[1:]) - sent
    assert 30 < len(held) < 70
    assert (
        shop.listed("vips", platform="google_ads") == shop.listed("vips", platform="yahoo") == emails(*sent)
    )
    for destination in ("ads", "drop", "yahoo"):
        table = f"shop_sg_vips_to_{destination}"
        assert (group(shop, table, False), group(shop, table, True)) == (sent, held)


def test_people_without_ids_are_held_out_alike_and_named_by_their_digests(shop):
    rows = [(f"P.{name}@gmail.com", f"+1202555{n:04}") for n, name in enumerate(NAMES, 100)]
    export(shop, "email,phone", rows, holdout=0.5)
    shop.activation("ads", source={"table": "shop_wh.mail"}, holdout=0.5)
    shop.sync("ads")
    sent = set(column(shop, "phone"))
    assert 70 < len(sent) < 130
    assert sent < {sha(phone) for _, phone in rows}
    assert group(shop, "mail_to_drop", False, "hashed_phone") == sent
    assert group(shop, "ads_to_ads", False, "hashed_phone") == sent


def test_leavers_stay_in_the_table_and_each_person_keeps_their_first_time(shop):
    first = shop.clock.now()
    export(shop, "ID,email", [("1", "a@example.com"), ("2", "b@example.com")], holdout=0.5)
    shop.clock.advance(days=1)
    export(shop, "ID,email", [("2", "new@example.com"), ("3", "c@example.com"), ("3", "c@example.com")])
    rows = sorted(
        (row["ID"], row["since"], row["hashed_email"]) for row in shop.rows("shop_wh.holdout_mail_to_drop")
    )
    assert rows == [("1", first, None), ("2", first, None), ("3", first + timedelta(days=1), None)]


def test_an_unchanged_run_does_not_write_the_table_again(shop):
    export(shop, "ID", NAMES, holdout=0.5)
    table = shop.folder / "warehouse/shop_wh/holdout_mail_to_drop.parquet"
    written = table.stat().st_ino
    export(shop)
    assert table.stat().st_ino == written


def test_a_deletion_erases_from_both_groups(shop):
    export(shop, "ID,email", [(name, f"{name}@example.com") for name in NAMES], holdout=0.5)
    sent, held = group(shop, "mail_to_drop", False), group(shop, "mail_to_drop", True)
    gone = {min(sent), min(held)}
    shop.deletions("email", [f"{name}@example.com" for name in gone])
    shop.forget()
    assert (group(shop, "mail_to_drop", False), group(shop, "mail_to_drop", True)) == (
        sent - gone,
        held - gone,
    )


def test_the_manuals_export_and_lift_query_work(shop):
    page = (Path(__file__).parents[3] / "docs/exports.md").read_text()
    config, query = re.findall(r"```(?:yaml|sql)\n(.*?)```", page, re.DOTALL)
    shop.config = yaml.safe_load(config)
    shop.table("acme_wh.newsletter", "ID,email", [(name, f"{name}@example.com") for name in NAMES])
    shop.sync("spring_mail")
    sent = [row["customer"] for row in read(shop.folder / "exports/spring_mail.csv")]
    shop.table("acme_wh.orders", "ID,ordered_at", [(name, "2027-02-01 10:00:00") for name in sent])
    with shop.project() as project:
        rows = project.warehouse.query(query)
        found = [
            tuple(row.values()) for batch in rows.batches(rows.schema.names) for row in batch.to_pylist()
        ]
    assert sorted(found) == [(False, 1), (True, 0)]


def tables_by_member(shop):
    """For holdout tables of one person each, the table that each ID is in."""
    tables = [path.stem for path in shop.folder.glob("warehouse/shop_wh/holdout_*")]
    assert len(set(map(str.lower, tables))) == len(tables)
    return {row["ID"]: table for table in tables for row in shop.rows(f"shop_wh.{table}")}


def test_activations_with_similar_names_each_keep_a_table_of_their_own(shop):
    for key in ("c", "b_to_c"):
        shop.config["destinations"][key] = {"type": "files", "path": key}
    names = dict.fromkeys(["a b", "a-b", "a_b", "A b_", "a-B-", "é", "ü", "a_to_b", "shop_sg_vips"], "c")
    names["a"] = "b_to_c"
    for n, (name, destination) in enumerate(names.items()):
        shop.table(f"shop_wh.source_{n}", "ID", [name])
        source = {"table": f"shop_wh.source_{n}"}
        shop.activation(name, source=source, destination=destination, holdout=0.5, list_name=f"file {n}")
    shop.config["tables"] = {"shop_sg.vips": {"holdout": 0.5}}
    shop.segment("shop_sg.vips", ["labelled"], "c")
    shop.sync()
    tables = tables_by_member(shop)
    assert (len(set(tables.values())), tables["a b"]) == (11, "holdout_a_b_to_c")

    del shop.config["activations"]["a b"]
    shop.config["activations"] = dict(reversed(shop.config["activations"].items()))
    shop.table("shop_wh.source_1", "ID", ["later"])
    shop.sync()
    assert tables_by_member(shop) == tables | {"later": tables["a-b"]}


@pytest.mark.parametrize("destination", ["drop", "ads"])
@pytest.mark.parametrize("by", ["ID", "email"])
def test_an_id_that_is_an_email_is_not_plain_in_state_and_can_be_deleted(shop, destination, by):
    rows = [(f"{name}@example.com", f"{name}@work.example") for name in NAMES[:20]]
    shop.activation("mail", "ID,email", rows, destination=destination, holdout=0.5)
    shop.sync(wait=True)
    assert b"@example.com" not in state_bytes(shop)
    shop.deletions(by, ["p0@example.com"])
    shop.forget()
    left = {row["ID"] for row in shop.rows(f"shop_wh.holdout_mail_to_{destination}")}
    assert left == {sha(each) for each, _ in rows[1:]}


@pytest.mark.parametrize("by", ["user_id", "phone"])
def test_a_crm_id_that_is_a_phone_is_not_plain_in_state_and_can_be_deleted(shop, by):
    phones = [f"+1202555{n:04}" for n in range(100, 120)]
    export(shop, "user_id", phones, holdout=0.5, output={"hash": False})
    assert b"+1202555" not in state_bytes(shop)
    gone, *sent = column(shop, "user_id")
    shop.deletions(by, [gone])
    shop.forget()
    assert column(shop, "user_id") == sent
    assert group(shop, "mail_to_drop", False, "hashed_phone") == set(map(sha, sent))
