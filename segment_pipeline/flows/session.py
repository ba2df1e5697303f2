"""What one command, or one Dagster step, works with."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING

from segment_pipeline.delivery.tracked import Tools
from segment_pipeline.flows import result_tables
from segment_pipeline.flows.reporting import try_writing
from segment_pipeline.model.progress import Progress, silent
from segment_pipeline.profiles.audiences import Audiences
from segment_pipeline.profiles.catalog import Catalog
from segment_pipeline.project import Project
from segment_pipeline.storage.workspace import Workspace, open_workspace

if TYPE_CHECKING:
    from segment_pipeline.members.supply import Supply
    from segment_pipeline.members.suppression import Suppressions


class Session:
    """Its runs share the identities, the suppressions and each source's members."""

    def __init__(self, project: Project, workspace: Workspace, progress: Progress) -> None:
        self.project, self.workspace, self.progress = project, workspace, progress
        self.tools = Tools(workspace, project.store, project.clock, progress, project.is_dry_run)
        self.catalog = Catalog(project.store)
        self.audiences = Audiences(self.catalog, project.config.audiences)
        self._purged: str | None = None
        self._is_upgraded = project.is_dry_run
        self._has_reference = False

    @cached_property
    def supply(self) -> Supply:
        from segment_pipeline.flows.known_people import ProjectPeople
        from segment_pipeline.members.supply import Supply

        project = self.project
        return Supply(
            self.workspace,
            project.store,
            project.warehouse,
            project.config,
            project.clock,
            self.progress,
            known=partial(ProjectPeople, project, self.workspace),
        )

    def suppressions(self) -> Suppressions:
        """Up to date, with deleted people erased from the published tables.

        A table that cannot be erased stops nothing else, and `purge_exports` reports it.
        """
        from segment_pipeline.flows.exports import purge_published

        self.upgrade()
        found = self.supply.refresh()
        if found.record.deletions and found.version != self._purged:
            purge_published(self)
            self._purged = found.version
        return found

    def upgrade(self) -> None:
        """Bring the exports of release 0.1.0 up to date. Call it before any request is resolved."""
        from segment_pipeline.flows.exports import upgrade_register

        if not self._is_upgraded:
            self._is_upgraded = True
            # A damaged register fails the exports and deletions that need it, and must fail nothing else.
            try_writing(lambda: upgrade_register(self))

    def write_reference(self) -> None:
        """Once for all the session's runs, whose own results say if the dataset cannot be written."""
        if not self._has_reference:
            self._has_reference = True
            try_writing(lambda: result_tables.write_reference(self.project))

    def close(self) -> None:
        if "supply" in self.__dict__ and not self.project.is_dry_run:
            # Only a cache: the next run reads the identity table again.
            with suppress(Exception):
                self.supply.keep()
        if self._purged is not None:
            from segment_pipeline.flows.exports import write_stored_proof

            # For what this session exported or published. Rows that cannot be written now stay owed.
            try_writing(lambda: write_stored_proof(self))


@contextmanager
def open_session(
    project: Project, progress: Progress = silent, *, dry_run: bool = False
) -> Iterator[Session]:
    with open_workspace(project.config.memory_mb) as workspace:
        session = Session(project.dry_run() if dry_run else project, workspace, progress)
        yield session
        session.close()
