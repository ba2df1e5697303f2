import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from segment_pipeline.model.problem import ProblemError
from segment_pipeline.profiles.audiences import Audiences
from segment_pipeline.profiles.catalog import Catalog
from segment_pipeline.profiles.published import stable_id
from segment_pipeline.profiles.taxonomy import tree
from segment_pipeline.storage.folder import FolderStore
from segment_pipeline.storage.locations import open_store
from segment_pipeline.storage.workspace import open_workspace
from segment_pipeline_tests.profiles.shop import NOW, Deleted

CHURN = "ID,at_risk,lapsed\nada-1,1,0\nada-1,0,1\nb,1,0\nb,1,0\nc,0,0\n"


def files(shop):
    return [shop.store.root / entry.name for entry in shop.store.entries("profiles/data/")]


def sizes(shop, name):
    return {segment.column: segment.size for segment in shop.catalog.tables()[name].segments}


def test_publishing_counts_people_and_sizes_segments(shop):
    result = shop.publish("acme_sg.churn", CHURN)
    assert (result.step, result.rows, result.members, result.skipped.duplicate) == ("publish", 5, 3, 2)
    assert sizes(shop, "acme_sg.churn") == {"at_risk": 2, "lapsed": 1}


def test_each_of_many_segments_has_its_own_size(shop):
    columns = {f"s{n}": [int(row < n) for row in range(70)] for n in range(70)}
    shop.publish("acme_sg.wide", {"ID": list(range(70)), **columns})
    assert sizes(shop, "acme_sg.wide") == {f"s{n}": n for n in range(70)}


def test_publishing_again_replaces_whole_and_keeps_ids(shop):
    shop.publish("acme_sg.churn", CHURN)
    before = shop.catalog.tables()["acme_sg.churn"]
    shop.publish("acme_sg.churn", "ID,new,AT_RISK\nz,0,1\n", now=NOW + timedelta(days=1))
    after = shop.catalog.tables()["acme_sg.churn"]
    assert sizes(shop, "acme_sg.churn") == {"new": 0, "AT_RISK": 1}
    assert after.segments[1].id == before.segments[0].id != after.segments[0].id
    assert (after.first_published, after.published) == (NOW, NOW + timedelta(days=1))
    assert shop.who("churn.at_risk") == "z"
    assert len(files(shop)) == 1


def test_empty_table_publishes_empty_segments(shop):
    shop.publish("acme_sg.churn", "ID,x,y\n")
    assert sizes(shop, "acme_sg.churn") == {"x": 0, "y": 0}
    assert shop.who("NOT churn.x") == ""


def test_deleted_people_are_left_out_with_all_their_rows(shop):
    result = shop.publish("acme_sg.churn", CHURN, deleted=["ada-1", "stranger"])
    assert (result.rows, result.members, result.skipped.suppressed, result.skipped.duplicate) == (5, 2, 2, 1)
    assert [(p.code, p.severity, p.count) for p in result.problems] == [("records_removed", "info", 1)]
    assert b"ada-1" not in files(shop)[0].read_bytes()


def test_purge_erases_people_everywhere_and_only_once(shop):
    shop.publish("acme_sg.churn", CHURN)
    shop.publish("acme_aud.people", "ID,age\nada-1,30\nada-1,31\nb,40\n")
    shop.publish("acme_sg.others", "ID\nb\n")
    before = shop.catalog.tables()
    deleted = Deleted("ada-1")
    shop.catalog.purge(shop.workspace, deleted)
    shop.catalog.purge(shop.workspace, deleted)
    after = shop.catalog.tables()
    assert deleted.asked == 3
    assert not any(b"ada-1" in file.read_bytes() for file in files(shop))
    assert sizes(shop, "acme_sg.churn") == {"at_risk": 1, "lapsed": 0}
    assert after["acme_aud.people"].members == 1
    assert [name for name in after if after[name].version == before[name].version] == ["acme_sg.others"]
    shop.publish("acme_sg.churn", CHURN, deleted=["ada-1"])
    assert shop.catalog.tables() == after


def test_purge_reaches_a_table_published_with_older_deletions(shop):
    shop.catalog.purge(shop.workspace, Deleted("b"))
    shop.publish("acme_sg.vip", "ID\na\nb\n")
    shop.catalog.purge(shop.workspace, Deleted("b"))
    assert shop.who("vip") == "a"


@pytest.mark.parametrize(("step", "left"), [("put", "ab"), ("swap", "ab"), ("delete", "b")])
def test_crash_leaves_a_whole_table_and_the_next_purge_finishes(shop, step, left):
    def die(*_):
        raise KeyboardInterrupt

    shop.publish("acme_sg.vip", "ID\na\nb\n")
    dying = type("Dying", (FolderStore,), {step: die})(shop.store.root)
    with pytest.raises(KeyboardInterrupt):
        Catalog(dying).purge(shop.workspace, Deleted("a"))
    assert shop.who("vip") == left
    shop.catalog.purge(shop.workspace, Deleted("a"))
    assert (shop.who("vip"), len(files(shop))) == ("b", 1)


