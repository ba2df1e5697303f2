import pytest

from segment_pipeline_tests.warehouses.files.folder import refusal_of, table_of


@pytest.fixture
def warehouse(folder):
    folder.save("acme_wh/people.csv", "ID;email\n007;ada@example.com\n8;ben@example.com\n")
    folder.save("acme_wh/orders.jsonl", '{"ID": "007", "spend": 120.5}\n{"ID": 8, "spend": 9}\n')
    return folder.warehouse()


def test_query_joins_tables_of_different_formats(warehouse):
    sql = """
        WITH big AS (SELECT ID FROM `acme_wh.orders` WHERE spend > 100)
        SELECT ID, '`kept`' AS note FROM acme_wh.people JOIN big USING (ID)
    """
    assert table_of(warehouse.query(sql)) == [["ID", "note"], ["007", "`kept`"]]


def test_numbers_in_a_text_file_sort_as_numbers(warehouse):
    assert table_of(warehouse.query("FROM acme_wh.orders ORDER BY 2"))[1:] == [["8", 9], ["007", 120.5]]
    assert table_of(warehouse.query("SELECT ID FROM acme_wh.orders ORDER BY spend DESC"))[1:] == [
        ["007"],
        ["8"],
    ]


@pytest.mark.parametrize(
    ("name", "usual", "last", "kind"),
    [
        ("orders", "1", "-20", "BIGINT"),
        ("spend", "1", "0.50", "DOUBLE"),
        ("spend", "", "0.5", "DOUBLE"),
        ("joined", "2026-01-31", "", "DATE"),
        ("seen", "2026-01-31", "2026-01-31 06:30", "TIMESTAMP"),
        ("seen", "2026-01-31T06:30:00Z", "2026-01-31 06:30:00 UTC", "TIMESTAMP WITH TIME ZONE"),
        ("joined", "2026-01-31", "2026-02-31", "VARCHAR"),
        ("joined", "01/02/2026", "", "VARCHAR"),
        ("store", "1", "007", "VARCHAR"),
        ("card", "1", "1" * 19, "VARCHAR"),
        ("spend", "1", "n/a", "VARCHAR"),
        ("order_id", "1", "2", "VARCHAR"),
        ("zip", "10001", "10002", "VARCHAR"),
    ],
)
def test_column_takes_a_type_only_if_every_value_has_it(folder, name, usual, last, kind):
    folder.save("acme_wh/facts.csv", f"ID,{name}\n" + f"1,{usual}\n" * 1500 + f"2,{last}\n")
    sql = (
        f"SELECT typeof({name}) AS kind, count(DISTINCT {name}) >= 0 AS read FROM acme_wh.facts GROUP BY ALL"
    )
    assert table_of(folder.warehouse().query(sql), "kind")[1:] == [[kind]]


def test_table_without_rows_can_be_queried_like_any_other(folder):
    folder.save("acme_wh/facts.csv", "ID,spend,tier\n")
    folder.warehouse().build("acme_aud.big", "FROM acme_wh.facts WHERE spend > 100 AND lower(tier) = 'gold'")
    assert table_of(folder.warehouse().table("acme_aud.big")) == [["ID", "spend", "tier"]]


def test_version_follows_only_the_tables_that_are_read(folder, warehouse):
    sql = "SELECT ID FROM acme_wh.people"
    version = warehouse.query(sql).version
    folder.save("acme_wh/orders.jsonl", '{"ID": 9}\n')
    assert warehouse.query(sql).version == version
    folder.save("acme_wh/people.csv", "ID\n9\n")
    assert warehouse.query(sql).version != version


@pytest.mark.parametrize("clause", ["WHERE random() < 2", "WHERE current_date IS NOT NULL", "USING SAMPLE 1"])
def test_query_that_varies_by_itself_has_no_version(warehouse, clause):
    assert warehouse.query(f"SELECT ID FROM acme_wh.people {clause}").version is None


def test_rows_are_the_same_on_every_read(warehouse):
    rows = warehouse.query("SELECT random() AS draw FROM acme_wh.people")
    assert table_of(rows) == table_of(rows)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        (
            "SELECT * FROM read_csv('{root}/acme_wh/people.csv')",
            "something other than the tables",
        ),
        ("SELECT 1; SELECT 2", "one SELECT"),
        ("COPY (SELECT 1) TO '{root}/out.csv'", "one SELECT"),
        ("SELECT * FROM acme_wh.absent", "no table acme_wh.absent"),
        ("SELECT * FROM acme_wh.people WHERE email > 100", "TRY_CAST"),
        ("SELECT error(email) FROM acme_wh.people", "bad_query"),
        ("SELECT * FROM acme_wh.people WHERE 'ada@example.com", "bad_query"),
    ],
)
def test_bad_query_is_refused_with_its_cause(folder, warehouse, sql, cause):
    assert cause in refusal_of(lambda: table_of(warehouse.query(sql.format(root=folder.root))))


def test_fault_in_a_table_is_reported_as_the_table_s(folder, warehouse):
    folder.save("acme_wh/people.csv", "ID,email\n1,ada@example.com\n2\n")
    assert refusal_of(lambda: table_of(warehouse.query("FROM acme_wh.people"))).startswith("ragged_row")


