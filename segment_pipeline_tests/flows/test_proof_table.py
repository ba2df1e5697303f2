"""Rows of `suppression_result` that no list writes."""

import pyarrow as pa

from segment_pipeline.flows.proof_table import upsert_proof

OLD_ROW = {
    **dict.fromkeys(("platform", "endpoint", "account", "list_id"), "x"),
    "request_key": "r1",
    "kind": "deletion",
    "status": "confirmed",
}


def test_a_table_without_a_reason_gains_it_and_keeps_its_rows(shop):
    with shop.session() as session:
        session.project.warehouse.upsert("shop_wh.suppression_result", pa.Table.from_pylist([OLD_ROW]), [])
        for reason in ("a first try", "Ana's ticket"):
            query = "SELECT 'r1' AS request_key, 60 AS seen_at"
            same = {"kind": "unblock", "reason": reason}
            upsert_proof(session.project, session.workspace, "shop_wh", query, same)
    old, new = shop.rows("shop_wh.suppression_result")
    assert ({name: old[name] for name in OLD_ROW}, old["reason"]) == (OLD_ROW, None)
    assert (new["kind"], new["reason"], new["seen_at"].timestamp()) == ("unblock", "Ana's ticket", 60)
    assert (new["updated_at"], new["list_id"]) == (shop.clock.now(), None)
