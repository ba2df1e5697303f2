"""Whom an opt-out or a deletion names."""

import pytest

from segment_pipeline_tests.privacy.customers import HOME, NO_EMAIL, STORE, all_codes, number, person, problem
from segment_pipeline_tests.projects import emails, phone

ANN, BOB, CY = person("ann", HOME), person("bob", HOME), person("cy")
INES, RUI = person("ines", key="1"), person("rui", key="2")
PROBLEMS = {"ambiguous_request", "conflicting_request"}


@pytest.fixture(params=["before the first sync", "later"])
def ask(request, shop):
    """Writes a suppression table, and gives the results of the first command that sees it."""

    def ask(table, header, rows):
        if request.param == "later":
            shop.sync(wait=True)
        getattr(shop, table)(header, rows)
        return shop.forget(wait=True) if request.param == "later" else shop.sync(wait=True)

    return ask


def test_deletion_erases_its_subject_and_not_the_housemate(shop, customers, ask):
    customers.write(ANN, BOB, CY)
    customers.also_at_yahoo()
    assert not all_codes(ask("deletions", "id,email,phone", [ANN])) & PROBLEMS
    assert shop.listed("all") == shop.listed("yahoo") == emails("bob", "cy")
    assert customers.opted_out_at_yahoo() == emails("ann")

    # Neither her rows going nor her request's passes it to Bob, or lets an old file bring her back.
    customers.write(BOB, CY)
    assert customers.listed() == emails("bob", "cy")
    shop.deletions("id,email,phone", [])
    customers.write(ANN, BOB, CY)
    assert customers.listed() == emails("bob", "cy")


def test_opt_out_leaves_the_housemate_on_the_list(shop, customers, ask):
    customers.write(ANN, BOB, CY)
    assert not all_codes(ask("opt_outs", "id,email,phone", [ANN])) & PROBLEMS
    assert shop.listed("all") == emails("bob", "cy")
    customers.write(BOB, CY)
    assert customers.listed() == emails("bob", "cy")


def test_subject_whose_rows_went_before_the_request_came_is_found_in_the_ledger(shop, customers):
    customers.write(ANN, BOB, CY)
    shop.sync(wait=True)
    customers.write(BOB, CY)
    shop.deletions("id,email,phone", [ANN])
    assert not all_codes(shop.forget(wait=True)) & PROBLEMS
    assert customers.listed() == emails("bob", "cy")


def test_email_names_every_account_that_has_it(shop, customers_with_ids, ask):
    customers_with_ids.write(person("ann", number(1), key="1"), person("ann", number(2), key="2"), CY)
    assert not all_codes(ask("deletions", "email", ["ann@example.com"])) & PROBLEMS
    shop.deletions("email", [])
    customers_with_ids.write(person("new1", key="1"), person("new2", key="2"), CY)
    assert customers_with_ids.listed() == emails("cy")


def test_email_that_someone_used_to_have_does_not_erase_them(shop, customers_with_ids):
    customers_with_ids.write(person("rui", key="1"), CY, mode="add")
    customers_with_ids.also_at_yahoo()
    shop.sync(wait=True)
    customers_with_ids.write(INES, RUI, CY, mode="add")
    shop.sync(wait=True)
    shop.deletions("email", ["rui@example.com"])
    shop.forget(wait=True)
    assert customers_with_ids.listed() == emails("ines", "cy")
    assert customers_with_ids.opted_out_at_yahoo() == emails("rui")


def test_deletion_by_phone_erases_its_only_holder_and_no_later_one(shop, customers, ask):
    customers.write(ANN, CY)
    assert not all_codes(ask("deletions", "phone", [HOME])) & PROBLEMS
    customers.write(BOB, CY)
    assert customers.listed() == emails("bob", "cy")
    shop.deletions("phone", [])
    customers.write(ANN, BOB, CY)
    assert customers.listed() == emails("bob", "cy")


def test_deletion_by_a_shared_phone_erases_no_one(shop, customers, ask):
    customers.write(ANN, BOB, CY)
    customers.also_at_yahoo()
    found = problem(ask("deletions", "phone", [HOME]), "ambiguous_request")
    assert (found.severity, "row 1" in found.reason) == ("error", True)
    assert "ambiguous_request" in shop.mails()[-1]["Subject"]
    assert shop.listed("all") == shop.listed("yahoo") == emails("cy")
    assert customers.opted_out_at_yahoo() == set()

    customers.write(BOB, CY)
    assert "ambiguous_request" in all_codes(shop.sync(wait=True))
    assert shop.listed("all") == emails("cy")
    shop.deletions("phone", [])
    assert customers.listed() == emails("bob", "cy") | {phone(HOME)}


