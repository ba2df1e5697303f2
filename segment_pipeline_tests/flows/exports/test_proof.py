"""The rows of `suppression_result` for exported files, holdout tables and published tables."""

import json

import pytest

from segment_pipeline.flows.exports import proof_owed
from segment_pipeline.storage.folder import FolderStore
from segment_pipeline_tests.flows.exports.files import column, export, proof
from segment_pipeline_tests.projects import codes, emails

HOLDOUT = "holdout_mail_to_drop"
IDS = [str(n) for n in range(1, 9)]


def delete(shop, *ids):
    shop.deletions("request_id,ID", [(f"r{each}", each) for each in ids])


def publish(shop, name, ids):
    shop.table(f"shop_sg.{name}", "ID", ids)
    shop.label(f"shop_sg.{name}", sendtocustomerprofiles="ready")
    return shop.sync(f"shop_sg.{name}")


def cut_short(path):
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[:20])


def index_of(shop, section, key):
    register = json.loads((shop.folder / ".state/exports/register.json").read_text())
    return shop.folder / ".state" / register[section][key]["index"]


@pytest.mark.parametrize("command", ["forget", "sync"])
def test_each_deletion_has_a_row_for_each_file_and_table(shop, command):
    export(shop, "ID", IDS, holdout=0.5)
    sent = column(shop, "ID")[0]
    held = min(set(IDS) - set(column(shop, "ID")))
    publish(shop, "vips", [held])
    delete(shop, sent, held)
    getattr(shop, command)()
    assert proof(shop) == {
        (f"r{sent}", "mail"): "confirmed",
        (f"r{sent}", HOLDOUT): "confirmed",
        (f"r{sent}", "shop_sg.vips"): "not_held",
        (f"r{held}", "mail"): "not_held",
        (f"r{held}", HOLDOUT): "confirmed",
        (f"r{held}", "shop_sg.vips"): "confirmed",
    }


def test_a_row_names_the_file_and_the_time(shop):
    result = export(shop, "ID", IDS)
    delete(shop, "1")
    shop.forget()
    (row,) = shop.rows("shop_wh.suppression_result")
    names = ("kind", "table_name", "destination", "platform", "list_id", "confirmed_at", "reason")
    expected = ["deletion", "mail", "drop", "files", result.list_id, shop.clock.now(), None]
    assert [row[name] for name in names] == expected


def test_later_runs_write_only_what_is_new(shop):
    export(shop, "ID", IDS)
    delete(shop, "1")
    shop.forget()
    first, table = shop.clock.now(), shop.folder / "warehouse/shop_wh/suppression_result.parquet"
    written = table.stat().st_mtime_ns
    shop.clock.advance(days=1)
    shop.sync()
    shop.forget()
    assert table.stat().st_mtime_ns == written

    export(shop, "ID", IDS, name="later")
    assert proof(shop)["r1", "later"] == "not_held"
    delete(shop, "1", "2")
    shop.forget()
    rows = shop.rows("shop_wh.suppression_result")
    untouched = [(row["request_id"], row["status"]) for row in rows if row["updated_at"] == first]
    assert (untouched, len(rows)) == ([("r1", "confirmed")], 4)


def test_an_opt_out_claims_nothing_of_a_file(shop):
    export(shop, "ID", IDS)
    shop.opt_outs("request_id,ID", [("o1", "1")])
    delete(shop, "2")
    shop.forget()
    assert proof(shop) == {("r2", "mail"): "confirmed"}


def test_an_edited_file_has_failed_until_it_is_exported_again(shop):
    export(shop, "ID", IDS)
    shop.file("out/mail.csv", "ID", reversed(IDS))
    delete(shop, "1", "stranger")
    shop.forget()
    assert proof(shop) == {("r1", "mail"): "failed", ("rstranger", "mail"): "not_held"}
    shop.sync()
    assert proof(shop) == {("r1", "mail"): "confirmed", ("rstranger", "mail"): "not_held"}


@pytest.mark.parametrize("command", ["forget", "sync"])
def test_a_file_that_was_moved_is_unreachable(shop, command):
    export(shop, "ID", IDS)
    (shop.folder / "out/mail.csv").rename(shop.folder / "collected.csv")
    delete(shop, "1", "stranger")
    getattr(shop, command)()
    assert proof(shop) == {("r1", "mail"): "unreachable", ("rstranger", "mail"): "not_held"}


def test_a_moved_file_is_unreachable_for_later_deletions_too(shop):
    export(shop, "ID", IDS)
    (shop.folder / "out/mail.csv").unlink()
    for each in ("1", "2"):
        delete(shop, each)
        assert all(result.status == "success" for result in shop.forget())
    assert proof(shop) == {("r1", "mail"): "unreachable", ("r2", "mail"): "unreachable"}


