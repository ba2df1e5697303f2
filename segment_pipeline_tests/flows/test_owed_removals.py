"""A removal that the platform has not processed is never shown as confirmed, and is sent again."""

import json

import pyarrow.parquet as pq
import pytest

from segment_pipeline.flows.status import status
from segment_pipeline_tests.projects import codes, emails

EVERYONE = ("ada", "ben", "cy", "di")
FAULTS = [
    ("data_manager", "partial_permanent"),
    ("data_manager", "late_failure"),
    ("data_manager", "refuse_row"),
    ("google_ads", "partial_passing"),
    ("google_ads", "refuse_row"),
]


@pytest.fixture
def shop(shop):
    shop.opt_outs("email")
    source(shop, *EVERYONE)
    shop.sync(wait=True)
    return shop


def source(shop, *names):
    shop.activation("vip", "email", [f"{name}@example.com" for name in names], mode="mirror")


def the_list(shop):
    with shop.project() as project:
        (found,) = status(project).lists
    return found


def proof(shop):
    return {row["status"] for row in shop.rows("shop_wh.suppression_result")}


@pytest.mark.parametrize("command", ["sync", "forget"])
@pytest.mark.parametrize(("api", "fault"), FAULTS)
def test_an_opt_out_stays_owed_until_the_platform_has_processed_it(shop, api, fault, command):
    shop.config["destinations"]["ads"]["api"] = api
    shop.opt_outs("email", ["ada@example.com", "ben@example.com"])
    shop.fail_next(fault)
    (result,) = shop.forget(wait=True)
    assert (result.status, result.confirmed) == ("fail", False)
    assert "failed" in proof(shop)
    found = the_list(shop)
    assert (found.status, found.confirmed) == ("fail", False)
    assert found.owed_removals == (1 if fault == "refuse_row" else 2)
    assert "removal_owed" in codes(found)

    getattr(shop, command)(wait=True)
    assert shop.listed("vip") == emails("cy", "di")
    assert proof(shop) == {"confirmed"}
    found = the_list(shop)
    assert (found.status, found.confirmed, found.owed_removals) == ("success", True, 0)


def test_forget_sends_a_leavers_removal_again(shop):
    source(shop, "cy", "di")
    shop.fail_next("partial_permanent")
    result = shop.deliver(wait=True)
    assert (result.status, result.confirmed, the_list(shop).owed_removals) == ("fail", False, 2)
    shop.forget(wait=True)
    assert shop.listed("vip") == emails("cy", "di")


def test_waiting_ends_though_the_removal_fails_every_time(shop):
    shop.opt_outs("email", ["ada@example.com"])
    shop.fail_next("partial_permanent", times=100)
    for _ in range(3):
        (result,) = shop.forget(wait=True)
        assert (result.status, result.confirmed, result.removed) == ("fail", False, 1)


def test_waiting_for_an_earlier_removal_that_fails_confirms_nothing(shop):
    shop.opt_outs("email", ["ada@example.com"])
    shop.fail_next("partial_permanent")
    shop.forget()
    assert not any(result.confirmed for result in shop.forget(wait=True))


def test_a_refused_removal_that_the_first_release_gave_up_on_is_sent_again(shop):
    shop.opt_outs("email", ["ada@example.com", "ben@example.com"])
    shop.fail_next("refuse_row")
    shop.forget()
    (path,) = (shop.folder / ".state").glob("lists/*/manifest.json")
    manifest = json.loads(path.read_text()) | {"format": 1, "repair_due": False}
    manifest.pop("owed_removals", None)
    path.write_text(json.dumps(manifest))
    assert shop.forget()[0].removed == 1
    assert shop.listed("vip") == emails("cy", "di")


def test_a_refused_opt_out_that_the_first_release_dropped_from_its_ledger_is_sent_again(shop):
    shop.opt_outs("email", ["ada@example.com", "ben@example.com"])
    shop.fail_next("refuse_row")
    shop.forget(wait=True)
    (path,) = (shop.folder / ".state").glob("lists/*/manifest.json")
    manifest = json.loads(path.read_text()) | {"format": 1, "repair_due": False}
    del manifest["owed_removals"], manifest["removal_failed"]
    (file,) = manifest["files"]
    adds = pq.read_table(shop.folder / ".state" / file["name"], filters=[("op", "=", "add")])
    pq.write_table(adds, path.with_name("adds.parquet"))
    manifest["files"] = [{"name": f"lists/{path.parent.name}/adds.parquet", "rows": adds.num_rows}]
    path.write_text(json.dumps(manifest))
    assert shop.forget(wait=True)[0].removed == 1
    assert (shop.listed("vip"), proof(shop)) == (emails("cy", "di"), {"confirmed"})


def test_a_removal_that_the_platform_will_not_accept_stays_owed(shop):
    shop.opt_outs("email", ["ada@example.com"])
    shop.fail_next("no_access", times=2)
    for _ in range(2):
        (result,) = shop.forget(wait=True)
        assert (result.status, result.confirmed, proof(shop)) == ("fail", False, {"failed"})
        assert (the_list(shop).status, the_list(shop).owed_removals) == ("fail", 1)
    assert shop.forget(wait=True)[0].confirmed
    assert shop.listed("vip") == emails("ben", "cy", "di")


def test_a_deletion_for_a_list_that_is_being_set_up_is_owed_and_is_no_failure(shop):
    yahoo = {"type": "yahoo", "mdm_id": 4711, "endpoint": "sandbox", "gdpr_mode": "oath_is_processor"}
    shop.config["destinations"]["yahoo"] = yahoo
    shop.activation("new", "email", ["ben@example.com"], destination="yahoo")
    shop.deletions("email", ["ada@example.com"])
    assert {result.status for result in shop.sync("new")} == {"success"}
    with shop.project() as project:
        found = status(project).lists[0]
    assert (found.status, found.confirmed, found.owed_removals) == ("success", False, 1)
    assert all(result.confirmed for result in shop.forget(wait=True))


def test_a_leaver_whom_the_platform_never_took_is_not_owed(shop):
    source(shop, *EVERYONE, "eve")
    shop.fail_next("refuse_row", times=2)
    assert shop.deliver(wait=True).refused == 1
    source(shop, *EVERYONE)
    assert [result.status for result in shop.sync(wait=True)] == ["success"]
    shop.settle()
    assert (the_list(shop).owed_removals, the_list(shop).confirmed) == (0, True)


@pytest.mark.parametrize("days_between", [0, 31])
def test_a_leaver_is_owed_if_the_platform_refused_only_their_latest_add(shop, days_between):
    header = "email,ad_user_data,ad_personalization"
    others = [(f"{name}@example.com", "", "") for name in EVERYONE[1:]]
    shop.activation("vip", header, [("ada@example.com", "granted", "granted"), *others])
    shop.fail_next("refuse_row")
    assert shop.deliver(wait=True).refused == 1
    # After a month the ledger has been compacted, and has only the refused row.
    shop.settle(days=days_between)
    shop.activation("vip", header, others)
    # Twice, because the sync ends by sending what is owed.
    shop.fail_next("refuse_row", times=2)
    shop.sync("vip", allow_shrink=True, wait=True)
    assert (the_list(shop).owed_removals, the_list(shop).confirmed) == (1, False)
    shop.sync(wait=True)
    assert shop.listed("vip") == emails("ben", "cy", "di")
