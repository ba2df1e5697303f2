"""Reads and judges the rows of an export, and writes them to a private file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from segment_pipeline.flows.exports import index
from segment_pipeline.flows.exports.formats import write_file
from segment_pipeline.flows.exports.found_rows import HashedInPlace
from segment_pipeline.flows.exports.mapping import OutputMap, map_output
from segment_pipeline.flows.exports.ownership import with_own_contacts
from segment_pipeline.flows.exports.search import Found, search
from segment_pipeline.flows.exports.slots import NAMED_KINDS, find_slots, read_mentions
from segment_pipeline.flows.exports.spool import COPIES, schema_of, spool
from segment_pipeline.members.blocklist import HOLDOUT, entries
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.columns import ReadColumn, read_columns
from segment_pipeline.members.members import members_by_account
from segment_pipeline.members.placeholders import on_many_rows, placeholders_query
from segment_pipeline.members.reading import (
    HashedRows,
    People,
    arrays,
    drop_counts,
    dropped_problems,
    find_layout,
    read_people,
)
from segment_pipeline.members.reading.layout import Layout, find_contacts
from segment_pipeline.members.source_reader import with_identity_placeholders
from segment_pipeline.members.verdicts import Verdicts, judge
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.column_owners import owner_of
from segment_pipeline.model.identifiers import EVERY_KIND, Kind
from segment_pipeline.model.member_columns import squashed
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.settings import Output
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.workspace import parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session
    from segment_pipeline.members.source import OpenSource
    from segment_pipeline.model.activation import Activation
    from segment_pipeline.model.warehouse import Rows

_NO_ACCOUNT = ""


class Draft:
    def __init__(self, session: Session, activation: Activation, source: OpenSource) -> None:
        self._workspace = workspace = session.workspace
        self._progress = session.progress
        self._salt = load_state(session.project.store).salt
        schema, settings = schema_of(source), activation.settings
        self.output = map_output(activation.output or Output(), source, schema, session.project.clock.now())
        # With every alias, because a deletion that comes later may name a row by any of them.
        reading = replace(session.supply.reading(activation, EVERY_KIND), aliases=True)
        self._reading = reading = replace(reading, columns={}) if source.ids else reading
        self._layout = layout = find_layout(source.name, schema.names, reading)
        searched = _columns_to_search(schema.names, layout, self.output)
        mapped = [name for names in reading.columns.values() for name in names]
        needed = [*layout.identifier_columns, *layout.single_columns, *layout.countries]
        self._rows = spool(workspace, source, [*needed, *mapped, *searched])
        self._contacts = find_contacts(source.name, self._rows.schema.names, self.output.hashing(reading))
        found = self._search(searched)
        sources = find_slots(self._rows, layout, reading, self.output, found)
        if not (layout.id or layout.origins or any(each.owner != "other" for each in sources)):
            raise ProblemError.of(
                "no_identifier_columns",
                f"{source.name} has no `ID` column and no member column, so opt-outs could not apply to it.",
                "Name the column that says who each row is, for instance with `columns: {id: customer_id}`.",
            )
        self.slots = tuple(each.slot for each in sources)
        self._prepare_hashing(found)

        kept = (COPIES,) if source.ids else ()
        people = read_people(workspace, self._rows, replace(reading, keep=kept), session.progress)
        self._count, rows = people.rows, people.relation
        named = f"(SELECT * {f'REPLACE ({COPIES}::BIGINT AS copies)' if kept else ', 1 copies'} FROM {rows})"
        self._dropped = Counter(drop_counts(workspace, rows))
        self._mentions = read_mentions(workspace, self._rows, layout.countries, reading, sources)
        self._people = with_own_contacts(session, named, self._mentions, sources)

        supply = session.supply
        # Requests are settled by the named columns alone, since those found by value are a guess.
        own = Candidates(
            source.name,
            named,
            has_own_consent=layout.has_consent,
            placeholders=_placeholders(session, people),
        )
        supply.resolve_requests(own)
        policy = supply.policy(settings, EVERY_KIND, (_NO_ACCOUNT,))
        policy, mass_lift = supply.with_withheld_denials(policy, own, source, activation)
        candidates = index.as_candidates(source.name, self._people, own)
        if self._people == named:
            self.verdicts = index.judged(judge(workspace, candidates, policy))
        else:
            self.verdicts = index.judged(judge(workspace, candidates, replace(policy, holdout=0)))
            by_name = index.as_candidates(source.name, named, own)
            named_verdicts = index.judged(judge(workspace, by_name, policy))
            # What a deletion learns is erased everywhere for good, so it must not rest on a guess.
            self.verdicts = replace(self.verdicts, deleted=named_verdicts.deleted)
            if settings.holdout:
                self.verdicts = _with_holdout_of(self.verdicts, named_verdicts, self._people)
        members = members_by_account(workspace, candidates, self.verdicts, policy)[_NO_ACCOUNT]
        columns = read_columns("source", source.name, layout.meanings, people.filled, people.rows)
        of_parts = tuple(_of_part(columns, rows) for rows in source.parts.values())
        self.members = replace(members, columns=columns, columns_of_parts=of_parts, mass_lift=mass_lift)

    def warnings(self) -> list[Problem]:
        return [*dropped_problems(self._dropped, self._rows.name), *self._by_value.notes()]

    def _search(self, columns: list[str]) -> list[Found]:
        """What the values show that the columns' names do not."""
        layout, contacts = self._layout, self._contacts
        named_kinds = {name: NAMED_KINDS[each] for name, each in contacts.items() if each in NAMED_KINDS}
        if self.output.hash:
            # Hashing by name empties any cell that is not one email or one phone.
            columns = [name for name in columns if name not in named_kinds]
        id_columns = [origin.columns[0] for origin in layout.origins if origin.kind == Kind.CRM_ID]
        found = search(self._rows, columns, [*id_columns, *filter(None, [layout.id])])
        return [
            each
            for each in found
            if set(each.kinds) != {named_kinds.get(each.name)} or each.in_text or each.with_several
        ]

    def _prepare_hashing(self, found: list[Found]) -> None:
        output, reading = self.output, self._reading
        self._by_name = HashedRows(self._rows, output.hashing(reading))
        shown = [each for each in found if output.named((each.name,)) and each.name not in self._contacts]
        self._by_value = HashedInPlace(
            self._by_name if output.hash else self._rows,
            shown if output.hash else [],
            self._layout.countries,
            reading.default_country,
        )

    def write(self, file_format: str) -> tuple[Path, Path]:
        """The file, and its index."""
        workspace, slots = self._workspace, self.slots
        skipped = f"SELECT row FROM {self.verdicts.relation} WHERE reason IS NOT NULL"
        skipped = parquet(workspace.write("skipped", skipped)[0])
        screened = index.screen(
            workspace,
            f"(FROM {self._people} ANTI JOIN {skipped} USING (row))",
            self._mentions,
            slots,
            self.verdicts.blocklist,
        )
        stays = ~self._marked(skipped)
        emptied: dict[str, arrays.Mask] = {}
        for (at,) in workspace.rows(f"SELECT DISTINCT slot FROM {screened.emptied}"):
            marked = self._marked(f"{screened.emptied} WHERE slot = {at}")
            emptied |= {name: marked | emptied.get(name, marked) for name in slots[at].columns}

        rows = self._by_value
        schema = pa.schema((name, rows.schema.field(each).type) for name, each in self.output.columns.items())
        file = write_file(
            workspace, file_format, schema, self._batches(rows, stays, emptied), self.output.strings
        )
        self._dropped |= self._by_name.dropped | self._by_value.dropped
        stored = f"FROM {screened.index}"
        if any(origin.kind == Kind.CRM_ID for origin in self._layout.origins):
            stored = index.concealed_index(screened.index, self._salt)
        return file, workspace.write("index", stored)[0]

    def _batches(
        self, rows: Rows, stays: arrays.Mask, emptied: dict[str, arrays.Mask]
    ) -> Iterator[pa.RecordBatch]:
        done = 0
        for batch in rows.batches(list(dict.fromkeys(self.output.columns.values()))):
            here = slice(done, done + batch.num_rows)
            done = here.stop
            columns = {name: batch[source] for name, source in self.output.columns.items()}
            for name, marked in emptied.items():
                if marked[here].any():
                    columns[name] = _without(columns[name], marked[here])
            batch = pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
            yield batch if stays[here].all() else batch.filter(from_numpy(stays[here]))
            self._progress(f"Exporting {rows.name}", done, self._count)

    def _marked(self, relation: str) -> arrays.Mask:
        """For each of the source's rows, whether the relation has its number."""
        marked = np.zeros(self._count, bool)
        for batch in self._workspace.db.sql(f"SELECT row::BIGINT - 1 FROM {relation}").to_arrow_reader():
            marked[arrays.to_numpy(batch.column(0), np.int64)] = True
        return marked