@pytest.mark.parametrize(("table", "severity"), [("deletions", "error"), ("opt_outs", "warning")])
def test_stranger_with_a_customers_phone_keeps_them_off_until_the_row_goes(
    shop, customers, ask, table, severity
):
    customers.write(BOB, CY)
    assert problem(ask(table, "id,email,phone", [ANN]), "ambiguous_request").severity == severity
    assert shop.listed("all") == emails("cy")
    getattr(shop, table)("id,email,phone", [("ann", "ann@example.com", "")])
    assert customers.listed() == emails("bob", "cy") | {phone(HOME)}


def test_second_request_by_phone_from_someone_who_was_erased_does_not_erase_the_housemate(shop, customers):
    customers.write(ANN, BOB, CY)
    shop.deletions("email,phone", [("ann@example.com", "")])
    shop.sync(wait=True)
    customers.write(BOB, CY)
    shop.deletions("email,phone", [("", HOME)])
    assert "ambiguous_request" in all_codes(shop.forget(wait=True))
    shop.deletions("email,phone", [("ann@example.com", HOME)])
    assert not all_codes(shop.forget(wait=True)) & PROBLEMS
    assert customers.listed() == emails("bob", "cy")


@pytest.mark.parametrize(
    ("header", "shared"),
    [
        ("mobile_id", ["6d92078a-8246-4ba4-ae5b-76104861e7dc"]),
        ("first_name,last_name,country,zip", ["Al", "Lee", "US", "02134"]),
    ],
)
def test_device_or_address_that_two_people_have_erases_neither(shop, ask, header, shared):
    shop.activation(
        "all",
        f"ID,email,{header}",
        [(*ANN[:2], *shared), (*BOB[:2], *shared), (*CY[:2], *[""] * len(shared))],
        mode="mirror",
    )
    assert "ambiguous_request" in all_codes(ask("deletions", header, [shared]))
    assert shop.listed("all") == emails("cy")
    shop.deletions(header, [])
    assert shop.deliver().members == 3


def test_ticket_number_that_is_a_customers_id_erases_no_one(shop, customers_with_ids, ask):
    customers_with_ids.write(INES, RUI, CY)
    customers_with_ids.also_at_yahoo()
    assert problem(ask("deletions", "id,email", [("1", "rui@example.com")]), "conflicting_request").count == 1
    assert shop.listed("all") == emails("cy")
    assert customers_with_ids.opted_out_at_yahoo() == set()

    shop.config["suppression"]["deletions"] = {"table": "shop_wh.deletions", "columns": {"request_id": "id"}}
    assert not all_codes(shop.sync(wait=True)) & PROBLEMS
    assert shop.listed("all") == emails("ines", "cy")
    assert customers_with_ids.opted_out_at_yahoo() == emails("rui")
    proof = shop.rows("shop_wh.suppression_result")
    assert {row["request_id"] for row in proof if row["kind"] == "deletion"} == {"1"}


def test_ticket_number_does_not_erase_whoever_gets_that_id_later(shop, customers_with_ids):
    customers_with_ids.write(RUI, CY)
    customers_with_ids.also_at_yahoo()
    shop.deletions("id,email", [("1", "rui@example.com")])
    assert not all_codes(shop.sync(wait=True)) & PROBLEMS
    customers_with_ids.write(INES, RUI, CY)
    assert "conflicting_request" in all_codes(shop.sync(wait=True))
    shop.deletions("id,email", [])
    assert customers_with_ids.listed() == emails("ines", "cy")
    assert customers_with_ids.opted_out_at_yahoo() == emails("rui")


def test_id_with_an_email_that_the_person_used_to_have_is_no_conflict(shop, customers_with_ids):
    customers_with_ids.write(person("old", key="1"), CY)
    shop.sync(wait=True)
    customers_with_ids.write(INES, CY)
    shop.deletions("id,email", [("1", "old@example.com")])
    assert not all_codes(shop.sync(wait=True)) & PROBLEMS
    assert shop.listed("all") == emails("cy")


CROWD = [(f"c{at}", NO_EMAIL, number(at)) for at in range(100, 125)]
CROWDS_PHONES = {phone(row[2]) for row in CROWD}


@pytest.mark.parametrize("table", ["deletions", "opt_outs"])
def test_rest_of_the_row_decides_beside_a_placeholder(shop, customers, ask, table):
    customers.write(*CROWD, CY)
    row = ("", *CROWD[0][1:]) if customers.style == "contacts" else (*CROWD[0][:2], "")
    assert not all_codes(ask(table, "id,email,phone", [row])) & PROBLEMS
    assert shop.listed("all") == emails("cy") | CROWDS_PHONES - {phone(number(100))}


