"""One list's damage stops nothing else, is named by `status`, and can be mended."""

import json
import shutil
from datetime import timedelta

import pytest

from segment_pipeline.flows.doctor.services import of_lists
from segment_pipeline.flows.events import events
from segment_pipeline.flows.forget import forget_due
from segment_pipeline.flows.retire import retire
from segment_pipeline.flows.settle import settle_due
from segment_pipeline.flows.status import status
from segment_pipeline.model.problem import UsageError
from segment_pipeline.storage.documents import FORMAT
from segment_pipeline_tests.delivery.rig import Rig
from segment_pipeline_tests.projects import GOOGLE, codes, emails

DESTINATIONS = {
    "data_manager": GOOGLE,
    "ads_api": GOOGLE | {"api": "google_ads"},
    "yahoo": {"type": "yahoo", "mdm_id": 4711, "endpoint": "sandbox", "gdpr_mode": "oath_is_processor"},
}


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20])


def delete(path):
    path.unlink()


def garble(path):
    path.write_bytes(b"\xff\x00 not what was written PAR1")


def empty_object(path):
    path.write_text("{}")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 1
    path.write_bytes(data)


def source(shop, name, *people):
    shop.activation(name, "ID,email", [(each, f"{each}@example.com") for each in people], mode="mirror")


def start(shop, destination="data_manager"):
    """Deliver two lists, and give the folder of the one that is to be damaged."""
    shop.config["destinations"]["ads"] = dict(DESTINATIONS[destination])
    source(shop, "broken", "ada", "ben", "cy")
    shop.sync(wait=True)
    (folder,) = (shop.folder / ".state/lists").iterdir()
    source(shop, "sound", "ada", "ben", "cy")
    shop.sync(wait=True)
    return folder


def harm(folder, pattern, how):
    paths = list(folder.glob(pattern))
    assert paths
    for path in paths:
        how(path)


def change(path, edit):
    document = json.loads(path.read_text())
    edit(document)
    path.write_text(json.dumps(document))


def lists(shop):
    with shop.project() as project:
        return {each.list_name: each for each in status(project).lists}


def outcomes(results):
    return {(each.name, each.status) for each in results}


@pytest.mark.parametrize(
    ("pattern", "how"),
    [("manifest.json", how) for how in (cut_short, delete, garble, empty_object)]
    + [("*.parquet", how) for how in (cut_short, delete, garble, flip_a_bit)],
)
def test_the_other_lists_carry_on_and_replace_mends_the_damaged_one(shop, pattern, how):
    harm(start(shop), pattern, how)
    broken, sound = lists(shop)["broken"], lists(shop)["sound"]
    assert (broken.status, broken.confirmed, sound.confirmed) == ("fail", False, True)
    assert codes(broken)[-1] == "damaged_state"
    assert "segment-pipeline sync broken --replace" in broken.problems[-1].fix
    with shop.project() as project:
        assert [each.code for each in of_lists(project)] == ["damaged_state"]
        assert not settle_due(project)

    shop.deletions("email", ["ada@example.com"])
    assert outcomes(shop.forget(wait=True)) == {("broken", "fail"), ("sound", "success")}
    source(shop, "sound", "ada", "ben", "di")
    assert outcomes(shop.sync(wait=True)) == {("broken", "fail"), ("sound", "success")}
    assert shop.listed("sound") == emails("ben", "di")

    shop.deletions("email")
    assert outcomes(shop.sync("broken", replace=True, wait=True)) == {("broken", "success")}
    assert shop.listed("broken") == emails("ben", "cy")
    assert (lists(shop)["broken"].confirmed, lists(shop)["broken"].size) == (True, 2)
    with shop.project() as project:
        assert forget_due(project) is None


@pytest.mark.parametrize("destination", ["ads_api", "yahoo"])
def test_a_platform_that_cannot_clear_is_mended_from_the_ledger_files(shop, destination):
    harm(start(shop, destination), "manifest.json", cut_short)
    del shop.config["activations"]["sound"]
    shop.deletions("ID", ["ada"])
    source(shop, "broken", "cy", "di")
    shop.forget()
    result = shop.deliver("broken", replace=True, wait=True)
    assert (result.confirmed, result.removed) == (True, 2)
    assert shop.listed("broken") == emails("cy", "di")
    assert codes(shop.deliver("broken", replace=True)) == ["cannot_replace"]


def test_a_damaged_ledger_with_a_request_in_flight_holds_up_no_wait(shop):
    folder = start(shop)
    source(shop, "broken", "ada", "ben")
    shop.sync("broken")
    harm(folder, "*.parquet", cut_short)
    began = shop.clock.now()
    assert shop.deliver("sound", wait=True).confirmed
    assert shop.clock.now() - began < timedelta(minutes=1)
    (result,) = shop.sync("broken", replace=True, wait=True)
    assert (result.confirmed, shop.listed("broken")) == (True, emails("ada", "ben"))


