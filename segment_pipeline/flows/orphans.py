"""Lists that no table or activation leads to any more."""

from collections.abc import Mapping, Sequence
from functools import partial

from pydantic import Field

from segment_pipeline.delivery.manifest import Manifest, list_folder, manifests
from segment_pipeline.delivery.naming import retire_command
from segment_pipeline.flows.feeds import LabelsOf, is_fed, labels_now
from segment_pipeline.flows.notices import notify
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import Problem, ProblemError, TransientError
from segment_pipeline.model.tables import is_segment_table
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import ScratchDocument, Versioned


class _Mailed(Versioned):
    lists: list[str] = Field(default_factory=list)


def listed_tables(project: Project, tracked: Sequence[Manifest]) -> Mapping[str, Labels]:
    """The warehouse's tables. A folder that has fed lists and now holds nothing counts as unreachable."""
    tables, config = project.warehouse.tables(), project.config.warehouse
    has_fed = any(is_segment_table(name) for manifest in tracked for name in manifest.names)
    if has_fed and not tables and config.type == "files":
        store = project.open_store(config.path)
        if not store.entries():
            reason = f"The warehouse folder {store.location} is missing or empty."
            raise ProblemError.of(
                "no_tables", reason, "Check `warehouse.path`, and that the folder is mounted."
            )
    return tables


def is_orphaned(project: Project, manifest: Manifest, tables: Mapping[str, Labels]) -> bool:
    """`tables` is the warehouse's listing. Labels that cannot be read orphan nothing."""
    try:
        # The listing shows no labels where they are unreadable, so only the table can say that they went.
        readings: list[LabelsOf] = [tables.get, partial(labels_now, project)]
        return not any(is_fed(project, manifest, labels_of) for labels_of in readings)
    except (ProblemError, TransientError):
        return False


def being_emptied(manifest: Manifest) -> Problem:
    reason = (
        f"The list {manifest.spec.name} is being emptied, and is tracked until the platform confirms that."
    )
    return Problem(code="retired", severity="info", reason=reason)


def orphan_problem(manifest: Manifest, tracked: Sequence[Manifest]) -> Problem:
    """`tracked` is every list, so that the hint can name this one alone."""
    name, list_name = manifest.names[0], manifest.spec.name
    retire = retire_command(manifest, tracked)
    if manifest.gone:
        reason = f"The list {list_name} ({manifest.key.list_id}) was deleted on the platform."
        return Problem(code="list_gone", severity="warning", reason=reason, fix=f"Stop tracking it: {retire}")
    if manifest.retiring:
        return being_emptied(manifest)
    cause = (
        f"The table {name} or its labels have gone, or no longer lead to it. "
        "Rebuilding a table in BigQuery erases its labels."
        if is_segment_table(name)
        else f"The activation {name} has gone, or no longer leads to it."
    )
    return Problem(
        code="orphaned",
        severity="warning",
        reason=f"Nothing feeds the list {list_name} any more. {cause} "
        "The list is left as it is, and opt-outs and deletions still reach it.",
        fix=f"Put back what has gone, or stop tracking the list: {retire}",
    )


def _is_worth_mailing(manifest: Manifest) -> bool:
    """Only a list that was on a schedule is missed. Someone knows of one that is deleted or retired."""
    return any(feed.frequency for feed in manifest.feeds) and not (manifest.gone or manifest.retiring)


def notify_orphans(project: Project) -> None:
    """Mail once about each orphaned list that was on a schedule. Nothing is orphaned by an outage."""
    tracked = manifests(project.store)
    scheduled = [each for each in tracked if _is_worth_mailing(each)]
    if not scheduled or project.is_dry_run:
        return
    try:
        tables = listed_tables(project, scheduled)
    except (ProblemError, TransientError):
        return
    orphans = {list_folder(each.key): each for each in scheduled if is_orphaned(project, each, tables)}
    document = ScratchDocument(project.store, "orphans.json", _Mailed)
    if (document.load() or _Mailed()).lists == sorted(orphans):
        return
    with project.store.lease(document.name):
        mailed = (document.load() or _Mailed()).lists
        new = [manifest for key, manifest in orphans.items() if key not in mailed]
        for name in dict.fromkeys(manifest.names[0] for manifest in new):
            results = [
                each.blank_result()
                .model_copy(update={"step": "deliver"})
                .report(orphan_problem(each, tracked))
                for each in new
                if each.names[0] == name
            ]
            notify(project, name, results, project.clock.now())
        document.save(_Mailed(lists=sorted(orphans)))