@pytest.mark.parametrize("table", ["deletions", "opt_outs"])
def test_placeholder_alone_keeps_its_holders_off_and_erases_none(shop, customers, ask, table):
    customers.write(*CROWD, CY)
    assert "ambiguous_request" in all_codes(ask(table, "email", [NO_EMAIL]))
    assert shop.listed("all") == emails("cy")
    getattr(shop, table)("email", ["someone@example.com"])
    assert customers.listed() == emails("cy") | CROWDS_PHONES


def test_placeholder_as_only_one_customer_wrote_it_does_not_erase_them(shop, customers, ask):
    rows = [person(f"s{at}", STORE) for at in range(21)]
    customers.write(*rows, person("odd", "+1 (212) 200-0999"), CY)
    assert "ambiguous_request" in all_codes(ask("deletions", "phone", ["+1 (212) 200-0999"]))
    shop.deletions("phone", [])
    assert emails("odd") <= customers.listed()


@pytest.mark.parametrize("written", ["1001.0", "1001.00", "'1001", "1,001", "1.001", " 1001 "])
def test_id_is_found_however_a_spreadsheet_wrote_it(shop, written):
    shop.identities("ID,email,phone", [person("tom", key="1001"), CY])
    shop.activation("all", "ID", ["1001", "cy"])
    shop.sync(wait=True)
    shop.deletions("ID", [written])
    assert not all_codes(shop.forget(wait=True)) & PROBLEMS
    assert shop.listed("all") == emails("cy")
    assert [(row["kind"], row["status"]) for row in shop.rows("shop_wh.suppression_result")] == [
        ("deletion", "confirmed")
    ]


@pytest.mark.parametrize(
    ("column", "written"),
    [
        ("email", "'-tom@example.com"),
        ("id", "-tom@example.com"),
        ("phone", "4915112345678"),
        ("phone", "004915112345678"),
        ("phone", "4915112345678.0"),
        ("user_id", "'7301"),
    ],
)
@pytest.mark.parametrize("country", [None, "DE"])
def test_opt_out_blocks_under_each_reading(shop, column, written, country):
    shop.config["identity"] = {"default_country": country}
    rows = [("-tom@example.com", "+4915112345678", "7301"), ("cy@example.com", "", "")]
    shop.activation("all", "email,phone,user_id", rows)
    shop.opt_outs(column, [written])
    assert not all_codes(shop.sync()) & {*PROBLEMS, "unusable_request"}
    assert shop.listed("all") == emails("cy")


def test_readings_that_name_different_people_erase_neither(shop, customers_with_ids, ask):
    customers_with_ids.write(person("tom", key="1001"), person("una", key="1001.0"), CY)
    assert "ambiguous_request" in all_codes(ask("deletions", "id", ["1001.0"]))
    assert shop.listed("all") == emails("cy")
    shop.deletions("id", ["1001"])
    assert customers_with_ids.listed() == emails("una", "cy")


def test_deletion_waits_for_an_identity_table_that_cannot_be_read_and_outlasts_its_row(shop):
    shop.identities("ID,email,phone", [ANN, BOB, CY])
    shop.activation("all", "ID", ["bob", "cy"])
    shop.sync(wait=True)
    (shop.folder / "warehouse/shop_wh/identities.csv").unlink()
    shop.deletions("email,phone", [("", HOME), ("cy@example.com", "")])
    shop.forget(wait=True)
    assert shop.listed("all") == set()

    shop.deletions("email,phone", [])
    shop.identities("ID,email,phone", [ANN, BOB, CY])
    shop.sync(wait=True)
    assert shop.listed("all") == emails("bob") | {phone(HOME)}


@pytest.mark.parametrize("table", ["opt_outs", "deletions"])
@pytest.mark.parametrize("mode", ["add", "mirror"])
def test_subjects_row_without_an_id_is_kept_off_whole(shop, ask, table, mode):
    shop.identities("ID,email,phone", [person("ann"), CY])
    shop.activation("news", "email,phone", [ANN[1:], CY[1:]], mode=mode)
    ask(table, "ID", ["ann"])
    assert shop.listed("news") == emails("cy")
    assert shop.deliver().members == 1


@pytest.mark.parametrize("holders", ["in a source", "before a half load"])
def test_placeholder_that_few_in_the_identity_table_have_erases_none_of_them(shop, holders):
    shop.identities("ID,email,phone", CROWD[:5] if holders == "in a source" else CROWD)
    shop.activation("all", "ID", [row[0] for row in CROWD[:5]], mode="mirror")
    if holders == "in a source":
        shop.activation("till", "ID,email,phone", CROWD)
    else:
        shop.sync()
        shop.identities("ID,email,phone", CROWD[:5])
    shop.deletions("id,email", [CROWD[0][:2]])
    shop.sync(wait=True)
    assert shop.listed("all") == {phone(row[2]) for row in CROWD[1:5]}


