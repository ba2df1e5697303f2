"""Collects platforms' answers, and sends the deliveries that waited for a list to be set up."""

from contextlib import suppress
from datetime import datetime

from segment_pipeline.delivery.answers import confirm
from segment_pipeline.delivery.manifest import Manifest, manifests, untidy
from segment_pipeline.delivery.settle import settle as settle_list
from segment_pipeline.delivery.tracked import tracking
from segment_pipeline.flows import notices
from segment_pipeline.flows.asking import is_time_to_ask
from segment_pipeline.flows.events import drop_old_events
from segment_pipeline.flows.reporting import report
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.yahoo_taxonomy import settle_taxonomies, taxonomies_due
from segment_pipeline.model.clock import is_in_future
from segment_pipeline.model.problem import TransientError, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project
from segment_pipeline.storage.store import BusyError


def settle(session: Session, *, only_due: bool = False) -> list[Result]:
    """Ask once about every pending request, and give the results that changed.

    With `only_due`, a request is asked about less often the older it is.
    """
    project, changed = session.project, []
    lists = manifests(project.store)
    # Such a file may be the last trace of a deleted person.
    with_leftovers = untidy(project.store, lists)
    for manifest in lists:
        has_work = manifest.key in with_leftovers or _is_due(manifest, project.clock.now())
        if has_work or (not only_due and manifest.is_open):
            changed += _settle(session, manifest)
    if not project.is_dry_run:
        changed += settle_taxonomies(session, only_due=only_due)
        drop_old_events(project)
        notices.flush(project)
    return changed


def settle_due(project: Project) -> bool:
    now = project.clock.now()
    return any(_is_due(each, now) for each in manifests(project.store)) or taxonomies_due(project)


def _settle(session: Session, seen: Manifest) -> list[Result]:
    from segment_pipeline.delivery.upkeep import resume

    project = session.project
    try:
        # Whoever holds the list collects its answers.
        with suppress(BusyError), tracking(session.tools, seen.key, wait=False) as tracked:
            if tracked is None:
                return []
            manifest = tracked.manifest
            platform = (
                project.platform_holding(manifest.key, manifest.destination) if manifest.is_open else None
            )
            if warning := settle_list(tracked, platform):
                session.progress(f"{manifest.spec.name}: {warning.reason}", 0, None)
            # Not before settling, which tells a leap of the clock by the last time that was recorded.
            manifest.polled_at = project.clock.now()
            if manifest.waiting and platform and not project.is_dry_run:
                with suppress(TransientError):
                    resume(tracked, session.supply, platform)
                confirm(manifest)
            tracked.save()
            changed = report(project, tracked)
            if manifest.retiring and not (manifest.files or manifest.batches):
                tracked.untrack()
            return changed
    except Exception as error:
        return [seen.blank_result().report(*problems_of(error))]
    return []


def _is_due(manifest: Manifest, now: datetime) -> bool:
    if is_in_future(manifest.last_seen_at or now, now):
        return True
    if any(batch.deadline is None or batch.is_closed(now) for batch in manifest.batches):
        return True
    if any(not each.told for each in manifest.deliveries) or (
        manifest.files and (manifest.compact_at or now) < now
    ):
        return True
    if not manifest.is_open:
        return False
    sent_at = max((each.finished_at or now for each in manifest.deliveries), default=now)
    return is_time_to_ask(now, sent_at, manifest.polled_at, manifest.key.endpoint)
