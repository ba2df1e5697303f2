import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from segment_pipeline.flows.orphans import notify_orphans
from segment_pipeline.flows.run import run
from segment_pipeline.flows.status import status
from segment_pipeline_tests.projects import GOOGLE, codes

VIP = "shop_sg.vip"


def status_of(shop):
    with shop.project() as project:
        return status(project)


@pytest.fixture
def shop(shop):
    """Has delivered one daily table."""
    shop.people("ana", "bo")
    shop.segment(VIP, ["ana", "bo"], frequency="daily")
    shop.sync()
    return shop


def test_a_list_shows_its_size_what_is_pending_and_then_the_answer(shop):
    started = shop.clock.now()
    (table,), (before,) = status_of(shop).tables, status_of(shop).lists
    assert (table.name, table.status, table.rows, table.last_run) == (VIP, "success", 2, started)
    assert table.labels["sendtodestination"] == "success"
    assert (before.size, before.pending, before.pending_members, before.confirmed) == (2, 1, 2, False)
    assert before.next_run == table.next_run == datetime(2027, 1, 5, 6, tzinfo=UTC)
    assert before.lapses_at == started + timedelta(days=540)

    shop.settle()
    (after,) = status_of(shop).lists
    assert (after.pending, after.confirmed, after.orphaned) == (0, True, False)
    assert after.match_rate


def test_what_has_never_run_is_shown_with_what_is_wrong_with_it(shop):
    shop.segment("shop_sg.odd", ["ana"], frequency="hourly")
    shop.segment("shop_sg.lost", ["ana"], destinations="404")
    shop.activation("news", frequency="weekly_friday")
    shop.config["timezone"] = "Asia/Tokyo"

    found = {each.name: each for each in status_of(shop).tables}
    assert codes(found["shop_sg.odd"]) == ["bad_frequency"]
    assert codes(found["shop_sg.lost"]) == ["unknown_destination"]
    assert (found["news"].kind, found["news"].status) == ("activation", None)
    assert found["news"].next_run.isoformat() == "2027-01-08T06:00:00+09:00"


def test_a_broken_table_shows_on_the_table_and_a_hold_on_the_list(shop):
    shop.segment(VIP, [])
    shop.sync()
    found = status_of(shop)
    assert (found.tables[0].status, found.lists[0].status, found.lists[0].size) == ("held", "held", 2)
    assert "shrink_held" in set(codes(found.lists[0])) - set(codes(found.tables[0]))

    shop.table(VIP, "who", ["ana"])
    shop.sync(VIP)
    (table,) = status_of(shop).tables
    assert (table.status, codes(table)) == ("fail", ["first_column_not_id"])


def test_a_run_is_running_only_while_it_lives(shop):
    with shop.session() as session:
        results = run(session, VIP)
        next(results)
        assert status_of(shop).tables[0].status == "running"
        results.close()
    (table,) = status_of(shop).tables
    assert (table.status, codes(table)) == ("fail", ["interrupted"])


def test_a_request_that_cannot_be_honoured_is_a_problem_of_the_project(shop):
    shop.opt_outs("email", ["not an email"])
    shop.sync()
    assert "unusable_request" in codes(status_of(shop))


@pytest.mark.parametrize(
    "orphan",
    [
        lambda shop: (shop.folder / "warehouse/shop_sg/vip.csv").unlink(),
        lambda shop: shop.label(VIP, sendtodestination=None),
        lambda shop: shop.label(VIP, syndicatedestination=None),
        lambda shop: shop.config.update(destinations={"other": GOOGLE}),
    ],
)
def test_an_orphaned_list_is_shown_and_mailed_about_once(shop, orphan):
    orphan(shop)
    for _ in range(3):
        shop.clock.advance(days=10)
        shop.sync()

    (found,) = status_of(shop).lists
    assert (found.orphaned, found.next_run, found.size) == (True, None, 2)
    (mail,) = shop.mails()
    assert f"retire {VIP}" in mail.get_body(("plain",)).get_content()


def test_a_list_that_is_fed_again_and_orphaned_again_is_mailed_again(shop):
    for _ in range(2):
        shop.segment(VIP, ["ana", "bo"])
        shop.sync()
        shop.label(VIP, sendtodestination=None)
        shop.sync()
    assert len(shop.mails()) == 2


