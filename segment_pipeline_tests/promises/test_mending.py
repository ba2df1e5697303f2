"""A mended list keeps the promises: it sends no one who is kept off, and claims no more than it knows."""

import pytest

from segment_pipeline.flows.retire import retire
from segment_pipeline_tests.projects import codes, emails
from segment_pipeline_tests.promises.test_damaged_lists import (
    DESTINATIONS,
    cut_short,
    delete,
    garble,
    harm,
    lists,
    outcomes,
    source,
    start,
)

MANIFEST, DATA_FILES = "lists/*/manifest.json", "lists/*/*.parquet"
WITH_CONSENT = "ID,email,ad_user_data,ad_personalization"


def deliver_vip(shop, destination, *people):
    shop.config["destinations"]["ads"] = dict(DESTINATIONS[destination])
    source(shop, "vip", *people)
    shop.sync(wait=True)


def damage(shop, pattern, how=cut_short):
    harm(shop.folder / ".state", pattern, how)


def proof(shop):
    return [row["status"] for row in shop.rows("shop_wh.suppression_result")]


def share_list(shop, name, mode, *people):
    rows = [(each, f"{each}@example.com") for each in people]
    shop.activation(name, "ID,email", rows, mode=mode, list_name="shared")


def test_a_refused_removal_of_a_rebuilt_row_stays_owed(shop):
    deliver_vip(shop, "ads_api", "ada", "ben")
    damage(shop, MANIFEST)
    source(shop, "vip", "ben")
    shop.fail_next("refuse_row")
    assert shop.deliver("vip", replace=True, wait=True).status == "fail"
    shop.sync(wait=True)
    assert shop.listed("vip") == emails("ben")


def test_a_damaged_orphan_is_emptied_though_a_removal_is_refused(shop):
    deliver_vip(shop, "ads_api", "ada", "ben")
    damage(shop, MANIFEST)
    del shop.config["activations"]["vip"]
    shop.fail_next("refuse_row")
    with shop.session() as session:
        retire(session, "vip", empty=True)
    shop.sync(wait=True)
    assert shop.listed("vip") == set()


@pytest.mark.parametrize(
    ("destination", "lost"),
    [("data_manager", "manifest"), ("ads_api", "data files"), ("ads_api", "manifest and outline")],
)
def test_adds_wait_for_the_lists_remove_activation(shop, destination, lost):
    shop.config["destinations"]["ads"] = dict(DESTINATIONS[destination])
    share_list(shop, "vip", "add", "ada", "ben")
    share_list(shop, "drop", "remove", "ada")
    shop.sync(wait=True)
    damage(shop, DATA_FILES if lost == "data files" else MANIFEST)
    if lost == "manifest and outline":
        damage(shop, f"expected/{MANIFEST}", garble)
    share_list(shop, "vip", "add", "ada", "ben", "cy")

    result = shop.deliver("vip", replace=True, wait=True)
    assert (result.status, shop.listed("shared")) == ("held", emails("ben"))
    by_code = {problem.code: problem for problem in result.problems}
    assert "`segment-pipeline sync drop vip`" in by_code["exclusions_lost"].fix
    assert "not cleared" in by_code["ledger_rebuilt"].reason
    assert sorted(lists(shop)["shared"].names) == ["drop", "vip"]

    assert outcomes(shop.sync("drop", "vip", wait=True)) == {("drop", "success"), ("vip", "success")}
    assert shop.listed("shared") == emails("ben", "cy")


def test_adds_wait_for_the_denials_of_another_activation(shop):
    share_list(shop, "vip", "add", "ada", "ben")
    rows = [("ada", "ada@example.com", "denied", "denied"), ("cy", "cy@example.com", "granted", "granted")]
    shop.activation("other", WITH_CONSENT, rows, mode="add", list_name="shared")
    shop.sync(wait=True)
    damage(shop, MANIFEST)
    assert shop.deliver("vip", replace=True, wait=True).status == "held"
    assert shop.listed("shared") == emails("ben", "cy")
    assert outcomes(shop.sync("other", "vip", wait=True)) == {("other", "success"), ("vip", "success")}
    assert shop.listed("shared") == emails("ben", "cy")


