"""Finds the rows of a source that are blocked, and what is left of those that only share an identifier."""

from segment_pipeline.members.blocklist import (
    DELETION,
    DENIAL,
    EXCLUSION,
    HOLDOUT,
    NOT_ERASING,
    OPT_OUT,
    PLACEHOLDER,
    UNKNOWN_CONSENT,
    Blocklist,
    entries,
    is_subjects_email,
)
from segment_pipeline.members.consent import is_withheld, why_withheld
from segment_pipeline.members.placeholders import KIND_NAME
from segment_pipeline.model.identifier_sql import can_send, is_kind, is_source_id, member_key, without
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.storage.workspace import Workspace, parquet, union

_REASONS = {
    DELETION: "deleted",
    OPT_OUT: "suppressed",
    DENIAL: "no_consent",
    UNKNOWN_CONSENT: "no_consent",
    EXCLUSION: "excluded",
    HOLDOUT: "shares_holdout",
    PLACEHOLDER: "invalid",
}
"""The reason for skipping a row, by why it is blocked. The first that applies is given."""


class BlockedRows:
    def __init__(
        self, workspace: Workspace, rows: str, blocklist: Blocklist, placeholders: str | None
    ) -> None:
        """`rows` is a relation of `Candidates`, and `placeholders` one of `id`."""
        self._workspace, self._rows, self._placeholders = workspace, rows, placeholders
        self._hits: list[str] = []
        """Queries of `n, id, why, direct`."""
        self._on_placeholders: str | None = None
        self.blocklist = blocklist
        """As given, with whatever else the rows show of the people on it."""
        self.deleted: str | None = None
        """`request, id` for each identifier of a row that a deletion names."""

    def look(self, *, denies: bool, is_control: str | None) -> None:
        """`denies` says whether the rows' consent counts, and `is_control` is SQL for who is held out."""
        if self._placeholders:
            self._find_placeholders(self._placeholders)
        if self.blocklist or denies:
            self._find_blocked(denies)
        if is_control:
            self._find_control_identifiers(is_control)
        if self._on_placeholders and self._placeholders:
            self.blocklist = self.blocklist.including(entries(self._placeholders, PLACEHOLDER))

    def placeholder_counts(self) -> dict[str, int]:
        """How many values were placeholders, by "code:column"."""
        if self._on_placeholders is None:
            return {}
        query = f"SELECT 'shared_identifier:' || {KIND_NAME}, count(*) FROM {self._on_placeholders}"
        return dict(self._workspace.rows(f"{query} WHERE is_sent GROUP BY 1"))

    def outcomes(self) -> str | None:
        """`row, why, rest, rest_key` for each row that is hit: why it is skipped, or what it has left."""
        if not self._hits:
            return None
        path, count = self._workspace.write("hits", f"FROM {union(self._hits)}")
        if not count:
            return None
        rank = f"list_position([{', '.join(_REASONS)}], why)"
        reasons = f"[{', '.join(map(repr, _REASONS.values()))}]"
        # Someone with an ID of their own has not been deleted just because all else of theirs is shared.
        suppressed = list(_REASONS).index(OPT_OUT) + 1
        as_sharer = f"CASE WHEN {is_source_id('ids[-1]')} THEN greatest(shared, {suppressed}) ELSE shared END"

        emptied_by = f"CASE WHEN shared IS NOT NULL AND NOT {can_send('kept')} THEN {as_sharer} END"

        def query(part: str) -> str:
            return f"""
                WITH hit AS (
                    SELECT n AS row, min({rank}) FILTER (direct) named,
                        min({rank}) FILTER (NOT direct) shared, list(id) FILTER (NOT direct) unwanted
                    FROM {parquet(path)} WHERE {part} GROUP BY n
                )
                SELECT row, {reasons}[least(named, {emptied_by})] why,
                    CASE WHEN why IS NULL THEN kept END rest, {member_key("rest")} rest_key
                FROM (SELECT *, {without("ids", "unwanted")} kept FROM {self._rows} JOIN hit USING (row))"""

        return self._workspace.write_in_parts("blocked", query, "n", count)

    def _find_placeholders(self, placeholders: str) -> None:
        """A row's aliases of a placeholder's kind go with it, since they are the same value as written."""
        workspace, every = self._workspace, f"SELECT row n, unnest(ids || aliases) id FROM {self._rows}"
        held, count = workspace.write("held", f"FROM ({every}) SEMI JOIN {placeholders} USING (id)")
        if not count:
            return
        same_kind = "list_filter(aliases, lambda alias: alias[1:1] = held.id[1:1] AND alias <> held.id)"
        path, _ = workspace.write(
            "held",
            f"""
            SELECT n, each id, list_contains(ids, each) is_sent FROM (
                SELECT n, ids, unnest(list_append({same_kind}, held.id)) AS each
                FROM {parquet(held)} held JOIN {self._rows} ON n = row
            )""",
        )
        self._on_placeholders = parquet(path)
        self._hits.append(f"SELECT n, id, {PLACEHOLDER} why, false direct FROM {parquet(path)} WHERE is_sent")

    def _personal(self, relation: str) -> str:
        """The rows of a relation of `n, id` that are not about a placeholder."""
        if self._on_placeholders is None:
            return relation
        return f"(FROM {relation} ANTI JOIN {self._on_placeholders} USING (n, id))"

    def _find_blocked(self, denies: bool) -> None:
        """A blocked person's other identifiers are blocked too, but not the other people who share one."""
        workspace, rows = self._workspace, self._rows
        every = f"SELECT row n, unnest(ids || aliases) id FROM {rows}"
        hits = parquet(workspace.write("hits", self.blocklist.hits(every))[0])
        # A placeholder names its holders only where a request has been found to hold nothing else.
        names_holders = "direct AND request IS NOT NULL"
        first = f"""(FROM {hits} WHERE {names_holders}
            UNION ALL FROM {self._personal(f"(FROM {hits} WHERE NOT ({names_holders}))")})"""
        named = f"SELECT DISTINCT n AS row, why, request FROM {first} WHERE direct AND why <> {EXCLUSION}"
        named += f""" UNION ALL
            SELECT DISTINCT row, {NOT_ERASING}, request FROM {first} hit JOIN {rows} source ON n = row
            WHERE NOT direct AND {is_subjects_email("hit.id")} AND NOT {is_source_id("ids[-1]")}"""
        if denies:
            why = why_withheld("consent")
            named += f" UNION ALL SELECT row, {why}, NULL FROM {rows} WHERE {is_withheld('consent')}"
        theirs = f"""(SELECT row n, source.id IS NULL lacks_id, why, request, unnest(ids || aliases) id
            FROM {rows} source JOIN ({named}) USING (row))"""
        # Without IDs, a row that denies consent is the same person as any other row with its email.
        is_email_of_denial = (
            f"why IN ({DENIAL}, {UNKNOWN_CONSENT}) AND lacks_id AND {is_kind('id', Kind.EMAIL)}"
        )
        path, count = workspace.write(
            "shown",
            f"""SELECT n, id, why, {is_source_id("id")} OR ({is_email_of_denial}) direct, request
            FROM {self._personal(theirs)}""",
        )
        shown = parquet(path)
        self._hits.append(f"SELECT n, id, why, direct FROM {first}")
        self._hits.append(f"SELECT row, NULL, why, true FROM ({named})")
        if count:
            others = Blocklist(plain=(shown,), salt=self.blocklist.salt)
            sharers = others.hits(f"{every} WHERE row NOT IN (SELECT n FROM {shown})")
            self._hits.append(f"SELECT n, id, why, direct FROM ({sharers})")
        self.blocklist = self.blocklist.including(shown)
        self.deleted = f"(SELECT request, id FROM {shown} WHERE why = {DELETION})"

    def _find_control_identifiers(self, is_control: str) -> None:
        """An ad that reached a control person through a partner's row would spoil the comparison."""
        theirs = f"(SELECT row n, unnest(ids || aliases) id FROM {self._rows} WHERE {is_control})"
        path, count = self._workspace.write("control", f"SELECT id FROM {self._personal(theirs)}")
        if count:
            others = f"(SELECT row n, unnest(ids) id FROM {self._rows} WHERE NOT {is_control})"
            shared = f"{others} SEMI JOIN {parquet(path)} USING (id)"
            self._hits.append(f"SELECT n, id, {HOLDOUT} why, false direct FROM {shared}")
            self.blocklist = self.blocklist.including(entries(parquet(path), HOLDOUT, is_source_id("id")))
