"""Which list a name leads to, in the config and on the command line."""

import shlex

import pytest

from segment_pipeline.flows.retire import retire
from segment_pipeline.flows.status import status
from segment_pipeline.model.problem import UsageError
from segment_pipeline.storage.documents import slug
from segment_pipeline_tests.delivery.rig import Rig


def lists(shop):
    with shop.project() as project:
        return status(project).lists


def deliver(shop, list_name, **settings):
    shop.activation("vip", "email", ["ada@example.com"], list_name=list_name, **settings)
    return shop.sync(wait=True)


def two_names(shop):
    deliver(shop, "first")
    deliver(shop, "second")


def two_accounts(shop):
    del shop.config["destinations"]["ads"]["advertiser_id"]
    shop.config["destinations"]["ads"]["advertiser_ids"] = ["111-111-1111", "222-222-2222"]
    deliver(shop, "vip")


def one_yahoo_id_in_two_accounts(shop):
    for account in (4711, 4712):
        shop.config["destinations"]["ads"] = {"type": "yahoo", "mdm_id": account, "endpoint": "sandbox"}
        deliver(shop, "vip", upload_mode="opt_out")


@pytest.mark.parametrize("make", [two_names, two_accounts, one_yahoo_id_in_two_accounts])
def test_each_hint_retires_one_list_and_a_name_that_fits_several_is_refused(shop, make):
    make(shop)
    del shop.config["activations"]
    first, second = lists(shop)
    commands = [each.problems[-1].fix.partition(": ")[2] for each in (first, second)]
    with shop.session() as session, pytest.raises(UsageError) as refusal:
        retire(session, "vip")
    (problem,) = refusal.value.problems
    assert problem.code == "ambiguous_name"
    assert all(command in problem.fix for command in commands)

    with shop.session() as session:
        retire(session, shlex.split(commands[0])[-1])
    assert [(each.account, each.list_id) for each in lists(shop)] == [(second.account, second.list_id)]


def test_a_google_list_is_orphaned_by_a_new_name_whatever_its_yahoo_settings(shop):
    deliver(shop, "first", target_segment_id="lapsed")
    deliver(shop, "second")
    assert {each.list_name: each.orphaned for each in lists(shop)} == {"first": True, "second": False}


@pytest.mark.parametrize("setting", [{"target_segment_id": "lapsed"}, {"urn_type": "idfa"}])
def test_a_yahoo_setting_does_not_orphan_a_google_list(shop, setting):
    deliver(shop, "first")
    shop.activation("vip", **setting)
    assert [each.orphaned for each in lists(shop)] == [False]


def test_a_name_that_the_first_release_stored_still_leads_to_its_list(tmp_path):
    rig = Rig(tmp_path)
    rig.source("1 ada", target_segment_id="lapsed")
    rig.sync()
    (path,) = (rig.folder / ".state/names").iterdir()
    old_name = slug("google_ads", "sandbox", "audience", "", "lapsed", "1234567890", "list")
    path.rename(path.with_name(f"{old_name}.json"))
    rig.platform.holdings["1"].name = "renamed by hand"
    assert rig.deliver().list_id == "1"
