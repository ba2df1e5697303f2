"""The flows with state, the folder warehouse, sources and exports all in Cloud Storage."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from segment_pipeline.flows.doctor import doctor
from segment_pipeline_tests.emulators.scripted_http import Reply
from segment_pipeline_tests.projects import Shop, codes, emails

VIPS = "shop_sg.vips"
PEOPLE = ("ID,email", *(f"{name},{name}@example.com" for name in ("ada", "ben", "cy")))


class BucketShop(Shop):
    def __init__(self, folder, bucket):
        super().__init__(folder)
        self.bucket = bucket
        self.config |= {"state": f"{bucket}/state", "warehouse": {"path": f"{bucket}/warehouse"}}
        self.config["identity"] = {"table": "shop_wh.identities"}
        self.upload("warehouse/shop_wh/identities.csv", *PEOPLE)

    def upload(self, name, *lines):
        with self.project() as project:
            project.open_store(self.bucket).put(
                name, self.file("upload", lines[0], (each.split(",") for each in lines[1:]))
            )

    def table(self, name, header, rows=()):
        self.upload(f"warehouse/{name.replace('.', '/')}.csv", header, *rows)


@pytest.fixture
def shop(tmp_path, strict_bucket):
    return BucketShop(tmp_path / "shop", f"gs://{strict_bucket.name}")


def written_by(request):
    if request.method == "DELETE":
        return unquote(urlsplit(request.path).path.partition("/o/")[2])
    return re.search(rb'"name": "([^"]+)"', request.body)[1].decode()


def writes(bucket):
    return Counter(written_by(each) for each in bucket.requests if each.method != "GET")


def test_another_machine_sends_only_changes_and_forgets(shop, tmp_path):
    shop.config["tables"] = {VIPS: {"notify_on_success": True}}
    shop.segment(VIPS, ["ada", "ben"], sendtocustomerprofiles="ready")
    shop.sync(wait=True)
    assert {each.name for each in shop.folder.iterdir()} == {"segment_pipeline.yaml", "upload", ".sandbox"}

    shop.folder = shop.folder.rename(tmp_path / "elsewhere")
    shop.segment(VIPS, ["ben", "cy"])
    second = shop.deliver(wait=True)
    assert (second.added, second.unchanged, second.removed) == (1, 1, 1)
    assert shop.labels(VIPS)["sendtodestination"] == "success"

    shop.deletions("ID", ["cy"])
    shop.forget(wait=True)
    assert shop.listed("vips") == emails("ben")
    assert [row["destination"] for row in shop.rows("shop_wh.da_reference")] == ["ads"]
    assert [row["confirmed"] for row in shop.rows("shop_wh.syndicate_destination_result")] == [True] * 3
    proof = {row["platform"]: row["status"] for row in shop.rows("shop_wh.suppression_result")}
    assert proof == {"google_ads": "confirmed", "profiles": "not_held"}


def test_prefix_that_gains_a_file_is_read_one_file_at_a_time(shop):
    shop.activation("news", source={"files": f"{shop.bucket}/inbox/signups-"})
    shop.upload("inbox/signups-1.csv", "email", "ada@example.com")
    shop.upload("inbox/other.csv", "email", "cy@example.com")
    shop.sync()
    shop.upload("inbox/signups-2.csv", "email", "ben@example.com")
    assert shop.deliver().rows == 1
    assert shop.listed("news") == emails("ada", "ben")


def test_sql_segment_is_exported_and_a_deletion_reaches_the_file(shop, strict_bucket):
    def exported():
        (found,) = (
            content for name, (_, content) in strict_bucket.objects.items() if name.startswith("out/")
        )
        return sorted(found.decode().split()[1:])

    shop.config["destinations"]["drop"] = {"type": "files", "path": f"{shop.bucket}/out"}
    labels = {"sendtodestination": "ready", "syndicatedestination": "drop"}
    shop.config["segments"] = {VIPS: {"sql": "vips.sql", "labels": labels}}
    (shop.folder / "vips.sql").write_text("SELECT ID FROM shop_wh.identities WHERE ID <> 'cy'")
    assert shop.deliver().status == "success"
    assert exported() == ["ada", "ben"]
    shop.deletions("ID", ["ada"])
    shop.forget()
    assert exported() == ["ben"]


def test_table_replaced_before_it_is_fetched_is_labelled_for_the_next_run(shop, strict_bucket):
    shop.segment(VIPS, ["ada"])
    strict_bucket.before("GET vips.csv alt=media", lambda: shop.segment(VIPS, ["ben"]))
    shop.sync(wait=True)
    assert shop.labels(VIPS)["sendtodestination"] == "ready"
    shop.sync(wait=True)
    assert shop.listed("vips") == emails("ben")


def test_small_sync_writes_no_object_often(shop, strict_bucket):
    shop.segment(VIPS, ["ada"])
    strict_bucket.requests.clear()
    assert shop.deliver().added == 1
    assert max(writes(strict_bucket).values()) <= 4


def test_sync_outlasts_a_bucket_that_refuses_every_write_twice(shop, strict_bucket):
    def throttled(serve):
        name = written_by(next(each for each in reversed(strict_bucket.requests) if each.method != "GET"))
        return Reply.error(429, "rateLimitExceeded") if writes(strict_bucket)[name] % 3 else serve()

    shop.segment(VIPS, ["ada", "ben"])
    strict_bucket.requests.clear()
    for method in ("POST", "DELETE"):
        strict_bucket.on(method, throttled, times=float("inf"))
    result = shop.deliver(wait=True)
    assert (result.added, result.confirmed, shop.labels(VIPS)["sendtodestination"]) == (2, True, "success")
    assert not [name for name in strict_bucket.objects if ".locks/" in name]


def test_emulator_takes_a_delivery_and_doctor_warns_that_it_ignores_conditions(tmp_path, emulated_bucket):
    shop = BucketShop(tmp_path / "shop", emulated_bucket)
    shop.segment(VIPS, ["ada"])
    assert (shop.deliver().added, shop.deliver(VIPS).unchanged) == (1, 1)
    with shop.project() as project:
        findings = {each.subject: each for each in doctor(project)}
    assert codes(findings["state"]) == ["no_conditional_writes"]
    assert all(each.ok for each in findings.values())
