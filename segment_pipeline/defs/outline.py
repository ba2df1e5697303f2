"""Everything that the graph is drawn from: the config, its SQL files, and what the labels ask for."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from threading import Thread
from typing import TypeVar

from pydantic import BaseModel, Field

from segment_pipeline.config.activations import table_frequency
from segment_pipeline.config.schema import Config
from segment_pipeline.defs.access import Access
from segment_pipeline.model import labels as label
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import ProblemError, TransientError, problems_of
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import Document, ScratchDocument, Versioned

LOAD_SECONDS = 20
"""How long loading waits for the state, and then for the warehouse."""

T = TypeVar("T")


class TableUse(BaseModel, frozen=True):
    """What a table is labelled for. It stays the same as a label goes from `ready` to `success`."""

    publish: bool = False
    destinations: tuple[str, ...] = ()
    frequency: str | None = None

    @classmethod
    def of(cls, config: Config, name: str, labels: Labels) -> "TableUse":
        """Wrong labels are left out, for the table's run to report."""
        is_built = name in config.segments
        labels = {**labels, **config.segments[name].labels} if is_built else labels
        frequency = None
        if is_built or label.flows_in(labels):
            with suppress(ProblemError):
                frequency = table_frequency(config, name, labels)
        destinations = label.destinations_in(labels) if label.DELIVER in labels else []
        return cls(
            publish=label.PUBLISH in labels,
            destinations=tuple(sorted(key for key in destinations if key in config.destinations)),
            frequency=frequency.text if frequency else None,
        )


class Listing(Versioned):
    """The warehouse as last seen. It is kept in the state, so that every machine has it."""

    first_day: date
    """Of the partitions."""
    tables: dict[str, TableUse] = Field(default_factory=dict)


@dataclass(frozen=True)
class Outline:
    config: Config
    listing: Listing
    sql: Mapping[str, str]
    """Of each table under `segments:` whose file can be read."""

    @classmethod
    def of(cls, project: Project, listing: Listing) -> "Outline":
        sql = {}
        for name in project.config.segments:
            with suppress(OSError, UnicodeError):
                sql[name] = project.segment_sql(name)
        return cls(project.config, listing, sql)


def listing_document(project: Project) -> Document[Listing]:
    return ScratchDocument(project.store, "dagster/listing.json", Listing)


def first_listing(project: Project) -> Listing:
    last_month = project.clock.now().date().replace(day=1) - timedelta(days=1)
    return Listing(first_day=last_month.replace(day=1))


def relisted(
    config: Config, old: Listing, labels: Mapping[str, Labels], keep: Callable[[str], bool]
) -> Listing:
    """As the labels are now, except that the tables to `keep` lose nothing."""
    names = {*labels, *config.segments}
    tables = {name: TableUse.of(config, name, labels.get(name, {})) for name in names}
    for name, was in old.tables.items():
        if was != (now := tables.get(name)) and keep(name):
            destinations = {*was.destinations, *(now or was).destinations} & config.destinations.keys()
            tables[name] = TableUse(
                publish=was.publish or (now or was).publish,
                destinations=tuple(sorted(destinations)),
                frequency=(now or was).frequency,
            )
    return Listing(first_day=old.first_day, tables=dict(sorted(tables.items())))


def load_outline(access: Access) -> Outline:
    """Only a broken config stops this, and it writes nothing.

    What the saved listing names stays in, since a queued run fails if one of its assets has gone.
    """
    with access.open() as project:
        saved = _or_none(access, "the state", lambda opened: listing_document(opened).load())
        labels = _or_none(access, "the warehouse", lambda opened: opened.warehouse.tables())
        listing = relisted(project.config, saved or first_listing(project), labels or {}, lambda _: True)
        return Outline.of(project, listing)


def within(seconds: float, access: Access, service: str, read: Callable[[Project], T]) -> T:
    """Stop waiting for a service, whose retries can outlast Dagster's patience with a load or a tick."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            with access.open() as project:
                outcome.set_result(read(project))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=attempt, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise TransientError(f"There was no answer from {service} in {seconds:g} seconds") from None


def _or_none(access: Access, service: str, read: Callable[[Project], T]) -> T | None:
    try:
        return within(LOAD_SECONDS, access, service, read)
    except Exception as error:
        logging.getLogger("dagster").warning("Loading without %s. %s", service, problems_of(error)[0].reason)
        return None
