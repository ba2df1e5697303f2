"""Applies opt-outs, denied consent and deletions to every list and to stored data."""

import uuid

from segment_pipeline.delivery.manifest import Manifest, manifests, read_manifests
from segment_pipeline.delivery.settle import settle
from segment_pipeline.delivery.tracked import tracking
from segment_pipeline.flows import notices
from segment_pipeline.flows.damaged_lists import unreadable_lists
from segment_pipeline.flows.exports import has_exports, proof_owed, purge_exports
from segment_pipeline.flows.forget_record import forget_record, note_finished, note_unerased
from segment_pipeline.flows.reporting import report
from segment_pipeline.flows.session import Session
from segment_pipeline.members.denial_record import denial_names
from segment_pipeline.members.suppression_record import inputs_stamp, stored_problems, suppression_document
from segment_pipeline.model.problem import Problem, UsageError, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import fingerprint

NAME = "suppression"
"""Of the result that carries what concerns no one list."""
_MOST_ROUNDS = 4


def forget(session: Session, *, allow_mass: bool = False, allow_lift: bool = False) -> list[Result]:
    """The `forget` command: a result for each list."""
    project, tables = session.project, session.project.config.suppression
    if not (tables.tables or suppression_document(project.store).load() or denial_names(project.store)):
        raise UsageError.of(
            "no_suppression_table",
            "There is no suppression table to apply.",
            "Name `opt_outs` or `deletions` under `suppression:` in segment_pipeline.yaml.",
        )
    results = apply_suppressions(session, allow_mass=allow_mass, allow_lift=allow_lift)
    if not (any(read_manifests(project.store)) or has_exports(project)):
        raise UsageError.of(
            "no_known_list",
            f"The state at {project.store.location} tracks no list, so no platform was told.",
            "If this project has delivered before, point `state:` at the state that it used.",
        )
    return results


def apply_suppressions(
    session: Session, *, allow_mass: bool = False, allow_lift: bool = False
) -> list[Result]:
    """Also sends again whoever an earlier removal may have evicted. Failures are results."""
    project, run = session.project, uuid.uuid4().hex
    overall, results = Result(name=NAME, step="forget"), list[Result]()
    started_at, inputs = project.clock.now(), inputs_stamp(project.warehouse, project.config)
    try:
        session.upgrade()
        suppressions = session.supply.refresh(force=True, allow_mass=allow_mass, allow_lift=allow_lift)
        overall.report(*session.supply.problems)
        # One list's ledger may show more of a deleted person, which the others then have to hear of.
        for _ in range(_MOST_ROUNDS):
            version = suppressions.record.version
            readable, unreadable = read_manifests(project.store)
            reached = [reach(session, manifest, run) for manifest in readable]
            reached += [(each.result(), False) for each in unreadable_lists(project, unreadable)]
            results = _merged(results, [result for result, _ in reached if result])
            if suppressions.record.inputs is None and suppressions.record.version != version:
                suppressions = session.supply.refresh(force=True)
            if suppressions.record.version == version:
                break
        if session.supply.unreadable:
            # A list with nothing to send is not known to be right.
            results = [each for each in results if each.delivery or each.problems]
        overall.report(*(purged := _purge(session)))
        unerased = [problem for problem in purged if problem.severity == "error"]
        note_unerased(project.store, unerased)
        is_left = unerased or session.supply.unreadable or suppressions.record.version != version
        if not is_left and all(done for _, done in reached):
            suppressions.finish()
            note_finished(project.store, inputs)
    except Exception as error:
        overall.report(*problems_of(error))
    if overall.problems:
        results.insert(0, overall)
    if not project.is_dry_run:
        notices.notify(project, NAME, results, started_at)
    return results


def standing_problems(project: Project) -> list[Result]:
    """What was wrong with the suppression tables when they were last read."""
    problems = stored_problems(project.store)
    return [Result(name=NAME, step="forget").report(*problems)] if problems else []


def forget_due(project: Project) -> str | None:
    """A token that changes when there is new work for `apply_suppressions`, and hourly while any is left."""
    config, lists = project.config, manifests(project.store)
    repairs = [each.next_batch for each in lists if each.repair_due and not each.waiting]
    has_tables = config.suppression.tables or (config.identity.table and lists)
    inputs = inputs_stamp(project.warehouse, config) if has_tables else "none"
    record = suppression_document(project.store).load()
    last = forget_record(project.store)
    is_done = inputs in ("none", last.inputs) and inputs is not None and not last.unerased
    is_owed = (record and record.forgotten != record.version) or proof_owed(project.store)
    if is_done and not repairs and not is_owed:
        return None
    # A list that fails again must not change the token, so repairs count by the list and the ten minutes.
    period = int(project.clock.now().timestamp()) // (600 if repairs else 3600)
    return fingerprint(inputs, record and record.version, len(repairs), period)


def purge_profiles(session: Session) -> None:
    """Erase deleted people from the published tables, for a reader that runs nothing else."""
    if forget_due(session.project):
        session.suppressions()


def reach(session: Session, seen: Manifest, run: str) -> tuple[Result | None, bool]:
    """The list's result, and whether its ledger now holds all that it needs of the requests."""
    from segment_pipeline.delivery.upkeep import keep_up

    project, version = session.project, session.supply.blocked_version(seen.spec.settings)
    if version and version == seen.blocked_version and not seen.needs_upkeep:
        return seen.blank_result().model_copy(update={"confirmed": True}), True
    try:
        with tracking(session.tools, seen.key) as tracked:
            if tracked is None:
                return None, True
            platform = project.platform_holding(seen.key, tracked.manifest.destination)
            warning = settle(tracked, platform)
            result = keep_up(tracked, session.supply, platform, run).report(*filter(None, [warning]))
            tracked.save()
            report(project, tracked, result)
            return result, True
    except Exception as error:
        return seen.blank_result().report(*problems_of(error)), False


def _merged(earlier: list[Result], later: list[Result]) -> list[Result]:
    before = {(each.destination, each.account, each.list_id): each for each in earlier}
    for result in later:
        if old := before.get((result.destination, result.account, result.list_id)):
            result.removed, result.repaired = result.removed + old.removed, result.repaired + old.repaired
    return later


def _purge(session: Session) -> list[Problem]:
    """Erase deleted people from stored data, and say where that was done or failed."""
    if not session.suppressions().record.deletions or session.project.is_dry_run:
        return []
    session.supply.keep()
    return purge_exports(session)