@pytest.mark.parametrize("table", ["opt_outs", "deletions"])
def test_address_that_a_bad_load_spread_names_its_owner_once_that_is_mended(shop, customers, table):
    people = [person(f"p{at}", number(at)) for at in range(30)]
    getattr(shop, table)("email", [])
    customers.write(*((key, "p0@example.com", digits) for key, _, digits in people))
    shop.sync(wait=True)
    customers.write(*people)
    shop.activation("news", "email", ["p0@example.com", "zed@example.com"], mode="mirror")
    shop.sync(wait=True)
    getattr(shop, table)("email,phone", [people[0][1:]])
    assert not PROBLEMS & all_codes(shop.sync(wait=True))
    assert shop.listed("news") == emails("zed")


def test_placeholder_that_one_in_the_identity_table_has_erases_no_one_in_a_source(shop):
    shop.identities("ID,email,phone", CROWD[:1])
    shop.deletions("id,email", [])
    shop.activation("till", "ID,email,phone", CROWD, mode="mirror")
    shop.sync(wait=True)
    shop.deletions("id,email", [CROWD[0][:2]])
    shop.sync(wait=True)
    assert shop.listed("till") == {phone(row[2]) for row in CROWD[1:]}


@pytest.mark.parametrize("digits", ["", HOME])
def test_deletion_that_follows_an_unanswered_opt_out_is_still_a_yahoo_opt_out(shop, customers, digits):
    customers.write(person("cy", digits), INES)
    customers.also_at_yahoo()
    shop.sync(wait=True)
    shop.opt_outs("email", [CY[1]])
    shop.forget()
    shop.deletions("email", [CY[1]])
    shop.forget(wait=True)
    assert customers.opted_out_at_yahoo() - {phone(HOME)} == emails("cy")


@pytest.mark.parametrize(
    ("ids", "written"), [(("12", "12000"), "12.000"), (("una@example.com", "2"), "una@example.com")]
)
def test_id_that_can_be_read_as_another_accounts_erases_neither(shop, ids, written):
    shop.identities("ID,email,phone", [person("tom", key=ids[0]), person("una", key=ids[1])])
    shop.activation("all", "ID", ids)
    shop.deletions("id", [written])
    assert "ambiguous_request" in all_codes(shop.sync())
    shop.deletions("id", [])
    assert shop.deliver().members == 2


def test_ticket_number_does_not_erase_a_later_customer_who_has_no_email_yet(shop, customers_with_ids):
    customers_with_ids.write(RUI, CY)
    customers_with_ids.also_at_yahoo()
    shop.deletions("id,email", [("1", "rui@example.com")])
    shop.sync(wait=True)
    for ines in (("1", "", HOME), INES):
        customers_with_ids.write(ines, CY)
        assert "records_removed" not in all_codes(shop.sync(wait=True))
    assert shop.listed("all") == emails("cy")


def test_earlier_email_of_someone_who_is_only_in_a_source_does_not_erase_them(shop):
    shop.identities("ID,email,phone", [person("info", key="ann")])
    for name in ("info", "bob"):
        shop.activation("all", "ID,email,phone", [person(name, key="bob")])
        shop.sync(wait=True)
    shop.deletions("email", ["info@example.com"])
    shop.forget(wait=True)
    assert shop.deliver().members == 1


def test_deletion_that_had_matched_no_one_looks_in_every_source_before_it_erases(shop):
    shop.activation("first", "ID,email,phone", [CY])
    shop.deletions("phone", [HOME])
    shop.sync()
    shop.activation("first", "ID,email,phone", [BOB, CY])
    shop.activation("second", "ID,email,phone", [ANN])
    assert "ambiguous_request" in all_codes(shop.sync())
    shop.deletions("phone", [])
    assert shop.deliver("first").members == 2


def test_each_request_of_a_person_gets_its_proof(shop, customers_with_ids):
    customers_with_ids.write(ANN, BOB)
    shop.sync(wait=True)
    rows = [("r1", "ann", ""), ("r2", "", "ann@example.com"), ("r3", "ann", "ann@example.com")]
    shop.opt_outs("request_id,id,email", rows[:2])
    shop.forget()
    shop.opt_outs("request_id,id,email", rows)
    shop.forget()
    assert [row["status"] for row in shop.rows("shop_wh.suppression_result")] == ["pending"] * 3
