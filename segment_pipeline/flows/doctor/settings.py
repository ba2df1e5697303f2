"""What is wrong with the config and the labels together, which loading the config cannot see."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

from segment_pipeline.config.activations import configured_activation, labelled_activations, table_frequency
from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.config.schema import Config
from segment_pipeline.delivery.guards import check_settings
from segment_pipeline.flows.feeds import same_list
from segment_pipeline.model import labels as label
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import Problem, ProblemError, TransientError
from segment_pipeline.model.spelling import listed, suggest
from segment_pipeline.project import Project


def of_config(project: Project, with_labels: bool) -> Iterator[Problem]:
    config = project.config
    activations = [configured_activation(config, name) for name in config.activations]
    tables: dict[str, Labels] = {name: segment.labels for name, segment in config.segments.items()}
    # The warehouse has a finding of its own.
    with suppress(ProblemError, TransientError):
        if with_labels:
            tables |= {
                name: {**tables.get(name, {}), **own} for name, own in project.warehouse.tables().items()
            }
            yield from _unknown_tables(config, tables)
    of_tables, problems = labelled(config, tables)
    yield from problems
    for activation in [*of_tables, *activations]:
        try:
            check_settings(activation.settings)
        except ProblemError as error:
            yield from error.problems
    yield from _shared_lists(config, [*of_tables, *activations])


def labelled(config: Config, tables: Mapping[str, Labels]) -> tuple[list[Activation], list[Problem]]:
    """The activations that labels ask for, and what is wrong with the other labels."""
    activations: list[Activation] = []
    problems: list[Problem] = []
    for name, labels in tables.items():
        try:
            if label.DELIVER in labels:
                activations += labelled_activations(config, name, labels)
            elif label.PUBLISH in labels:
                table_frequency(config, name, labels)
        except ProblemError as error:
            problems += error.problems
    return activations, problems


def _unknown_tables(config: Config, tables: Mapping[str, Labels]) -> Iterator[Problem]:
    for name in sorted(config.tables.keys() - tables.keys()):
        yield Problem(
            code="table_not_found",
            severity="warning",
            reason=f"`tables:` has settings for {name}, which is not among the warehouse's segment tables.",
            fix=suggest(name, tables, "Correct the name, or remove its settings."),
        )


def _shared_lists(config: Config, activations: Iterable[Activation]) -> Iterator[Problem]:
    lists: dict[tuple[str | None, ...], list[list[Activation]]] = defaultdict(list)
    for activation in activations:
        destination, settings = config.destinations[activation.destination], activation.settings
        if isinstance(destination, FilesDestination) or settings.upload_mode == "taxonomy":
            continue
        for account in destination.accounts:
            of_account = lists[destination.type, destination.endpoint, account]
            alike = (each for each in of_account if same_list(each[0].settings, settings, destination.type))
            if shared := next(alike, None):
                shared.append(activation)
            else:
                of_account.append([activation])
    for feeds in chain(*lists.values()):
        if len(feeds) > 1 and any(each.settings.mode == "mirror" for each in feeds):
            names = listed(f"{each.name} (destination {each.destination})" for each in feeds)
            yield Problem(
                code="list_in_use",
                reason=f"The list {feeds[0].list_name} is fed by {names}, and a mirror cannot share a list.",
                fix="Give each a `list_name` of its own, or use only `add` and `remove` activations.",
            )
