"""Columns that hold emails or phones under a name that does not say so."""

import pyarrow as pa
import pytest

from segment_pipeline_tests.flows.exports.files import column, export, exported, sha, skipped, write_parquet
from segment_pipeline_tests.projects import codes, emails

ADA, BO, CY = "ada@example.com", "bo@example.com", "cy@example.com"
PHONE, OTHER_PHONE = "+4915112345678", "+12025550143"


@pytest.mark.parametrize("name", ["login", "contact", "Handy", "field_7", "user_id", "customer_email"])
def test_the_column_is_hashed_and_the_deleted_person_is_left_out(deleting, name):
    rows = [("1", " Ada@Example.com"), ("2", BO), ("3", "")]
    assert deleting(("email", [ADA]), f"ID,{name}", rows) == [{"ID": "2", name: sha(BO)}, {"ID": "3"}]


def test_a_column_may_mix_emails_and_phones(deleting, file_format):
    rows = [("1", "+49 (0)151/1234-5678"), ("2", BO), ("3", "'+1 202 555 0143"), ("4", f"Cy Lee <{CY}>")]
    rows.append(("5", "(+49) 151 12345679"))
    assert deleting(("phone", [PHONE]), "ID,contact", rows) == [
        {"ID": "2", "contact": sha(BO)},
        {"ID": "3", "contact": sha(OTHER_PHONE)},
        {"ID": "4", "contact": sha(CY)},
        {"ID": "5", "contact": sha("+4915112345679")},
    ]


def test_requests_apply_without_hashing_too(deleting):
    rows = [("1", ADA), ("2", BO)]
    assert deleting(("email", [ADA]), "ID,login", rows, output={"hash": False}) == [{"ID": "2", "login": BO}]


def test_an_unhashed_email_cell_with_two_addresses_does_not_keep_a_deleted_one(deleting):
    rows = [("1", f"{ADA}; {CY}"), ("2", BO)]
    assert deleting(("email", [ADA]), "ID,email", rows, output={"hash": False}) == [{"ID": "2", "email": BO}]


def test_an_opt_out_drops_the_row_from_the_next_file(shop):
    export(shop, "ID,login", [("1", ADA), ("2", BO)])
    shop.opt_outs("email", [ADA])
    assert skipped(export(shop)) == {"suppressed": 1}
    assert column(shop, "ID") == ["2"]


def test_a_login_names_the_row_though_it_is_not_exported(deleting):
    rows = [("1", ADA), ("2", BO)]
    assert deleting(("email", [ADA]), "ID,login", rows, output={"columns": {"ID": "ID"}}) == [{"ID": "2"}]


def test_a_source_needs_no_other_identifier(deleting):
    rows = [*[(ADA, str(n)) for n in range(30)], (BO, "5")]
    assert deleting(("email", [ADA]), "contact,total", rows) == [{"contact": sha(BO), "total": "5"}]


@pytest.mark.parametrize("header", ["email", "ID"])
def test_an_id_column_of_emails_is_hashed(deleting, header):
    assert deleting((header, [ADA]), "ID", [ADA, BO, "10012345678"]) == [
        {"ID": sha(BO)},
        {"ID": "10012345678"},
    ]


def test_the_first_email_may_come_late(shop):
    count = 200_000
    logins = [None] * (count - 2) + [ADA, BO]
    write_parquet(shop, "mail", pa.table({"ID": range(count), "field": logins}))
    shop.opt_outs("email", [ADA])
    assert skipped(export(shop)) == {"suppressed": 1}
    assert column(shop, "field")[-2:] == [None, sha(BO)]


def test_other_spellings_in_a_column_of_contacts_do_not_leak(shop):
    cells = [PHONE, "0151 12345679", "+49 000 000000000", "ada@example", "bo_99", sha(CY).upper(), BO]
    result = export(shop, "ID,contact,country", [(str(n), cell, "DE") for n, cell in enumerate(cells)])
    expected = [sha(PHONE), sha("+4915112345679"), None, None, "bo_99", sha(CY), sha(BO)]
    assert column(shop, "contact") == expected
    assert codes(result) == ["invalid_email", "invalid_phone", "hashed_by_value"]


def test_free_text_keeps_its_words_and_says_that_it_was_changed(shop):
    notes = [f"Write to {ADA}.", "Rang +1 202 555 0143 2 times", " no address @ all ", f"/u?to={BO}&x=1"]
    result = export(shop, "ID,remark", [(str(n), note) for n, note in enumerate(notes)])
    assert column(shop, "remark") == [
        f"Write to {sha(ADA)}.",
        f"Rang {sha(OTHER_PHONE)} 2 times",
        " no address @ all ",
        f"/u?to={sha(BO)}&x=1",
    ]
    assert [(each.code, each.severity, each.count) for each in result.problems] == [
        ("contact_values", "warning", 3)
    ]


def test_a_request_empties_free_text_and_keeps_its_row(deleting):
    rows = [("1", f"a gift for {ADA}"), ("2", "fine")]
    assert deleting(("email", [ADA]), "ID,field", rows) == [{"ID": "1"}, {"ID": "2", "field": "fine"}]


def test_values_that_only_resemble_contacts_stay(shop):
    shop.config["destinations"]["drop"]["format"] = "jsonl"
    cells = ["+5", "+1000000", "+49.30123456", "+12.5%", "2027-01-04T10:00:00+01:00", "logo@2x.png", "@ada"]
    assert codes(export(shop, "ID,field", [(str(n), cell) for n, cell in enumerate(cells)])) == []
    assert column(shop, "field") == cells


