"""State that release 0.1.0 wrote opens whole, and every promise made to it is kept."""

import csv

from segment_pipeline.flows.status import status
from segment_pipeline.model.identifiers import Kind
from segment_pipeline_tests.projects import emails, phone

HOLDOUT = "shop_wh.holdout_spring_to_ads"
# Who is on each of the tidy project's lists once the requests in flight are applied.
TIDY_LISTS = {
    ("google_ads", "vips"): emails("ana", "bo", "cy", "hal", "zoe"),
    ("yahoo", "vips"): emails("ana", "bo", "cy", "hal", "zoe"),
    ("google_ads", "win_back_ads"): emails("ana", "cy"),
    ("google_ads", "spring"): emails("cy", "hal", "ivy", "jo", "kim", "lou"),
    ("google_ads", "newsletter"): emails("ana", "cy", "max"),
}
TIDY_EXPORT = ["ana", "bo", "cy", "hal", "ivy", "jo", "kim", "lou"]
YAHOO_OPT_OUTS = "Opt-outs by EMAIL"


def status_of(shop):
    with shop.project() as project:
        return status(project)


def warnings_and_errors(found):
    problems = [problem for each in [found, *found.tables, *found.lists] for problem in each.problems]
    return [problem.code for problem in problems if problem.severity != "info"]


def count(shop, expression):
    with shop.session() as session:
        return session.audiences.count(session.workspace, expression)


def listed_emails(shop, platform, name):
    return {each for each in shop.listed(name, platform=platform) if each.startswith(Kind.EMAIL.tag)}


def tidy_lists(shop):
    return {key: listed_emails(shop, *key) for key in TIDY_LISTS}


def exported_ids(shop):
    with (shop.folder / "exports/mailing.csv").open(newline="") as file:
        return [row["ID"] for row in csv.DictReader(file)]


def holdout(shop):
    return {row["ID"]: row["held_out"] for row in shop.rows(HOLDOUT)}


def sync_everything(shop, **options):
    results = shop.sync("shop_sg.vips", "shop_sg.churn", *shop.config["activations"], **options)
    assert {result.status for result in results} == {"success"}
    return results


def test_status_shows_every_list_with_its_size(tidy_shop):
    found = status_of(tidy_shop)
    assert {(each.destination, each.list_name): (each.size, each.pending) for each in found.lists} == {
        ("ads", "vips"): (5, 1),
        ("yahoo", "vips"): (5, 1),
        ("ads", "win_back_ads"): (2, 0),
        ("ads", "spring"): (6, 0),
        ("ads", "newsletter"): (3, 0),
    }
    assert {each.status for each in [*found.tables, *found.lists]} == {"success"}
    assert warnings_and_errors(found) == []


def test_published_segments_and_audiences_count(tidy_shop):
    # Dee and Eli are kept off lists, but only the deleted are erased from a segment.
    assert count(tidy_shop, "vips") == 7
    assert count(tidy_shop, "churn.at_risk") == 3
    assert count(tidy_shop, "win_back") == 2


def test_unchanged_sources_send_no_one_and_make_no_list(tidy_shop):
    list_ids = {each.list_id for each in tidy_shop.lists()}
    groups = holdout(tidy_shop)

    results = sync_everything(tidy_shop)

    to_platforms = [each for each in results if each.destination in ("ads", "yahoo")]
    assert len([each for each in to_platforms if each.step == "deliver"]) == 6
    assert {(each.added, each.resent, each.removed, each.repaired) for each in to_platforms} == {(0, 0, 0, 0)}
    # The clock has not moved, so the sandbox still has every request that it was sent.
    assert [each.name for each in tidy_shop.lists() for _ in range(each.pending)] == ["vips", "vips"]
    assert {each.list_id for each in tidy_shop.lists()} == list_ids
    assert tidy_lists(tidy_shop) == TIDY_LISTS
    assert exported_ids(tidy_shop) == TIDY_EXPORT
    assert holdout(tidy_shop) == groups
    assert warnings_and_errors(status_of(tidy_shop)) == []


def test_requests_in_flight_are_confirmed(tidy_shop):
    tidy_shop.settle(hours=1)

    vips = [each for each in status_of(tidy_shop).lists if each.list_name == "vips"]
    assert [(each.destination, each.size, each.pending, each.confirmed) for each in vips] == [
        ("ads", 5, 0, True),
        ("yahoo", 5, 0, True),
    ]
    assert tidy_lists(tidy_shop) == TIDY_LISTS


def test_an_old_file_brings_no_deleted_person_back(tidy_shop):
    # Fay and Gus are there once by email and once by phone.
    rows = [("fay@example.com", ""), ("gus@example.com", ""), ("", "+12122000106"), ("", "+12122000107")]
    tidy_shop.file("old.csv", "email,phone", [*rows, ("max@example.com", "")])
    tidy_shop.activation("old", source={"files": "old.csv"})

    result = tidy_shop.deliver("old")

    assert (result.members, result.skipped.suppressed) == (1, 4)
    assert tidy_shop.listed("old") == emails("max")


def test_a_new_deletion_reaches_everything_that_holds_the_person(tidy_shop):
    groups = holdout(tidy_shop)
    tidy_shop.deletions("ID,email,request_id", [("fay", "", "del-1"), ("cy", "", "del-3")])

    results = tidy_shop.forget(wait=True)

    assert {result.status for result in results} == {"success"}
    assert tidy_lists(tidy_shop) == {key: people - emails("cy") for key, people in TIDY_LISTS.items()}
    assert phone("+12122000103") not in tidy_shop.listed("spring")
    assert tidy_shop.listed(YAHOO_OPT_OUTS) == emails("fay", "gus", "cy")
    assert exported_ids(tidy_shop) == [name for name in TIDY_EXPORT if name != "cy"]
    assert groups.pop("cy") is False
    assert holdout(tidy_shop) == groups
    assert count(tidy_shop, "win_back") == 1
    proof = [row for row in tidy_shop.rows("shop_wh.suppression_result") if row["request_id"] == "del-3"]
    statuses = {(row["platform"], row["list_name"]): row["status"] for row in proof}
    assert {statuses[key] for key in TIDY_LISTS} == {"confirmed"}


def test_an_opt_out_lifts_when_its_row_goes(tidy_shop):
    # A table that is suddenly empty lifts no one, so another row takes the place of Eli's.
    tidy_shop.opt_outs("email,request_id", [("someone@example.com", "opt-2")])

    sync_everything(tidy_shop, wait=True)

    for key in [("google_ads", "vips"), ("yahoo", "vips"), ("google_ads", "newsletter")]:
        assert listed_emails(tidy_shop, *key) == TIDY_LISTS[key] | emails("eli")
    assert "eli" in exported_ids(tidy_shop)


def test_whoever_was_erased_by_mistake_stays_blocked(harmed_shop):
    found = status_of(harmed_shop)
    assert [(each.destination, each.size) for each in found.lists] == [("ads", 32), ("yahoo", 32)]
    assert count(harmed_shop, "customers") == 34

    harmed_shop.sync("shop_sg.customers", "mailing", wait=True)

    store_customers = emails(*(f"s{number}" for number in range(1, 31)))
    for platform in ("google_ads", "yahoo"):
        listed = harmed_shop.listed("customers", platform=platform)
        assert listed >= store_customers | emails("eve")
        assert not listed & emails("ann", "bob", "ines", "rui", "noemail")
        assert not listed & {phone(f"+12122000{number}") for number in [*range(100, 125), "001"]}
    erased = {"ann", "bob", "1", "2", *(f"c{number}" for number in range(100, 125))}
    assert not erased & set(exported_ids(harmed_shop))
