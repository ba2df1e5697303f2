"""Suppression tables whose columns have other names, or whose rows suddenly go."""

import pytest

from segment_pipeline.flows.doctor import doctor
from segment_pipeline.flows.status import status
from segment_pipeline_tests.privacy.customers import Customers, all_codes, number, person, problem
from segment_pipeline_tests.projects import OPT_OUTS, emails

NAMES = [f"p{at}" for at in range(300)]
ADDRESSES = [f"{name}@example.com" for name in NAMES]


@pytest.mark.parametrize("cell", ["tom@example.com", " Tom@Example.com ", "Tom Lee <tom@example.com>"])
def test_unread_column_of_addresses_stops_adds(shop, cell):
    shop.activation("all", "email", ["tom@example.com", "cy@example.com"])
    shop.opt_outs("address,reason,id", [(cell, "unsubscribe", "sup_77")])
    found = problem(shop.sync(), "unmapped_column")
    assert (found.columns, "columns: {email: address}" in found.fix) == (("address",), True)
    assert "tom" not in found.reason.lower()
    assert shop.lists() == []
    with shop.project() as project:
        assert "unmapped_column" in all_codes(doctor(project))


@pytest.mark.parametrize(
    ("settings", "listed"),
    [({"columns": {"Email": "Address"}}, ["cy"]), ({"ignore_columns": "address"}, ["cy", "tom"])],
)
def test_column_of_addresses_is_mapped_or_ignored(shop, settings, listed):
    shop.activation("all", "email", ["tom@example.com", "cy@example.com"])
    shop.opt_outs("address,reason,id", [("tom@example.com", "write to help@example.com for more", "sup_77")])
    shop.config["suppression"]["opt_outs"] = {"table": OPT_OUTS, **settings}
    assert {each.status for each in shop.sync()} == {"success"}
    assert shop.listed("all") == emails(*listed)


def test_mapped_column_that_the_table_lacks_stops_adds(shop):
    shop.activation("all", "email", ["tom@example.com"])
    shop.opt_outs("adress,id", [("tom@example.com", "1")])
    shop.config["suppression"]["opt_outs"] = {"table": OPT_OUTS, "columns": {"email": "address"}}
    assert "`adress`" in problem(shop.sync(), "suppression_unreadable").fix
    assert shop.lists() == []


@pytest.fixture
def opted_out(shop, customers):
    """Of 300 customers, all but the last 50 have opted out."""
    customers.write(*map(person, NAMES))
    shop.opt_outs("ticket,email", list(enumerate(ADDRESSES[:250])))
    shop.sync(wait=True)


@pytest.mark.parametrize(
    "broken",
    [("email", ADDRESSES[:1]), ("id,email", [(f"t{at}", "") for at in range(250)]), ("email", [])],
    ids=["cut short", "blank column", "empty"],
)
def test_mass_lift_lifts_none_until_it_is_allowed(shop, customers, opted_out, broken):
    shop.opt_outs(*broken)
    assert problem(shop.sync(), "mass_lift").severity == "error"
    assert "mass_lift" in shop.mails()[-1]["Subject"]
    assert "mass_lift" in all_codes(shop.sync("all"))
    with shop.project() as project:
        assert "mass_lift" in all_codes([status(project)])
    assert shop.listed("all") == emails(*NAMES[250:])

    assert "mass_lift" not in all_codes(shop.forget(allow_lift=True))
    assert len(customers.listed()) == 300 - (broken[1] == ADDRESSES[:1])


def test_mass_lift_ends_when_the_table_is_restored_and_new_opt_outs_apply_meanwhile(
    shop, customers, opted_out
):
    shop.opt_outs("email", ADDRESSES[-1:])
    assert customers.listed() == emails(*NAMES[250:-1])
    shop.opt_outs("email", ADDRESSES[:250])
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[250:])


def test_a_hundred_opt_outs_may_end_at_once(shop, customers, opted_out):
    shop.opt_outs("email", ADDRESSES[100:250])
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[:100], *NAMES[250:])


def test_rows_that_are_only_written_another_way_are_no_lift(shop, customers, opted_out):
    shop.opt_outs("id,email", list(zip(NAMES[:250], ADDRESSES, strict=False)))
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[250:])


@pytest.mark.parametrize("table", ["opt_outs", "deletions"])
def test_an_unclear_request_does_not_hide_a_mass_lift(shop, customers, table):
    customers.write(*(person(name, number(0)) for name in NAMES))
    rows = [(address, "") for address in ADDRESSES[:250]]
    shop.opt_outs("email,phone", rows)
    shop.sync()
    # The store's phone keeps everyone off lists, but only until someone corrects that row.
    unclear = [("", number(0))]
    shop.opt_outs("email,phone", rows[:1] + (unclear if table == "opt_outs" else []))
    shop.deletions("email,phone", unclear if table == "deletions" else [])
    assert "mass_lift" in all_codes(shop.sync())
    shop.opt_outs("email,phone", rows[:1])
    shop.deletions("email,phone", [])
    # The unclear opt-out has gone with the others, so it too stays in force.
    assert customers.listed() == (emails(*NAMES[250:]) if table == "deletions" else set())


def test_mass_lift_keeps_an_opt_out_whose_phone_a_housemates_also_covers(shop, customers):
    customers.write(person("ann", number(1)), person("bob", number(1)), *map(person, NAMES))
    by_email = [(address, "") for address in ["ann@example.com", *ADDRESSES[:250]]]
    shop.opt_outs("email,phone", [*by_email, ("", number(1))])
    shop.sync()
    shop.opt_outs("email,phone", by_email[:1])
    assert customers.listed() == emails(*NAMES[250:])


def test_opt_outs_that_become_deletions_are_no_lift(shop, customers, opted_out):
    shop.opt_outs("email", ADDRESSES[:1])
    shop.deletions("email", ADDRESSES[1:250])
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[250:])


def test_opt_outs_of_people_who_have_left_raise_no_alarm_and_wait_for_them(shop):
    customers = Customers(shop, "identity")
    customers.write(*map(person, NAMES))
    shop.opt_outs("ID", NAMES[:250])
    shop.sync()
    customers.write(*map(person, NAMES[200:]))
    shop.opt_outs("ID", NAMES[200:250])
    assert "mass_lift" not in all_codes(shop.sync())
    customers.write(*map(person, NAMES))
    assert "mass_lift" in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[250:])


def test_allow_lift_releases_no_deletion(shop):
    shop.activation("all", "email", ADDRESSES)
    shop.deletions("email", ADDRESSES[:150])
    shop.sync()
    shop.deletions("email", [])
    shop.forget(allow_lift=True)
    assert shop.deliver().members == 150
