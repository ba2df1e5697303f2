"""The `sync`, `plan` and `check` commands: which runs they make, in what order, and what they show."""

from collections.abc import Iterator, Sequence

from segment_pipeline.config.activations import configured_activation
from segment_pipeline.config.label_slips import label_slips
from segment_pipeline.delivery.feeding import read_members, show_members
from segment_pipeline.delivery.guards import check_settings
from segment_pipeline.delivery.order import Order
from segment_pipeline.flows.activate import Activator
from segment_pipeline.flows.damaged_lists import is_about_damage
from segment_pipeline.flows.forget import apply_suppressions, forget_due, standing_problems
from segment_pipeline.flows.lineage import build_order
from segment_pipeline.flows.orphans import notify_orphans
from segment_pipeline.flows.run import Selection, activation_steps, run
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.settle import settle
from segment_pipeline.flows.tables import TableJob
from segment_pipeline.model import labels as label
from segment_pipeline.model.problem import Problem, UsageError
from segment_pipeline.model.result import Result
from segment_pipeline.model.spelling import suggest
from segment_pipeline.project import Project

_MODES = ("mirror", "remove", "add")
"""In the order of running, so that no one is added whom the same sync would remove."""


def sync(
    session: Session, names: Sequence[str], *, allow_shrink: bool = False, replace: bool = False
) -> Iterator[Result]:
    """With a dry run's session, this is `plan`."""
    project = session.project
    if (allow_shrink or replace) and not names:
        reason = "`--allow-shrink` and `--replace` need the name of a table or an activation."
        raise UsageError.of("needs_name", reason, "Name the one that you mean.")
    chosen = _named(project, names)
    late = [each for each in settle(session) if each.status == "fail"]
    if names:
        # A damaged list is reported, or mended, by its own run, and its unread answers fail no other.
        # It still fails this run below, for as long as an opt-out, a deletion or a removal is owed to it.
        late = [each for each in late if not is_about_damage(each)]
    chosen = chosen or _due(project)
    yield from (each for each in late if each.name not in chosen or each.step != "deliver")
    for name in _in_order(project, chosen):
        only_ready = not names and name not in project.config.segments
        results = run(
            session, name, Selection(only_ready=only_ready, allow_shrink=allow_shrink, replace=replace)
        )
        yield from _shown(name, results, needs_label=name not in project.config.segments)
    if forget_due(project):
        # Also after a run by name: a request waits for no one's schedule.
        yield from (
            each for each in apply_suppressions(session) if each.removed or each.repaired or each.problems
        )
    else:
        # A run by name is spared the warnings, but not a deletion that has yet to be carried out.
        yield from (each for each in standing_problems(project) if not names or each.status == "fail")
    if not names:
        notify_orphans(project)
        # Listing clears away dead writers' drafts, also in folders that are seldom written.
        project.store.entries()


def check(session: Session, names: Sequence[str]) -> Iterator[Result]:
    """Takes a dry run's session. With no name, every segment table and activation."""
    project, config = session.project, session.project.config
    everything = (
        [*config.segments, *sorted(project.warehouse.tables()), *config.activations] if not names else []
    )
    chosen = _in_order(project, _named(project, names) or everything)
    sources = (config.activations[name].source for name in chosen if name in config.activations)
    reads_profiles = any(source.segment or source.audience for source in sources)
    for name in chosen:
        if name in config.activations:
            steps = activation_steps(_Counter(session, ""), configured_activation(config, name))
            yield from _shown(name, steps, needs_label=False)
            continue
        job = TableJob(session, name, Selection())
        job.prepare()
        checked = job.check()
        if checked.snapshot and job.publishes and reads_profiles:
            job.publish(checked.snapshot)
        activations, problems = job.activations(checked.snapshot)
        checked.result.report(*problems, *label_slips(name, job.labels))
        for activation in activations if checked.snapshot else ():
            for counted in _Counter(session, "").activate(activation, checked.snapshot):
                checked.result.report(*_foreseen(counted))
        yield checked.result


