"""State that was cut short, partly deleted or written by a later release is never taken for a fresh start."""

import json
import shutil

import pytest

from segment_pipeline.model.problem import problems_of
from segment_pipeline.storage.documents import FORMAT
from segment_pipeline_tests.projects import emails

TABLE = "shop_sg.vips"
VITAL = [
    "state.json",
    "lists/*/manifest.json",
    "lists/*/*.parquet",
    "suppression/record.json",
    "suppression/*.parquet",
]


@pytest.fixture(autouse=True)
def history(shop):
    """Ben is about to leave, and only the state knows that Di was deleted."""
    shop.people("ada", "ben", "cy", "di")
    shop.deletions("ID", ["di"])
    shop.segment(TABLE, ["ada", "ben", "di"], sendtocustomerprofiles="ready")
    shop.sync(wait=True)
    shop.deletions("ID")
    shop.segment(TABLE, ["ada", "cy", "di"])


def cut_short(path):
    path.write_bytes(path.read_bytes()[:20])


def delete(path):
    path.unlink()


def harm(shop, pattern, how):
    paths = list((shop.folder / ".state").glob(pattern))
    assert paths
    for path in paths:
        how(path)


def errors_of(command):
    try:
        problems = [problem for result in command() for problem in result.problems]
    except Exception as error:
        problems = problems_of(error)
    return {problem.code for problem in problems if problem.severity == "error"}


@pytest.mark.parametrize("how", [cut_short, delete])
@pytest.mark.parametrize("pattern", VITAL)
def test_damage_stops_the_sync_until_the_backup_is_restored(shop, tmp_path, pattern, how):
    shutil.copytree(shop.folder / ".state", tmp_path / "backup")
    harm(shop, pattern, how)
    assert errors_of(shop.sync) == {"damaged_state"}
    assert shop.listed("vips") == emails("ada", "ben")

    shutil.rmtree(shop.folder / ".state")
    shutil.copytree(tmp_path / "backup", shop.folder / ".state")
    assert errors_of(lambda: shop.sync(TABLE)) == set()
    assert shop.listed("vips") == emails("ada", "cy")


def test_a_list_whose_folder_has_gone_can_be_taken_over_as_the_error_says(shop):
    harm(shop, "lists/*", shutil.rmtree)
    assert errors_of(shop.forget) == {"damaged_state"}
    harm(shop, "expected/lists/*/manifest.json", delete)
    shop.sync(TABLE, replace=True, wait=True)
    assert shop.listed("vips") == emails("ada", "cy")


@pytest.mark.parametrize("pattern", [each for each in VITAL if each.endswith(".json")])
def test_a_newer_format_is_left_as_it_is(shop, pattern):
    (path,) = (shop.folder / ".state").glob(pattern)
    path.write_text(newer := json.dumps({"format": FORMAT + 1, "unknown": "to this release"}))
    assert errors_of(shop.sync) == {"newer_state"}
    assert (path.read_text(), shop.listed("vips")) == (newer, emails("ada", "ben"))


@pytest.mark.parametrize("pattern", ["identity/*/people-*.parquet", "identity/*/summary.json"])
def test_a_damaged_identity_cache_is_made_again(shop, pattern):
    harm(shop, pattern, cut_short)
    assert errors_of(shop.sync) == set()
    assert shop.listed("vips") == emails("ada", "cy")


def test_publishing_again_mends_a_damaged_segment(shop):
    shop.table(TABLE, "ID", ["ada", "ben", "di"])
    shop.activation("copy", source={"segment": TABLE})
    harm(shop, "profiles/**/*.parquet", cut_short)
    assert errors_of(lambda: shop.sync("copy")) == {"damaged_state"}
    assert errors_of(lambda: shop.sync(TABLE, "copy")) == set()
    assert shop.listed("copy") == emails("ada", "ben")
