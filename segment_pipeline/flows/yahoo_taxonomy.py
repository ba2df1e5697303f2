"""`upload_mode: taxonomy`: sends Yahoo the difference from a table, and later hears what became of it."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, cast

from segment_pipeline.config.activations import configured_activation
from segment_pipeline.delivery.manifest import Delivery, new_delivery_id
from segment_pipeline.delivery.retry import retrying
from segment_pipeline.flows.asking import is_time_to_ask
from segment_pipeline.flows.reporting import tell, try_writing
from segment_pipeline.flows.result_tables import write_deliveries
from segment_pipeline.flows.sources import open_source
from segment_pipeline.model.platform import DEADLINE, ListKey, Outcome
from segment_pipeline.model.problem import Problem, ProblemError, TransientError, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.storage.documents import Document, ExpendableDocument, Versioned, load_each, slug
from segment_pipeline.storage.store import BusyError

if TYPE_CHECKING:
    from segment_pipeline.destinations.yahoo import TaxonomyChange, Yahoo
    from segment_pipeline.flows.session import Session
    from segment_pipeline.members.source import OpenSource
    from segment_pipeline.model.activation import Activation
    from segment_pipeline.project import Project

_FOLDER = "taxonomies/"
_MOST_LINES = 500
_WAITING = Problem(
    code="taxonomy_waiting",
    severity="info",
    reason="Yahoo is still at work on another change to the taxonomy. This one is sent once that has ended.",
)


class _Pending(Versioned):
    """A change that Yahoo has not finished."""

    delivery: Delivery
    endpoint: str
    request_ids: list[str]
    waiting: bool
    """The requests are another change's, and this one is still to be sent."""
    sent_at: datetime
    polled_at: datetime | None = None

    def is_due(self, now: datetime) -> bool:
        return is_time_to_ask(now, self.sent_at, self.polled_at, self.endpoint)


def deliver_taxonomy(session: Session, activation: Activation, source: OpenSource, run: str) -> Result:
    project = session.project
    result = activation.blank_result()
    result.delivery = new_delivery_id()
    now = project.clock.now()
    delivery = Delivery(id=result.delivery, run=run, result=result, started_at=now, finished_at=now)
    with project.store.lease(_FOLDER):
        _deliver(session, activation, source, delivery)
    return delivery.result


def settle_taxonomies(session: Session, *, only_due: bool = False) -> list[Result]:
    """Ask once about each pending change, and send those that waited. Gives the results that changed."""
    project, changed = session.project, []
    if project.is_dry_run or not _pending(project):
        return []
    # Whoever holds the lease is about to replace what is pending, or is asking already.
    with suppress(BusyError), project.store.lease(_FOLDER, wait=False):
        # Those that wait go last, so that they find the others ended.
        for pending in sorted(_pending(project), key=lambda each: each.waiting):
            if (pending.is_due(project.clock.now()) or not only_due) and _settle(session, pending):
                changed.append(_told(project, pending.delivery))
    return changed


def taxonomies_pending(project: Project) -> list[str]:
    return [each.delivery.result.name for each in _pending(project)]


def taxonomies_due(project: Project) -> bool:
    return any(each.is_due(project.clock.now()) for each in _pending(project))


def _deliver(session: Session, activation: Activation, source: OpenSource, delivery: Delivery) -> None:
    from segment_pipeline.destinations.yahoo import sync_taxonomy
    from segment_pipeline.flows.exports.spool import schema_of, spool

    project, settings, result = session.project, activation.settings, delivery.result
    config = project.platform_config(activation.destination)
    yahoo = cast("Yahoo", project.platform(activation.destination))
    rows = spool(session.workspace, source, schema_of(source).names)
    is_dry_run = project.is_dry_run or settings.taxonomy_dry_run
    change = retrying(project.clock, lambda: sync_taxonomy(yahoo, rows, settings, dry_run=is_dry_run))
    result.account, result.rows, result.members = yahoo.mdm_id, change.rows, change.rows
    result.added, result.resent, result.unchanged = change.added, change.changed, change.unchanged
    result.confirmed = not (change.lines or project.is_dry_run)
    result.problems = _difference(change, is_dry_run)
    if change.waiting:
        result.problems.append(_WAITING)

    document = _document(project, activation.name)
    if change.request_ids:
        pending = _Pending(
            delivery=delivery,
            endpoint=config.endpoint or "",
            request_ids=list(change.request_ids),
            waiting=change.waiting,
            sent_at=project.clock.now(),
        )
        document.update(lambda _: pending)
    elif not is_dry_run:
        project.store.delete(document.name)


