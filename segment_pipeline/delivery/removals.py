"""Which of the ledger's rows come off the list, and which of their identifiers."""

from dataclasses import dataclass

from segment_pipeline.delivery.ledger import REBUILT
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import (
    DELETION,
    EXCLUSION,
    NOT_ERASING,
    OPT_OUT,
    Blocklist,
    is_subjects_email,
)
from segment_pipeline.members.placeholders import KINDS, MOST_HOLDERS
from segment_pipeline.model.identifier_sql import can_send, is_kind, is_source_id, member_key, sent, without
from segment_pipeline.storage.workspace import Workspace, parquet

_NO_HITS = """(SELECT NULL::UUID AS key, false named, false deleted, false only_deleted,
    NULL::BLOB[] unwanted, NULL::VARCHAR[] hit_by WHERE false)"""


@dataclass(frozen=True)
class Removals:
    relation: str
    """`key, ids, op, sending, requests`. An erasure with nothing to send still has to leave the ledger."""
    carried: str
    """`key, ids, payload` of those who only share a blocked identifier, and stay without it."""
    untouched: str
    """The rows that nothing blocks."""
    suppressed: int
    deleted: str | None


def find_removals(
    tracked: TrackedList, rest: str, blocklist: Blocklist, members: str | None, mirror: bool
) -> Removals:
    """`rest` is the ledger's last rows for those who are not among the members."""
    workspace = tracked.workspace
    hits, deleted = _hits(workspace, rest, blocklist) if blocklist else (_NO_HITS, None)
    path, count = workspace.write(
        "leaving",
        f"""
        SELECT key, ids, payload, op was, kept, whole, expires_at, refused, void,
            CASE WHEN op = 'delete' OR deleted OR (whole AND only_deleted) THEN 'delete'
                WHEN op = 'erase' OR named IS NOT NULL THEN 'erase' ELSE 'remove' END AS want,
            CASE WHEN {mirror} OR whole THEN {sent("ids")}
                ELSE list_sort(list_distinct(coalesce(sending, []) || {sent("coalesce(unwanted, [])")}))
                END going,
            nullif(list_distinct(coalesce(requests, []) || coalesce(hit_by, [])), []) requests,
            -- The proof follows a request through the removals that name it.
            NOT list_has_all(coalesce(ledger_requests, []), coalesce(hit_by, [])) has_new_request
        FROM (
            SELECT *, requests ledger_requests, {without("ids", "unwanted")} kept,
                coalesce(named OR NOT {can_send("kept")}, false) whole
            FROM {rest} LEFT JOIN {hits} USING (key) WHERE {mirror} OR named IS NOT NULL OR op <> 'add'
        ) WHERE want <> op OR void IS NOT NULL OR has_new_request""",
    )
    leaving, untouched = parquet(path), f"(FROM {rest} ANTI JOIN {hits} USING (key))"
    stayers = [members or "(SELECT []::BLOB[] ids)"]
    stayers += [] if mirror else [f"(FROM {untouched} WHERE op = 'add' AND NOT refused)"]
    held = " UNION ALL ".join(f"SELECT unnest(ids) id FROM {each} WHERE {bool(count)}" for each in stayers)
    going = f"(SELECT key, unnest(going) id FROM {leaving})"
    shared = parquet(
        workspace.write("shared", f"SELECT DISTINCT id FROM ({held}) SEMI JOIN {going} USING (id)")[0]
    )
    relation, _ = workspace.write(
        "removals",
        f"""
        SELECT key, ids, want op, {without("going", "staying")} sending, requests
        FROM {leaving} LEFT JOIN (
            SELECT key, list(id) staying FROM {going} SEMI JOIN {shared} USING (id) GROUP BY key
        ) USING (key)
        WHERE want <> 'remove' OR len(sending) > 0""",
    )
    on_list = f"was = 'add' AND NOT refused AND expires_at > {tracked.now()}"
    known = f"SELECT key FROM {rest} WHERE op = 'add'" + (
        f" UNION ALL SELECT key FROM {members}" if members else ""
    )
    carried = f"""(
        SELECT key, any_value(ids) ids, max(payload) payload FROM (
            SELECT {member_key("kept")} AS key, kept ids, payload FROM {leaving} WHERE {on_list} AND NOT whole
        ) ANTI JOIN ({known}) USING (key) GROUP BY key
    )"""
    # A mended list's size counts its rebuilt rows, so those that go have to be counted too.
    suppressed = workspace.count(f"{leaving} WHERE whole AND (({on_list}) OR void = {REBUILT})")
    return Removals(parquet(relation), carried, untouched, suppressed, deleted)


def with_strangers(workspace: Workspace, removals: str | None, strangers: str) -> str:
    """Add removals that no ledger row accounts for, less the identifiers that are going anyway."""
    going = f"(SELECT op, unnest(sending) id FROM {removals})" if removals else None
    overlap = f"""SELECT key, list(id) going FROM (SELECT key, op, unnest(ids) id FROM asked)
        SEMI JOIN {going or "(SELECT '' op, ''::BLOB id)"} USING (op, id) GROUP BY key"""
    path, _ = workspace.write(
        "removals",
        f"""
        WITH asked AS NOT MATERIALIZED (SELECT {member_key("ids")} AS key, * FROM {strangers})
        SELECT key, ids, op, {without(sent("ids"), "going")} sending, requests
        FROM asked LEFT JOIN ({overlap}) USING (key) WHERE len(sending) > 0""",
    )
    fresh = parquet(path)
    if removals is None:
        return fresh
    # A key has one row in a plan, and the ledger's own row has the better claim.
    return f"(FROM {removals} UNION ALL FROM {fresh} ANTI JOIN {removals} USING (key))"


