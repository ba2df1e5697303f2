"""Keeps the graph in line with the warehouse, and runs the tables that are labelled `ready`."""

from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from segment_pipeline.defs.access import Access
from segment_pipeline.defs.assets import FLOWS_TAG, LABELLED, READY
from segment_pipeline.defs.graph import Graph
from segment_pipeline.defs.jobs import TableConfig, table_job
from segment_pipeline.defs.outline import Listing, Outline, listing_document, relisted, within
from segment_pipeline.defs.requests import NAME_TAG, URGENT, Attempts, Unfinished, asset_requests
from segment_pipeline.defs.sensors.define import sensor
from segment_pipeline.defs.sensors.reloading import reload_location
from segment_pipeline.flows.labels import is_abandoned
from segment_pipeline.flows.records import readable_record
from segment_pipeline.model import labels as label
from segment_pipeline.model.labels import Labels
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import fingerprint

LISTING_SECONDS = 45
"""Under the minute that Dagster gives a tick."""

_RELOAD = "reload"
"""Stands beside the tables in the cursor. No table has this name, which lacks a dot."""


def label_sensor(access: Access, graph: Graph, job: Any) -> dg.SensorDefinition:
    stand_in = table_job(access, graph)

    @sensor(access, 10, [job, stand_in])
    def segment_labels(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
        """Adds assets for new tables, runs those labelled `ready`, and builds new SQL segments."""
        tables = within(LISTING_SECONDS, access, "the warehouse", lambda opened: opened.warehouse.tables())
        unfinished, attempts = Unfinished(context.instance, graph), Attempts.of(context)
        outline = Outline.of(project, _save_listing(project, graph, tables, unfinished))
        stale = {} if outline == graph.outline else {_RELOAD: fingerprint(outline)}
        due, now = _due(project, outline, tables), project.clock.now().timestamp()
        drawn = graph.outline.listing.tables
        undrawn = {name for name in due if drawn.get(name) != outline.listing.tables[name]}

        busy = set(unfinished.starting)
        if attempts.model_copy(deep=True).take(stale, now) and reload_location(context):
            context.log.info(
                "Reloaded the code location, since the tables, their labels or the config changed."
            )
            busy |= undrawn
        taken = [name for name in attempts.take(stale | due, now, busy) if name != _RELOAD]

        requests: list[dg.RunRequest] = []
        for flows in (READY, LABELLED):
            names = [name for name in taken if (name in tables) == (flows == READY)]
            keys = [
                key for name in names if name not in undrawn for key in _keys(graph, name, tables.get(name))
            ]
            requests += asset_requests(graph, keys, graph.today(), {FLOWS_TAG: flows, **URGENT}, job.name)
        for name in undrawn.intersection(taken):
            config = dg.RunConfig(ops={"run_table": TableConfig(table=name, only_ready=name in tables)})
            requests.append(
                dg.RunRequest(job_name=stand_in.name, run_config=config, tags={NAME_TAG: name, **URGENT})
            )
        skip = None if requests else "No table is waiting."
        return dg.SensorResult(requests, skip, cursor=attempts.model_dump_json())

    return segment_labels


def _save_listing(project: Project, graph: Graph, tables: Mapping[str, Labels], runs: Unfinished) -> Listing:
    document = listing_document(project)
    saved = document.load()
    listing = relisted(project.config, saved or graph.outline.listing, tables, runs.names.__contains__)
    return listing if listing == saved else document.update(lambda _: listing)


def _due(project: Project, outline: Outline, tables: Mapping[str, Labels]) -> dict[str, str]:
    """The tables to run, each with a reason that stays the same until a run has taken it up."""
    due = {
        name: fingerprint(segment, outline.sql.get(name))
        for name, segment in project.config.segments.items()
        if name not in tables
    }
    waiting = [name for name, labels in tables.items() if _is_waiting(project, name, labels)]
    for name in waiting:
        record = readable_record(project.store, name)
        # That run lives, or is for the dead-run sensor to fail: running it again could crash for ever.
        if record and record.dagster and not record.finished_at:
            continue
        # A run that could not write the label claimed no flow, and so does not make it look new.
        due[name] = fingerprint(sorted(tables[name].items()), record.run if record and record.flows else None)
    return due


def _is_waiting(project: Project, name: str, labels: Labels) -> bool:
    if label.flows_in(labels, label.PROCESSING):
        return is_abandoned(project, name)
    return bool(label.flows_in(labels, label.READY))


def _keys(graph: Graph, name: str, labels: Labels | None) -> Iterator[dg.AssetKey]:
    """The assets of a table's waiting flows, or all of them for a table that is yet to be built."""
    flows = label.FLOWS if labels is None else label.flows_in(labels, label.READY, label.PROCESSING)
    needs = {graph.keys.table(name): None, graph.keys.profile(name): label.PUBLISH}
    for key in graph.steps["table", name].keys:
        if needs.get(key, label.DELIVER) in (None, *flows):
            yield key
