"""Processes die at seeded moments. For more of them: SEGMENT_PIPELINE_KILLS=200 pytest -s THIS_FILE"""

import fcntl
import os
import random
import signal
from datetime import UTC, datetime

import pytest

from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.flows.status import status
from segment_pipeline_tests.promises.crowd import LIST, TABLE, Crowd
from segment_pipeline_tests.promises.processes import doomed, files_in

KILLS = int(os.environ.get("SEGMENT_PIPELINE_KILLS", 8))
KILLS_A_HISTORY = 4
STEPS = {"sync": 260, "forget": 110}
"""About as many as a command takes. One that ends before its blow is part of the history too."""


@pytest.mark.parametrize("seed", range(-(-KILLS // KILLS_A_HISTORY)))
def test_the_list_converges_and_nothing_is_left_over_after_kills(shop, platform, start, temporary, seed):
    dice = random.Random(seed)
    crowd = Crowd(shop, dice)
    if has_list := seed % 2:
        shop.sync()
        crowd.change()

    kills = 0
    while kills < KILLS_A_HISTORY:
        command = "forget" if has_list and dice.random() < 0.25 else "sync"
        blow = dice.randint(1, STEPS[command]), dice.choice([0, dice.uniform(0, 0.1)])
        outcome = start(command, "--json", program=doomed(signal.SIGKILL, *blow)).outcome()
        if outcome.status == -signal.SIGKILL:
            kills += 1
            print(f"\n{command} killed in {outcome.err.split()[-1]}")
        else:
            print(f"\n{command} ended after {outcome.err.split()[-1]} steps")
            assert outcome.errors <= {"interrupted"}, outcome.problems
        assert_unlocked(shop)
        with shop.project() as project:
            assert "running" not in [each.status for each in status(project).tables]
            has_list = bool(manifests(project.store))
        shop.clock.advance(seconds=dice.choice([0, 5]))
        if dice.random() < 0.7:
            crowd.change()

    shop.clock.moment = max(shop.clock.moment, datetime.now(UTC))
    shop.sync()
    assert "processing" not in shop.labels(TABLE).values()
    for _ in range(2):
        # A dead writer's requests have no IDs, so only their deadline closes them.
        shop.clock.advance(hours=49)
        results = shop.sync(TABLE, "copy")
    assert [each.problems for each in results if each.status != "success"] == []
    assert [each.name for each in shop.lists()] == [LIST]
    listed, eligible = shop.listed(LIST), crowd.eligible
    assert (len(listed - eligible), len(eligible - listed)) == (0, 0)
    assert shop.labels(TABLE)["sendtodestination"] == "success"
    exported = {line for file in files_in(shop.folder / "exports") for line in file.read_text().split()}
    assert exported >= crowd.members - crowd.opted_out - crowd.deleted
    assert not exported & crowd.deleted
    assert (files_in(temporary), leftovers(shop)) == ([], [])


def assert_unlocked(shop):
    for path in shop.folder.rglob(".locks/*"):
        with path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def leftovers(shop):
    """Drafts, and data files that no document names."""
    state = shop.folder / ".state"
    documents = "".join(path.read_text() for path in state.rglob("*.json"))
    unnamed = [path for path in state.rglob("*.parquet") if path.stem not in documents]
    # The identity cache has no document: its folders' names start with the table's version.
    caches = [path for path in unnamed if path.parent.parent.name == "identity"]
    if len({path.parent.name.partition("-")[0] for path in caches}) == 1:
        unnamed = [path for path in unnamed if path not in caches]
    return unnamed + [path for path in files_in(shop.folder) if path.name.startswith(".")]