def test_a_damaged_index_fails_its_own_file_alone(shop):
    export(shop, "ID", IDS)
    export(shop, "ID", IDS, name="other")
    cut_short(index_of(shop, "files", 0))
    delete(shop, "1")
    (result,) = shop.forget()
    assert (result.status, codes(result)) == ("fail", ["not_erased", "erased"])
    assert proof(shop) == {("r1", "mail"): "failed", ("r1", "other"): "confirmed"}
    assert all(result.status == "success" for result in shop.sync())
    assert (proof(shop)["r1", "mail"], column(shop, "ID")) == ("confirmed", IDS[1:])


def test_a_damaged_index_that_is_restored_shows_who_was_never_there(shop):
    export(shop, "ID", IDS)
    index = index_of(shop, "files", 0)
    backup = index.read_bytes()
    cut_short(index)
    delete(shop, "stranger")
    shop.forget()
    assert proof(shop) == {("rstranger", "mail"): "failed"}
    index.write_bytes(backup)
    shop.forget()
    assert proof(shop) == {("rstranger", "mail"): "not_held"}


def test_a_holdout_with_a_damaged_index_starts_again_once_its_table_is_dropped(shop):
    export(shop, "ID", IDS, holdout=0.5)
    cut_short(index_of(shop, "holdouts", f"shop_wh.{HOLDOUT}"))
    delete(shop, "1")
    assert shop.forget()[0].status == "fail"
    assert proof(shop)["r1", HOLDOUT] == "failed"
    (shop.folder / f"warehouse/shop_wh/{HOLDOUT}.parquet").unlink()
    assert all(result.status == "success" for result in shop.sync())
    assert (proof(shop)["r1", HOLDOUT], len(shop.rows(f"shop_wh.{HOLDOUT}"))) == ("confirmed", 7)


def test_a_damaged_published_table_stops_nothing_else(shop):
    shop.people("1", "2")
    publish(shop, "broken", ["1", "2"])
    (file,) = shop.folder.glob(".state/profiles/data/*/*.parquet")
    publish(shop, "vips", ["1", "2"])
    shop.activation("ads", "ID", ["1", "2"])
    export(shop, "ID", ["1", "2"])
    cut_short(file)
    delete(shop, "1")
    results = shop.sync()
    assert [(each.name, codes(each)) for each in results if each.status == "fail"] == [
        ("suppression", ["not_erased"])
    ]
    assert (shop.listed("ads"), column(shop, "ID")) == (emails("2"), ["2"])
    assert (proof(shop)["r1", "shop_sg.broken"], proof(shop)["r1", "shop_sg.vips"]) == ("failed", "confirmed")
    assert all(result.status == "success" for result in publish(shop, "broken", ["1", "2"]))
    assert proof(shop)["r1", "shop_sg.broken"] == "confirmed"


@pytest.mark.parametrize("document", ["profiles/catalog.json", "erasures/log.json"])
def test_a_damaged_document_keeps_no_one_in_a_file(shop, document):
    export(shop, "ID", IDS)
    publish(shop, "vips", IDS)
    delete(shop, "1")
    shop.forget()
    cut_short(shop.folder / ".state" / document)
    delete(shop, "2")
    (result,) = shop.forget()
    assert column(shop, "ID") == IDS[2:]
    assert {"not_erased", "results_unwritten"} & set(codes(result))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_written", [False, True])
def test_a_crash_round_the_rewrite_is_confirmed_by_the_retry(shop, monkeypatch, is_written):
    export(shop, "ID", IDS)
    delete(shop, "1")
    put = FolderStore.put

    def dying(store, name, file):
        if name != "mail.csv" or is_written:
            put(store, name, file)
        if name == "mail.csv":
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(FolderStore, "put", dying)
        shop.forget()
    assert not (shop.folder / "warehouse/shop_wh/suppression_result.parquet").exists()
    shop.forget()
    assert (proof(shop), column(shop, "ID")) == ({("r1", "mail"): "confirmed"}, IDS[1:])


def test_proof_that_could_not_be_written_stays_owed(shop):
    export(shop, "ID", IDS)
    in_the_way = shop.table("shop_wh.suppression_result", "x", ["1"])
    delete(shop, "1")
    erased_at = shop.clock.now()
    assert codes(shop.forget()[0]) == ["erased", "results_unwritten"]
    assert proof_owed(FolderStore(shop.folder / ".state"))
    in_the_way.unlink()
    shop.clock.advance(days=1)
    shop.sync()
    (row,) = shop.rows("shop_wh.suppression_result")
    assert (row["status"], row["confirmed_at"]) == ("confirmed", erased_at)
    assert not proof_owed(FolderStore(shop.folder / ".state"))
