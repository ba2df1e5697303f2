"""The tables that the pipeline keeps in the warehouse for people to query. None holds an identifier."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING

from segment_pipeline.config.destinations import AnyDestination, FilesDestination
from segment_pipeline.config.schema import Config
from segment_pipeline.delivery.manifest import Delivery
from segment_pipeline.delivery.proof import proof_rows
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.flows.proof_table import upsert_proof
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.result import Skipped
from segment_pipeline.model.tables import is_segment_table, results_beside, split_name
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import ScratchDocument, Versioned, fingerprint, slug

if TYPE_CHECKING:
    import pyarrow as pa

_FALLBACK_DATASET = "segment_pipeline_wh"
_COUNTS = ("members", "added", "resent", "unchanged", "refused", "removed")
_REFERENCE = dict.fromkeys(("destination", "name", "type", "accounts", "endpoint"), "string")
_DELIVERY = {
    **dict.fromkeys(("delivery_id", "run_id", "organization", "table_name", "step"), "string"),
    **dict.fromkeys(("destination", "destination_name", "account", "list_name", "list_id"), "string"),
    **dict.fromkeys(("started_at", "finished_at", "updated_at"), "time"),
    "status": "string",
    "confirmed": "bool",
    # ROWS is a reserved word in BigQuery.
    **dict.fromkeys(("source_rows", *_COUNTS, "skipped"), "int64"),
    **{f"skipped_{why}": "int64" for why in Skipped.model_fields},
    **dict.fromkeys(("match_rate", "problem_codes", "reason", "fix"), "string"),
}


class _Written(Versioned):
    fingerprint: str


def results_dataset(project: Project, name: str | None = None) -> str:
    """Where the results of a table or an activation go."""
    if stated := project.config.warehouse.results_dataset:
        return stated
    return results_beside(name) if name and is_segment_table(name) else _default_datasets(project)[0]


def write_reference(project: Project) -> None:
    """Keep `da_reference` true in each results dataset."""
    config = project.config
    stated = config.warehouse.results_dataset
    rows = [_reference_row(key, destination) for key, destination in config.destinations.items()]
    for dataset in [stated] if stated else _default_datasets(project):
        _replace_if_changed(project, f"{dataset}.da_reference", rows)


def write_deliveries(project: Project, deliveries: Sequence[Delivery]) -> None:
    """Add a row for each to `syndicate_destination_result`, or bring its row up to date."""
    datasets = {name: results_dataset(project, name) for name in {each.result.name for each in deliveries}}
    rows: dict[str, dict[str, Mapping[str, object]]] = defaultdict(dict)
    for delivery in deliveries:
        rows[datasets[delivery.result.name]][delivery.id] = _delivery_row(project, delivery)
    for dataset, by_id in rows.items():
        table = _arrow(list(by_id.values()), _DELIVERY)
        project.warehouse.upsert(f"{dataset}.syndicate_destination_result", table, ["delivery_id"])


def write_proof(project: Project, tracked: TrackedList) -> None:
    """Bring `suppression_result` up to date with one list. The caller then moves `proof_reported` on."""
    manifest = tracked.manifest
    if manifest.proof is None or manifest.proof_reported >= manifest.proof_revision:
        return
    about = {
        "table_name": manifest.names[0],
        "destination": manifest.destination,
        "platform": manifest.key.platform,
        "endpoint": manifest.key.endpoint,
        "account": manifest.key.account,
        "list_name": manifest.spec.name,
        "list_id": manifest.key.list_id,
    }
    changed = f"""SELECT request AS request_key, request_id, why AS kind, status, platform_request_id,
            seen_at, sent_at, confirmed_at
        FROM {proof_rows(tracked)} WHERE revision > {manifest.proof_reported}"""
    upsert_proof(project, tracked.workspace, results_dataset(project, manifest.names[0]), changed, about)


def _default_datasets(project: Project) -> list[str]:
    """One for each segment dataset. With none, a `_wh` dataset that the config reads, or one of our own."""
    config = project.config
    if config.warehouse.type == "bigquery":
        tables = [f"{dataset}." for dataset in config.warehouse.datasets]
    else:
        tables = sorted(project.warehouse.tables())
    datasets = [results_beside(name) for name in [*tables, *config.segments] if is_segment_table(name)]
    return list(dict.fromkeys(datasets)) or [_read_dataset(config) or _FALLBACK_DATASET]


def _read_dataset(config: Config) -> str | None:
    tables = [config.identity.table, *(each.table for each in config.suppression.tables)]
    tables += [activation.source.table for activation in config.activations.values()]
    datasets = (split_name(name)[0] for name in tables if name)
    return next((dataset for dataset in datasets if dataset.lower().endswith("_wh")), None)


def _replace_if_changed(project: Project, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    written = _Written(fingerprint=fingerprint(rows, project.config.warehouse))
    document = ScratchDocument(project.store, f"written/{slug(name)}.json", _Written)
    if document.load() != written or not table_exists(project, name):
        project.warehouse.replace(name, _arrow(rows, _REFERENCE).to_reader())
        document.update(lambda _: written)


def table_exists(project: Project, name: str) -> bool:
    try:
        project.warehouse.labels(name)
    except ProblemError as error:
        if not (error.has("table_not_found") or error.has("dataset_not_found")):
            raise
        return False
    return True


def _reference_row(key: str, destination: AnyDestination) -> dict[str, object]:
    row: dict[str, object] = {"destination": key, "name": destination.name, "type": destination.type}
    if not isinstance(destination, FilesDestination):
        row |= {"accounts": ", ".join(destination.accounts), "endpoint": destination.endpoint}
    return row


def _delivery_row(project: Project, delivery: Delivery) -> dict[str, object]:
    result, config = delivery.result, project.config
    destination = config.destinations.get(result.destination or "")
    errors = [problem for problem in result.problems if problem.severity == "error"]
    told = errors or result.problems
    return {
        **result.model_dump(include=set(_DELIVERY)),
        **{f"skipped_{why}": count for why, count in result.skipped},
        "delivery_id": delivery.id,
        "run_id": delivery.run,
        "organization": config.organization,
        "table_name": result.name,
        "destination_name": destination and destination.name,
        "started_at": delivery.started_at.isoformat(),
        "finished_at": delivery.finished_at and delivery.finished_at.isoformat(),
        "updated_at": project.clock.now().isoformat(),
        "source_rows": result.rows,
        "skipped": result.skipped.total,
        "problem_codes": ", ".join(dict.fromkeys(problem.code for problem in result.problems)) or None,
        "reason": "\n".join(problem.reason for problem in told) or None,
        "fix": "\n".join(problem.fix for problem in told if problem.fix) or None,
    }


def _arrow(rows: Sequence[Mapping[str, object]], columns: Mapping[str, str]) -> pa.Table:
    """By way of JSON, because building an array from Python values imports pandas."""
    import pyarrow as pa
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    types = {
        "string": pa.string(),
        "int64": pa.int64(),
        "bool": pa.bool_(),
        "time": pa.timestamp("us", "UTC"),
    }
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    if not rows:
        return pa.Table.from_batches([], schema)
    lines = "\n".join(map(json.dumps, rows)).encode()
    return read_json(
        BytesIO(lines), ReadOptions(block_size=len(lines) + 1), ParseOptions(explicit_schema=schema)
    )