def _foreseen(counted: Result) -> Iterator[Problem]:
    """What a delivery would leave out or fail on. These are warnings, since the table broke no rule."""
    for problem in counted.problems:
        if problem.severity != "info":
            yield problem.model_copy(update={"severity": "warning"})
    if (count := counted.skipped.no_identity) and counted.status != "fail":
        yield Problem(
            code="no_identity",
            severity="warning",
            count=count,
            reason=f"The identity table lacks the ID of {count:,} of the rows of {counted.name}.",
            fix="Those people are not sent. Check that both tables write their IDs the same way.",
        )


class _Counter(Activator):
    """Counts an activation's members, and looks at no list."""

    def to_list(self, order: Order) -> tuple[Result, None]:
        session, result = self.session, order.blank_result()
        check_settings(order.settings)
        rules = session.project.platform(order.activation.destination).rules(order.spec, order.source.columns)
        show_members(
            result.report(*session.supply.unreadable),
            read_members(session.supply, order, order.source, rules),
        )
        return result, None


def _named(project: Project, names: Sequence[str]) -> list[str]:
    """A table that is written `dataset.table` is left for its run to find."""
    config = project.config
    for name in names:
        if config.warehouse.type == "bigquery" and name not in config.activations:
            _refuse_project_in(name, config.warehouse.project)
        if name not in config.activations and "." not in name:
            tables = [*project.warehouse.tables(), *config.segments]
            meant = [
                f"Did you mean `{each}`?" for each in tables if each.lower().endswith(f".{name.lower()}")
            ]
            fix = suggest(
                name, [*config.activations, *tables], "Name an activation, or a table as dataset.table."
            )
            raise UsageError.of(
                "unknown_name", f"There is no activation named {name}.", next(iter(meant), fix)
            )
    return list(dict.fromkeys(names))


def _refuse_project_in(name: str, project_id: str) -> None:
    """As BigQuery's console and `bq` write a table's name."""
    if name.startswith((f"{project_id}.", f"{project_id}:")) and "." in (rest := name[len(project_id) + 1 :]):
        reason = f"Tables are named without their project, and {name} has it."
        raise UsageError.of("unknown_name", reason, f"Did you mean `{rest}`?")


def _due(project: Project) -> list[str]:
    tables = project.warehouse.tables()
    ready = [name for name in sorted(tables) if label.flows_in(tables[name], label.READY, label.PROCESSING)]
    return [*project.config.segments, *ready, *project.config.activations]


def _in_order(project: Project, names: Sequence[str]) -> list[str]:
    """Tables come first, since activations read what they publish. On Yahoo, audiences come last."""
    built = build_order(project, [name for name in names if name in project.config.segments])

    def rank(name: str) -> tuple[int, ...]:
        if name not in project.config.activations:
            return 0, built.index(name) if name in built else len(built)
        settings = configured_activation(project.config, name).settings
        return 1, settings.upload_mode == "audience", _MODES.index(settings.mode)

    return sorted(dict.fromkeys(names), key=rank)


def _shown(name: str, results: Iterator[Result], *, needs_label: bool) -> Iterator[Result]:
    """One result for a table, however many steps it took, and then one for each list."""
    checked, is_alone = None, True
    for result in results:
        if result.step == "check" and checked is None:
            checked = result if result.name == name else None
            continue
        if checked and result.step == "publish":
            result = result.model_copy(deep=True).report(*checked.problems)
        elif checked:
            yield checked
        checked, is_alone = None, False
        yield result
    if checked:
        yield (
            checked.report(_unlabelled(name))
            if is_alone and needs_label and checked.status != "fail"
            else checked
        )


def _unlabelled(name: str) -> Problem:
    return Problem(
        code="missing_label",
        reason=f"{name} passed its rules, but is labelled neither `{label.PUBLISH}` nor `{label.DELIVER}`.",
        fix=f"For instance: segment-pipeline label {name} {label.DELIVER}=ready {label.DESTINATION}=KEY",
    )
