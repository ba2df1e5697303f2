"""Two activations that give the members of one segment different attributes."""

import pytest

from segment_pipeline_tests.flows.yahoo.shop import held, plant, uploads


@pytest.fixture(autouse=True)
def taxonomy(shop):
    plant(shop)


def sync(shop, **sources):
    """Each source is a column and Ada's value. It is written anew, so the ledger has to tell what changed."""
    for name, (column, value) in sources.items():
        rows = [("ada@example.com", value), ("bo@example.com", "")]
        shop.activation(name, f"email,{column}", rows, destination="yahoo", target_segment_id="lapsed")
    before = uploads(shop)
    results = shop.sync(*sources, wait=True)
    assert {result.status for result in results} == {"success"}
    return uploads(shop) - before


@pytest.mark.parametrize(
    "second", [("age", "30"), ("tier", "Rare"), ("note", "x"), ("tier", ""), ("age", "0")]
)
@pytest.mark.parametrize("order", [1, -1])
def test_an_unchanged_sync_sends_nothing(shop, second, order):
    sources = dict([("one", ("tier", "Loyal")), ("two", second)][::order])
    sync(shop, **sources)
    assert [sync(shop, **sources) for _ in range(2)] == [0, 0]


def test_a_change_in_either_source_is_sent(shop):
    sync(shop, one=("tier", "Loyal"), two=("age", "30"))
    assert sync(shop, one=("tier", "Rare"), two=("age", "30")) == 1
    assert sync(shop, one=("tier", "Rare"), two=("age", "31")) == 1
    assert sync(shop, one=("tier", "Loyal"), two=("age", "31")) == 1
    assert (held(shop, "tier"), held(shop, "age")) == ({"ada": "Loyal"}, {"ada": "31"})


def test_the_latest_change_to_a_column_wins(shop):
    sync(shop, one=("age", "20"), two=("age", "30"))
    assert held(shop, "age") == {"ada": "30"}
    sync(shop, one=("age", "21"), two=("age", "30"))
    assert held(shop, "age") == {"ada": "21"}


def test_the_attributes_of_both_are_renewed(shop):
    sync(shop, one=("tier", "Loyal"), two=("age", "30"))
    for _ in range(3):
        shop.clock.advance(days=20)
        assert (held(shop, "tier"), held(shop, "age")) == ({"ada": "Loyal"}, {"ada": "30"})
        shop.sync("one", "two", wait=True)