def save_facts(folder, *values):
    folder.save(
        "acme_wh/facts.csv", "ID;fact\n" + "".join(f"c{at};{each}\n" for at, each in enumerate(values))
    )


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT ID FROM acme_wh.facts ORDER BY fact DESC LIMIT 1",
        "SELECT ID, f.Fact FROM acme_wh.facts f ORDER BY 2 DESC LIMIT 1",
        "FROM acme_wh.facts ORDER BY 2 DESC LIMIT 1",
        "SELECT fact, ID FROM acme_wh.facts ORDER BY ALL LIMIT 1",
        "WITH a AS (SELECT ID, fact AS spend FROM acme_wh.facts) SELECT ID FROM a ORDER BY spend LIMIT 1",
        "SELECT ID FROM acme_wh.facts WHERE fact > '50'",
        "SELECT ID FROM acme_wh.facts WHERE coalesce(fact, '0') BETWEEN '10' AND '500'",
        "SELECT ID, max(fact) AS fact FROM acme_wh.facts GROUP BY ID",
        "SELECT DISTINCT ON (ID) ID, fact FROM acme_wh.facts ORDER BY fact DESC",
        "SELECT first(ID ORDER BY nullif(fact, 'n/a') DESC) AS ID FROM acme_wh.facts",
        "SELECT arg_max(ID, fact) AS ID FROM acme_wh.facts",
        "SELECT ID FROM acme_wh.facts QUALIFY rank() OVER (ORDER BY fact DESC) = 1",
    ],
)
def test_numbers_are_never_put_in_order_as_text(folder, sql):
    save_facts(folder, "9", "100", "n/a")
    told = refusal_of(lambda: table_of(folder.warehouse().query(sql)))
    assert told.startswith("bad_query")
    assert "fact of acme_wh.facts" in told


@pytest.mark.parametrize(
    "values",
    [
        ("9", "100", "1,234"),
        ("9", "100", "007"),
        ("$9.50", "$100.00"),
        ("9", "100", "n/a", "n/a", "n/a", "n/a", "n/a"),
        ("-5", "-9", "n/a"),
        ("5-", "9-", "2"),
        ("09/2027", "10/2026"),
        ("9/25", "10/26"),
        ("9:30", "10:15"),
        ("31/01/2026", "01/02/2026"),
        ("1/31/2026 6:30 PM", "10/1/2026 7:00 AM"),
    ],
)
def test_untidy_numbers_and_dates_are_not_compared_as_text(folder, values):
    save_facts(folder, *values)
    rows = folder.warehouse().query(f"SELECT ID FROM acme_wh.facts WHERE fact >= '{values[1]}'")
    assert "TRY_CAST" in refusal_of(lambda: table_of(rows))


@pytest.mark.parametrize(
    ("values", "sql", "first"),
    [
        (("9", "100", "n/a"), "SELECT ID FROM acme_wh.facts ORDER BY TRY_CAST(fact AS DOUBLE) DESC", "c1"),
        (
            ("9", "100", "n/a"),
            "SELECT ID, TRY_CAST(fact AS DOUBLE) AS fact FROM acme_wh.facts ORDER BY fact DESC",
            "c1",
        ),
        (("9", "100", "n/a"), "SELECT ID FROM acme_wh.facts ORDER BY CAST(fact AS VARCHAR) DESC", "c2"),
        (("9", "100", "n/a"), "FROM acme_wh.facts WHERE fact <> 'n/a' ORDER BY 1 DESC", "c1"),
        (("9", "100", "n/a"), "SELECT arg_min(ID, ID) AS ID, arg_min(fact, ID) FROM acme_wh.facts", "c0"),
        (("gold", "silver", "24"), "SELECT ID FROM acme_wh.facts ORDER BY fact DESC", "c1"),
        (("007", "120", "045"), "SELECT ID FROM acme_wh.facts ORDER BY fact DESC", "c1"),
        (("18-24", "65+", "25-34"), "SELECT ID FROM acme_wh.facts ORDER BY fact DESC", "c1"),
        (
            ("2025-02-01", "2026-02-01", "never"),
            "SELECT ID FROM acme_wh.facts WHERE fact >= '2026-01-01' AND fact <> 'never'",
            "c1",
        ),
        (("12-3", "100-2", "7-1"), "SELECT ID FROM acme_wh.facts ORDER BY length(ID), fact", "c1"),
        (("1.5", "2.25", "n/a"), "SELECT ID FROM acme_wh.facts WHERE fact < '3' ORDER BY fact DESC", "c1"),
        (("9", "100", "n/a"), "SELECT string_agg(ID, '' ORDER BY fact) AS ID FROM acme_wh.facts", "c1c0c2"),
        (("2026-09", "2026-10"), "SELECT ID FROM acme_wh.facts ORDER BY fact DESC", "c1"),
    ],
)
def test_text_that_is_converted_or_sorts_rightly_can_be_put_in_order(folder, values, sql, first):
    save_facts(folder, *values)
    assert table_of(folder.warehouse().query(f"{sql} LIMIT 1"), "ID")[1:] == [[first]]


def test_order_that_picks_no_rows_is_not_refused(folder):
    save_facts(folder, "9", "100", "n/a")
    rows = folder.warehouse().query("SELECT ID FROM acme_wh.facts ORDER BY fact")
    assert sorted(table_of(rows)[1:]) == [["c0"], ["c1"], ["c2"]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT ID FROM acme_wh.people UNION SELECT ID FROM acme_wh.orders ORDER BY 1 LIMIT 1",
        "SELECT * FROM acme_wh.people JOIN acme_wh.orders USING (ID) ORDER BY 1 LIMIT 1",
        "SELECT * EXCLUDE (email) FROM acme_wh.people ORDER BY ALL LIMIT 50%",
        "SELECT DISTINCT ON (1 > 0) ID, count(*) OVER () FROM acme_wh.people ORDER BY ID",
        "SELECT ID, max(COLUMNS('email')), list_transform([1], lambda x: x < 2) FROM acme_wh.people "
        "WHERE ID <= ALL (SELECT ID FROM acme_wh.orders) GROUP BY ID",
    ],
)
def test_other_ways_of_ordering_still_run(warehouse, sql):
    assert table_of(warehouse.query(sql), "ID")[1:] == [["007"]]
