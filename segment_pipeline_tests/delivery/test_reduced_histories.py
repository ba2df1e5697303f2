"""Faults that the random histories found, each cut down to the fewest steps that show it."""

from dataclasses import replace

import pytest

from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import emails

HOME = "+12025550143"


def erased(rig):
    return {each for request in rig.platform.requests if request.op == "delete" for each in request.ids}


@pytest.mark.parametrize("table", ["opt_outs", "deletions"])
def test_deletion_does_not_erase_a_housemate_whose_removal_is_under_way(rig, table):
    """A list that others filled is sent a request by phone as one removal, which spans the household."""
    rig.platform.traits = replace(rig.platform.traits, takes_deletions=True)
    rig.platform.make_list("list")
    rig.source(f"1 ada {HOME}", f"2 ben {HOME}", "3 cyd +12025550178")
    by_phone = [("", HOME)]
    getattr(rig, table)("email,phone", by_phone)
    rig.sync()
    rig.deletions("email,phone", [*by_phone * (table == "deletions"), ("ada@example.com", "")])
    rig.sync()
    assert erased(rig) & emails("ada", "ben") == emails("ada")


@pytest.mark.parametrize("days", [40, -40])
def test_sync_with_a_wrong_clock_does_not_close_a_request_that_can_still_be_applied(rig, days):
    rig.platform.script = [Fate(hours=20)]
    rig.source("1 ada", "2 ben")
    rig.sync()
    with rig.wrong_clock(days):
        rig.sync()
    rig.deletions("ID", ["1"])
    for _ in ("removal", "answer"):
        rig.sync_after(hours=1)
    rig.clock.advance(hours=20)
    assert rig.converge() == emails("ben")
