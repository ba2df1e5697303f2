"""Words for the requests that do not say clearly whom they name."""

from segment_pipeline.config.schema import Suppression
from segment_pipeline.members.blocklist import OPT_OUT
from segment_pipeline.members.requests import row_numbers
from segment_pipeline.members.subjects import AMBIGUOUS, CONFLICTING
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.workspace import Workspace

# For each code: what is wrong with the request, and the fix.
_WORDS = {
    AMBIGUOUS: (
        "it is not clear who is meant: the row matches only by a phone, address or device that others may "
        "share, holds only a placeholder, or has a value that can be read as different people's",
        "Edit the row so that it has the person's ID or own email as your tables write it, or remove it.",
    ),
    CONFLICTING: (
        "the ID is that of someone who has another email or CRM ID",
        "Correct the row. If the `id` column numbers the requests and not the customers, write "
        "`{{table: {table}, columns: {{request_id: id}}}}` under `suppression:`.",
    ),
}
CODES = frozenset(_WORDS)


def request_problems(workspace: Workspace, entries: str, tables: Suppression) -> list[Problem]:
    """Errors for deletions, which have not been carried out, and warnings for opt-outs, which have."""
    found = workspace.rows(f"""
        SELECT is_opt_out, problem, count(*), min(row, 10)
        FROM (SELECT DISTINCT why = {OPT_OUT} is_opt_out, problem, row FROM {entries})
        WHERE problem IS NOT NULL AND row IS NOT NULL GROUP BY ALL ORDER BY ALL""")
    problems = []
    for is_opt_out, code, count, rows in found:
        if table := tables.opt_outs if is_opt_out else tables.deletions:
            fault, fix = _WORDS[code]
            outcome = "kept off lists" if is_opt_out else "kept off lists, and no one is erased"
            problems.append(
                Problem(
                    code=code,
                    severity="warning" if is_opt_out else "error",
                    count=count,
                    reason=f"{table.table}: in {row_numbers(rows, count)}, {fault}. "
                    f"Everyone who may be meant is {outcome}. The other requests apply.",
                    fix=fix.format(table=table.table),
                )
            )
    return problems
