"""Opt-outs, denied consent and deletions."""

import hashlib

import duckdb
import pytest

from segment_pipeline.flows.forget import forget_due
from segment_pipeline.flows.retire import retire
from segment_pipeline.model.problem import UsageError
from segment_pipeline_tests.projects import OPT_OUTS, codes, emails, phone

VIPS, HOME = "shop_sg.vips", "+12025550143"
ADA = hashlib.sha256(b"ada@example.com")


@pytest.fixture
def listed(shop):
    """Ada, Ben and Cy on a mirrored list, and Ada and Ben on one that is only added to."""
    shop.people("ada", "ben", "cy")
    shop.segment(VIPS, ["ada", "ben", "cy"], sendtocustomerprofiles="ready")
    shop.activation("news", "email", ["ada@example.com", "ben@example.com"])
    shop.sync(wait=True)


def proof(shop):
    rows = shop.rows("shop_wh.suppression_result")
    return sorted((row["list_name"], row["status"]) for row in rows if row["platform"] != "profiles")


def stored(shop):
    """Every value in the state's Parquet files, as one text."""
    files = (shop.folder / ".state").rglob("*.parquet")
    return repr([duckdb.sql(f"FROM '{file}'").fetchall() for file in files])


def is_due(shop):
    with shop.project() as project:
        return forget_due(project) is not None


@pytest.mark.parametrize("table", ["opt_outs", "deletions"])
@pytest.mark.parametrize(
    ("column", "value"), [("id", "ada"), ("email", " Ada@Example.com"), ("hashedEmail", ADA.hexdigest())]
)
def test_request_reaches_every_list_and_is_proved(shop, listed, table, column, value):
    getattr(shop, table)(f"request_id,{column}", [("r-1", value)])
    assert is_due(shop)
    assert [(each.removed, each.confirmed) for each in shop.forget()] == [(1, False)] * 2
    assert proof(shop) == [("news", "pending"), ("vips", "pending")]
    assert not is_due(shop)
    assert [each.confirmed for each in shop.forget(wait=True)] == [True] * 2
    assert proof(shop) == [("news", "confirmed"), ("vips", "confirmed")]

    assert [each.skipped.suppressed for each in shop.sync(VIPS, "news", wait=True)[1:]] == [1, 1]
    assert (shop.listed("vips"), shop.listed("news")) == (emails("ben", "cy"), emails("ben"))


def test_list_that_never_held_the_person_hears_nothing(shop, listed):
    shop.opt_outs("ID", ["cy"])
    assert sorted(each.removed for each in shop.forget(wait=True)) == [0, 1]
    assert proof(shop) == [("news", "not_held"), ("vips", "confirmed")]


def test_deletion_leaves_only_keyed_hashes_and_blocks_an_old_file(shop, listed):
    traces = [repr(ADA.digest())[2:-1][:20], repr(hashlib.sha256(b"ada").digest())[2:-1][:20], "'ada'"]
    assert all(trace in stored(shop) for trace in traces)
    shop.deletions("ID", ["ada"])
    shop.forget(wait=True)
    assert not [trace for trace in traces if trace in stored(shop)]

    shop.deletions("ID", [])
    shop.people("ben", "cy")
    result = shop.deliver("news")
    assert (result.skipped.suppressed, codes(result)[0]) == (1, "records_removed")
    assert "deletion request" in shop.mails()[-1].get_body(("plain",)).get_content()


def test_deletion_by_id_finds_the_person_once_the_identity_row_has_gone(shop, listed):
    shop.people("ben", "cy")
    shop.deletions("ID", ["ada"])
    shop.forget(wait=True)
    assert (shop.listed("vips"), shop.listed("news")) == (emails("ben", "cy"), emails("ben"))


def test_orphaned_list_is_reached_and_a_failed_removal_is_sent_again(shop, listed):
    shop.config["activations"] = {}
    shop.label(VIPS, sendtodestination=None, syndicatedestination=None)
    shop.deletions("email", ["ada@example.com"])
    shop.fail_next("late_failure", 2)
    assert [each.status for each in shop.forget(wait=True)] == ["fail"] * 2
    assert proof(shop) == [("news", "failed"), ("vips", "failed")]
    shop.deletions("email", [])
    assert is_due(shop)
    shop.sync(wait=True)
    assert (shop.listed("vips"), shop.listed("news")) == (emails("ben", "cy"), emails("ben"))


@pytest.mark.parametrize("command", ["forget", "retire --empty"])
def test_failed_removal_from_an_orphan_is_mended_by_the_command_that_its_fix_names(shop, command):
    shop.activation("news", "email", ["ada@example.com"])
    shop.sync(wait=True)
    shop.config["activations"] = {}

    def remove():
        if command == "forget":
            shop.opt_outs("email", ["ada@example.com"])
            shop.forget()
        else:
            with shop.session() as session:
                retire(session, "news", empty=True)
        return shop.settle()

    shop.fail_next("late_failure")
    (failure,) = [each for result in remove() for each in result.problems if each.code == "platform_failed"]
    assert f"{command}`" in failure.fix
    remove()
    assert shop.listed("news") == set()