def test_an_activation_that_has_left_the_config_holds_up_no_mend(shop):
    share_list(shop, "vip", "add", "ada", "ben")
    share_list(shop, "drop", "remove", "ada")
    shop.sync(wait=True)
    damage(shop, MANIFEST)
    del shop.config["activations"]["drop"]
    assert shop.deliver("vip", replace=True, wait=True).confirmed


@pytest.mark.parametrize(
    ("destination", "status", "listed"),
    [
        ("data_manager", "confirmed", ["ben"]),
        ("ads_api", "unreachable", ["ada", "ben"]),
        ("yahoo", "unreachable", ["ada", "ben"]),
    ],
)
def test_a_deletion_whose_identifiers_were_lost_is_proved_only_by_a_clear(shop, destination, status, listed):
    deliver_vip(shop, destination, "ada", "ben")
    damage(shop, DATA_FILES)
    shop.deletions("ID", ["ada"])
    source(shop, "vip", "ben")
    shop.sync("vip", replace=True)
    assert proof(shop) == ["unreachable"]
    shop.forget(wait=True)
    assert (proof(shop), shop.listed("vip")) == ([status], emails(*listed))


@pytest.mark.parametrize("pattern", [MANIFEST, DATA_FILES])
def test_an_add_that_was_in_flight_during_a_mend_does_not_outlast_a_deletion(shop, pattern):
    deliver_vip(shop, "ads_api", "ben")
    shop.fail_next("out_of_order")
    source(shop, "vip", "ada", "ben")
    shop.sync()
    damage(shop, pattern)
    shop.deletions("email", ["ada@example.com"])
    shop.sync("vip", replace=True, wait=True)
    shop.clock.advance(hours=49)
    shop.sync(wait=True)
    assert (proof(shop), shop.listed("vip")) == (["confirmed"], emails("ben"))
    result = shop.deliver()
    assert (result.unchanged, result.removed, lists(shop)["vip"].confirmed) == (1, 0, True)


@pytest.mark.parametrize("pattern", [MANIFEST, DATA_FILES])
def test_a_mend_is_held_if_the_source_has_shrunk(shop, pattern):
    deliver_vip(shop, "data_manager", *(f"p{n}" for n in range(150)))
    damage(shop, pattern)
    source(shop, "vip", "p1")
    assert "shrink_held" in codes(shop.deliver("vip", replace=True, dry_run=True))
    assert "shrink_held" in codes(shop.deliver("vip", replace=True, wait=True))
    assert len(shop.listed("vip")) == 150
    shop.sync("vip", replace=True, allow_shrink=True, wait=True)
    assert shop.listed("vip") == emails("p1")


def test_opt_outs_do_not_make_a_mend_look_shrunk(shop):
    people = [f"p{n}" for n in range(150)]
    deliver_vip(shop, "data_manager", *people)
    damage(shop, MANIFEST)
    shop.opt_outs("email", [f"{name}@example.com" for name in people[1:]])
    assert "shrink_held" not in codes(shop.deliver("vip", replace=True, wait=True))
    assert shop.listed("vip") == emails("p0")


def test_a_mend_is_held_if_the_source_has_lost_a_column(shop):
    shop.activation("vip", "email,phone", [("ada@example.com", "+12122000001")], mode="mirror")
    shop.sync(wait=True)
    damage(shop, MANIFEST)
    shop.activation("vip", "email", ["ada@example.com"])
    assert "column_gone" in codes(shop.deliver("vip", replace=True))


def test_waiting_does_not_fail_a_named_run_for_another_lists_damage(shop):
    folder = start(shop)
    source(shop, "broken", "ada", "ben")
    shop.sync("broken")
    harm(folder, "*.parquet", cut_short)
    assert outcomes(shop.sync("sound", wait=True)) == {("sound", "success")}
    assert ("broken", "fail") in outcomes(shop.sync(wait=True))


def test_an_unchanged_source_does_not_hide_a_missing_ledger_file(shop):
    deliver_vip(shop, "data_manager", "ada")
    damage(shop, DATA_FILES, delete)
    result = shop.deliver()
    assert (result.confirmed, codes(result)) == (False, ["damaged_state"])
