"""What state keeps of a deleted person, where other records or a crash could hold on to them."""

import itertools
import shutil
from copy import deepcopy

import pytest

from segment_pipeline.flows.forget import apply_suppressions, forget_due
from segment_pipeline.model.identifiers import Kind
from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import emails, hashed

ADA = emails("ada") | {hashed(Kind.SOURCE_ID, "customer-1"), Kind.CRM_ID.tag + b"customer-1"}


@pytest.mark.parametrize("opts_out_first", [True, False])
def test_opt_out_keeps_nothing_of_someone_who_is_also_deleted(rig, opts_out_first):
    rig.source("customer-1 ada", "customer-2 ben")
    rig.sync()
    for write in [rig.opt_outs, rig.deletions][:: 1 if opts_out_first else -1]:
        write("ID,email", [("customer-1", "ada@example.com")])
        rig.sync_after(hours=1)
    rig.sync_after(hours=1)
    assert not rig.in_state(ADA)


def test_opt_out_gives_up_the_email_that_it_remembered_of_a_deleted_id(rig):
    rig.identities("ID,email", [("customer-1", "ada@example.com"), ("customer-2", "ben@example.com")])
    rig.activation("members", "ID", ["customer-1", "customer-2"], list_name="list")
    rig.opt_outs("ID", ["customer-1"])
    rig.sync()
    rig.identities("ID,email", [("customer-2", "ben@example.com")])
    rig.deletions("ID", ["customer-1"])
    rig.sync()
    assert not rig.in_state(ADA)


def test_list_that_others_filled_hears_of_an_opt_out_whose_deletion_has_gone(rig):
    rig.source("2 ben", list_name="first")
    rig.opt_outs("email", ["ada@example.com"])
    rig.deletions("email", ["ada@example.com"])
    rig.sync()
    rig.deletions("email", [])
    rig.platform.make_list("list")
    rig.source("2 ben", name="second", mode="add")
    assert [each.ids for each in rig.sync_after(hours=1) if each.op != "add"] == [emails("ada")]


def test_deletion_by_id_blocks_the_email_of_someone_whose_opt_out_is_under_way(rig):
    rig.source("1 ada", "2 ben", mode="add")
    rig.sync(wait=True)
    rig.source("2 ben")
    rig.opt_outs("ID", ["1"])
    rig.sync()
    rig.opt_outs("ID", ["3"])
    rig.deletions("ID", ["1"])
    rig.sync()
    rig.activation("members", "email", ["ada@example.com"])
    assert rig.converge() == emails("ben")


def test_deletion_by_phone_takes_a_row_without_an_id_out_of_a_remove_source_in_state(rig):
    rig.source("2 ben", mode="add")
    rig.activation(
        "gone", "email,phone", [("ada@example.com", "+12025550143")], mode="remove", list_name="list"
    )
    rig.sync(wait=True)
    rig.deletions("phone", ["+12025550143"])
    rig.forget(wait=True)
    assert not rig.in_state(emails("ada"))


def test_first_sync_that_died_before_sending_leaves_no_one_out_of_reach(rig):
    rig.source("customer-1 ada", "customer-2 ben")
    with rig.stopping(lambda: rig.in_state(ADA)):
        rig.sync()
    del rig.config["activations"]
    rig.deletions("ID", ["customer-1"])
    rig.sync()
    assert not rig.in_state(ADA)


def test_deletion_finishes_on_an_orphaned_list_wherever_it_is_killed(rig, tmp_path):
    def sensors_tick(rig, hours):
        rig.settle(hours=hours)
        with rig.session() as session:
            if forget_due(session.project):
                apply_suppressions(session)

    rig.source("customer-1 ada", "customer-2 ben")
    rig.sync(wait=True)
    del rig.config["activations"]
    rig.deletions("ID,email", [("customer-1", "ada@example.com")])
    # A retried removal is answered by one tick and closed by a later one, which has nothing else to tell.
    rig.platform.script = [Fate(reply="lost")]
    # The fuse is asked before and after each write, and one of the two is enough.
    for at in itertools.count(1, 2):
        twin, steps = deepcopy(rig), itertools.count()
        twin.folder = shutil.copytree(rig.folder, tmp_path / str(at))
        with twin.stopping(lambda at=at, steps=steps: next(steps) == at):
            for hours in (1, 1, 49):
                sensors_tick(twin, hours)
        if not twin.fuse.has_blown:
            break
        for _ in range(3):
            sensors_tick(twin, 49)
        assert (twin.platform.held(), twin.in_state(ADA)) == (emails("ben"), set()), at
    assert at > 20