def test_list_that_no_destination_leads_to_is_unreachable_until_one_does(shop, listed):
    with shop.project() as project:
        # Under its address the sandbox is an endpoint like any other.
        shop.config["destinations"]["ads"]["endpoint"] = project.sandbox.endpoint("google")
        shop.activation("news", list_name="live")
        shop.sync("news", wait=True)
        address, shop.config["destinations"]["ads"]["endpoint"] = (
            shop.config["destinations"]["ads"]["endpoint"],
            "sandbox",
        )
        shop.opt_outs("ID", ["ada"])
        assert sorted(map(codes, shop.forget(wait=True))) == [[], [], ["unreachable"]]
        assert ("live", "unreachable") in proof(shop)
        shop.config["destinations"]["ads"]["endpoint"] = address
        shop.forget(wait=True)
    assert ("live", "confirmed") in proof(shop)
    assert shop.listed("live") == emails("ben")


def test_someone_who_shares_a_phone_is_sent_without_it(shop):
    shop.identities("ID,email,phone", [(name, f"{name}@example.com", HOME) for name in ("ada", "ben")])
    shop.segment(VIPS, ["ada", "ben"])
    shop.sync(wait=True)
    assert phone(HOME) in shop.listed("vips")
    shop.opt_outs("ID", ["ada"])
    shop.forget(wait=True)
    shop.sync(wait=True)
    assert shop.listed("vips") == emails("ben")


def test_opt_out_ends_with_its_row_but_not_with_an_empty_table(shop, listed):
    shop.opt_outs("ID", ["ada"])
    shop.sync(wait=True)
    shop.opt_outs("ID", [])
    assert shop.deliver(VIPS).skipped.suppressed == 1
    assert "opt_outs_empty" in codes(shop.forget()[0])
    shop.opt_outs("ID", ["nobody"])
    assert shop.deliver(VIPS).added == 1


def test_no_one_is_added_while_a_suppression_table_cannot_be_read(shop, listed):
    shop.config["suppression"] = {"opt_outs": OPT_OUTS}
    shop.activation("news", "email", ["di@example.com"])
    shop.activation("fresh", "email", ["di@example.com"])
    assert [codes(each) for each in shop.sync()] == [["suppression_unreadable"]] * 3
    assert [each.status for each in shop.forget(wait=True)] == ["fail"]
    assert (shop.listed("news"), len(shop.lists())) == (emails("ada", "ben"), 2)


def test_unusable_request_is_mailed_and_the_others_apply(shop, listed):
    shop.opt_outs("request_id,email", [("r-1", "nonsense"), ("r-2", "ada@example.com")])
    assert "unusable_request" in codes(shop.forget()[0])
    assert (shop.listed("news"), len(shop.mails())) == (emails("ben"), 1)


def test_denial_in_the_identity_table_is_for_every_list_and_in_a_source_for_its_own(shop, listed):
    rows = [("ada", "ada@example.com", "no"), ("ben", "ben@example.com", ""), ("cy", "cy@example.com", "yes")]
    shop.identities("ID,email,ad_personalization_consent", rows)
    shop.activation(
        "news", "email,ad_user_data_consent", [("ada@example.com", "granted"), ("ben@example.com", "denied")]
    )
    assert shop.deliver().skipped.no_consent == 2
    assert (shop.listed("vips"), shop.listed("news")) == (emails("ben", "cy"), set())


def test_identity_table_that_is_suddenly_empty_lifts_no_denial(shop):
    shop.identities("ID,email,ad_user_data_consent", [("ada", "ada@example.com", "denied")])
    shop.activation("news", "email", ["ada@example.com", "ben@example.com"])
    shop.sync()
    shop.identities("ID,email,ad_user_data_consent", [])
    assert codes(shop.deliver()) == ["suppression_unreadable"]
    assert shop.listed("news") == emails("ben")


def test_exclusion_list_keeps_opt_outs_but_not_deletions(shop):
    shop.people("ada", "ben", "cy")
    shop.config["tables"] = {VIPS: {"purpose": "exclusion"}}
    shop.segment(VIPS, ["ada", "ben", "cy"])
    assert codes(shop.deliver()) == ["bad_settings"]
    shop.config["tables"][VIPS]["opt_outs"] = "keep"
    shop.sync(VIPS)
    shop.opt_outs("ID", ["ada"])
    shop.deletions("ID", ["ben"])
    shop.forget(wait=True)
    assert shop.listed("vips") == emails("ada", "cy")
    assert shop.deliver(VIPS).members == 2


def test_list_that_others_filled_is_sent_each_request_once(shop, listed):
    activations, shop.config["activations"] = shop.config["activations"], {}
    with shop.session() as session:
        retire(session, "news")
    shop.config["activations"] = activations
    shop.activation("news", "email", ["cy@example.com"])
    shop.opt_outs("ID", ["ada"])
    assert [shop.deliver(wait=True).removed for _ in range(2)] == [1, 0]
    assert shop.listed("news") == emails("ben", "cy")


def test_mass_deletion_works_as_opt_outs_until_allowed(shop):
    crowd = [f"p{n}" for n in range(1500)]
    shop.people(*crowd)
    shop.segment(VIPS, crowd, sendtocustomerprofiles="ready")
    shop.sync()

    def published():
        with shop.session() as session:
            return session.audiences.count(session.workspace, "vips")

    shop.deletions("ID", crowd[:1001])
    overall, removal = shop.forget(wait=True)
    assert (codes(overall), removal.removed, published()) == (["mass_deletion"], 1001, 1500)
    assert [codes(each) for each in shop.sync()] == [["mass_deletion"]]
    shop.forget(allow_mass=True)
    assert published() == 499


def test_forget_with_no_table_or_no_list_is_wrong_usage(shop):
    with pytest.raises(UsageError, match="no_suppression_table"):
        shop.forget()
    shop.deletions("ID", ["ada"])
    with pytest.raises(UsageError, match="no_known_list"):
        shop.forget()