def test_reader_that_is_overtaken_reads_the_new_table(shop):
    class Overtaken(FolderStore):
        def get(self, name, scratch):
            shop.publish("acme_sg.churn", "ID,other,at_risk\nz,0,1\n")
            return super().get(name, scratch)

    shop.publish("acme_sg.churn", CHURN)
    audiences = Audiences(Catalog(Overtaken(shop.store.root)), {})
    assert shop.ids(audiences.segment(shop.workspace, "churn.at_risk")) == ["z"]


def test_count_that_is_overtaken_starts_again(shop):
    class Overtaken(Catalog):
        def peek(self, workspace, table):
            path = super().peek(workspace, table)
            shop.publish("acme_sg.vip", "ID\na\nb\n")
            return path

    shop.publish("acme_sg.vip", "ID\na\n")
    assert Audiences(Overtaken(shop.store), {}).count(shop.workspace, "vip") == 2


def test_catalog_works_in_a_bucket(shop, strict_bucket, tmp_path):
    shop.catalog = Catalog(open_store("gs://acme-state/state", tmp_path))
    shop.publish("acme_sg.churn", CHURN)
    shop.catalog.purge(shop.workspace, Deleted("b"))
    assert shop.who("churn.at_risk") == "ada-1"


def test_writers_at_once_lose_nothing(shop):
    snapshots = [shop.tables.check(f"ID\n{n}\n", f"acme_sg.t{n % 3}").snapshot for n in range(9)]

    def publish(snapshot):
        with open_workspace() as workspace:
            shop.catalog.publish(workspace, snapshot, Deleted(), NOW)

    with ThreadPoolExecutor(9) as pool:
        list(pool.map(publish, snapshots))
    assert (len(shop.who("t0 OR t1 OR t2")), len(files(shop))) == (3, 3)


def test_lost_file_is_reported_and_mended_by_publishing(shop):
    shop.publish("acme_sg.lost", "ID\na\n")
    files(shop)[0].unlink()
    shop.publish("acme_sg.vip", "ID\na\nb\n")
    failures = shop.catalog.purge(shop.workspace, Deleted("b"))
    assert [(table.name, cause.code) for table, cause in failures] == [("acme_sg.lost", "damaged_state")]
    shop.publish("acme_sg.lost", "ID\na\n")
    assert shop.who("lost") == shop.who("vip") == "a"


def test_dataset_is_usable_only_while_in_the_active_taxonomy(shop):
    shop.publish("acme_sg.churn", CHURN, active=False)
    with pytest.raises(ProblemError, match=r"taxonomy add acme_sg\.churn"):
        shop.who("churn.lapsed")
    assert shop.catalog.add("Churn") == "acme_sg.churn"
    shop.publish("acme_sg.churn", CHURN, active=False)
    assert shop.who("churn.lapsed") == "ada-1"
    shop.catalog.remove("acme_sg.churn")
    with pytest.raises(ProblemError, match="inactive_dataset"):
        shop.audiences().segment(shop.workspace, "churn.lapsed")


def test_taxonomy_takes_only_tables_that_exist(shop):
    shop.publish("acme_sg.vip", "ID\na\n")
    with pytest.raises(ProblemError, match="Did you mean `vip`"):
        shop.catalog.add("vips")
    with pytest.raises(ProblemError, match="not_a_dataset"):
        shop.catalog.remove("vip")
    shop.catalog.add("churn", unpublished=["acme_sg.churn"])
    shop.publish("acme_sg.churn", CHURN, active=False)
    assert shop.who("churn.lapsed") == "ada-1"


def test_tree_files_single_segments_apart_from_datasets(shop):
    def paths(nodes, above=""):
        for node in nodes:
            yield from paths(node.children, f"{above}{node.name}/")
            if node.kind != "folder":
                yield above + node.name, node.size, node.active

    shop.publish("acme_sg.vip", "ID\na\n", active=False)
    shop.publish("acme_sg.one", "ID,yes\na,1\nb,0\n", active=False)
    shop.publish("acme_sg.churn", CHURN, active=False)
    shop.publish("acme_aud.people", "ID,age\na,1\n")
    top = "Manage Data/Datasets/Analytics Environment Data/"
    assert list(paths(tree(shop.catalog.manifest()))) == [
        (f"{top}AE Segments/acme_sg.one", 1, None),
        (f"{top}AE Segments/acme_sg.vip", 1, None),
        (f"{top}acme_aud.people/age", None, None),
        (f"{top}acme_aud.people", 1, True),
        (f"{top}acme_sg.churn/at_risk", 2, None),
        (f"{top}acme_sg.churn/lapsed", 1, None),
        (f"{top}acme_sg.churn", 3, False),
    ]


def test_listing_and_versions_load_no_heavy_library(shop):
    shop.publish("acme_sg.vip", "ID\na\n")
    script = f"""
import pathlib, sys
from segment_pipeline.profiles import audiences, catalog, lineage, taxonomy
from segment_pipeline.segments import codes
from segment_pipeline.storage.folder import FolderStore
opened = catalog.Catalog(FolderStore(pathlib.Path({str(shop.store.root)!r})))
audiences.Audiences(opened, {{"all": "vip"}}).audience_version("all")
print(*opened.tables(), *{{"duckdb", "pyarrow", "numpy"}} & sys.modules.keys())
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["acme_sg.vip"]


def test_an_id_that_someone_has_noted_down_stays_the_same():
    assert stable_id("segment", "Acme_sg.High_Value") == "402200945323092"
