"""Tries everything that a run needs, and sends no one."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from pydantic import BaseModel

from segment_pipeline.config.schema import Config
from segment_pipeline.flows.doctor import services, settings
from segment_pipeline.flows.doctor.inputs import Inputs
from segment_pipeline.flows.session import open_session
from segment_pipeline.model.problem import Problem, problems_of
from segment_pipeline.project import Project

Check = Callable[[], Iterable[Problem]]


class Finding(BaseModel, defer_build=True):
    subject: str
    problems: list[Problem]

    @property
    def ok(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)


def doctor(project: Project) -> list[Finding]:
    """A finding for each thing that was tried. One that fails stops none that can be tried without it."""
    state = _finding("state", partial(services.of_state, project))
    warehouse = _finding("warehouse", lambda: project.warehouse.diagnose())
    # Otherwise each table would wait as long, to say the same.
    reachable = all(problem.code not in ("transient", "no_credentials") for problem in warehouse.problems)
    findings = [_finding("config", partial(settings.of_config, project, reachable)), state, warehouse]
    if state.ok and (lists := _finding("lists", partial(services.of_lists, project))).problems:
        findings.append(lists)
    if reachable and state.ok:
        with open_session(project, dry_run=True) as session:
            findings += [_finding(*each) for each in _input_checks(project.config, Inputs(session))]
    findings.append(_finding("email", partial(services.of_email, project)))
    for key, destination in project.config.destinations.items():
        subject = f"destination {key} ({destination.name})" if destination.name else f"destination {key}"
        findings.append(_finding(subject, partial(services.of_destination, project, key)))
    return findings


def _input_checks(config: Config, inputs: Inputs) -> Iterator[tuple[str, Check]]:
    if config.identity.table:
        yield f"identity table {config.identity.table}", inputs.of_identity
    for table in config.suppression.tables:
        yield f"suppression table {table.table}", partial(inputs.of_suppression, table)
    for name in config.segments:
        yield f"segment {name}", partial(inputs.of_segment, name)
    yield "labelled tables", inputs.of_labelled_tables
    for name in config.activations:
        yield f"activation {name}", partial(inputs.of_activation, name)


def _finding(subject: str, check: Check) -> Finding:
    problems: list[Problem] = []
    try:
        # What was found before an error stays.
        problems.extend(check())
    except Exception as error:
        problems += problems_of(error)
    return Finding(subject=subject, problems=list(dict.fromkeys(problems)))
