"""Shows on the assets what happened outside their own runs."""

from collections.abc import Iterable
from datetime import timedelta
from zoneinfo import ZoneInfo

import dagster as dg

from segment_pipeline.defs.access import Access
from segment_pipeline.defs.graph import Graph
from segment_pipeline.defs.reports import AssetEvent, Report, answer_reports, reports
from segment_pipeline.defs.sensors.define import sensor
from segment_pipeline.flows.events import Event, believable_cursor, events
from segment_pipeline.project import Project

EVENTS_PER_TICK = 200
WRITING_TIME = timedelta(seconds=5)
"""The cursor stays this far behind, or it could pass an event that another process is still writing."""


def history_sensor(access: Access, graph: Graph) -> dg.SensorDefinition:
    @sensor(access, 15)
    def segment_history(context: dg.SensorEvaluationContext, project: Project) -> dg.SensorResult:
        """Adds command-line runs, and the platforms' later verdicts, to each asset's history and checks."""
        found: list[AssetEvent] = []
        until = project.clock.now() - WRITING_TIME
        cursor = believable_cursor(context.cursor or "", project.clock.now())
        new = [each for each in events(project.store, cursor) if each.at <= until][:EVENTS_PER_TICK]
        for event in new:
            day = graph.partition_of(event.at.astimezone(ZoneInfo(project.config.timezone)).date())
            for report in _reports(graph, project, event):
                report.metadata["at"] = dg.MetadataValue.timestamp(event.at)
                found += report.events(day)
        skip = None if found else "Nothing new."
        return dg.SensorResult(
            skip_reason=skip, asset_events=found, cursor=new[-1].id if new else cursor or None
        )

    return segment_history


def _reports(graph: Graph, project: Project, event: Event) -> Iterable[Report]:
    if event.kind == "answer":
        return answer_reports(graph, project.store, event.results)
    return () if event.dagster else reports(graph, event.results)