def _placeholders(session: Session, people: People) -> str | None:
    if not people.layout.origins:
        return None
    workspace, rows = session.workspace, people.relation
    path, count = workspace.write("placeholders", placeholders_query(rows, on_many_rows(workspace, rows)))
    return with_identity_placeholders(session.supply.identities, parquet(path) if count else None)


def _of_part(columns: tuple[ReadColumn, ...], rows: Rows) -> tuple[ReadColumn, ...]:
    """Those of a source's columns that one of its files has."""
    present = {squashed(name) for name in rows.schema.names}
    return tuple(column for column in columns if squashed(column.name) in present)


def _columns_to_search(names: list[str], layout: Layout, output: OutputMap) -> list[str]:
    """The file's columns, and any other that may be needed to tell whose row it is."""
    if not (layout.id or layout.origins):
        return names
    return [name for name in names if output.named((name,)) or name == layout.id or owner_of(name) == "own"]


def _with_holdout_of(by_value: Verdicts, by_name: Verdicts, people: str) -> Verdicts:
    """Only named columns choose the control group, because it must be the same people as on a list."""
    is_eligible = "coalesce({}, 'holdout') IN ('holdout', 'shares_holdout')"
    reason = f"""CASE WHEN {is_eligible.format("reason")} AND {is_eligible.format("named_reason")}
        THEN named_reason ELSE reason END"""
    relation = f"""(SELECT * EXCLUDE (named_reason) REPLACE ({reason} AS reason) FROM {by_value.relation}
        JOIN (SELECT row, reason AS named_reason FROM {by_name.relation}) USING (row))"""
    control = f"""(SELECT unnest(ids || aliases) id FROM {people}
        SEMI JOIN (FROM {by_name.relation} WHERE reason = 'holdout') USING (row))"""
    return replace(
        by_value, relation=relation, blocklist=by_value.blocklist.including(entries(control, HOLDOUT))
    )


def _without(column: pa.Array, marked: arrays.Mask) -> pa.Array:
    """A column of any type, with null where it is marked."""
    places = np.where(marked, len(column), np.arange(len(column)))
    return pa.concat_arrays([column, pa.nulls(1, column.type)]).take(from_numpy(places))
