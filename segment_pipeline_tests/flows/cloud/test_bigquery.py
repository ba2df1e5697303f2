"""The flows on BigQuery, with state in Cloud Storage."""

import re
from pathlib import Path

import pytest
import yaml

from segment_pipeline.flows.doctor import doctor
from segment_pipeline.flows.proof_table import upsert_proof
from segment_pipeline.model.problem import UsageError
from segment_pipeline_tests.flows.cloud.analyst import READY, VIPS, reads_of, save
from segment_pipeline_tests.projects import emails


def test_labelled_table_becomes_a_list_and_a_second_run_sends_only_changes(shop, bigquery):
    save(bigquery, "ada", "ben", labels=READY | {"team": "crm"})
    assert shop.deliver(wait=True).added == 2
    assert shop.labels(VIPS) == READY | {"sendtodestination": "success", "team": "crm"}

    save(bigquery, "ben", "cy")
    second = shop.deliver(wait=True)
    assert (second.added, second.unchanged, second.removed) == (1, 1, 1)
    assert shop.listed("vips") == emails("ben", "cy")
    assert bigquery.sql("SELECT destination, accounts FROM acme_wh.da_reference") == [("ads", "1234567890")]
    assert bigquery.sql(
        """SELECT table_name, status, confirmed, added, removed FROM acme_wh.syndicate_destination_result
        ORDER BY started_at"""
    ) == [(VIPS, "success", True, 2, 0), (VIPS, "success", True, 1, 1)]
    assert {each.table_id for each in bigquery.analyst.list_tables("acme_wh")} == {
        "identities",
        "da_reference",
        "syndicate_destination_result",
    }
    assert not (shop.folder / ".state").exists()


