"""Requests for runs, and what keeps a sensor from making the same one twice."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence

import dagster as dg
from pydantic import BaseModel, Field

from segment_pipeline.defs.graph import Graph

NAME_TAG = "segment_pipeline/name"
URGENT = {"dagster/priority": "1"}
"""Tags that put a run ahead of the queue that a schedule makes."""
RETRY_SECONDS = (300, 86400)
"""The first wait, which doubles each time, and the longest."""
STARTING_SECONDS = 120
"""After this, a run has taken its table up, has others to do first, or has died. Another does no harm."""

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]
RUNNING = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]


def asset_requests(
    graph: Graph, keys: Sequence[dg.AssetKey], day: str, tags: Mapping[str, str], job_name: str | None = None
) -> Iterator[dg.RunRequest]:
    """A run for each table or activation, so that none waits for another that it does not need."""
    for own in graph.connected(keys):
        name = graph.step_of[own[0]].name
        yield dg.RunRequest(
            job_name=job_name, asset_selection=own, partition_key=day, tags={**tags, NAME_TAG: name}
        )


class Unfinished:
    """The runs that are queued or under way."""

    def __init__(self, instance: dg.DagsterInstance, graph: Graph) -> None:
        self._graph = graph
        self._records = instance.get_run_records(dg.RunsFilter(statuses=[*_WAITING, *RUNNING]))
        self.names = self._names(self._records)
        since = time.time() - STARTING_SECONDS
        fresh = [
            record
            for record in self._records
            if record.dagster_run.status in _WAITING or record.update_timestamp.timestamp() > since
        ]
        self.starting = self._names(fresh)
        """The tables, activations and audiences that a run is about to take up, or just has."""
        self.starting_jobs = {record.dagster_run.job_name for record in fresh}

    def _names(self, records: Collection[dg.RunRecord]) -> set[str]:
        runs = [record.dagster_run for record in records]
        selected = (key for run in runs for key in run.asset_selection or ())
        tagged = {run.tags[NAME_TAG] for run in runs if NAME_TAG in run.tags}
        return tagged | {step.name for step in self._graph.steps_of(selected)}


class _Attempt(BaseModel):
    reason: str
    at: float
    count: int


class Attempts(BaseModel):
    """A sensor's cursor. Work that stays due for the same reason is tried again, ever less often."""

    made: dict[str, _Attempt] = Field(default_factory=dict)

    @classmethod
    def of(cls, context: dg.SensorEvaluationContext) -> "Attempts":
        return cls.model_validate_json(context.cursor or "{}")

    def take(
        self,
        due: Mapping[str, str],
        now: float,
        busy: Collection[str] = (),
        retry_seconds: tuple[int, int] = RETRY_SECONDS,
    ) -> list[str]:
        """Those to try now, of the names that are due, each with what makes it so."""
        self.made = {name: last for name, last in self.made.items() if due.get(name) == last.reason}
        taken = []
        for name, reason in due.items():
            last = self.made.get(name)
            wait = min(retry_seconds[0] << min(last.count - 1, 20), retry_seconds[1]) if last else 0
            if name not in busy and (last is None or not last.at <= now < last.at + wait):
                self.made[name] = _Attempt(reason=reason, at=now, count=last.count + 1 if last else 1)
                taken.append(name)
        return taken