@pytest.mark.parametrize("name", ["Handy", "field"])
def test_a_column_of_phones_with_a_dot_after_the_calling_code_is_hashed(deleting, name):
    rows = [("1", "+1.2025550143"), ("2", "+49.15112345678")]
    assert deleting(("phone", [OTHER_PHONE]), f"ID,{name}", rows) == [{"ID": "2", name: sha(PHONE)}]


def test_the_columns_name_shows_that_a_short_dotted_number_is_a_phone(shop):
    export(shop, "ID,Handy", [("1", "+45.20123456")])
    assert column(shop, "Handy") == [sha("+4520123456")]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("field", ["+49.301234", "+49.30123456"]),
        ("field", ["+1.2025550143", "-1.2025550143"]),
        ("field", ["+1.2025550143", "+0.1025550143", "+1.0025550143"]),
        ("field", ["+49.301234 -8.123456", "+49.301234, +8.123456", "+49.301234+008.123456/"]),
        ("geoLat", ["+49.15112345678"]),
    ],
)
def test_signed_decimals_and_coordinates_stay(shop, name, cells):
    shop.config["destinations"]["drop"]["format"] = "jsonl"
    assert codes(export(shop, f"ID,{name}", [(str(n), cell) for n, cell in enumerate(cells)])) == []
    assert column(shop, name) == cells


def test_contacts_are_found_however_they_are_spaced_or_encoded(shop):
    cells = {
        **{f"+49{gap}151{gap}12345678": sha(PHONE) for gap in "\u2009\u00a0\u202f\u2007\u200b"},
        "Ring +49\u2009151\u200912345678.": f"Ring {sha(PHONE)}.",
        f"Tel{PHONE}": f"Tel{sha(PHONE)}",
        "\uff0b4915112345678": sha(PHONE),
        "ada\uff20example.com": sha(ADA),
        "https://x.example/u?e=ada%40example.com&x=a%20b": f"https://x.example/u?e={sha(ADA)}&x=a%20b",
        "/u?next=%2Fv%3Fe%3Dada%2Bx%40example.com": f"/u?next=%2Fv%3Fe%3D{sha('ada+x@example.com')}",
        "/u?p=%2B49%20151%2012345678": f"/u?p={sha(PHONE)}",
        "/logo%402x.png?n=%2B1234567": "/logo%402x.png?n=%2B1234567",
    }
    export(shop, "ID,remark", [(str(n), cell) for n, cell in enumerate(cells)])
    assert column(shop, "remark") == list(cells.values())


def test_a_request_reaches_an_address_in_a_link(deleting):
    assert deleting(("email", [ADA]), "ID,link", [("1", "/u?e=ada%40example.com")]) == [{"ID": "1"}]


def test_a_column_of_lists_is_hashed_item_by_item(shop):
    shop.config["destinations"]["drop"]["format"] = "parquet"
    write_parquet(shop, "mail", pa.table({"ID": list("1234"), "reach": [[ADA], [BO, PHONE], [], None]}))
    export(shop)
    shop.deletions("email", [ADA])
    shop.forget()
    assert column(shop, "reach") == [[sha(BO), sha(PHONE)], [], None]


def test_an_address_inside_a_record_is_never_written_plain(shop):
    write_parquet(shop, "mail", pa.table({"ID": ["1"], "profile": [{"logins": [ADA]}]}))
    assert codes(export(shop)) == ["column_type"]
    assert not (shop.folder / "out").exists()


@pytest.mark.parametrize("name", ["referrer", "manager", "sales_rep", "gift_to", "createdBy", "vet_email"])
def test_a_column_named_for_someone_else_only_loses_the_cell(deleting, name):
    rows = [("1", ADA), ("2", BO)]
    assert deleting(("email", [ADA]), f"ID,{name}", rows) == [{"ID": "1"}, {"ID": "2", name: sha(BO)}]


@pytest.mark.parametrize(("deleted", "left"), [(ADA, [None] * 4 + [sha(BO)]), (BO, [sha(ADA)] * 4 + [None])])
def test_a_column_whose_values_many_people_share_only_loses_cells(deleting, deleted, left):
    rows = [*[(str(n), ADA) for n in range(4)], ("4", BO)]
    assert [row.get("field") for row in deleting(("email", [deleted]), "ID,field", rows)] == left


def test_another_customers_address_only_loses_the_cell(deleting):
    rows = [("1", ADA, ""), ("2", BO, ADA)]
    assert deleting(("email", [ADA]), "ID,email,field", rows) == [{"ID": "2", "email": sha(BO)}]


def test_an_address_that_the_identity_table_gives_to_another_only_loses_the_cell(shop, deleting):
    shop.people("ada", "bo")
    assert deleting(("email", [ADA]), "ID,field", [("bo", ADA)]) == [{"ID": "bo"}]


def test_a_guess_about_a_column_erases_no_one_elsewhere(shop):
    shop.deletions("email", [ADA])
    export(shop, "ID,email,field", [("2", BO, ADA)])
    shop.activation("ads", "ID,email", [("2", BO)])
    shop.sync("ads")
    assert shop.listed("ads") == emails("bo")


def test_a_login_does_not_change_who_is_held_out(shop):
    rows = [(f"p{n}@example.com", f"login{n}@example.com") for n in range(60)]
    export(shop, "email,login", rows, holdout=0.5)
    export(shop, "email", [email for email, _ in rows], name="plain", holdout=0.5)
    assert column(shop, "email") == [row["email"] for row in exported(shop, "plain")]
