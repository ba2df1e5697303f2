"""A new request is resolved against an export's own columns as its source has them today."""

from segment_pipeline_tests.flows.exports.files import column, export, proof
from segment_pipeline_tests.flows.exports.test_ownership import (
    CYS_PHONE,
    EVERYONE,
    HOME,
    PEOPLE,
    every_code,
    fill_list,
    own_phones,
)
from segment_pipeline_tests.projects import emails


@own_phones
def test_a_shared_phone_erases_no_one_from_an_earlier_export(shop, name):
    fill_list(shop)
    export(shop, f"ID,email,{name}", PEOPLE)
    shop.deletions("phone", [HOME])
    assert "ambiguous_request" in every_code(shop.forget())
    assert column(shop, "ID") == EVERYONE
    assert None not in column(shop, name)
    assert shop.listed("vip") == emails("cy")
    shop.deletions("phone")
    shop.sync("vip", "mail")
    assert column(shop, "ID") == EVERYONE
    assert shop.listed("vip") == emails(*EVERYONE)


@own_phones
def test_a_phone_erases_its_sole_holder_from_an_earlier_export(shop, name):
    fill_list(shop)
    export(shop, f"ID,email,{name}", PEOPLE)
    shop.deletions("request_id,phone", [("r1", CYS_PHONE)])
    shop.forget()
    assert column(shop, "ID") == ["ann", "bob"]
    assert proof(shop)["r1", "mail"] == "confirmed"
    assert shop.listed("vip") == emails("ann", "bob")


@own_phones
def test_a_phone_that_someone_used_to_have_does_not_erase_them(shop, name):
    export(shop, f"ID,email,{name}", PEOPLE)
    shop.activation("mail", f"ID,email,{name}", [(*row[:2], HOME) for row in PEOPLE])
    shop.deletions("phone", [CYS_PHONE])
    shop.forget()
    assert column(shop, "ID") == EVERYONE