def test_a_deletion_reaches_a_list_that_lost_its_ledger_and_cannot_be_cleared(shop):
    shutil.rmtree(start(shop, "ads_api"))
    shop.deletions("email", ["ada@example.com"])
    shop.forget(wait=True)
    shop.deletions("email")
    source(shop, "broken", "cy")
    result = shop.deliver("broken", replace=True, wait=True)
    assert "ledger_rebuilt" in codes(result)
    assert shop.listed("broken") == emails("ben", "cy")


def test_a_list_of_the_first_release_is_named_from_its_last_run(shop):
    harm(start(shop), "manifest.json", delete)
    harm(shop.folder / ".state", "expected/lists/*/manifest.json", lambda path: path.write_bytes(b""))
    assert lists(shop)["broken"].status == "fail"


def test_a_list_that_nothing_names_is_shown_and_retired_by_its_folder(shop):
    harm(folder := start(shop), "manifest.json", garble)
    harm(shop.folder / ".state", "expected/lists/*/manifest.json", garble)
    harm(shop.folder / ".state", "runs/*", garble)
    assert lists(shop)[folder.name].problems[0].fix.endswith(f"segment-pipeline retire {folder.name}")
    with shop.session() as session:
        retire(session, folder.name)
    assert list(lists(shop)) == ["sound"]


@pytest.mark.parametrize("pattern", ["manifest.json", "*.parquet"])
def test_a_damaged_list_can_be_retired_once_it_is_an_orphan(shop, pattern):
    harm(start(shop), pattern, cut_short)
    with shop.session() as session, pytest.raises(UsageError, match="not_orphaned"):
        retire(session, "broken")
    del shop.config["activations"]["broken"]
    assert lists(shop)["broken"].orphaned
    with shop.session() as session:
        assert outcomes(retire(session, "broken")) == {("broken", "success")}
    assert list(lists(shop)) == ["sound"]


def test_a_damaged_orphan_is_emptied_of_those_whom_its_ledger_files_name(shop):
    harm(start(shop), "manifest.json", cut_short)
    del shop.config["activations"]["broken"]
    with shop.session() as session:
        retire(session, "broken", empty=True)
    shop.settle()
    assert shop.listed("broken") == set()
    # An add that the lost manifest knew of may land until then.
    shop.clock.advance(hours=49)
    shop.sync(wait=True)
    assert (shop.listed("broken"), list(lists(shop))) == (set(), ["sound"])


@pytest.mark.parametrize("how", [cut_short, empty_object])
def test_damaged_bookkeeping_stops_nothing(shop, how):
    start(shop)
    shop.deletions("email")
    shop.forget()
    for pattern in ("names/*", "runs/*", "events/*", "quotas/*", "forgotten.json"):
        harm(shop.folder / ".state", pattern, how)
    with shop.project() as project:
        assert codes(status(project)) == ["damaged_state"] * 2
        assert events(project.store) == []
    shop.deletions("email", ["ada@example.com"])
    assert outcomes(shop.sync(wait=True)) == {("broken", "success"), ("sound", "success")}
    assert (len(shop.lists()), shop.listed("broken")) == (2, emails("ben", "cy"))


def test_a_damaged_name_still_leads_to_a_list_that_was_renamed_by_hand(tmp_path):
    rig = Rig(tmp_path)
    rig.source("1 ada")
    rig.sync()
    rig.platform.holdings["1"].name = "renamed by hand"
    harm(rig.folder / ".state", "names/*", garble)
    assert rig.deliver().list_id == "1"


def test_a_setting_of_a_newer_release_opens(shop):
    change(start(shop) / "manifest.json", lambda found: found["spec"]["settings"].update(colour="red"))
    shop.deletions("email", ["ada@example.com"])
    shop.forget()
    assert shop.listed("broken") == emails("ben", "cy")


@pytest.mark.parametrize(
    "edit",
    [
        lambda found: found.update(format=FORMAT + 1),
        lambda found: found["spec"]["settings"].update(mode="rotate"),
        lambda found: found["spec"]["settings"].update(frequency="every_minute"),
        lambda found: found["spec"]["settings"].update(holdout={"share": 0.1}),
        lambda found: found["deliveries"][0]["result"].update(status="dormant"),
        lambda found: found.update(kinds=["?"]),
    ],
)
def test_a_value_of_a_newer_release_stops_its_own_list_and_is_left_as_it_is(shop, edit):
    change(path := start(shop) / "manifest.json", edit)
    written = path.read_text()
    assert codes(lists(shop)["broken"]) == ["newer_state"]
    assert codes(shop.deliver("broken", replace=True)) == ["newer_state"]
    assert shop.deliver("sound").status == "success"
    del shop.config["activations"]["broken"]
    with shop.session() as session:
        assert codes(retire(session, "broken")[0]) == ["newer_state"]
    assert path.read_text() == written


def test_a_manifest_of_the_first_format_opens_and_is_saved_in_the_current_one(shop):
    change(path := start(shop) / "manifest.json", lambda found: found.update(format=1))
    assert shop.deliver("broken").unchanged == 3
    assert json.loads(path.read_text())["format"] == 2
