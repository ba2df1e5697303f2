"""Whom a request reaches through a column that is not a member column."""

import pytest

from segment_pipeline_tests.flows.exports.files import column, export, exported, proof, sha
from segment_pipeline_tests.projects import codes, emails

ANN, BOB, CY, MAX = (f"{name}@example.com" for name in ("ann", "bob", "cy", "max"))
HOME, CYS_PHONE = "+12122000001", "+12122000002"
PEOPLE = [("ann", ANN, HOME), ("bob", BOB, HOME), ("cy", CY, CYS_PHONE)]
EVERYONE = ["ann", "bob", "cy"]
# `phone` is a member column, and shows what the others must do.
own_phones = pytest.mark.parametrize("name", ["phone", "Handy", "contact"])


def fill_list(shop):
    shop.activation("vip", "ID,email", [row[:2] for row in PEOPLE], mode="mirror")
    shop.sync("vip")


def every_code(results):
    return {code for result in results for code in codes(result)}


@own_phones
def test_a_shared_phone_that_was_asked_for_before_the_export_erases_no_one(shop, name):
    shop.deletions("phone", [HOME])
    fill_list(shop)
    export(shop, f"ID,email,{name}", PEOPLE)
    assert column(shop, "ID") == ["cy"]
    assert "ambiguous_request" in every_code(shop.forget())
    shop.deletions("phone")
    export(shop)
    assert column(shop, "ID") == EVERYONE


@own_phones
def test_a_phone_that_was_asked_for_before_the_export_names_its_sole_holder(shop, name):
    fill_list(shop)
    shop.deletions("phone", [CYS_PHONE])
    shop.forget()
    export(shop, f"ID,email,{name}", PEOPLE)
    shop.forget()
    assert column(shop, "ID") == ["ann", "bob"]
    assert shop.listed("vip") == emails("ann", "bob")


@own_phones
def test_the_index_names_the_holder_of_a_phone_who_has_left_the_source(shop, name):
    export(shop, f"ID,email,{name}", PEOPLE)
    shop.activation("mail", f"ID,email,{name}", PEOPLE[:2])
    shop.deletions("request_id,phone", [("r1", CYS_PHONE)])
    shop.forget()
    assert column(shop, "ID") == ["ann", "bob"]
    assert proof(shop)["r1", "mail"] == "confirmed"


@own_phones
def test_a_phone_that_a_crowd_shares_is_a_placeholder(shop, name):
    result = export(shop, f"ID,{name}", [(str(n), HOME) for n in range(21)])
    assert "shared_identifier" in codes(result)
    assert column(shop, name) == [None] * 21


@pytest.mark.parametrize("holdout", [0, 0.000001])
@pytest.mark.parametrize(("kind", "value"), [("email", MAX), ("phone", CYS_PHONE)])
def test_a_guess_drops_its_row_and_makes_no_one_a_subject(shop, deleting, kind, value, holdout):
    fill_list(shop)
    # With no source to outdate it, the stored index alone says who holds the value.
    del shop.config["activations"]["vip"]
    rows = [("ann", value), ("bob", "")]
    assert deleting((kind, [value]), "ID,field", rows, holdout=holdout) == [{"ID": "bob"}]
    shop.forget()
    assert shop.listed("vip") == emails(*EVERYONE)
    export(shop, "ID", EVERYONE, name="other")
    assert column(shop, "ID", "other") == EVERYONE


@pytest.mark.parametrize("holdout", [0, 0.000001])
def test_a_guess_on_a_row_without_an_id_makes_no_one_a_subject(shop, deleting, holdout):
    rows = [(HOME, MAX), (CYS_PHONE, "")]
    assert deleting(("email", [MAX]), "phone,field", rows, holdout=holdout) == [{"phone": sha(CYS_PHONE)}]
    export(shop, "phone", [HOME], name="other")
    assert column(shop, "phone", "other") == [sha(HOME)]


def test_an_address_among_words_is_only_a_guess_even_in_an_own_column(shop, deleting):
    fill_list(shop)
    rows = [("ann", ANN, f"ask her son, {MAX}"), ("bob", BOB, BOB), ("cy", CY, CY)]
    assert [row["ID"] for row in deleting(("email", [MAX]), "ID,email,contact", rows)] == EVERYONE
    shop.forget()
    assert shop.listed("vip") == emails(*EVERYONE)


@pytest.mark.parametrize(
    "header", ["email,contact", "email,account_contact", "note,secondary_contact", "note,Contact 2"]
)
def test_a_contact_who_may_be_another_person_makes_no_one_a_subject(shop, deleting, header):
    fill_list(shop)
    deleting(("email", [MAX]), f"ID,{header}", [("ann", ANN, MAX), ("bob", BOB, "")])
    shop.forget()
    assert shop.listed("vip") == emails(*EVERYONE)


def test_a_guessed_phone_that_two_people_share_only_loses_its_cells(deleting):
    assert [row["ID"] for row in deleting(("phone", [HOME]), "ID,email,field", PEOPLE)] == EVERYONE


def test_a_guess_outlasts_the_rewriting_of_its_file(shop):
    export(shop, "field,total", [(ANN, "1"), (BOB, "2"), (CY, "3")])
    for deleted in ([ANN], [ANN, BOB]):
        shop.deletions("email", deleted)
        shop.forget()
    assert exported(shop) == [{"field": sha(CY), "total": "3"}]


@pytest.mark.parametrize("own", ["email", "login"])
@pytest.mark.parametrize("name", ["landlord", "Ehepartner"])
def test_a_second_address_in_an_unknown_column_is_someone_elses(deleting, own, name):
    rows = [("1", ANN, MAX), ("2", BOB, CY)]
    assert deleting(("email", [MAX]), f"ID,{own},{name}", rows) == [
        {"ID": "1", own: sha(ANN)},
        {"ID": "2", own: sha(BOB), name: sha(CY)},
    ]