def test_an_orphan_that_was_on_no_schedule_is_not_mailed_about(shop):
    shop.activation("news", "email", ["cy@example.com"])
    shop.sync()
    del shop.config["activations"]
    shop.sync()
    assert [each.list_name for each in status_of(shop).lists if each.orphaned] == ["news"]
    assert shop.mails() == []


def test_labels_that_cannot_be_read_orphan_nothing(shop):
    (shop.folder / "warehouse/shop_sg/vip.labels.json").write_text("{")
    assert not status_of(shop).lists[0].orphaned


def test_with_the_warehouse_unreachable_the_state_still_speaks_and_nothing_is_orphaned(shop, quick_retries):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"127.0.0.1:{closed.getsockname()[1]}"
        shop.config["state"] = ".state"
        shop.config["warehouse"] = {
            "type": "bigquery",
            "project": "p",
            "datasets": "shop_sg",
            "endpoint": endpoint,
        }
        found = status_of(shop)
        with shop.project() as project:
            notify_orphans(project)

    assert codes(found) == ["transient"]
    assert [(each.name, each.status, each.frequency) for each in found.tables] == [(VIP, "success", "daily")]
    assert [(each.size, each.orphaned) for each in found.lists] == [(2, False)]
    assert shop.mails() == []


def test_with_the_warehouse_unreachable_audience_tables_are_shown_too(shop):
    shop.table("shop_aud.people", "ID,country", [("ana", "FR")])
    shop.label("shop_aud.people", sendtocustomerprofiles="ready")
    shop.sync()
    shop.config["warehouse"] = {"path": "unmounted"}

    found = status_of(shop)

    assert codes(found) == ["no_tables"]
    assert [each.name for each in found.tables] == ["shop_aud.people", VIP]


def test_status_loads_no_heavy_library(shop):
    script = """
import sys
from segment_pipeline.flows.status import status
from segment_pipeline.project import Project
assert status(Project()).lists
print(*{"duckdb", "pyarrow", "numpy", "grpc", "httpx"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=shop.folder, text=True) == "\n"


def test_a_list_that_the_platform_is_still_setting_up_has_all_its_members_pending(shop):
    yahoo = {"type": "yahoo", "mdm_id": "7", "endpoint": "sandbox", "gdpr_mode": "oath_is_processor"}
    shop.config["destinations"]["y"] = yahoo
    shop.segment(VIP, ["ana", "bo"], destinations="y")
    shop.sync()
    found = status_of(shop).lists[-1]
    assert (found.waiting, found.pending_members, found.confirmed) == (True, 2, False)


def test_a_warehouse_folder_that_is_not_there_orphans_nothing(shop):
    (shop.folder / "warehouse").rename(shop.folder / "unmounted")
    with shop.project() as project:
        notify_orphans(project)
    found = status_of(shop)
    assert (codes(found), found.lists[0].orphaned, shop.mails()) == (["no_tables"], False, [])


def test_a_late_failure_shows_until_a_run_mends_it_and_is_mailed_again_if_it_returns(shop):
    shop.people("ana", "bo", "cy", "di")
    for mails, ids in enumerate((["ana", "bo", "cy"], ["ana", "bo", "cy", "di"]), 1):
        shop.fail_next("late_failure")
        shop.segment(VIP, ids)
        shop.sync(wait=True)
        found = status_of(shop)
        assert (found.tables[0].status, found.lists[0].status, len(shop.mails())) == ("fail", "fail", mails)
        assert "platform_failed" in codes(found.lists[0])

        shop.sync(VIP, wait=True)
        (mended,) = status_of(shop).lists
        assert (mended.status, mended.confirmed) == ("success", True)


@pytest.mark.parametrize("name", ["out/mail.csv", ".state/exports/register.json"])
def test_a_failed_erasure_is_shown_until_it_is_done(shop, name):
    def problems():
        with shop.project() as project:
            return codes(status(project))

    shop.config["destinations"]["drop"] = {"type": "files", "path": "out"}
    shop.activation(
        "mail", "ID,email", [("1", "ada@example.com"), ("2", "ben@example.com")], destination="drop"
    )
    shop.activation("vip", "email", ["ben@example.com"])
    shop.sync()
    path = shop.folder / name
    written = path.read_bytes()
    path.write_bytes(written + b"edited\n")
    shop.deletions("email", ["ada@example.com"])
    shop.forget()
    assert "not_erased" in problems()
    path.write_bytes(written)
    shop.forget()
    assert problems() == []
