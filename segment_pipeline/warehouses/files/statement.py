"""What a query reads, and whether it always gives the same rows, by DuckDB's own parser."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.workspace import Workspace, quoted, text

# Strings, quoted names and comments are matched too, so that backticks inside them are left alone.
_BACKTICKS = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|`([^`]+)`""", re.DOTALL)
# DuckDB parses some of these as columns, and calls others stable for some of their arguments.
_CLOCKS = {"age", "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}

Node = dict[str, Any]
"""A part of a query, as DuckDB's parser gives it."""


@dataclass(frozen=True)
class Statement:
    sql: str
    tree: Node
    tables: list[str]
    is_deterministic: bool
    words: set[str] | None
    """The columns and functions that it names, in lower case. None if it also reaches columns unnamed."""

    def uses(self, column: str) -> bool:
        return self.words is None or column.lower() in self.words


def parse(workspace: Workspace, sql: str) -> Statement:
    sql = _BACKTICKS.sub(
        lambda match: ".".join(map(quoted, match[2].split(".", 1))) if match[2] else match[0], sql
    )
    try:
        tree = json.loads(workspace.value(f"SELECT json_serialize_sql({text(sql)})"))
    except RecursionError:
        raise bad_query("it is nested too deeply") from None
    if tree.get("error_type") == "parser":
        raise bad_query(tree["error_message"])
    if len(tree.get("statements", ())) != 1:
        raise bad_query("it must be one SELECT statement")
    nodes = list(nodes_in(tree))
    tables = {
        f"{node['schema_name']}.{node['table_name']}"
        for node in nodes
        if node.get("type") == "BASE_TABLE" and node["schema_name"]
    }
    words = {
        word.lower()
        for node in nodes
        for word in (node.get("function_name", ""), *node.get("column_names", ()))
    }
    is_sampled = any(node.get("sample") for node in nodes)
    is_deterministic = not is_sampled and words.isdisjoint(_unstable_functions(workspace))
    reaches_unnamed = any(
        node.get("type") in ("STAR", "POSITIONAL_REFERENCE") or node.get("column_name_alias")
        for node in nodes
    )
    return Statement(sql, tree, sorted(tables), is_deterministic, None if reaches_unnamed else words)


def bad_query(cause: str) -> ProblemError:
    """`cause` may quote the query, whose strings are left out because they can be people's details."""
    cause = re.sub(r"'[^']*'?", "'…'", cause.partition("\n")[0]).rstrip(".!")
    # BigQuery's SQL puts strings in double quotes too, and DuckDB takes those for names.
    cause = re.sub(r'"[^"]*"?', lambda found: '"…"' if re.search(r"@|\d{3}", found[0]) else found[0], cause)
    return ProblemError.of(
        "bad_query",
        f"The query cannot run: {cause}.",
        "Write DuckDB SQL that names tables as dataset.table. In a CSV, JSON or xlsx table, a column is text "
        "unless all its values are plain numbers or ISO dates: convert it with TRY_CAST(spend AS DOUBLE).",
    )


def nodes_in(tree: Any) -> Iterator[Node]:
    pending = [tree]
    while pending:
        if isinstance(node := pending.pop(), dict):
            yield node
            pending.extend(node.values())
        elif isinstance(node, list):
            pending.extend(node)


def _unstable_functions(workspace: Workspace) -> set[str]:
    functions = workspace.rows(
        "SELECT function_name, bool_and(stability <> 'CONSISTENT'), string_agg(macro_definition, ' ') "
        "FROM duckdb_functions() GROUP BY ALL"
    )
    unstable = _CLOCKS | {name for name, is_unstable, _ in functions if is_unstable and name != "error"}
    macros = {
        name for name, _, body in functions if unstable.intersection(re.findall(r"\w+", (body or "").lower()))
    }
    return unstable | macros
