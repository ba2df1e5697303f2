"""Results as what Dagster records about assets."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import dagster as dg

from segment_pipeline.defs.checks import PLATFORM, evaluate
from segment_pipeline.defs.graph import Graph
from segment_pipeline.defs.metadata import Metadata, answer_metadata, result_metadata
from segment_pipeline.flows.records import readable_record
from segment_pipeline.model.result import Result
from segment_pipeline.storage.store import Store

AssetEvent = dg.AssetMaterialization | dg.AssetObservation | dg.AssetCheckEvaluation


@dataclass(frozen=True)
class Report:
    """What a run has to say about one asset."""

    key: dg.AssetKey
    succeeded: bool
    metadata: Metadata
    checks: Sequence[dg.AssetCheckResult] = ()

    def events(self, partition: str) -> Iterator[AssetEvent]:
        """For work that was done outside the asset's own step."""
        event = dg.AssetMaterialization if self.succeeded else dg.AssetObservation
        yield event(self.key, metadata=self.metadata, partition=partition)
        yield from map(evaluation, self.checks)


def evaluation(check: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    assert check.asset_key and check.check_name
    return dg.AssetCheckEvaluation(
        asset_key=check.asset_key,
        check_name=check.check_name,
        passed=check.passed,
        severity=check.severity,
        description=check.description,
        metadata=check.metadata,
    )


def reports(graph: Graph, results: Iterable[Result]) -> Iterator[Report]:
    for key, own in _by_asset(graph, results).items():
        succeeded = all(result.status == "success" for result in own)
        yield Report(key, succeeded, result_metadata(own), list(evaluate(_checks(graph, key), own)))


def answer_reports(graph: Graph, store: Store, results: Iterable[Result]) -> Iterator[Report]:
    """A platform's later verdicts, which materialize nothing."""
    for key, own in _by_asset(graph, results).items():
        # Good news of one account, or of an older run, must not hide that the latest run failed.
        record = readable_record(store, own[0].name)
        latest = _by_asset(graph, record.results if record else []).get(key, [])
        verdicts = [*(each for each in own if each.status == "fail" or not latest), *latest]
        specs = [spec for spec in _checks(graph, key) if spec.name == PLATFORM]
        yield Report(key, False, answer_metadata(own), list(evaluate(specs, verdicts)))


def _by_asset(graph: Graph, results: Iterable[Result]) -> dict[dg.AssetKey, list[Result]]:
    found: dict[dg.AssetKey, list[Result]] = {}
    allowed = graph.outline.config.destinations
    for result in results:
        key = graph.keys.of_result(result)
        if key and result.step != "forget" and result.destination in (None, *allowed):
            found.setdefault(key, []).append(result)
    return found


def _checks(graph: Graph, key: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [spec for step in graph.steps_of([key]) for spec in step.checks if spec.asset_key == key]
