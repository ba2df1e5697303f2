"""The `unblock` command: ends a deletion that was a mistake, or one of someone who has signed up again."""

import uuid
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.flows.known_people import ProjectPeople
from segment_pipeline.flows.proof_table import upsert_proof
from segment_pipeline.flows.result_tables import results_dataset
from segment_pipeline.flows.session import Session
from segment_pipeline.members.blocklist import Blocklist
from segment_pipeline.members.known_people import Place
from segment_pipeline.members.suppression import Suppressions
from segment_pipeline.members.unblocking import Unblocking, erasing, still_naming, typed_identifiers
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.ids import is_contact
from segment_pipeline.model.problem import Problem, ProblemError, UsageError
from segment_pipeline.model.result import Result
from segment_pipeline.storage.workspace import text

NAME = "unblock"
_LONGEST_REASON = 1000


class Blocked(BaseModel, defer_build=True):
    """A row of the warehouse whose person is deleted, though no row of the deletion table names them."""

    table: str
    row: int
    id: str | None
    request_id: str | None
    """Of the deletion that blocks them."""


def unblock(session: Session, people: Sequence[str], reason: str) -> Result:
    """Raises `ProblemError`, with nothing changed, unless each of them who is blocked can be unblocked."""
    project, workspace = session.project, session.workspace
    _check_reason(session, reason)
    suppressions = _up_to_date(session)
    typed = typed_identifiers(workspace, people, project.config.identity, suppressions.salt)
    places = [Place("source", f"(SELECT row n, ids, aliases FROM {rows})") for _, rows in _tables(session)]
    unblocking = Unblocking(workspace, suppressions.entries, typed, places, suppressions.salt)
    table = project.config.suppression.deletions
    unblocking.check(table.table if table else "")
    count = workspace.count(f"(SELECT DISTINCT who FROM {unblocking.ended})")
    if not count:
        raise ProblemError.of(
            "not_blocked",
            "No deletion blocks anyone whom you gave.",
            "Check how the ID or the email is written. An opt-out ends when its row is removed.",
        )

    # The record comes first, so that no one is ever unblocked without one.
    key = uuid.uuid4().hex[:16]
    _record(session, unblocking, key, reason, "pending")
    suppressions.change(unblocking.without_them, unblocks=True)
    _record(session, unblocking, key, reason, "confirmed")
    result = Result(name=NAME, step="forget", confirmed=True, rows=count, members=count)
    return result.report(*_notes(session, unblocking, count, len(people)))


def blocked_without_request(session: Session) -> list[Blocked]:
    """The bystanders of a deletion are among these, as is anyone whose request has left its table."""
    suppressions, found = _up_to_date(session), []

    def holders(entries: str, rows: str) -> str:
        hashed = f"(SELECT hint, keyed, why, direct, request FROM {entries})"
        every = f"SELECT row n, unnest(ids || aliases) id FROM {rows}"
        hits = Blocklist(hashed=hashed, salt=suppressions.salt).hits(every)
        return f"(SELECT n AS row, direct, request FROM ({hits}))"

    for table, rows in _tables(session) if suppressions.record.deletions else ():
        query = f"""
            SELECT row, id, min(request_id) FROM {rows}
            JOIN {holders(erasing(suppressions.entries), rows)} USING (row)
            ANTI JOIN {holders(still_naming(suppressions.entries), rows)} USING (row)
            JOIN {suppressions.requests(opt_outs=False)} USING (request)
            WHERE direct OR id IS NULL GROUP BY ALL ORDER BY row"""
        found += [
            Blocked(table=table, row=row, id=person, request_id=request_id)
            for row, person, request_id in session.workspace.rows(query)
        ]
    return found


def _check_reason(session: Session, reason: str) -> None:
    if not 0 < len(reason.strip()) <= _LONGEST_REASON:
        fix = f"Say why in up to {_LONGEST_REASON:,} characters, for instance with a ticket's number."
        raise UsageError.of("bad_reason", "The reason is empty or too long.", fix)
    if session.workspace.value(f"SELECT {is_contact(text(reason))}"):
        why = "The reason holds a contact detail, and would be stored as it is."
        raise UsageError.of("bad_reason", why, "Refer to a ticket's number instead.")


def _up_to_date(session: Session) -> Suppressions:
    suppressions = session.supply.refresh(force=True)
    if session.supply.unreadable:
        raise ProblemError(*session.supply.unreadable)
    return suppressions


def _tables(session: Session) -> Iterator[tuple[str, str]]:
    """The name and the people of each table that says who has which identifiers."""
    supply = session.supply
    if supply.identities.name:
        yield supply.identities.name, supply.identities.read(MemberRules(), aliases=True).relation
    for source, reading in ProjectPeople(session.project, session.workspace, supply.reader).contact_sources():
        for rows, people in zip(source.parts.values(), supply.reader.people(source, reading), strict=True):
            yield rows.name, people.relation


def _record(session: Session, unblocking: Unblocking, key: str, reason: str, status: str) -> None:
    """A row of `suppression_result` for each deletion that is ended for someone."""
    project = session.project
    now = int(project.clock.now().timestamp())
    query = f"""SELECT request request_key, min(request_id) request_id, {now} seen_at,
        {now if status == "confirmed" else "NULL"} confirmed_at FROM {unblocking.ended} GROUP BY request"""
    # One deletion may be ended for several people in turn, so each command's rows have a key of their own.
    same = dict.fromkeys(("platform", "endpoint", "account"), "")
    same |= {"kind": "unblock", "list_id": key, "status": status, "reason": reason.strip()}
    upsert_proof(project, session.workspace, results_dataset(project), query, same)


def _notes(session: Session, unblocking: Unblocking, count: int, asked: int) -> Iterator[Problem]:
    who = "1 person is" if count == 1 else f"{count:,} people are"
    yield Problem(
        code="unblocked",
        severity="info",
        count=count,
        reason=f"{who} no longer blocked. What was erased from earlier exports and from holdout tables "
        "cannot come back, nor can an identifier that they share with someone who stays deleted.",
        fix="They return to each list, export and published table when it next runs, if its source has them.",
    )
    if any(manifest.key.platform == "yahoo" for manifest in manifests(session.project.store)):
        reason = (
            "The deletion was sent to Yahoo as an opt-out, which cannot be undone. Yahoo will ignore them."
        )
        yield Problem(code="yahoo_opt_out_stays", severity="warning", reason=reason)
    if unblocking.is_opted_out():
        reason = "An opt-out still keeps someone whom you gave off lists."
        yield Problem(
            code="opted_out", severity="warning", reason=reason, fix="It ends when its row is removed."
        )
    if count < asked:
        reason = f"No deletion blocked {asked - count:,} of the {asked:,} whom you gave."
        yield Problem(code="not_blocked", severity="warning", count=asked - count, reason=reason)
