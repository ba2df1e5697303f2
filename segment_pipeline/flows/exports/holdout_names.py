"""Gives each activation and destination a holdout table of its own."""

import re
from collections import defaultdict

from segment_pipeline.flows.exports.register import Contents, HoldoutOwner
from segment_pipeline.flows.result_tables import table_exists
from segment_pipeline.model.tables import split_name
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import fingerprint


def holdout_table(contents: Contents, dataset: str, owner: HoldoutOwner) -> str:
    """The table that the owner has, else its usual name if that is free, else that name with a suffix.

    The register remembers each table's owner for good, so no name moves when activations come and go.
    """
    for table, holdout in contents.holdouts.items():
        if holdout.owner == owner and split_name(table)[0] == dataset:
            return table
    usual = _usual_name(dataset, owner)
    if known := contents.holdouts.get(usual):
        is_free = known.owner is None and not known.is_shared
    else:
        # Many file systems and SQL dialects take names that differ only in case for the same.
        is_free = usual.lower() not in map(str.lower, contents.holdouts)
    return usual if is_free else f"{usual}_{fingerprint(*owner)[:8]}"


def find_owners(project: Project, contents: Contents) -> None:
    """Work out who wrote each table of release 0.1.0, which did not record it, from its deliveries.

    A table that several activations wrote mixes their people, so none of them goes on with it.
    """
    unowned = [table for table, each in contents.holdouts.items() if not each.owner and not each.is_shared]
    for dataset in {split_name(table)[0] for table in unowned}:
        writers = defaultdict(list)
        for owner in _activations_that_held_out(project, dataset):
            writers[_usual_name(dataset, owner)].append(owner)
        for table in writers.keys() & unowned:
            if len(writers[table]) == 1:
                contents.holdouts[table].owner = writers[table][0]
            else:
                contents.holdouts[table].is_shared = True


def _activations_that_held_out(project: Project, dataset: str) -> set[HoldoutOwner]:
    name = f"{dataset}.syndicate_destination_result"
    if not table_exists(project, name):
        return set()
    batches = project.warehouse.table(name).batches(["table_name", "destination", "skipped_holdout"])
    rows = (row for batch in batches for row in batch.to_pylist())
    return {(row["table_name"], row["destination"]) for row in rows if row["skipped_holdout"]}


def _usual_name(dataset: str, owner: HoldoutOwner) -> str:
    activation, destination = owner
    name = re.sub(r"\W", "_", activation, flags=re.ASCII)
    return f"{dataset}.holdout_{name}_to_{destination}"
