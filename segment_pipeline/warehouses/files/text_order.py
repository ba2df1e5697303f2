"""Finds where a query would put numbers or dates in order as text, so that `9` comes after `100`.

One untidy value leaves a column as text. A query for the top spenders would then run, and pick other people.
"""

from collections.abc import Iterator, Mapping, Sequence

from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.workspace import Workspace, quoted, text
from segment_pipeline.warehouses.files.statement import Node, nodes_in

Columns = Mapping[str, Sequence[str]]
"""The column names of each table, by `dataset.table`."""

_COMPARISONS = {
    "COMPARE_LESSTHAN",
    "COMPARE_LESSTHANOREQUALTO",
    "COMPARE_GREATERTHAN",
    "COMPARE_GREATERTHANOREQUALTO",
    "COMPARE_BETWEEN",
}
# Which arguments of each function it puts in order.
_ORDERING_FUNCTIONS = {
    **dict.fromkeys(("min", "max", "median", "quantile", "quantile_disc"), slice(0, 1)),
    **dict.fromkeys(("arg_min", "arg_max", "argmin", "argmax", "min_by", "max_by"), slice(1, 2)),
    **dict.fromkeys(("least", "greatest"), slice(None)),
}
_TEXT_KEEPING_FUNCTIONS = {"nullif", "trim", "replace", "any_value", "first", "last"}
# Their ORDER BY only arranges the words of one text, and picks nothing.
_JOINING_FUNCTIONS = {"string_agg", "group_concat", "listagg"}

# `1,234`, `$9.50` or `12%`, and not a code such as `12-3`.
_AMOUNT = r"[-+($€£¥ ]*\d[\d., ]*[-%)$€£¥]?"
_DATE = r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d\d?/(\d\d|\d{4}))"
_TIME = r"\d\d?:[-+\d:. ]+([AaPp][Mm]|UTC|Z)?"
_FIGURE = f"{_AMOUNT}|{_DATE}([ T,]+{_TIME})?|{_TIME}"
_DATE_WITHOUT_YEAR_FIRST = r"^\d\d?([-/.]\d\d?[-/.]|/)\d\d"
_UP_TO_END_OF_FIRST_NUMBER = r"^\D*[\d.,]*"


def ordered_columns(tree: Node, columns: Columns) -> set[str]:
    """The names, in lower case, of the columns whose order decides which rows or values a query gives."""
    nodes = list(nodes_in(tree))
    names = {name for node in nodes for each in _ordered_by(node, columns) for name in _unconverted(each)}
    aliases = [(node["alias"].lower(), node) for node in nodes if node.get("alias") and "class" in node]
    # An alias may stand for another alias, so follow them until no new name turns up.
    while True:
        found = {name for alias, node in aliases if alias in names for name in _unconverted(node)}
        if found <= names:
            break
        names |= found
    # After `TRY_CAST(spend AS DOUBLE) AS spend`, the name means the converted values.
    converted = {alias for alias, node in aliases if _holds_cast(node)}
    return names - converted


def check_order(workspace: Workspace, table: str, relation: str, column: str) -> None:
    """Refuse a text column that mostly holds numbers or dates, unless they also sort rightly as text."""
    start = f"regexp_extract(value, {text(_UP_TO_END_OF_FIRST_NUMBER)})"
    # Decimal places do not upset the order. Three digits after the mark may be thousands, which do.
    whole_part = rf"regexp_replace({start}, '[.,]\d\d?$', '')"
    [(values, figures, shapes, negatives, unsortable_dates)] = workspace.rows(
        f"""SELECT count(value), count(figure),
            count(DISTINCT regexp_replace({whole_part}, '[0-9]', '0', 'g')) FILTER (figure NOT NULL),
            count(*) FILTER (starts_with(figure, '-') OR ends_with(figure, '-')),
            count(*) FILTER (regexp_matches(figure, {text(_DATE_WITHOUT_YEAR_FIRST)}))
        FROM (
            SELECT value, CASE WHEN regexp_full_match(value, {text(_FIGURE)}) THEN value END AS figure
            FROM (SELECT DISTINCT {quoted(column)} AS value FROM {relation})
        )"""
    )
    # Figures that all start with a number of one width, such as `007` and `120`, do sort rightly. Where a
    # word such as `never` belongs among them is for the query to say.
    if figures * 2 >= values and (shapes > 1 or negatives > 1 or unsortable_dates):
        raise ProblemError.of(
            "bad_query",
            f"The query cannot run: it sorts or compares the column {column} of {table}, which is text "
            "because not all its values are plain numbers or ISO dates. As text, 9 comes after 100.",
            f"Convert it, as in TRY_CAST({quoted(column)} AS DOUBLE) or try_strptime({quoted(column)}, "
            f"'%d/%m/%Y'). If the order of text is meant, write CAST({quoted(column)} AS VARCHAR).",
        )


