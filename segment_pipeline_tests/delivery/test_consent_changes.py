"""Consent that changes together with a person's identifiers reaches their earlier identifiers too."""

import pytest

from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import emails, phone

OLD, NEW = "+12025550143", "+12025550144"


@pytest.fixture(params=["mirror-ID", "mirror-note", "add-ID", "add-note"])
def sync(rig, request):
    """Sync Ada with a phone and a consent, from a source with or without IDs."""
    mode, first_column = request.param.split("-")

    def sync(number, consent):
        header = f"{first_column},email,phone,ad_user_data_consent"
        rows = [("1", "ada@example.com", number, consent), ("2", "ben@example.com", "", "granted")]
        rig.activation("members", header, rows, list_name="list", mode=mode)
        return rig.sync_after(hours=1)

    return sync


def consents_of_ada(rig):
    rig.converge()
    people = rig.platform.holdings["1"].people
    return {consent for ids, (consent, _) in people.items() if ids != emails("ben")}


@pytest.mark.parametrize("hours", [0.01, 20])
@pytest.mark.parametrize("earlier_phone", ["", OLD])
def test_a_withdrawn_grant_stays_on_no_identifier(rig, sync, earlier_phone, hours):
    rig.platform.script = [Fate(hours)]
    sync(earlier_phone, "granted")
    sync(NEW, "")
    rig.clock.advance(hours=20)
    assert consents_of_ada(rig) == {"uu"}
    assert rig.platform.held() >= emails("ada") | {phone(NEW)}
    assert rig.platform.consent(emails("ben")) == "gu"
    assert sync(NEW, "") == []


def test_a_correction_that_fails_is_sent_again(rig, sync):
    sync("", "granted")
    rig.platform.script = [Fate(ends="failed")] * 2
    sync(NEW, "")
    assert consents_of_ada(rig) == {"uu"}


def test_a_return_to_earlier_identifiers_withdraws_the_grant_of_the_later(rig, sync):
    sync("", "")
    sync(NEW, "granted")
    sync("", "")
    assert consents_of_ada(rig) == {"uu"}


def test_a_slow_request_does_not_undo_a_new_grant(rig, sync):
    rig.platform.script = [Fate(20)] * 2
    sync("", "")
    sync(NEW, "granted")
    rig.clock.advance(hours=20)
    assert consents_of_ada(rig) == {"gu"}
