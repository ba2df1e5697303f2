"""Keeps a table in the results dataset of who was held out of a list and who was sent, to measure lift."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.holdout_names import holdout_table
from segment_pipeline.flows.exports.proof import holdout_target, note_held
from segment_pipeline.flows.exports.register import Holdout, Register, editing
from segment_pipeline.flows.result_tables import results_dataset, table_exists
from segment_pipeline.members.blocklist import all_concealed, is_concealed, is_plain_contact
from segment_pipeline.model.identifier_sql import digest, is_kind
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.ids import is_contact
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.data_files import needed_file, whole_file
from segment_pipeline.storage.documents import DAMAGED
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.workspace import parquet, text

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session
    from segment_pipeline.model.activation import Activation

_BATCH_ROWS = 131_072
_IDENTIFIERS = {
    "hashed_email": (Kind.EMAIL, "lower(hex({}))"),
    "hashed_phone": (Kind.PHONE, "lower(hex({}))"),
    "mobile_id": (Kind.MOBILE_ID, "decode({})"),
    "crm_id": (Kind.CRM_ID, "decode({})"),
}


def save_holdout(session: Session, activation: Activation, rows: str) -> None:
    """Add the people who are new to their group. No one who leaves the source is taken out.

    `rows` is as `Members.compared`.
    """
    project, workspace = session.project, session.workspace
    if project.is_dry_run:
        return
    version, owner = session.supply.suppressions().version, (activation.name, activation.destination)
    dataset = results_dataset(project, activation.source.table)
    seen = f"(SELECT DISTINCT id, ids, reason IS NOT NULL held_out FROM {rows})"
    seen = f"({_concealed(session, seen)})"
    since = f"{text(project.clock.now().isoformat())}::TIMESTAMPTZ since"
    with editing(project.store) as register:
        table = holdout_table(register.contents, dataset, owner)
        known = register.contents.holdouts.get(table)
        old = _stored_index(session, register, table) if known else None
        new = f"{seen} ANTI JOIN {parquet(old)} USING (ids, held_out)" if old else seen
        path, count = workspace.write("holdout", f"SELECT *, {since} FROM {new}")
        if not (known and old):
            register.contents.holdouts[table] = Holdout(index="", owner=owner, concealed=True)
            _store(session, register, table, path, version)
        elif count or known.purged is None or known.owner is None:
            known.owner = owner
            path = workspace.write("holdout", f"FROM {parquet(old)} UNION ALL FROM {parquet(path)}")[0]
            # Old rows are free of deleted people only as far as they were before.
            _store(session, register, table, path, known.purged or "")


def purge_holdout(session: Session, register: Register, table: str) -> bool:
    """Whether anyone was erased."""
    from segment_pipeline.flows.exports.index import erased

    workspace, suppressions = session.workspace, session.supply.suppressions()
    known = register.contents.holdouts[table]
    path = _stored_index(session, register, table)
    if path is None:
        known.purged = suppressions.version
        return False
    rows = f"(SELECT *, file_row_number AS row FROM {parquet(path, 'file_row_number = true')})"
    index = f"(SELECT row, NULL::INTEGER slot, ids, []::BLOB[] aliases FROM {rows})"
    if rest := erased(workspace, index, (), suppressions.blocklist(opt_outs=False)):
        note_held(session, holdout_target(table, known), known.index, index)
        query = f"""SELECT id, rest.ids, held_out, since
            FROM {rows} JOIN {rest.index} rest USING (row)"""
        path = workspace.write("holdout", query)[0]
    if rest or known.purged is None:
        _store(session, register, table, path, suppressions.version)
    else:
        known.purged = suppressions.version
    return bool(rest)


def conceal_holdout(session: Session, register: Register, table: str) -> None:
    """Take plain emails and phones out of an index that release 0.1.0 wrote, and out of its table."""
    workspace, known = session.workspace, register.contents.holdouts[table]
    old = parquet(needed_file(session.project.store, known.index, workspace.folder))
    new = workspace.write("holdout", _concealed(session, old))[0]
    has_changed = workspace.count(f"{parquet(new)} ANTI JOIN {old} USING (ids)")
    known.concealed = True
    if has_changed:
        # It has gained digests, which an earlier deletion may name, so it counts as not purged.
        _store(session, register, table, new, "")


def _stored_index(session: Session, register: Register, table: str) -> Path | None:
    """None if the index is damaged and the table has been dropped, which is how a holdout starts again."""
    project, known = session.project, register.contents.holdouts[table]
    if path := whole_file(project.store, known.index, session.workspace.folder):
        return path
    if table_exists(project, table):
        raise ProblemError.of(
            DAMAGED,
            f"The index of {table}, {project.store.location}/{known.index}, is missing or cut short.",
            f"Restore that file from a backup. Or drop {table}, and the next run starts it again.",
        )
    return None


def _concealed(session: Session, rows: str) -> str:
    """A query of rows with `id, ids`, in which no ID or CRM ID is a plain email or phone.

    Such a value also gives the row its digest as an email or a phone, so that a deletion by it finds the row.
    """
    salt = load_state(session.project.store).salt
    crm_ids = f"list_filter(ids, lambda each: {is_plain_contact('each')})"
    contacts = f"""list_concat(
        CASE WHEN {is_contact("id")} THEN [id] END, list_transform({crm_ids}, lambda each: decode(each[2:]))
    )"""
    email = digest(Kind.EMAIL, "lower(each)")
    phone = digest(Kind.PHONE, "regexp_replace(each, '[^+0-9]', '', 'g')")
    identifier = f"CASE WHEN contains(each, '@') THEN {email} ELSE {phone} END"
    digests = f"list_transform(contacts, lambda each: {identifier})"
    return f"""
        SELECT * EXCLUDE (contacts) REPLACE (
            CASE WHEN {is_contact("id")} THEN sha256(id) ELSE id END AS id,
            CASE WHEN len(contacts) = 0 THEN ids
                ELSE list_sort(list_distinct({all_concealed("ids", salt)} || {digests})) END AS ids
        ) FROM (SELECT *, {contacts} AS contacts FROM {rows})"""


def _store(session: Session, register: Register, table: str, index: Path, purged: str) -> None:
    """State goes first, so that a table that could not be written is written by the next run."""
    holdout = register.contents.holdouts[table]
    holdout.index, holdout.purged = register.keep(index), None
    register.save()
    rows = session.workspace.db.sql(_shown(parquet(index))).to_arrow_reader(_BATCH_ROWS)
    session.project.warehouse.replace(table, rows)
    holdout.purged = purged
    register.save()


def _shown(index: str) -> str:
    """One row for each person and group. Someone without an ID is named by their identifiers."""
    readable = f"list_filter(ids, lambda each: NOT {is_concealed('each')})"
    identifiers = ", ".join(
        "CASE WHEN id IS NULL THEN "
        + shown.format(f"list_filter({readable}, lambda each: {is_kind('each', kind)})[1][2:]")
        + f" END {name}"
        for name, (kind, shown) in _IDENTIFIERS.items()
    )
    return f'SELECT id "ID", {identifiers}, held_out, min(since) since FROM {index} GROUP BY ALL'
