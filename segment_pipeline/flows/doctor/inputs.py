"""Whether the tables and files that the config names are there, with the columns that are needed.

Each is read as a run would read it, but as one blank row, so that only its columns matter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa

from segment_pipeline.config.activations import configured_activation
from segment_pipeline.config.schema import RequestTable
from segment_pipeline.flows.doctor.settings import labelled
from segment_pipeline.flows.member_rules import member_rules
from segment_pipeline.flows.selection import Selection
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.sources import open_source, published_version
from segment_pipeline.flows.tables import TableJob
from segment_pipeline.members.blocklist import OPT_OUT
from segment_pipeline.members.candidates import from_ids, from_people
from segment_pipeline.members.identity import Identities
from segment_pipeline.members.reading import Reading, read_people
from segment_pipeline.members.requests import read_requests
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.tables import is_segment_table
from segment_pipeline.model.warehouse import Rows

_NO_IDS = "(SELECT '' id, 1 copies WHERE false)"


@dataclass(frozen=True)
class _Blank:
    name: str
    schema: pa.Schema
    version: str | None = None

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        nulls = [pa.nulls(1, self.schema.field(name).type) for name in columns]
        yield pa.RecordBatch.from_arrays(nulls, list(columns))


class _BlankIdentities(Identities):
    @cached_property
    def _rows(self) -> Rows:
        return _Blank(self.name or "", self._warehouse.table(self.name or "").schema)


class Inputs:
    def __init__(self, session: Session) -> None:
        """Takes a dry run's session."""
        project = session.project
        self._session, self._project, self._workspace = session, project, session.workspace
        self._identities = _BlankIdentities(
            session.workspace, project.store, project.warehouse, project.config, session.progress
        )

    def of_identity(self) -> list[Problem]:
        self._identities.people(MemberRules())
        return []

    def of_suppression(self, table: RequestTable) -> list[Problem]:
        """Its values are read too, since only they show a column of addresses that is not mapped."""
        rows, identity = self._project.warehouse.table(table.table), self._project.config.identity
        for each in (_Blank(rows.name, rows.schema), rows):
            read_requests(self._workspace, each, table, OPT_OUT, identity, salt="00", now=0)
        return []

    def of_segment(self, name: str) -> list[Problem]:
        job = TableJob(self._session, name, Selection())
        job.prepare()
        if job.query:
            _ = self._project.warehouse.query(job.query).schema
        return job.problems

    def of_labelled_tables(self) -> Iterator[Problem]:
        """Whether their IDs can become what a destination takes. Tables that are alike are tried once."""
        alike = {
            (each.destination, each.settings.identifier_type, each.settings.urn_type): each
            for each in reversed(labelled(self._project.config, self._project.warehouse.tables())[0])
        }
        for activation in alike.values():
            try:
                self._try(activation, OpenSource(activation.name, None, ids=_NO_IDS))
            except ProblemError as error:
                yield from error.problems

    def of_activation(self, name: str) -> Iterator[Problem]:
        config = self._project.config
        activation = configured_activation(config, name)
        table, published = activation.source.table, activation.source.segment or activation.source.audience
        if not (published or (table and is_segment_table(table))):
            self._try(activation, open_source(self._session, activation))
            return
        if table and table not in config.segments:
            self._project.warehouse.table(table)
        if published and published_version(self._project, activation) is None:
            yield Problem(
                code="not_published",
                severity="warning",
                reason=f"{published} cannot be evaluated yet.",
                fix=f"Publish the tables that it needs. `segment-pipeline check {name}` says which.",
            )
        self._try(activation, OpenSource(table or published or "", None, ids=_NO_IDS))

    def _try(self, activation: Activation, source: OpenSource) -> None:
        config, workspace = self._project.config, self._workspace
        # Files pile up, and the newest shows what arrives.
        source = replace(source, parts=dict(list(source.parts.items())[-1:]))
        columns = source.columns
        is_export = config.destinations[activation.destination].type == "files"
        if is_export or activation.settings.upload_mode == "taxonomy":
            # Neither is made of members, and `check` applies their rules.
            return
        rules = member_rules(self._project, activation, columns)
        if source.ids:
            from_ids(workspace, source.name, source.ids, self._identities, rules)
        reading = Reading(rules, config.identity.id_type, activation.default_country, activation.columns)
        for rows in source.parts.values():
            people = read_people(workspace, _Blank(rows.name, rows.schema), reading)
            from_people(workspace, rows.name, people, self._identities, rules)