def _ordered_by(node: Node, columns: Columns) -> Iterator[Node]:
    """The expressions that this part of a query puts in order."""
    if node.get("type") in _COMPARISONS:
        yield from (node[side] for side in ("left", "right", "input") if side in node)
    if (
        node.get("class") in ("FUNCTION", "WINDOW")
        and node["function_name"].lower() not in _JOINING_FUNCTIONS
    ):
        if which := _ORDERING_FUNCTIONS.get(node["function_name"].lower()):
            yield from _arguments(node)[which]
        orders = node.get("orders") or node.get("order_bys", {}).get("orders", [])
        yield from (order["expression"] for order in orders)
    modifiers = {modifier["type"]: modifier for modifier in node.get("modifiers", [])}
    # With no LIMIT or DISTINCT ON beside it, ORDER BY changes no row.
    is_limited = any(kind.startswith("LIMIT") for kind in modifiers)
    is_distinct_on = modifiers.get("DISTINCT_MODIFIER", {}).get("distinct_on_targets")
    if "ORDER_MODIFIER" in modifiers and (is_limited or is_distinct_on):
        for order in modifiers["ORDER_MODIFIER"]["orders"]:
            yield from _meant_by(order["expression"], _selected(node, columns))


def _meant_by(expression: Node, selected: list[Node]) -> list[Node]:
    """`ORDER BY 2` and `ORDER BY ALL` refer to what is selected."""
    if expression["class"] == "STAR":
        return selected
    if expression["class"] == "CONSTANT" and expression["literal"]["kind"] == "INTEGER":
        position = int(expression["literal"]["text"])
        return selected[position - 1 : position]
    return [expression]


def _selected(query: Node, columns: Columns) -> list[Node]:
    """The expressions that a query selects, as far as their positions can be told."""
    selected: list[Node] = []
    for expression in query.get("select_list", []):
        if expression["class"] != "STAR":
            selected.append(expression)
            continue
        source = query["from_table"]
        names = columns.get(f"{source.get('schema_name')}.{source.get('table_name')}")
        if not names or expression.get("exclude_list") or expression.get("replace_list"):
            break
        selected += [{"class": "COLUMN_REF", "column_names": [name]} for name in names]
    return selected


def _unconverted(expression: Node) -> Iterator[str]:
    """The columns whose values an expression passes on with the type that they have."""
    if expression["class"] == "COLUMN_REF":
        yield expression["column_names"][-1].lower()
    elif expression.get("type") == "OPERATOR_COALESCE":
        for child in expression["children"]:
            yield from _unconverted(child)
    elif expression.get("function_name", "").lower() in _TEXT_KEEPING_FUNCTIONS:
        for argument in _arguments(expression)[:1]:
            yield from _unconverted(argument)


def _holds_cast(expression: Node) -> bool:
    return any(
        node.get("class") == "CAST" or "strptime" in node.get("function_name", "").lower()
        for node in nodes_in(expression)
    )


def _arguments(function: Node) -> list[Node]:
    return [argument["expression"] for argument in function.get("arguments", [])]