def test_first_delivery_goes_as_the_docs_say(shop, bigquery):
    page = (Path(__file__).parents[3] / "docs/google-cloud.md").read_text()
    config, sql = (re.search(f"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("yaml", "sql"))
    shop.config = yaml.safe_load(config.replace("acme-audiences-state", "acme-state"))
    shop.config["warehouse"] = bigquery.settings(datasets=shop.config["warehouse"]["datasets"])
    bigquery.sql(f"DROP TABLE acme_wh.identities; {sql}")
    shop.sync()
    assert shop.listed("first_list") == emails("ada", "ben")


@pytest.mark.parametrize("mark", ".:")
def test_name_copied_with_its_project_is_corrected(shop, bigquery, mark):
    with pytest.raises(UsageError) as raised:
        shop.sync(f"{bigquery.name}{mark}{VIPS}")
    assert raised.value.problems[0].fix == f"Did you mean `{VIPS}`?"


def test_idle_sync_runs_no_query_but_notices_an_opt_out(shop, bigquery):
    shop.config["suppression"] = {"opt_outs": "acme_wh.opt_outs"}
    save(bigquery, "cy", name="acme_wh.opt_outs", labels={})
    save(bigquery, "ada")
    shop.sync(wait=True)
    bigquery.rest.requests.clear()
    bigquery.reads.sessions.clear()
    assert shop.sync() == []
    assert ({each.method for each in bigquery.rest.requests}, bigquery.reads.sessions) == ({"GET"}, [])
    bigquery.sql("INSERT acme_wh.opt_outs VALUES ('ada')")
    assert [each.removed for each in shop.sync()] == [1]


@pytest.mark.parametrize("suppresses", [False, True])
def test_identity_table_is_read_once_until_it_changes(shop, bigquery, suppresses):
    if suppresses:
        shop.config["suppression"] = {"opt_outs": "acme_wh.opt_outs"}
        save(bigquery, "cy", name="acme_wh.opt_outs", labels={})
    save(bigquery, "ada")
    save(bigquery, "ben", name="acme_sg.lapsed")
    shop.sync(wait=True)
    bigquery.label("acme_wh.identities", team="crm")
    assert shop.deliver(VIPS).unchanged == 1
    assert reads_of(bigquery, "identities") == 1

    bigquery.sql("UPDATE acme_wh.identities SET email = 'adele@example.com' WHERE ID = 'ada'")
    shop.sync(VIPS, wait=True)
    assert (reads_of(bigquery, "identities"), shop.listed("vips")) == (2, emails("adele"))


def test_late_failure_reaches_the_label_and_the_result_row(shop, bigquery, strict_bucket):
    save(bigquery, "ada")
    shop.fail_next("late_failure")
    shop.sync()
    shop.settle(days=1)
    assert shop.labels(VIPS)["sendtodestination"] == "fail"
    assert bigquery.sql("SELECT status FROM acme_wh.syndicate_destination_result") == [("fail",)]
    assert sum(name.endswith(".eml") for name in strict_bucket.objects) == 1


def test_deletion_is_sent_proved_and_erased_from_the_holdout_table(shop, bigquery):
    shop.config["tables"] = {VIPS: {"holdout": 0.5}}
    save(bigquery, "ada", "ben", "cy")
    shop.sync(wait=True)
    groups = "SELECT ID, held_out FROM acme_wh.holdout_acme_sg_vips_to_ads ORDER BY held_out, ID"
    (gone, _), *others = before = bigquery.sql(groups)
    assert {held_out for _, held_out in before} == {False, True}
    assert shop.listed("vips") == emails(*(name for name, held_out in before if not held_out))

    shop.config["suppression"] = {"deletions": "acme_wh.deletions"}
    bigquery.sql(f"CREATE TABLE acme_wh.deletions AS SELECT 'r-1' AS request_id, '{gone}' AS ID")
    stored, listed = shop.forget(wait=True)
    assert ([each.code for each in stored.problems], listed.removed, listed.confirmed) == (
        ["erased"],
        1,
        True,
    )
    assert shop.listed("vips") == emails(*(name for name, held_out in others if not held_out))
    assert bigquery.sql(groups) == others
    proof = "SELECT request_id, kind, list_name, status FROM acme_wh.suppression_result ORDER BY list_name"
    assert bigquery.sql(proof) == [
        ("r-1", "deletion", "holdout_acme_sg_vips_to_ads", "confirmed"),
        ("r-1", "deletion", "vips", "confirmed"),
    ]


def test_a_proof_table_without_a_reason_gains_it_and_keeps_its_rows(shop, bigquery):
    bigquery.sql("CREATE TABLE acme_wh.suppression_result AS SELECT 'r1' AS request_key, 'deletion' AS kind")
    with shop.session() as session:
        same = {"kind": "unblock", "reason": "a mistake"}
        upsert_proof(session.project, session.workspace, "acme_wh", "SELECT 'r1' AS request_key", same)
    assert bigquery.sql("SELECT request_key, kind, reason FROM acme_wh.suppression_result ORDER BY kind") == [
        ("r1", "deletion", None),
        ("r1", "unblock", "a mistake"),
    ]


def test_sql_segments_are_built_in_order_and_feed_an_audience(shop, bigquery):
    publish = {"sendtocustomerprofiles": "ready"}
    shop.config["segments"] = {
        "acme_sg.few": {"sql": "few.sql", "labels": publish},
        VIPS: {"sql": "vips.sql", "labels": READY | publish},
    }
    shop.config["audiences"] = {"rest": "vips AND NOT few"}
    shop.activation("rest", source={"audience": "rest"}, mode="mirror")
    shop.save()
    (shop.folder / "vips.sql").write_text("SELECT ID FROM acme_wh.identities WHERE ID != 'cy';\n")
    (shop.folder / "few.sql").write_text(f"SELECT ID FROM `{bigquery.name}.{VIPS}` WHERE ID = 'ada' -- one")
    assert {each.status for each in shop.sync(wait=True)} == {"success"}
    assert (shop.listed("vips"), shop.listed("rest")) == (emails("ada", "ben"), emails("ben"))
    assert shop.labels("acme_sg.few") == {"sendtocustomerprofiles": "success"}


def test_plan_changes_nothing(shop, bigquery, strict_bucket):
    save(bigquery, "ada", "ben")
    assert shop.deliver(dry_run=True).added == 2
    assert (shop.labels(VIPS), shop.lists(), strict_bucket.objects) == (READY, [], {})
    assert [each.table_id for each in bigquery.analyst.list_tables("acme_wh")] == ["identities"]


def test_doctor_names_what_is_missing_in_each_service(shop, bigquery, strict_bucket):
    def faults():
        with shop.project() as project:
            return {each.subject: each.problems[0] for each in doctor(project) if not each.ok}

    save(bigquery, "ada")
    assert faults() == {}
    strict_bucket.fail("POST", 403, "forbidden")
    bigquery.rest.fail("POST /jobs", 403, "accessDenied", times=99)
    found = faults()
    assert "roles/storage.objectUser" in found["state"].fix
    assert "roles/bigquery.jobUser" in found["warehouse"].fix
