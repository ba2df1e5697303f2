"""Everywhere beside the identity table that a request's subjects may be found."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from segment_pipeline.config.activations import configured_activation
from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.delivery.ledger import Ledger
from segment_pipeline.delivery.manifest import manifests
from segment_pipeline.flows.exports.register import Register
from segment_pipeline.flows.sources import open_rows
from segment_pipeline.members.known_people import Place
from segment_pipeline.members.reading import Reading, find_layout
from segment_pipeline.members.seen_placeholders import forget_placeholders, seen_placeholders
from segment_pipeline.members.source import OpenSource
from segment_pipeline.members.source_reader import SourceReader
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.identifier_sql import digest, is_source_id
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline.model.settings import Output
from segment_pipeline.model.tables import is_segment_table
from segment_pipeline.profiles.catalog import Catalog
from segment_pipeline.project import Project
from segment_pipeline.storage.data_files import whole_file
from segment_pipeline.storage.workspace import Workspace, parquet, union

_MOST_DROPPED_FILES = 20
"""Of a folder that gains files for ever, only the newest are read. The ledger knows the earlier people."""


class ProjectPeople:
    """The `KnownPeople` of a project. It takes no lease, since its caller may hold a list's."""

    def __init__(self, project: Project, workspace: Workspace, reader: SourceReader) -> None:
        self._project, self._workspace, self._reader = project, workspace, reader

    def records(self) -> Iterator[Place]:
        for people in (*self._ledgers(), *self._exports(), *self._published_tables()):
            yield Place("record", people)

    def sources(self) -> Iterator[Place]:
        for source, reading in self.contact_sources():
            with suppress(ProblemError, TransientError):
                parts = enumerate(self._reader.people(source, reading))
                people = [
                    f"SELECT row + {at << 40} n, ids, aliases FROM {each.relation}" for at, each in parts
                ]
                yield Place("source", union(people), self._reader.placeholders(source, reading))
        yield from self._export_sources()

    def contact_sources(self) -> Iterator[tuple[OpenSource, Reading]]:
        """Each source that has member columns of its own, and how to read it."""
        seen = []
        for activation, reading in self._activations():
            if (activation.source, reading) in seen:
                continue
            seen.append((activation.source, reading))
            with suppress(ProblemError, TransientError):
                source = self._open(activation)
                layouts = (
                    find_layout(rows.name, rows.schema.names, reading) for rows in source.parts.values()
                )
                if any(layout.origins for layout in layouts):
                    yield source, reading

    def placeholders(self) -> str:
        return seen_placeholders(self._project.store)

    def forget_placeholders(self, placeholders: str) -> None:
        forget_placeholders(self._workspace, self._project.store, placeholders)

    def largest_list(self) -> int:
        return max((manifest.size for manifest in manifests(self._project.store)), default=0)

    def _activations(self) -> Iterator[tuple[Activation, Reading]]:
        """Those whose source may hold more than IDs, and how to read it."""
        config = self._project.config
        for name in config.activations:
            activation = configured_activation(config, name)
            declared = activation.source
            is_of_ids = declared.segment or declared.audience or is_segment_table(declared.table or "")
            if is_of_ids or activation.settings.upload_mode == "taxonomy":
                continue
            reading = Reading(
                MemberRules(), config.identity.id_type, activation.default_country, activation.columns, True
            )
            yield activation, reading

    def _open(self, activation: Activation) -> OpenSource:
        source = open_rows(self._project, activation)
        if not source.once:
            return source
        return replace(source, parts=dict(list(source.parts.items())[-_MOST_DROPPED_FILES:]))

    def _export_sources(self) -> Iterator[Place]:
        """To an export, a column such as `login` or `Handy` is as good as a member column."""
        from segment_pipeline.flows.exports.source_rows import place_of_own_columns

        project = self._project
        for activation, reading in self._activations():
            if not isinstance(project.config.destinations[activation.destination], FilesDestination):
                continue
            with suppress(ProblemError, TransientError):
                source, output = self._open(activation), activation.output or Output()
                if place := place_of_own_columns(
                    self._workspace, source, reading, output, project.clock.now()
                ):
                    yield place

    def _ledgers(self) -> Iterator[str]:
        for manifest in manifests(self._project.store):
            with suppress(ProblemError):
                rows = Ledger(self._workspace, self._project.store, manifest).rows()
                # Any other removal may be a request's own row, which can span a household.
                is_person = f"op IN ('add', 'remove') OR (op = 'erase' AND {is_source_id('ids[-1]')})"
                yield f"(SELECT key n, ids, []::BLOB[] aliases FROM {rows} WHERE {is_person})"

    def _exports(self) -> Iterator[str]:
        store, folder = self._project.store, self._workspace.folder
        with suppress(ProblemError):
            contents = Register(store).contents
            for exported in contents.files:
                if path := whole_file(store, exported.index, folder):
                    yield f"(SELECT row n, ids, aliases FROM {parquet(path)} WHERE slot IS NULL)"
            for holdout in contents.holdouts.values():
                if path := whole_file(store, holdout.index, folder):
                    yield f"(SELECT ids n, ids, []::BLOB[] aliases FROM {parquet(path)})"

    def _published_tables(self) -> Iterator[str]:
        catalog, source_id = Catalog(self._project.store), digest(Kind.SOURCE_ID, "id")
        with suppress(ProblemError):
            for table in catalog.tables().values():
                with suppress(ProblemError):
                    rows = parquet(catalog.fetch(self._workspace, table))
                    yield f"(SELECT id n, [{source_id}] ids, []::BLOB[] aliases FROM {rows})"
