"""Guards against a half-loaded table, which would otherwise let everyone who had refused be sent."""

from segment_pipeline.members.blocklist import DELETION, OPT_OUT
from segment_pipeline.members.request_entries import BLOCKS, IDENTITY, IS_ID, IS_OWN, MATCHED, VALUE
from segment_pipeline.members.subjects import CONFLICTING
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.workspace import Workspace, parquet

_MASS_SHARE, _MASS_COUNT = 0.2, 100


class Lifts:
    """The opt-outs or denials that a table no longer has, and which of them stay in force all the same."""

    def __init__(self, workspace: Workspace, query: str, total: int) -> None:
        """`query` gives a row for each, with whether its person `has_left`. The table held `total`."""
        self._all = parquet(workspace.write("lifts", query)[0])
        self.total = total
        self.count, self._left = workspace.rows(
            f"SELECT count(*) FILTER (NOT has_left), count(*) FILTER (has_left) FROM {self._all}"
        )[0]

    @property
    def is_mass(self) -> bool:
        return self._are_many(self.count)

    @property
    def withheld(self) -> str:
        """The rows of the query that must not be lifted.

        People who have left raise no alarm. But where many leave at once, their table may be half loaded
        too, so their refusals are kept for when they return.
        """
        keeps_leavers = self._are_many(self.count + self._left)
        return f"(FROM {self._all} WHERE {self.is_mass} OR (has_left AND {keeps_leavers}))"

    def problem(self, table: str, what: str) -> Problem | None:
        if not self.is_mass:
            return None
        return Problem(
            code="mass_lift",
            count=self.count,
            reason=f"{table} has lost {self.count:,} of its {self.total:,} {what}, which looks like a load "
            "that failed. They all still apply.",
            fix="Restore them or, if it is right that those people are sent again, run "
            "`segment-pipeline forget --allow-lift`.",
        )

    def _are_many(self, count: int) -> bool:
        return count > _MASS_COUNT and count > _MASS_SHARE * self.total


IS_GONE_OPT_OUT = f"(why = {OPT_OUT} AND row IS NULL)"


def lifted_opt_outs(entries: str, in_identity_table: str) -> str:
    """A query of `request, has_left` for the opt-outs whose rows have gone and whose people would be sent.

    A row that was only edited is no lift, as long as other entries still block its email and whatever else
    of it had matched. `in_identity_table` is a relation of the `keyed` hashes that the table still has.
    """
    has_matched = f"state = {MATCHED} AND NOT ({IS_ID} AND problem IS NOT DISTINCT FROM '{CONFLICTING}')"
    # A held deletion, and the people whom an unclear row only may mean, are let go once that row is mended.
    is_standing = f"why = {OPT_OUT} AND row IS NOT NULL AND (problem IS NULL OR {IS_OWN})"
    lasting = f"SELECT keyed FROM {entries} WHERE {BLOCKS} AND (why = {DELETION} OR ({is_standing}))"
    matters = f"({is_kind('hint', Kind.EMAIL)} AND origin = {VALUE}) OR ({has_matched})"
    return f"""
        WITH gone AS (FROM {entries} WHERE {IS_GONE_OPT_OUT} AND direct),
        kinds AS (
            SELECT request, bool_or({matters}) matters, bool_or(keyed IN ({lasting})) stays
            FROM gone WHERE {IS_OWN} GROUP BY request, hint[1:1]
        )
        SELECT request,
            bool_or(origin = {IDENTITY}) AND NOT bool_or(keyed IN (FROM {in_identity_table})) has_left
        FROM gone SEMI JOIN (
            SELECT request FROM kinds
            GROUP BY request HAVING bool_or(matters AND NOT stays) OR NOT bool_or(stays)
        ) USING (request)
        GROUP BY request"""
