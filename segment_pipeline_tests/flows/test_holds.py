"""Lists that are held because a column has gone, or because their members would be replaced."""

import pytest

from segment_pipeline_tests.privacy.customers import Customers, number, person, problem
from segment_pipeline_tests.projects import codes, emails, phone

PEOPLE = [person(f"p{at}", number(at)) for at in range(4)]


def write(shop, style, header, rows, **settings):
    if style == "identity":
        shop.identities(header, rows)
        shop.activation("all", "ID", [row[0] for row in rows], **settings)
    else:
        shop.activation("all", header, rows, **settings)


@pytest.mark.parametrize("style", ["identity", "source"])
@pytest.mark.parametrize("mode", ["mirror", "add"])
@pytest.mark.parametrize(("name", "cell"), [("tel_nr", None), ("phone", ""), ("phone", "NULL")])
def test_phone_column_that_goes_holds_the_list_until_that_is_allowed(shop, style, mode, name, cell):
    Customers(shop, style).write(*PEOPLE, mode=mode)
    shop.sync(wait=True)
    before = shop.listed("all")
    rows = [(*row[:2], row[2] if cell is None else cell) for row in [*PEOPLE, person("new", number(9))]]
    write(shop, style, f"ID,email,{name}", rows)
    shop.opt_outs("ID", ["p0"])
    result = shop.deliver(wait=True)
    assert (result.status, problem([result], "column_gone").columns) == ("held", ("phone",))
    assert "column_gone" in shop.mails()[0]["Subject"]
    assert shop.listed("all") == before - emails("p0") - {phone(number(0))}

    assert shop.deliver("all", allow_shrink=True).status == "success"
    assert shop.deliver().status == "success"


def test_hold_ends_when_the_column_is_back_under_any_name_that_is_read(shop):
    shop.activation("all", "ID,email,phone", PEOPLE, mode="mirror")
    shop.sync()
    shop.activation("all", "ID,email,tel_nr", PEOPLE)
    assert shop.deliver().status == "held"
    shop.activation("all", "ID,Email Address,Phone Number", PEOPLE)
    result = shop.deliver()
    assert (result.status, result.unchanged) == ("success", 4)


def test_second_column_of_a_kind_and_the_only_column_count_too(shop):
    shop.activation("all", "email,email_2", [(f"a{at}@example.com", f"b{at}@example.com") for at in range(3)])
    shop.sync()
    shop.activation("all", "email_2", [f"b{at}@example.com" for at in range(3)])
    assert problem(shop.sync(), "column_gone").columns == ("email",)
    shop.activation("all", "email,note", [("", "x")] * 3)
    assert (shop.deliver().status, codes(shop.deliver())) == ("held", ["column_gone"])


def test_one_person_giving_up_the_only_phone_holds_nothing(shop):
    shop.activation("all", "ID,email,phone", [PEOPLE[0], person("cy")], mode="mirror")
    shop.sync()
    shop.activation("all", "ID,email,phone", [person("p0"), person("cy")])
    assert shop.deliver().status == "success"


def test_new_files_may_hold_any_identifiers_but_must_keep_their_consent(shop):
    shop.activation("all", source={"files": "in/"})
    shop.file("in/1.csv", "email,phone,ad_user_data_consent", [(*row[1:], "yes") for row in PEOPLE])
    shop.sync()
    shop.file("in/2.csv", "email,ad_user_data_consent", [("ann@example.com", "yes")])
    assert shop.deliver().added == 1
    shop.file("in/3.csv", "email,ad_user_data_consent", [("bob@example.com", "yes")])
    shop.file("in/4.csv", "email,permission", [("cy@example.com", "no")])
    assert (shop.deliver().status, emails("cy") & shop.listed("all")) == ("held", set())
    shop.file("in/4.csv", "email,ad_user_data_consent", [("cy@example.com", "no")])
    assert shop.deliver().added == 1


def test_consent_column_that_was_blank_must_not_go_either(shop):
    shop.activation("all", "email,ad_user_data_consent", [("ann@example.com", "")])
    shop.sync()
    shop.activation("all", "email,permission", [("bob@example.com", "no")])
    assert shop.deliver().status == "held"


def test_removals_are_not_held_for_a_column(shop):
    shop.activation("all", "ID,email,phone", PEOPLE)
    shop.activation("gone", "email,phone", [row[1:] for row in PEOPLE[:2]], mode="remove", list_name="all")
    shop.sync()
    shop.activation("gone", "email", [row[1] for row in PEOPLE[:3]])
    assert shop.deliver("gone").status == "success"
    assert not emails("p2") & shop.listed("all")


def generation(shop, name, size=150):
    shop.activation("all", "email", [f"{name}{at}@example.com" for at in range(size)], mode="mirror")
    return shop.deliver(wait=True)


def test_steady_list_is_held_when_its_members_would_be_replaced(shop):
    for size in (150, 151, 150):
        generation(shop, "a", size)
    result = generation(shop, "b")
    assert (result.status, problem([result], "turnover_held").count, result.removed) == ("held", 150, 0)
    assert shop.listed("all") == emails(*(f"a{at}" for at in range(150)))
    assert shop.deliver("all", allow_shrink=True).removed == 150


def test_runs_on_an_untouched_table_count_as_steady(shop):
    generation(shop, "a")
    for _ in range(2):
        shop.sync()
    assert generation(shop, "b").status == "held"


def test_list_with_no_history_or_that_always_turns_over_is_not_held(shop):
    generation(shop, "a")
    generation(shop, "a")
    assert [generation(shop, name).status for name in "bc"] == ["success"] * 2
    for _ in range(3):
        shop.sync()
    assert generation(shop, "d").status == "success"


def test_members_who_all_gain_a_phone_are_no_turnover(shop):
    for _ in range(3):
        generation(shop, "a")
    shop.activation("all", "email,phone", [(f"a{at}@example.com", number(at)) for at in range(150)])
    assert shop.deliver().status == "success"
