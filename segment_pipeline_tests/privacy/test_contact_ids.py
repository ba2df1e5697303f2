"""Emails that stand where an ID, a CRM ID or an attribute is expected are never plain in state."""

import pytest

from segment_pipeline.flows.retire import retire
from segment_pipeline_tests.flows.exports.files import state_bytes
from segment_pipeline_tests.flows.yahoo.shop import held, plant
from segment_pipeline_tests.privacy.customers import YAHOO
from segment_pipeline_tests.projects import codes, emails

NAMES = ["ann", "bob", "cy", "di", "eve"]


def login(name):
    return f"{name}@login.example"


@pytest.mark.parametrize("column", ["ID", "user_id"])
@pytest.mark.parametrize("style", ["identity", "source"])
def test_login_is_not_stored_and_still_names_its_person(shop, column, style):
    header = "ID,user_id,email,ad_user_data_consent"
    rows = [
        (
            login(name) if column == "ID" else name,
            login(name),
            f"{name}@example.com",
            "no" if name == "di" else "yes",
        )
        for name in NAMES
    ]
    if style == "identity":
        shop.identities(header, rows)
        shop.activation("all", "ID", [row[0] for row in rows])
    else:
        shop.activation("all", header, rows)
    shop.activation("gone", header, rows[2:3], mode="remove", list_name="all")
    shop.opt_outs(column, [login("ann")])
    shop.sync(wait=True)
    assert b"@login" not in state_bytes(shop)

    # This one is matched against what the first run stored.
    shop.deletions(column, [login("bob")])
    shop.sync()
    assert b"@login" not in state_bytes(shop)
    assert shop.listed("all") == emails("eve")


def test_crm_list_that_others_filled_is_told_of_an_opt_out_by_its_id(shop):
    shop.identities("ID,email", [(login(name), f"{name}@example.com") for name in NAMES])
    shop.activation("all", "ID", [login("ann"), login("bob")], identifier_type="crm_id")
    shop.sync(wait=True)
    activations, shop.config["activations"] = shop.config["activations"], {}
    with shop.session() as session:
        retire(session, "all")
    shop.config["activations"] = activations
    shop.activation("all", "ID", [login("cy")])
    shop.opt_outs("email", ["ann@example.com"])
    shop.sync(wait=True)
    assert shop.listed("all") == {b"5" + login(name).encode() for name in ("bob", "cy")}


def test_attribute_that_holds_a_contact_is_dropped(shop):
    shop.config["destinations"]["yahoo"] = YAHOO
    plant(shop, [("", "note", "Note", "ATTRIBUTE", "STRING", ""), ("", "all", "All", "SEGMENT", "", "")])
    rows = [("ada@example.com", f"ask {login('ada')}"), ("bo@example.com", "gold")]
    shop.activation("all", "email,note", rows, destination="yahoo", target_segment_id="all")
    assert "contact_attribute" in codes(shop.deliver("all", wait=True))
    assert (held(shop, "note"), b"@login" in state_bytes(shop)) == ({"bo": "gold"}, False)
