import pytest

from segment_pipeline_tests.flows.exports.files import export, exported


@pytest.fixture
def shop(shop):
    shop.config["destinations"]["drop"] = {"type": "files", "path": "out"}
    return shop


@pytest.fixture(params=["csv", "jsonl", "parquet"])
def file_format(request, shop):
    shop.config["destinations"]["drop"]["format"] = request.param
    return request.param


@pytest.fixture(params=["before", "after"])
def deleting(request, shop):
    """Exports some rows, with a deletion that is known before the export or only after it."""

    def run(deletion, header, rows, **settings):
        if request.param == "after":
            export(shop, header, rows, **settings)
        shop.deletions(*deletion)
        results = shop.forget() if request.param == "after" else [export(shop, header, rows, **settings)]
        assert all(result.status == "success" for result in results), results
        return exported(shop)

    return run
