"""Random histories against the worst platform. `SEGMENT_PIPELINE_HISTORIES=500` plays more."""

import os

import pytest

from segment_pipeline_tests.delivery.history import HARD_FAULTS, HARD_REQUESTS, History
from segment_pipeline_tests.delivery.people import PLACEHOLDERS

_USUAL_SEEDS = 18


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEGMENT_PIPELINE_HISTORIES", _USUAL_SEEDS))))
def test_a_list_keeps_its_promises_whatever_happens(tmp_path, seed):
    history = History(tmp_path, seed)
    try:
        history.play()
    finally:
        print(*history.story, sep="\n")


def test_the_usual_seeds_have_every_hard_case(tmp_path):
    histories = [History(tmp_path, seed) for seed in range(_USUAL_SEEDS)]
    with_deletions = [each for each in histories if each.platform.traits.takes_deletions]
    assert {each.hard_request for each in with_deletions} == set(HARD_REQUESTS)
    assert {each.hard_fault for each in histories} == set(HARD_FAULTS)
    assert {each.world.placeholder for each in histories} == {None, *PLACEHOLDERS}
