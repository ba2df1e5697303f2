"""Consent words, and denials that suddenly go."""

import pytest

from segment_pipeline_tests.privacy.customers import NO_EMAIL, all_codes, number, problem
from segment_pipeline_tests.projects import codes, emails

NAMES = [f"p{at}" for at in range(300)]


@pytest.fixture(params=["identity", "source"])
def write(request, shop):
    """Gives each of the people their consent, in the identity table or in the source itself."""

    def write(words, column="ad_user_data_consent", names=NAMES, mode="mirror"):
        rows = [(name, f"{name}@example.com", word) for name, word in zip(names, words, strict=True)]
        if request.param == "identity":
            shop.identities(f"ID,email,{column}", rows)
            shop.activation("all", "ID", names, mode=mode)
        else:
            shop.activation("all", f"ID,email,{column}", rows, mode=mode)

    return write


def test_the_usual_words_are_known(shop):
    granting = ["Y", "t", "opt_in", "Opted In", "opt-in", "SUBSCRIBED", "yes"]
    denying = ["n", "F", "opt_out", "opted out", "Opted_Out", "unsubscribed", "no"]
    rows = [(f"p{at}@example.com", word) for at, word in enumerate(granting + denying)]
    shop.activation("all", "email,ad_user_data_consent", rows)
    assert "unknown_consent" not in codes(shop.deliver())
    assert shop.listed("all") == emails(*NAMES[: len(granting)])


def test_another_spelling_of_yes_changes_nothing(shop, write):
    write(["yes"] * 300)
    shop.sync(wait=True)
    write(["Y"] * 290 + ["yes"] * 10)
    result = shop.deliver()
    assert (result.status, result.unchanged, result.removed) == ("success", 300, 0)


@pytest.mark.parametrize("mode", ["mirror", "add"])
@pytest.mark.parametrize("others", ["yes", "k"])
def test_unknown_word_for_most_people_holds_the_list_but_a_denial_still_removes(shop, write, mode, others):
    write(["yes"] * 300, mode=mode)
    shop.sync(wait=True)
    write(["no"] + ["k"] * 289 + [others] * 10, mode=mode)
    result = shop.deliver(wait=True)
    assert (result.status, {"shrink_held", "unknown_consent"} <= set(codes(result))) == ("held", True)
    assert "unknown_consent" in shop.mails()[0]["Subject"]
    shop.opt_outs("email", ["p1@example.com"])
    shop.forget(wait=True)
    assert shop.listed("all") == emails(*NAMES[2:])

    write(["no"] + ["yes"] * 299, mode=mode)
    assert {each.status for each in shop.sync(wait=True)} == {"success"}


def test_hold_for_an_unknown_word_is_released_as_a_shrink_hold_is(shop, write):
    write(["yes"] * 300)
    shop.sync(wait=True)
    write(["k"] * 290 + ["yes"] * 10)
    assert shop.deliver("all", allow_shrink=True).removed == 290


def test_unknown_word_for_a_few_removes_them_and_is_mailed(shop, write):
    write(["yes"] * 300)
    shop.sync(wait=True)
    write(["k"] * 5 + ["yes"] * 295)
    result = shop.deliver()
    assert (result.status, result.removed) == ("success", 5)
    assert "unknown_consent" in shop.mails()[0]["Subject"]


def test_any_number_of_known_denials_remove(shop, write):
    write(["yes"] * 300)
    shop.sync(wait=True)
    write(["no"] * 290 + ["yes"] * 10)
    result = shop.deliver()
    assert (result.status, result.removed) == ("success", 290)


@pytest.mark.parametrize("word", ["yes", ""])
def test_denials_that_go_in_a_mass_stay_until_that_is_allowed(shop, write, word):
    write(["no"] * 150 + ["yes"] * 150)
    shop.sync(wait=True)
    write([word] * 149 + ["no"] + ["yes"] * 150)
    for _ in range(2):
        assert problem(shop.sync(), "mass_lift").count == 149
    assert shop.listed("all") == emails(*NAMES[150:])
    shop.forget(allow_lift=True)
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES) - emails("p149")


def test_a_few_denials_may_end_and_leavers_are_no_lift(shop, write):
    write(["no"] * 250 + ["yes"] * 50)
    shop.sync(wait=True)
    write(["yes"] * 10 + ["no"] * 40 + ["yes"] * 50, names=NAMES[200:])
    assert "mass_lift" not in all_codes(shop.sync())
    assert shop.listed("all") == emails(*NAMES[200:210], *NAMES[250:])


def test_half_loaded_identity_table_lifts_no_denial_for_another_source(shop):
    header, rows = "ID,email,ad_user_data_consent", [(name, f"{name}@example.com", "no") for name in NAMES]
    shop.identities(header, rows)
    shop.activation("news", "email", [row[1] for row in rows] + ["cy@example.com"])
    shop.sync()
    shop.identities(header, rows[:10])
    assert shop.deliver().members == 1


@pytest.mark.parametrize("mode", ["mirror", "add"])
@pytest.mark.parametrize("change", ["renamed", "blank"])
def test_consent_column_that_goes_holds_the_list_and_lifts_no_denial(shop, write, mode, change):
    write(["no"] * 5 + ["yes"] * 295, mode=mode)
    shop.activation("all", ad_user_data_consent="granted")
    shop.sync(wait=True)
    write([""] * 300, mode=mode) if change == "blank" else write(["no"] * 300, "permission", mode=mode)
    for _ in range(2):
        result = shop.deliver(wait=True)
        assert (result.status, problem([result], "column_gone").columns) == (
            "held",
            ("ad_user_data_consent",),
        )
    assert shop.listed("all") == emails(*NAMES[5:])
    assert shop.deliver("all", allow_shrink=True).added == 5
    assert shop.deliver().status == "success"


def test_identity_consent_column_that_goes_holds_a_new_list_of_contacts_too(shop):
    rows = [("1", "ann@example.com", "no"), ("2", "cy@example.com", "yes")]
    shop.identities("ID,email,ad_user_data_consent", rows)
    shop.activation("first", "ID", ["2"])
    shop.sync()
    shop.identities("ID,email,permission", rows)
    shop.activation("news", "email", ["ann@example.com", "cy@example.com"])
    assert shop.deliver("news").status == "held"
    assert shop.listed("news") == set()


def test_releasing_one_list_from_a_lost_identity_column_releases_no_other(shop):
    rows = [("1", "ann@example.com", "no"), ("2", "cy@example.com", "yes")]
    shop.identities("ID,email,ad_user_data_consent", rows)
    for name in ("first", "news"):
        shop.activation(name, "email", ["ann@example.com", "cy@example.com"])
    shop.sync()
    shop.identities("ID,email,permission", rows)
    assert shop.deliver("first", allow_shrink=True).added == 1
    assert (shop.deliver("news").status, shop.listed("news")) == ("held", emails("cy"))


def test_denials_of_people_who_share_a_placeholder_are_counted_one_by_one(shop):
    def write(words):
        rows = [(NO_EMAIL, number(at), word) for at, word in enumerate(words)]
        shop.activation("all", "email,phone,ad_user_data_consent", rows)

    write(["no"] * 150 + ["yes"] * 150)
    shop.sync()
    write([""] * 150 + ["yes"] * 150)
    assert problem(shop.sync(), "mass_lift").count == 150
