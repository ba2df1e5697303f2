"""Which consent is sent where a source and the ledger, or two of its rows, disagree: the lesser.

Each function gives a relation of `key, ids, payload`.
"""

from segment_pipeline.delivery.ledger import among
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.members import Members
from segment_pipeline.model.identifier_sql import person_of
from segment_pipeline.storage.workspace import parquet

_PERSON = person_of("ids")
"""What ties a member's rows together: the ID, or else the first email."""


def held_until_renewal(members: str, last: str, is_fresh: str) -> str:
    """A grant waits for the member's renewal, or two activations that disagree would take turns for ever."""
    return f"""(
        SELECT key, ids, {_at_most("held")} payload FROM {members}
        LEFT JOIN (SELECT key, payload[:2] held FROM {last} WHERE op = 'add' AND {is_fresh}) USING (key)
    )"""


def as_last_known(resends: str, last: str, members: str | None) -> str:
    """A row of earlier identifiers must not bring back a grant that the person has since withdrawn."""
    known = f"SELECT ids, payload, batch FROM {last} WHERE op = 'add'"
    known += f" UNION ALL SELECT ids, payload, {2**62} FROM {members}" if members else ""
    return f"""(
        WITH again AS (SELECT *, {_PERSON} person FROM {resends})
        SELECT key, ids, {_at_most("latest")} payload FROM again LEFT JOIN (
            SELECT person, arg_max(payload[:2], batch) latest
            FROM (SELECT *, {_PERSON} person FROM ({known})) SEMI JOIN again USING (person) GROUP BY person
        ) USING (person)
    )"""


def with_corrections(
    tracked: TrackedList, resends: str | None, staying: str, members: Members, *, is_shared: bool
) -> str | None:
    """Add to a query of resends the members' earlier identifiers that have to hear of a change of consent.

    `staying` is the ledger's last rows that are neither members nor being removed. A platform keeps the
    consent that came with each of them until it is sent again.
    """
    manifest, workspace = tracked.manifest, tracked.workspace
    # A new grant is not extended to old identifiers. But an old request that is still open could undo it.
    may_raise = "false" if is_shared else among(batch.number for batch in manifest.batches)
    # A mirror has no other step that repeats a correction which failed or was overtaken.
    in_doubt = f"(void IS NOT NULL AND {manifest.corrects_consent})"
    may_differ = f"(contains(payload[:2], 'g') OR {may_raise})"
    if len(members.consents) == 1:
        may_differ += f" AND payload[:2] <> '{next(iter(members.consents))}'"
    path, count = workspace.write(
        "earlier",
        f"""SELECT key, ids, payload, {_PERSON} person, {may_raise} may_raise, {in_doubt} in_doubt
        FROM {staying}
        WHERE op = 'add' AND NOT refused AND expires_at > {tracked.now()} AND ({may_differ} OR {in_doubt})""",
    )
    if not count:
        return resends
    earlier = parquet(path)
    today = f"(SELECT unnest(ids) person, ids member_ids, payload[:2] consent FROM {members.relation})"
    path, count = workspace.write(
        "corrections",
        f"""
        SELECT key, ids, corrected payload FROM (
            SELECT *, CASE WHEN may_raise AND is_still_theirs THEN latest || payload[3:]
                ELSE {_at_most("latest")} END corrected
            FROM {earlier} JOIN (
                SELECT key, max(consent[1]) || max(consent[2]) latest,
                    bool_and(list_has_all(member_ids, ids)) is_still_theirs
                FROM {earlier} JOIN {today} USING (person) GROUP BY key
            ) USING (key)
        ) WHERE corrected <> payload OR in_doubt""",
    )
    if not count:
        return resends
    manifest.corrects_consent = True
    corrections = f"FROM {parquet(path)}"
    if resends is None:
        return corrections
    return f"{corrections} UNION ALL FROM ({resends}) ANTI JOIN ({corrections}) USING (key)"


def _at_most(code: str) -> str:
    """The payload with no grant that a `ConsentCode` lacks. The code may be NULL."""
    return f"greatest(payload[1], {code}[1]) || greatest(payload[2], {code}[2]) || payload[3:]"