def _hits(workspace: Workspace, rest: str, blocklist: Blocklist) -> tuple[str, str | None]:
    """For each key that is hit: `named`, `deleted`, its `unwanted` identifiers and its requests."""
    every = f"SELECT key n, unnest(ids) id FROM {rest}"
    path, count = workspace.write("hits", blocklist.hits(every))
    if not count:
        return _NO_HITS, None
    query = f"{_as_exact(parquet(path), rest)} UNION ALL {_by_subjects_email(parquet(path), rest)}"
    first = parquet(workspace.write("hits", query)[0])
    # The ledger remembers a person's earlier identifiers, and their ID once the identity row is gone.
    # An erasure without an ID may be a request's own row, which can span a household.
    live = f"""(SELECT key n, ids, ids[-1] person FROM {rest}
        WHERE op IN ('add', 'remove') OR (op = 'erase' AND {is_source_id("ids[-1]")}))"""
    direct = f"(SELECT DISTINCT n, ids, person, why, request FROM {live} JOIN {first} USING (n) WHERE direct)"
    named = workspace.table("named", f"FROM {direct}")
    shown = workspace.table(
        "shown",
        f"""SELECT n, unnest(ids) id, why, false direct, request, person FROM (
            FROM {named} UNION
            SELECT live.n, live.ids, person, why, request FROM {live} live JOIN {named} USING (person)
            WHERE {is_source_id("person")}
        )""",
    )
    shared = Blocklist(plain=(f"(FROM {shown} WHERE why <> {EXCLUSION})",), salt=blocklist.salt)
    sharers = parquet(workspace.write("sharers", shared.hits(every))[0])
    # A ledger may hold a placeholder from before it became one. It is not this person's to take away.
    placeholders = workspace.table(
        "placeholders",
        f"""SELECT id FROM {sharers} WHERE {is_kind("id", *KINDS)}
        GROUP BY id HAVING count(DISTINCT n) > {MOST_HOLDERS}""",
    )
    path, count = workspace.write(
        "hits",
        f"""FROM {first} UNION ALL {_other_requests(blocklist, first)}
        UNION ALL SELECT n, id, why, true, request FROM {shown}
        UNION ALL FROM {sharers} ANTI JOIN {placeholders} USING (id)""",
    )

    def by_key(part: str) -> str:
        return f"""
            SELECT n AS key, bool_or(direct) named, bool_or(direct AND why = {DELETION}) deleted,
                bool_and(why = {DELETION}) only_deleted, list(DISTINCT id) unwanted,
                list(DISTINCT request) FILTER (request IS NOT NULL) hit_by
            FROM {parquet(path)} WHERE {part} GROUP BY n"""

    deleted = f"""(SELECT request, id, person FROM {shown} ANTI JOIN {placeholders} USING (id)
        WHERE why = {DELETION})"""
    return workspace.write_in_parts("hits", by_key, "n", count), deleted


def _as_exact(hits: str, rest: str) -> str:
    """A query of the hits, in which a deletion erases a row that has an ID only if it names that ID.

    Every subject's ID is blocked. Anyone else only used to have the email, so their row just comes off.
    So does an erasure without an ID that holds more than deletions cover, since it may be another
    request's own row and span a household.
    """
    not_by_id = f"""SELECT n FROM {hits} WHERE why = {DELETION} AND direct
        GROUP BY n HAVING NOT bool_or({is_source_id("id")})"""
    covered = f"(SELECT n AS key, count(DISTINCT id) covered FROM {hits} WHERE why = {DELETION} GROUP BY n)"
    has_more = "op = 'erase' AND covered < len(ids)"
    others = f"""SELECT key FROM {rest} JOIN {covered} USING (key)
        WHERE ({is_source_id("ids[-1]")} OR ({has_more})) AND key IN ({not_by_id})"""
    return f"SELECT * REPLACE (CASE WHEN n IN ({others}) THEN {OPT_OUT} ELSE why END AS why) FROM {hits}"


def _by_subjects_email(hits: str, rest: str) -> str:
    """A query of more hits, which take off whole the rows without an ID that have a subject's email."""
    with_more = f"""(
        SELECT n FROM (SELECT n, count(DISTINCT id) blocked FROM {hits} GROUP BY n) JOIN {rest} ON n = key
        WHERE op = 'add' AND NOT {is_source_id("ids[-1]")} AND blocked < len(ids)
    )"""
    return f"""SELECT n, id, {NOT_ERASING}, true, request FROM {hits} SEMI JOIN {with_more} USING (n)
        WHERE NOT direct AND {is_subjects_email("id")}"""


def _other_requests(blocklist: Blocklist, hits: str) -> str:
    """A query of more hits, one for each request that blocks an identifier, so that each gets its proof.

    A few of the rows that hold an identifier are enough to show that it was removed.
    """
    few = f"""(FROM {hits} WHERE request IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY id ORDER BY n) <= {MOST_HOLDERS})"""
    requests = blocklist.requests_of(f"SELECT DISTINCT id FROM {hits} WHERE request IS NOT NULL")
    return f"SELECT n, id, hit.why, false, every.request FROM {few} hit JOIN ({requests}) every USING (id)"
