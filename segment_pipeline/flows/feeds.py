"""Whether today's config and labels still lead an activation to a list that it once fed."""

from collections.abc import Callable

from segment_pipeline.config.activations import configured_activation, table_activation
from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.delivery.manifest import Feed, Manifest
from segment_pipeline.model import labels as label
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.settings import ListSettings
from segment_pipeline.project import Project

LabelsOf = Callable[[str], Labels | None]
"""None for a table that has gone."""


def labels_now(project: Project, name: str) -> Labels | None:
    try:
        return project.warehouse.labels(name)
    except ProblemError as error:
        if error.has("table_not_found"):
            return None
        raise


def is_fed(project: Project, manifest: Manifest, labels_of: LabelsOf) -> bool:
    return any(activation_now(project, feed, manifest, labels_of) for feed in manifest.feeds)


def activation_now(
    project: Project, feed: Feed, manifest: Manifest, labels_of: LabelsOf
) -> Activation | None:
    config, key = project.config, manifest.key
    destination = config.destinations.get(feed.destination)
    if destination is None or isinstance(destination, FilesDestination) or manifest.gone:
        return None
    if (destination.type, destination.endpoint or "") != (key.platform, key.endpoint):
        return None
    if feed.name in config.activations:
        activation = configured_activation(config, feed.name)
    else:
        labels = (labels_of(feed.name) if "." in feed.name else None) or {}
        if label.DELIVER not in labels or feed.destination not in label.destinations_in(labels):
            return None
        activation = table_activation(config, feed.name, feed.destination, None)
    leads_here = activation.destination == feed.destination and key.account in destination.accounts
    is_same = same_list(activation.settings, manifest.spec.settings, key.platform)
    return activation if leads_here and is_same else None


def same_list(one: ListSettings, other: ListSettings, platform: str) -> bool:
    """Whether two activations' settings lead to one list, given one account."""

    def choice(settings: ListSettings) -> tuple[str | None, ...]:
        upload_mode, urn_type, segment_id = settings.list_choice(platform)
        name = segment_id or settings.list_name
        return upload_mode, urn_type or "email", name if upload_mode == "audience" else ""

    return choice(one) == choice(other)