def _difference(change: TaxonomyChange, is_dry_run: bool) -> list[Problem]:
    if not change.lines:
        return []
    lines = list(change.lines[:_MOST_LINES])
    if more := len(change.lines) - len(lines):
        lines.append(f"and {more:,} more")
    heading = "A dry run, so nothing was sent. The table differs" if is_dry_run else "The table differed"
    return [
        Problem(
            code="taxonomy_change",
            severity="info",
            count=change.added + change.changed,
            reason="\n".join([f"{heading} from Yahoo's taxonomy:", *lines]),
        )
    ]


def _settle(session: Session, pending: _Pending) -> bool:
    """Whether the result has changed."""
    project, result, now = session.project, pending.delivery.result, session.project.clock.now()
    document, is_late = _document(project, result.name), now - pending.sent_at > DEADLINE
    try:
        failure = _ask(project, pending)
        if pending.request_ids and not is_late and (pending.waiting or not failure):
            document.update(lambda _: pending)
            return False
        if pending.waiting:
            return _resume(session, pending.delivery)
        if failure or pending.request_ids:
            result.report(_failure(failure or Outcome("pending")))
    except (ProblemError, TransientError) as error:
        if isinstance(error, TransientError) and not is_late:
            document.update(lambda _: pending)
            return False
        result.report(*problems_of(error))
    result.confirmed = result.status != "fail"
    project.store.delete(document.name)
    return True


def _ask(project: Project, pending: _Pending) -> Outcome | None:
    """Drops the requests that have ended, up to the first that went wrong, whose outcome it gives."""
    result, pending.polled_at = pending.delivery.result, project.clock.now()
    key = ListKey(platform="yahoo", endpoint=pending.endpoint, account=result.account or "", list_id="")
    if (yahoo := project.platform_holding(key, result.destination or "")) is None:
        raise ProblemError.of(
            "unknown_destination",
            f"Destination {result.destination} changed before Yahoo had confirmed a change to the taxonomy.",
            "Run the activation again.",
        )
    # Yahoo works through them in order, so one that is pending spares the calls for the rest.
    while pending.request_ids:
        poll = partial(cast("Yahoo", yahoo).api.poll, pending.request_ids[0])
        if (outcome := retrying(project.clock, poll, 2)).state == "pending":
            break
        del pending.request_ids[0]
        if outcome.state != "success":
            return outcome
    return None


def _resume(session: Session, delivery: Delivery) -> bool:
    """The table is read again, as its difference was from a taxonomy that has changed since."""
    project, name = session.project, delivery.result.name
    activation = configured_activation(project.config, name) if name in project.config.activations else None
    if activation is None or activation.settings.upload_mode != "taxonomy":
        project.store.delete(_document(project, name).name)
        return False
    before = delivery.result.model_copy(deep=True)
    _deliver(session, activation, open_source(session, activation), delivery)
    if activation.settings.taxonomy_dry_run:
        project.store.delete(_document(project, name).name)
    return delivery.result != before


def _told(project: Project, delivery: Delivery) -> Result:
    delivery.result.delivery = delivery.id
    tell(project, delivery.result, delivery.run, delivery.started_at)
    return delivery.result.report(*try_writing(lambda: write_deliveries(project, [delivery])))


def _failure(outcome: Outcome) -> Problem:
    causes = "; ".join(reason.text for reason in outcome.reasons) or "Yahoo gave no result in time"
    return Problem(
        code="platform_failed",
        reason=f"A change to the taxonomy was accepted and then not made in full. {causes}.",
        fix="Correct the table if it is at fault, and run the activation again to send what is missing.",
    )


def _document(project: Project, name: str) -> Document[_Pending]:
    return ExpendableDocument(project.store, f"{_FOLDER}{slug(name)}.json", _Pending)


def _pending(project: Project) -> list[_Pending]:
    names = [entry.name for entry in project.store.entries(_FOLDER) if entry.name.endswith(".json")]
    # One that cannot be read must stop no list. Its activation's next run compares the taxonomy afresh.
    readable, _ = load_each(Document(project.store, name, _Pending) for name in names)
    return readable
