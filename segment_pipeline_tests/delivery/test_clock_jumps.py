"""One run with a wrong clock loses no member's record, and stalls nothing afterwards."""

from contextlib import contextmanager
from copy import copy
from datetime import timedelta

import pytest

from segment_pipeline.flows.events import believable_cursor, events
from segment_pipeline.flows.settle import settle_due
from segment_pipeline.model.platform import Quota
from segment_pipeline.storage.folder import FolderStore
from segment_pipeline.storage.rate_limit import RateLimit
from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import MovableClock, emails

JUMPS = [40, 3650, -40, -3650]


@contextmanager
def wrong_clock(rig, days):
    """Only our machine's clock is wrong. The platform keeps the right time."""
    right = rig.clock
    rig.clock = copy(right)
    rig.clock.advance(days=days)
    yield
    rig.clock = right


@pytest.mark.parametrize("days", JUMPS)
@pytest.mark.parametrize("leaves_first", [True, False])
def test_a_member_who_left_an_add_source_is_still_removed_when_deleted(rig, days, leaves_first):
    rig.source("1 ada", "2 ben", mode="add", membership_life_span=30)
    rig.sync(wait=True)
    if leaves_first:
        rig.source("2 ben")
    with wrong_clock(rig, days):
        rig.sync()
    rig.source("2 ben")
    for _ in range(3):
        rig.sync_after(days=2)
    rig.deletions("ID", ["1"])
    rig.forget(wait=True)
    assert rig.platform.held() == emails("ben")


def test_a_lapsed_member_leaves_the_ledger_once_two_runs_a_day_apart_agree(rig):
    rig.source("1 ada", "2 ben", mode="add", membership_life_span=30)
    rig.sync(wait=True)
    rig.source("2 ben")
    rig.sync_after(days=40)
    rig.sync_after(hours=23)
    assert rig.in_state(emails("ada"))
    rig.sync_after(hours=2)
    assert not rig.in_state(emails("ada"))


@pytest.mark.parametrize("days", JUMPS)
def test_members_are_still_renewed(rig, days):
    rig.source("1 ada", membership_life_span=30)
    rig.sync(wait=True)
    with wrong_clock(rig, days):
        rig.sync()
    for _ in range(6):
        rig.sync_after(days=7)
        assert rig.platform.held() == emails("ada")
    assert rig.sync_after(hours=1) == []


@pytest.mark.parametrize("ends", [Fate(hours=20), Fate(hours=20, reply="lost")])
def test_a_jump_does_not_close_a_request_that_can_still_be_applied(rig, ends):
    rig.platform.script = [ends]
    rig.source("1 ada", "2 ben")
    rig.sync()
    rig.deletions("ID", ["1"])
    with wrong_clock(rig, 40):
        rig.forget()
    rig.settle(hours=1)
    rig.clock.advance(hours=20)
    assert rig.converge() == emails("ben")


def test_a_request_from_the_future_is_polled_and_expires(rig):
    rig.source("1 ada")
    rig.platform.script = [Fate(ends="unanswered")]
    with wrong_clock(rig, 3650):
        rig.sync()
        rig.settle()
    rig.clock.advance(hours=1)
    with rig.project() as project:
        assert settle_due(project)
    rig.settle()
    assert [result.status for result in rig.settle(hours=49)] == ["fail"]
    with rig.project() as project:
        assert all(event.at <= rig.clock.now() for event in events(project.store))


def test_a_reader_of_events_whose_cursor_is_in_the_future_sees_new_ones(rig):
    rig.source("1 ada")
    with wrong_clock(rig, 40):
        rig.sync()
    with rig.project() as project:
        cursor = events(project.store)[-1].id
    rig.sync()
    with rig.project() as project:
        new = events(project.store, believable_cursor(cursor, rig.clock.now()))
    assert [event.at for event in new if event.kind == "run"] == [rig.clock.now()]


def test_calls_that_were_counted_in_the_future_hold_the_quota_for_one_window(tmp_path):
    store, clock, quota = FolderStore(tmp_path), MovableClock(), Quota("calls", 2, 60)
    start = clock.now()
    clock.advance(days=40)
    for _ in range(2):
        RateLimit(store, "", clock).pace(quota)
    clock.moment = start
    RateLimit(store, "", clock).pace(quota)
    assert clock.now() - start == timedelta(seconds=62)
