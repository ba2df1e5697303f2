import pytest

from segment_pipeline_tests.cli.conftest import cli, command  # noqa: F401
from segment_pipeline_tests.privacy.customers import Customers
from segment_pipeline_tests.upgrades.saved_projects import harmed_shop  # noqa: F401


@pytest.fixture(params=["identity", "source", "contacts"])
def customers(request, shop):
    """The list `all`, with the people in an identity table, in a source with IDs, or in one without."""
    return Customers(shop, request.param)


@pytest.fixture(params=["identity", "source"])
def customers_with_ids(request, shop):
    return Customers(shop, request.param)
