"""Placeholders, control people, unclear requests and broken sources, in an export."""

import pytest

from segment_pipeline_tests.flows.exports.files import column, export, exported
from segment_pipeline_tests.privacy.customers import HOME, NO_EMAIL, all_codes, number, person
from segment_pipeline_tests.projects import codes

PLAIN = {"hash": False}


def test_placeholder_is_left_out_and_a_deletion_that_holds_it_takes_one_row(shop):
    rows = [(f"c{at}", NO_EMAIL) for at in range(25)]
    assert "shared_identifier" in codes(export(shop, "ID,email", rows))
    shop.deletions("ID,email", rows[:1])
    assert {each.status for each in shop.forget()} == {"success"}
    assert exported(shop) == [{"ID": row[0]} for row in rows[1:]]


@pytest.mark.parametrize("name", ["phone", "Handy"])
def test_deletion_by_a_shared_phone_erases_no_row_of_an_earlier_file(shop, name):
    export(shop, f"ID,email,{name}", [person("ann", HOME), person("bob", HOME)], output=PLAIN)
    shop.deletions("phone", [HOME])
    shop.forget()
    assert column(shop, "ID") == ["ann", "bob"]


def test_control_persons_phone_is_not_exported_with_their_partner(shop):
    rows = [person(f"{name}{at}", number(at)) for at in range(40) for name in "ab"]
    export(shop, "ID,email,phone", rows, output=PLAIN, holdout=0.2)
    held_out = {row[2] for row in rows if row[0] not in column(shop, "ID")}
    assert set(column(shop, "phone")) == {None} | {row[2] for row in rows} - held_out


def test_column_that_goes_leaves_the_file_as_it_was_until_that_is_allowed(shop):
    rows = [("1", "yes"), ("2", "no"), ("3", "yes")]
    export(shop, "ID,ad_user_data_consent", rows)
    result = export(shop, "ID,permission", rows)
    assert (result.status, codes(result), column(shop, "ID")) == ("held", ["column_gone"], ["1", "3"])
    assert shop.deliver("mail", allow_shrink=True).added == 3


def test_denials_that_go_in_a_mass_are_still_left_out(shop):
    ids = [f"c{at}" for at in range(150)]
    export(shop, "ID,ad_user_data_consent", [("cy", "yes"), *((each, "no") for each in ids)])
    assert "mass_lift" in codes(
        export(shop, "ID,ad_user_data_consent", [(each, "yes") for each in ["cy", *ids]])
    )
    assert column(shop, "ID") == ["cy"]
    assert "mass_lift" not in all_codes(shop.forget(allow_lift=True))
    assert export(shop).added == 151


def test_holdout_picks_people_whom_only_a_login_names(shop):
    result = export(shop, "login", [f"p{at}@example.com" for at in range(100)], holdout=0.5)
    assert 30 < result.skipped.holdout < 70
    assert len(exported(shop)) == 100 - result.skipped.holdout
