import json
from contextlib import suppress

import pyarrow as pa
import pytest

from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.google_cloud import ATTEMPTS
from segment_pipeline.warehouses.bigquery import jobs
from segment_pipeline_tests.emulators.scripted_http import Reply

NAME = "acme_wh.results"


def upsert(bigquery, name=NAME):
    bigquery.warehouse().upsert(name, pa.table({"run": ["1"], "rows": [5]}), ["run"])


def end_job_with(bigquery, reason, message):
    def act(serve):
        job = json.loads(serve().body)
        return Reply.of(
            job | {"status": {"state": "DONE", "errorResult": {"reason": reason, "message": message}}}
        )

    bigquery.rest.on("POST /jobs?prettyPrint", act)


def tables(bigquery):
    return [each.table_id for each in bigquery.analyst.list_tables("acme_wh")]


def test_upsert_leaves_one_table_that_analysts_can_query(bigquery):
    upsert(bigquery)
    assert tables(bigquery) == ["results"]
    assert bigquery.sql(f"SELECT * FROM {NAME}") == [("1", 5)]


def test_missing_dataset_is_made_beside_the_watched_ones(bigquery):
    bigquery.rest.edit("GET /datasets/acme_sg", lambda dataset: dataset | {"location": "EU"})
    upsert(bigquery, "new_wh.results")
    assert bigquery.analyst.get_dataset("new_wh").location == "EU"


@pytest.mark.parametrize("call", ["POST /tables", "POST /upload/", "POST /jobs?prettyPrint", "DELETE"])
def test_lost_reply_writes_nothing_twice(bigquery, call):
    bigquery.rest.lose_reply(call)
    upsert(bigquery)
    assert bigquery.sql(f"SELECT * FROM {NAME}") == [("1", 5)]
    assert tables(bigquery) == ["results"]


def test_job_whose_start_was_not_confirmed_is_not_run_again(bigquery):
    bigquery.rest.lose_reply("POST /jobs")
    bigquery.rest.fail("GET /jobs/", 503)
    upsert(bigquery)
    assert sum(job.job_type == "query" for job in bigquery.analyst.list_jobs()) == 1


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("jobBackendError", ""),
        ("invalidQuery", "Could not serialize access to table due to concurrent update"),
    ],
)
def test_job_that_fails_for_a_passing_reason_is_run_again(bigquery, reason, message):
    end_job_with(bigquery, reason, message)
    upsert(bigquery)
    assert sum(job.job_type == "query" for job in bigquery.analyst.list_jobs()) == 2


def test_long_job_outlasts_scattered_failures_of_its_polls(bigquery, monkeypatch):
    monkeypatch.setattr(jobs, "_LONGEST_POLL_SECONDS", 0)
    for _ in range(ATTEMPTS + 1):
        bigquery.rest.fail("GET /jobs/", 503)
        bigquery.rest.edit("GET /jobs/", lambda job: job | {"status": {"state": "RUNNING"}}, times=1)
    bigquery.rest.edit("POST /jobs", lambda job: job | {"status": {"state": "RUNNING"}}, times=1)
    upsert(bigquery)
    assert bigquery.sql(f"SELECT * FROM {NAME}") == [("1", 5)]
    assert len(bigquery.rest.seen("POST /upload/")) == 1


def test_failed_job_is_named_but_not_quoted_and_leaves_no_draft(bigquery):
    end_job_with(bigquery, "invalidQuery", "Bad int64 value: ada@example.com")
    with pytest.raises(ProblemError, match=r"query_failed.*segment_pipeline_\w+") as caught:
        upsert(bigquery)
    assert "ada@" not in str(caught.value)
    assert tables(bigquery) == ["results"]


def test_account_that_may_not_run_jobs_is_told_the_role(bigquery):
    bigquery.rest.fail("POST /jobs", 403, "accessDenied")
    with pytest.raises(ProblemError, match=rf"roles/bigquery.jobUser on the project {bigquery.name}"):
        upsert(bigquery)


@pytest.mark.parametrize(("tags", "disposition"), [([], "WRITE_TRUNCATE"), (["pii"], "WRITE_TRUNCATE_DATA")])
def test_building_a_table_again_keeps_its_policy_tags(bigquery, tags, disposition):
    bigquery.warehouse().build("acme_sg.vips", "SELECT 'c1' AS ID")
    fields = [{"name": "ID", "type": "STRING", "policyTags": {"names": tags}}]
    bigquery.rest.edit("GET /tables/vips", lambda table: table | {"schema": {"fields": fields}})
    # The emulator does not know the second disposition, so only the request can be looked at.
    with suppress(ProblemError):
        bigquery.warehouse().build("acme_sg.vips", "SELECT 'c2' AS ID")
    job = json.loads(bigquery.rest.seen("POST /jobs")[-1].body)
    assert job["configuration"]["query"]["writeDisposition"] == disposition
