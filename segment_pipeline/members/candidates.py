"""A source's rows with their identifiers, looked up in the identity table where it has only IDs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from segment_pipeline.members.columns import ReadColumn, of_all_parts, read_columns
from segment_pipeline.members.consent import is_withheld
from segment_pipeline.members.identity import Identities
from segment_pipeline.members.reading import Layout, People, drop_counts, dropped_problems
from segment_pipeline.model.identifier_sql import digest, member_key, tag
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.workspace import Workspace, parquet, union

_COLUMNS = "id, ids, key, aliases, consent, account, attributes, copies, own, found"
_COLUMN_NAMES = {
    Kind.EMAIL: "`email`",
    Kind.PHONE: "`phone`",
    Kind.ADDRESS: "all of `first_name`, `last_name`, `country_code` and `postal_code`",
    Kind.MOBILE_ID: "`mobile_id`",
    Kind.CRM_ID: "`crm_id`",
}


@dataclass(frozen=True)
class Candidates:
    """A relation with the columns of `People`, and these.

    row     tells the rows apart
    copies  how many source rows this one stands for
    own     whether the identifiers are the source's own
    found   false if the ID has no identity row
    """

    name: str
    relation: str
    has_consent: bool = False
    has_own_consent: bool = False
    """In the source itself, and not only in the identity table."""
    has_accounts: bool = False
    ids_are_crm_ids: bool = False
    problems: tuple[Problem, ...] = ()
    is_looked_up: bool = False
    """Whether every row's identifiers are the identity table's."""
    placeholders: str | None = None
    """A relation of `id`."""
    columns: tuple[ReadColumn, ...] = ()
    columns_of_parts: tuple[tuple[ReadColumn, ...], ...] = ()
    """Those of each file that has rows."""


def from_people(
    workspace: Workspace, name: str, people: People, identities: Identities, rules: MemberRules
) -> Candidates:
    layout, rows = people.layout, f"(SELECT *, 1 copies FROM {people.relation})"
    if layout.kinds or not people.rows:
        found = Candidates(name, f"(SELECT *, true own, true AS found FROM {rows})")
    elif layout.id:
        found = _looked_up(workspace, name, rows, identities, rules, layout)
    else:
        raise ProblemError.of(
            "no_identifier_columns",
            f"{name} has no `ID` column, and none that this list can use: {_wanted(rules)}.",
            "Rename the columns, map them with `columns:`, or set the right `identifier_type`.",
        )
    columns = (*read_columns("source", name, layout.meanings, people.filled, people.rows), *found.columns)
    return replace(
        found,
        columns=columns,
        columns_of_parts=(columns,) if people.rows else (),
        has_consent=found.has_consent or layout.has_consent,
        has_own_consent=layout.has_consent,
        has_accounts=layout.account is not None,
        ids_are_crm_ids=found.ids_are_crm_ids or layout.id_is_crm_id,
        problems=(*_drops(workspace, rows, name), *found.problems),
    )


def from_ids(
    workspace: Workspace, name: str, ids: str, identities: Identities, rules: MemberRules
) -> Candidates:
    """From a relation of `id, copies`."""
    return _looked_up(workspace, name, ids, identities, rules, None)


def combined(name: str, parts: Sequence[Candidates]) -> Candidates:
    if len(parts) == 1:
        return parts[0]
    empty = """SELECT 0::BIGINT AS row, NULL::VARCHAR id, []::BLOB[] ids, NULL::UUID AS key,
        []::BLOB[] aliases, '--' consent, NULL::VARCHAR account, NULL::VARCHAR attributes, 1 copies,
        true own, true AS found WHERE false"""
    selects = [f"SELECT row + {at << 40}, {_COLUMNS} FROM {part.relation}" for at, part in enumerate(parts)]
    return Candidates(
        name,
        union([empty, *selects]),
        has_consent=any(part.has_consent for part in parts),
        has_own_consent=any(part.has_own_consent for part in parts),
        has_accounts=any(part.has_accounts for part in parts),
        ids_are_crm_ids=any(part.ids_are_crm_ids for part in parts),
        problems=tuple(dict.fromkeys(problem for part in parts for problem in part.problems)),
        is_looked_up=all(part.is_looked_up for part in parts),
        placeholders=next(filter(None, (part.placeholders for part in parts)), None),
        columns=of_all_parts((part.columns for part in parts), name),
        columns_of_parts=tuple(columns for part in parts for columns in part.columns_of_parts),
    )


def _looked_up(
    workspace: Workspace, name: str, rows: str, identities: Identities, rules: MemberRules, own: Layout | None
) -> Candidates:
    # Columns that the source lacks stay out of the join, which would otherwise hold them for every row.
    stated = "source.consent" if own and own.has_consent else "('--')"
    account = "account" if own and own.account else "NULL::VARCHAR"
    attributes = "attributes" if own and own.attributes else "NULL::VARCHAR"
    passed = f"source.id, copies, {account} AS account, {attributes} AS attributes"
    source_id = digest(Kind.SOURCE_ID, "source.id")
    if rules.kinds == (Kind.CRM_ID,) and not (identities.name and identities.layout(rules).origins):
        query = f"""SELECT {passed}, {stated} consent, [{tag(Kind.CRM_ID)} || encode(id), {source_id}] ids,
            {member_key("ids")} AS key, true AS found FROM {rows} source"""
        return Candidates(name, _numbered(workspace, query), ids_are_crm_ids=True)
    if identities.name is None:
        raise ProblemError.of(
            "no_identity_table",
            f"{name} holds only IDs, and there is no identity table to turn them into {_wanted(rules)}.",
            "Set `table:` under `identity:` in segment_pipeline.yaml.",
        )
    if not (layout := identities.layout(rules)).kinds:
        raise ProblemError.of(
            "no_identifier_columns",
            f"The identity table {identities.name} has no column that this list can use: {_wanted(rules)}.",
            "Rename its columns, or map them with `columns:` under `identity:`.",
        )
    # The source's own consent outranks the identity table's, but no grant outranks a denial.
    consent = " || ".join(_merged_consent(f"{stated}[{at}]", f"person.consent[{at}]") for at in (1, 2))
    query = f"""
        SELECT {passed}, person.dropped,
            CASE WHEN person.id IS NOT NULL THEN person.ids
                WHEN source.id IS NULL THEN [] ELSE [{source_id}] END ids,
            CASE WHEN person.id IS NOT NULL THEN person.key ELSE {member_key(f"[{source_id}]")} END AS key,
            CASE WHEN {stated} = '--' THEN coalesce(person.consent, '--') ELSE {consent} END consent,
            person.id IS NOT NULL OR source.id IS NULL AS found
        FROM {identities.people(rules)} person RIGHT JOIN {rows} source ON person.id = source.id"""
    relation = _numbered(workspace, query)
    problems = _drops(workspace, relation, identities.name)
    return Candidates(
        name,
        relation,
        has_consent=layout.has_consent,
        problems=tuple(problems),
        is_looked_up=True,
        placeholders=identities.placeholders(rules),
        columns=tuple(identities.columns(rules)),
    )


def _merged_consent(of_source: str, of_identity: str) -> str:
    """SQL for one letter. The letters sort from a denial, through an unknown word, to the rest."""
    return f"""CASE WHEN {of_source} = '-' THEN coalesce({of_identity}, '-')
        WHEN {is_withheld(of_identity)} THEN least({of_source}, {of_identity}) ELSE {of_source} END"""


def _numbered(workspace: Workspace, query: str) -> str:
    rows = parquet(workspace.write("candidates", query)[0], "file_row_number = true")
    return f"(SELECT *, file_row_number AS row, []::BLOB[] aliases, false own FROM {rows})"


def _drops(workspace: Workspace, rows: str, name: str) -> list[Problem]:
    return dropped_problems(drop_counts(workspace, rows), name)


def _wanted(rules: MemberRules) -> str:
    return ", or ".join(_COLUMN_NAMES[kind] for kind in rules.kinds)
