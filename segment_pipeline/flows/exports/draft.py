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
from segment_pipeline.flows.exports.mapping import map_output
from segment_pipeline.flows.exports.ownership import guess_contacts, with_contacts
from segment_pipeline.flows.exports.source_rows import SourceRows
from segment_pipeline.flows.exports.spool import schema_of
from segment_pipeline.members.blocklist import HOLDOUT, entries
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.columns import ReadColumn, read_columns
from segment_pipeline.members.members import Members, members_by_account
from segment_pipeline.members.reading import (
    HashedRows,
    arrays,
    drop_counts,
    dropped_problems,
)
from segment_pipeline.members.source_reader import with_identity_placeholders
from segment_pipeline.members.verdicts import Policy, Verdicts, judge
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.identifier_sql import without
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
        self._workspace, self._progress, self._supply = session.workspace, session.progress, session.supply
        self._salt = load_state(session.project.store).salt
        now = session.project.clock.now()
        self.output = map_output(activation.output or Output(), source, schema_of(source), now)
        self._rows = rows = self._read(activation, source)
        self.slots = tuple(each.slot for each in rows.slots)
        self._prepare_hashing()
        self._dropped = Counter(drop_counts(self._workspace, rows.people.relation))
        self._guesses = guess_contacts(session, rows.by_own_columns, rows.mentions, rows.slots)

        self._certain = self._certain_candidates()
        self._supply.resolve_requests(self._certain)
        policy = self._supply.policy(activation.settings, EVERY_KIND, (_NO_ACCOUNT,))
        policy, mass_lift = self._supply.with_withheld_denials(policy, self._certain, source, activation)
        self._people = self._with_guesses()
        self.verdicts = self._verdicts(policy)
        self.members = replace(self._members(policy, source), mass_lift=mass_lift)

    def warnings(self) -> list[Problem]:
        return [*dropped_problems(self._dropped, self._rows.spool.name), *self._by_value.notes()]

    def _read(self, activation: Activation, source: OpenSource) -> SourceRows:
        # With every alias, because a deletion that comes later may name a row by any of them.
        reading = replace(self._supply.reading(activation, EVERY_KIND), aliases=True)
        rows = SourceRows(self._workspace, source, reading, self.output, self._progress)
        if not (rows.layout.id or rows.layout.origins or any(each.owner != "other" for each in rows.slots)):
            raise ProblemError.of(
                "no_identifier_columns",
                f"{source.name} has no `ID` column and no member column, so opt-outs could not apply to it.",
                "Name the column that says who each row is, for instance with `columns: {id: customer_id}`.",
            )
        return rows

    def _prepare_hashing(self) -> None:
        output, rows = self.output, self._rows
        self._by_name = HashedRows(rows.spool, output.hashing(rows.reading))
        shown = [each for each in rows.found if output.named((each.name,)) and each.name not in rows.contacts]
        self._by_value = HashedInPlace(
            self._by_name if output.hash else rows.spool,
            shown if output.hash else [],
            rows.layout.countries,
            rows.reading.default_country,
        )

    def _certain_candidates(self) -> Candidates:
        """The people without any guess. Only these may settle whom a request names."""
        rows, placeholders = self._rows, None
        if rows.layout.origins or rows.has_own_columns:
            placeholders = with_identity_placeholders(self._supply.identities, rows.placeholders)
        return Candidates(
            rows.spool.name,
            rows.by_own_columns,
            has_own_consent=rows.layout.has_consent,
            placeholders=placeholders,
        )

    def _with_guesses(self) -> str:
        if not self._guesses:
            return self._certain.relation
        query = f"FROM {with_contacts(self._certain.relation, self._guesses)}"
        return parquet(self._workspace.write("people", query)[0])

    def _verdicts(self, policy: Policy) -> Verdicts:
        """All that is known of a row may keep it out of the file. Two decisions must rest on less."""
        rows = self._rows
        if not (rows.has_own_columns or self._guesses):
            return self._judge(self._people, policy)
        no_holdout = replace(policy, holdout=0)
        verdicts = self._judge(self._people, no_holdout)
        if self._guesses:
            # What a deletion learns is erased everywhere for good, so it must not rest on a guess.
            verdicts = replace(verdicts, deleted=self._judge(rows.by_own_columns, no_holdout).deleted)
        if policy.holdout:
            # With no member column the source cannot feed a list, so there is no list's choice to agree with.
            named = rows.by_member_columns if rows.layout.id or rows.layout.origins else self._people
            verdicts = _with_holdout_of(verdicts, self._judge(named, policy), self._people)
        return verdicts

    def _judge(self, people: str, policy: Policy) -> Verdicts:
        return index.judged(judge(self._workspace, self._candidates(people), policy))

    def _candidates(self, people: str) -> Candidates:
        return index.as_candidates(self._certain.name, people, self._certain)

    def _members(self, policy: Policy, source: OpenSource) -> Members:
        rows, candidates = self._rows, self._candidates(self._people)
        members = members_by_account(self._workspace, candidates, self.verdicts, policy)[_NO_ACCOUNT]
        if self._guesses:
            members = replace(members, compared=_compared_without(self._guesses, self.verdicts))
        columns = read_columns(
            "source", source.name, rows.layout.meanings, rows.people.filled, rows.people.rows
        )
        of_parts = tuple(_of_part(columns, part) for part in source.parts.values())
        members = replace(members, columns=columns, columns_of_parts=of_parts)
        return self._supply.with_identity_consent(members)

    def write(self, file_format: str) -> tuple[Path, Path]:
        """The file, and its index."""
        workspace, slots = self._workspace, self.slots
        skipped = f"SELECT row FROM {self.verdicts.relation} WHERE reason IS NOT NULL"
        skipped = parquet(workspace.write("skipped", skipped)[0])
        screened = index.screen(
            workspace,
            f"(FROM {self._certain.relation} ANTI JOIN {skipped} USING (row))",
            index.with_guesses(self._rows.mentions, self._guesses),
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
        if any(origin.kind == Kind.CRM_ID for origin in self._rows.layout.origins):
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
            self._progress(f"Exporting {rows.name}", done, self._rows.people.rows)

    def _marked(self, relation: str) -> arrays.Mask:
        """For each of the source's rows, whether the relation has its number."""
        marked = np.zeros(self._rows.people.rows, bool)
        for batch in self._workspace.db.sql(f"SELECT row::BIGINT - 1 FROM {relation}").to_arrow_reader():
            marked[arrays.to_numpy(batch.column(0), np.int64)] = True
        return marked


def _of_part(columns: tuple[ReadColumn, ...], rows: Rows) -> tuple[ReadColumn, ...]:
    """Those of a source's columns that one of its files has."""
    present = {squashed(name) for name in rows.schema.names}
    return tuple(column for column in columns if squashed(column.name) in present)


def _compared_without(guesses: str, verdicts: Verdicts) -> str:
    """As `Members.compared`. Requests are resolved against a holdout's index, so it may hold no guess."""
    return f"""(FROM (
        SELECT id, {without("ids", "guessed")} AS ids, aliases, reason FROM {verdicts.relation}
        LEFT JOIN (SELECT row, ids AS guessed FROM {guesses}) USING (row)
    ) WHERE len(ids) > 0 AND coalesce(reason, 'holdout') = 'holdout')"""


def _with_holdout_of(by_value: Verdicts, by_name: Verdicts, people: str) -> Verdicts:
    """Only member columns choose the control group, because it must be the same people as on a list."""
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
