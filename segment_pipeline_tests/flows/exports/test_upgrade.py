"""Exports and holdouts that release 0.1.0 made.

`release_0_1_0/` is a project as that release left it after one `sync`. It had a deletion of
di@example.com, which it missed because the address is in a column named `login`.
"""

import shutil
from pathlib import Path

import pytest
import yaml

from segment_pipeline_tests.flows.exports.files import column, exported, proof, sha, state_bytes


@pytest.fixture
def shop(shop):
    shutil.copytree(Path(__file__).parent / "release_0_1_0", shop.folder)
    (shop.folder / "state").rename(shop.folder / ".state")
    shop.config = yaml.safe_load((shop.folder / "segment_pipeline.yaml").read_text())
    del shop.config["state"]
    return shop


def holdout_tables(shop):
    return {path.stem for path in shop.folder.glob("warehouse/shop_wh/holdout_*")}


def test_any_run_takes_plain_contacts_out_of_the_indexes(shop):
    del shop.config["suppression"]
    assert b"p7@example.com" in state_bytes(shop)
    assert b"+12025550107" in state_bytes(shop)
    shop.sync("a-b")
    assert b"@example.com" not in state_bytes(shop)
    assert b"+1202555" not in state_bytes(shop)


@pytest.mark.parametrize(
    "deletion", [("ID", ["p7@example.com"]), ("email", ["p7@example.com"]), ("user_id", ["+12025550107"])]
)
def test_deletions_reach_the_concealed_rows(shop, deletion):
    before = column(shop, "ID", "by_id")
    assert "p7@example.com" in before
    shop.deletions(*deletion)
    assert all(result.status == "success" for result in shop.forget())
    assert column(shop, "ID", "by_id") == [each for each in before if each != "p7@example.com"]
    left = {row["ID"] for row in shop.rows("shop_wh.holdout_by_id_to_csv")}
    assert left == {sha(f"p{n}@example.com") for n in range(8) if n != 7}


def test_an_unchanged_source_adds_no_one_to_a_holdout_twice(shop):
    first = sorted(row["since"] for row in shop.rows("shop_wh.holdout_by_id_to_csv"))
    shop.clock.advance(days=1)
    shop.sync("by_id")
    assert sorted(row["since"] for row in shop.rows("shop_wh.holdout_by_id_to_csv")) == first


def test_deletions_reach_columns_that_the_old_index_did_not_cover(shop):
    names = ["logins_csv", "logins_jsonl", "logins_parquet"]
    shop.forget()
    assert [column(shop, "ID", name) for name in names] == [["0", "1", "2"]] * 3
    assert [proof(shop)["old", name] for name in names] == ["confirmed"] * 3
    shop.deletions("email", ["ada@example.com"])
    shop.forget()
    for name in names:
        assert exported(shop, name) == [
            {"ID": "1", "email": sha("bo@work.example"), "login": "bo@example.com"},
            {"ID": "2", "email": sha("cy@work.example"), "login": "cy@example.com"},
        ]


def test_a_request_is_resolved_against_columns_that_the_old_index_did_not_cover(shop):
    shop.config["activations"] = {}
    shop.deletions("email", ["bo@example.com"])
    shop.forget()
    shop.activation("other", "ID", ["1", "2"], destination="csv")
    shop.sync("other")
    assert column(shop, "ID", "other") == ["2"]


def test_a_holdout_table_stays_with_the_one_activation_that_wrote_it(shop):
    before = shop.rows("shop_wh.holdout_a_b_to_csv")
    shop.activation("a b", "ID", ["newcomer"], destination="csv", holdout=0.5)
    shop.sync("a b")
    shop.sync("a-b")
    assert sorted(shop.rows("shop_wh.holdout_a_b_to_csv"), key=str) == sorted(before, key=str)
    assert len([name for name in holdout_tables(shop) if name.startswith("holdout_a_b")]) == 2


def test_a_holdout_table_that_two_activations_wrote_is_left_to_neither(shop):
    before = holdout_tables(shop)
    shop.sync("x y", "x-y")
    assert len(holdout_tables(shop) - before) == 2
    shop.deletions("ID", ["10"])
    shop.forget()
    assert len(shop.rows("shop_wh.holdout_x_y_to_csv")) == 19
