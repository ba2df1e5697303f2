"""Identifiers that are sent for no one: placeholders, and those of a control group."""

import pytest

from segment_pipeline_tests.privacy.customers import NO_EMAIL, STORE, number, person, problem
from segment_pipeline_tests.projects import codes, emails, phone


def at_the_store(count):
    return [person(f"s{at}", STORE) for at in range(count)]


@pytest.mark.parametrize("mode", ["mirror", "add"])
def test_phone_becomes_a_placeholder_with_its_twenty_first_holder(shop, customers, mode):
    customers.write(*at_the_store(20), mode=mode)
    assert phone(STORE) in customers.listed()
    customers.write(*at_the_store(21), ("only", "", STORE), mode=mode)
    result = shop.deliver(wait=True)
    assert (problem([result], "shared_identifier").count, result.members, result.skipped.invalid) == (
        22,
        21,
        1,
    )
    assert shop.listed("all") == emails(*(f"s{at}" for at in range(21)))
    again = shop.deliver()
    assert (again.unchanged, again.removed, again.repaired) == (21, 0, 0)


def test_one_persons_many_rows_make_no_placeholder(shop, customers):
    customers.write(*[person("ann", STORE)] * 30)
    assert "shared_identifier" not in codes(shop.deliver())
    assert shop.listed("all") == emails("ann") | {phone(STORE)}


def test_placeholder_is_seen_by_a_list_that_takes_nothing_else_of_its_holders(shop, customers):
    customers.write(*[(f"c{at}", NO_EMAIL, number(at)) for at in range(25)], person("cy"))
    customers.also_at_yahoo()
    shop.sync("yahoo", wait=True)
    assert shop.listed("yahoo") == emails("cy")


def test_placeholder_is_counted_across_a_sources_files(shop):
    for half in (0, 1):
        shop.file(f"in/{half}.csv", "ID,email,phone", at_the_store(22)[half::2])
    shop.activation("all", source={"files": "in/"})
    shop.sync()
    assert phone(STORE) not in shop.listed("all")


def test_denial_or_removal_beside_a_placeholder_takes_no_one_else(shop):
    rows = [(NO_EMAIL, f"(212) 300-{at:04}", "no" if at == 0 else "") for at in range(25)]
    shop.config["identity"] = {"default_country": "US"}
    shop.activation("all", "email,phone,ad_user_data_consent", rows)
    shop.activation("gone", "email,phone", [rows[1][:2]], mode="remove", list_name="all")
    shop.sync(wait=True)
    assert shop.listed("all") == {phone(number(at)) for at in range(2, 25)}


def couples(count):
    return [person(f"{name}{at}", number(at)) for at in range(count) for name in "ab"]


def groups(shop, rows):
    """The rows of the control people, and those of the others."""
    table = shop.rows("shop_wh.holdout_all_to_ads")
    control = {row["ID"] or row["hashed_email"] for row in table if row["held_out"]}
    is_control = {row: bool({row[0], emails(row[0]).pop()[1:].hex()} & control) for row in rows}
    return [row for row in rows if is_control[row]], [row for row in rows if not is_control[row]]


def check_control_is_unreached(shop, rows):
    control, sent = groups(shop, rows)
    unreached = {phone(row[2]) for row in control}
    assert unreached & {phone(row[2]) for row in sent}
    assert (
        shop.listed("all") == emails(*(row[0] for row in sent)) | {phone(row[2]) for row in sent} - unreached
    )


@pytest.mark.parametrize("mode", ["mirror", "add"])
def test_control_persons_phone_is_sent_for_no_one(shop, customers, mode):
    customers.write(*couples(40), mode=mode)
    shop.sync(wait=True)
    shop.activation("all", holdout=0.2)
    result = shop.deliver(wait=True)
    assert result.rows == result.members + result.skipped.holdout
    shop.sync(wait=True)
    check_control_is_unreached(shop, couples(40))


def test_control_persons_phone_is_not_sent_from_a_later_file(shop):
    shop.config["warehouse"] = {"results_dataset": "shop_wh"}
    shop.activation("all", source={"files": "in/"}, holdout=0.3)
    for half in (0, 1):
        shop.file(f"in/{half}.csv", "ID,email,phone", couples(40)[half::2])
        shop.sync(wait=True)
    check_control_is_unreached(shop, couples(40))


def test_control_person_is_not_sent_by_another_activation_of_the_list(shop):
    shop.activation("all", "ID,email,phone", couples(40), holdout=0.2)
    shop.activation("more", source={"table": "shop_wh.all"}, list_name="all")
    shop.sync(wait=True)
    check_control_is_unreached(shop, couples(40))
