"""Ending a deletion."""

import io

import pytest

from segment_pipeline.flows.unblock import blocked_without_request, unblock
from segment_pipeline.model.problem import ProblemError
from segment_pipeline_tests.privacy.customers import HOME, NO_EMAIL, Customers, person
from segment_pipeline_tests.projects import codes, emails, phone

ANN, BOB, CY = person("ann", HOME), person("bob", HOME), person("cy")
CUSTOMERS = "shop_sg.customers"


def unblocked(shop, *people, reason="Ticket 4711"):
    with shop.session() as session:
        return unblock(session, people, reason)


def delete_and_remove_the_rows(shop, *rows):
    shop.deletions("id,email,phone", rows)
    shop.sync(wait=True)
    shop.deletions("id,email,phone", [])


def test_unblock_is_refused_while_a_row_names_them_and_is_then_recorded(shop, customers, cli):
    customers.write(ANN, BOB, CY)
    shop.deletions("request_id,email", [("del-1", "ann@example.com")])
    shop.sync(wait=True)
    refused = cli("unblock", "ann@example.com", "--reason", "Signed up again")
    assert (refused.status, "row 1" in refused.err, "ann@" in refused.err) == (1, True, False)

    shop.deletions("request_id,email", [])
    assert customers.listed() == emails("bob", "cy")
    done = cli("unblock", " Ann@Example.com", "--reason", "Signed up again")
    assert (done.status, "cannot come back" in " ".join(done.out.split())) == (0, True)
    assert customers.listed() == emails("ann", "bob", "cy") | {phone(HOME)}
    (row,) = [row for row in shop.rows("shop_wh.suppression_result") if row["kind"] == "unblock"]
    assert (row["request_id"], row["status"], row["reason"]) == ("del-1", "confirmed", "Signed up again")


def test_phone_stays_blocked_for_a_housemate_who_stays_deleted(shop, customers):
    customers.write(ANN, BOB, CY)
    delete_and_remove_the_rows(shop, ANN, BOB)
    unblocked(shop, "bob@example.com")
    assert customers.listed() == emails("bob", "cy")


def test_someone_who_signed_up_again_under_a_new_id_is_sent_whole(shop, customers_with_ids):
    customers_with_ids.write(ANN, CY)
    delete_and_remove_the_rows(shop, ANN)
    customers_with_ids.write(person("ann", HOME, key="new"), CY)
    assert customers_with_ids.listed() == emails("cy")
    unblocked(shop, "new")
    assert customers_with_ids.listed() == emails("ann", "cy") | {phone(HOME)}


def test_someone_who_is_in_no_table_is_unblocked_under_every_identifier(shop, customers_with_ids):
    customers_with_ids.write(ANN, CY)
    delete_and_remove_the_rows(shop, ANN)
    customers_with_ids.write(CY)
    unblocked(shop, "ann")
    customers_with_ids.write(ANN, CY)
    assert customers_with_ids.listed() == emails("ann", "cy") | {phone(HOME)}


@pytest.mark.parametrize(
    ("who", "reason", "code"),
    [
        ("bob", "Asked", "not_blocked"),
        ("nobody", "Asked", "not_blocked"),
        (HOME, "Asked", "ambiguous_person"),
        ("ann", " ", "bad_reason"),
        ("ann", "ann@example.com asked", "bad_reason"),
    ],
)
def test_unblock_that_is_refused_changes_nothing(shop, who, reason, code):
    customers = Customers(shop, "identity")
    customers.write(ANN, BOB, CY)
    delete_and_remove_the_rows(shop, ANN)
    with pytest.raises(ProblemError, match=code):
        unblocked(shop, who, reason=reason)
    assert customers.listed() == emails("bob", "cy")


def test_unblock_says_what_still_keeps_them_off(shop):
    customers = Customers(shop, "identity")
    customers.write(ANN, CY)
    customers.also_at_yahoo()
    shop.opt_outs("ID", ["ann"])
    delete_and_remove_the_rows(shop, ANN)
    assert codes(unblocked(shop, "ann", "cy")) == [
        "unblocked",
        "yahoo_opt_out_stays",
        "opted_out",
        "not_blocked",
    ]
    assert customers.listed() == emails("cy")


def test_bystanders_of_release_0_1_are_found_and_unblocked(harmed_shop, command, monkeypatch):
    shop, crowd = harmed_shop, [f"c{at}" for at in range(101, 125)]

    def found():
        with shop.session(dry_run=True) as session:
            return {each.id for each in blocked_without_request(session)}

    assert found() == {"bob", *crowd}
    for who, code in (("1", "still_requested"), ("c100", "still_requested"), (NO_EMAIL, "ambiguous_person")):
        with pytest.raises(ProblemError, match=code):
            unblocked(shop, who)
    rows = [ANN, ("c100", NO_EMAIL, ""), ("", "rui@example.com", ""), ("1001.0", "", "")]
    shop.deletions("id,email,phone", rows)
    assert found() == {"bob", "1", *crowd}

    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(found())))
    assert command("--project", shop.folder, "unblock", "-", "--reason", "Erased by mistake").status == 0
    assert found() == set()
    shop.deletions("id,email,phone", [])
    shop.sync(CUSTOMERS, wait=True)
    listed = shop.listed("customers", platform="google_ads")
    assert listed >= emails("bob", "ines") | {phone(f"+12122000{at}") for at in range(101, 125)}
    assert not listed & (emails("ann", "rui", "tom", "noemail") | {phone(HOME), phone("+12122000100")})


def test_upgrade_mends_what_can_be_mended_unasked(harmed_shop):
    results = harmed_shop.sync(CUSTOMERS, "mailing", wait=True)
    assert {each.status for each in results} == {"success"}
    listed = harmed_shop.listed("customers", platform="google_ads")
    assert listed == emails("dan", "eve", *(f"s{at}" for at in range(1, 31))) | {phone("+12122000003")}
    files = (harmed_shop.folder / ".state").rglob("*.parquet")
    assert [each for each in files if b"@example.com" in each.read_bytes()] == []


def test_row_that_comes_again_deletes_someone_who_was_unblocked(shop, customers_with_ids):
    customers_with_ids.write(person("family", HOME, key="1"), person("family", key="2"), CY)
    delete_and_remove_the_rows(shop, ("", "family@example.com", ""))
    unblocked(shop, "1")
    assert customers_with_ids.listed() == emails("cy") | {phone(HOME)}
    shop.deletions("id,email,phone", [("", "family@example.com", "")])
    assert customers_with_ids.listed() == emails("cy")
