"""Each open request is polled, or expires, by itself."""

from dataclasses import replace

import pytest

from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.flows.status import status
from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import codes, emails

REFUSED = ProblemError.of("request_refused", "The platform refused the call.", "Ask its support.")
ERRORS = [REFUSED, TransientError("The platform answered 500"), KeyError("status")]


def send_one_request_each(rig, count):
    rig.platform.traits = replace(rig.platform.traits, batch_size=1)
    rig.source(*(f"{n} person{n}" for n in range(count)))
    rig.sync()


def pending(rig):
    with rig.project() as project:
        return [batch.request_id for batch in manifests(project.store)[0].pending]


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("broken", [1, 8])
def test_a_later_failure_is_heard_though_earlier_requests_cannot_be_polled(rig, error, broken):
    rig.platform.script = [Fate()] * broken + [Fate(ends="failed")]
    send_one_request_each(rig, broken + 1)
    rig.platform.poll_errors = {str(n + 1): error for n in range(broken)}
    (result,) = rig.settle()
    assert codes(result) == ["platform_failed"]


def test_an_earlier_request_gets_its_turn_after_many_that_cannot_be_polled(rig):
    send_one_request_each(rig, 6)
    rig.platform.poll_errors = dict.fromkeys("23456", REFUSED)
    rig.settle()
    rig.settle()
    assert pending(rig) == list("23456")


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("count", [1, 2])
def test_a_request_that_cannot_be_polled_expires_and_is_sent_again(rig, error, count):
    send_one_request_each(rig, count)
    rig.platform.poll_errors = {"1": error}
    rig.settle()
    assert pending(rig) == ["1"]
    (result,) = rig.settle(hours=49)
    assert (codes(result), pending(rig)) == (["platform_failed"], [])
    assert [each.members for each in rig.sync_after(hours=1)] == [rig.platform.requests[0].members]


def test_an_outage_costs_few_calls_and_fails_no_request(rig):
    send_one_request_each(rig, 30)
    rig.platform.can_poll = rig.platform.can_find = False
    for _ in range(3):
        rig.platform.polls = 0
        assert rig.settle(hours=49) == []
        assert rig.platform.polls == 6
    rig.platform.can_poll = rig.platform.can_find = True
    (result,) = rig.settle()
    assert result.confirmed
    assert rig.sync_after(hours=1) == []


def test_requests_expire_after_a_week_without_any_answer(rig):
    send_one_request_each(rig, 30)
    rig.platform.can_poll = rig.platform.can_find = False
    rig.settle()
    rig.settle(days=8)
    assert pending(rig) == []


def test_a_request_to_a_list_that_was_deleted_is_never_confirmed(rig):
    rig.source("1 ada", "2 ben")
    rig.platform.script = [Fate(hours=40)]
    rig.sync()
    del rig.platform.holdings["1"]
    rig.platform.can_poll = False
    rig.opt_outs("ID", ["1"])
    (result,) = rig.forget()
    assert not result.confirmed
    assert "list_gone" in codes(result)
    assert not any(each.confirmed for each in [*rig.settle(), *rig.forget(wait=True)])
    with rig.project() as project:
        assert not status(project).lists[0].confirmed
    assert rig.platform.requests[-1].ids == emails("ada", "ben")
