"""Which file an activation writes, and whether it may."""

from __future__ import annotations

import posixpath
import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from segment_pipeline.config.activations import configured_activation, labelled_activations
from segment_pipeline.config.destinations import FilesDestination
from segment_pipeline.flows.exports.register import Exported, Place, Register
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.project import Project
from segment_pipeline.storage.documents import fingerprint

if TYPE_CHECKING:
    from segment_pipeline.members.source import OpenSource

_LONGEST_STEM_BYTES = 200


def place_of(
    activation: Activation, destination: FilesDestination, source: OpenSource, now: datetime
) -> Place:
    """One file that each run replaces. A source that is read only once gets a new file each time."""
    run = f"-{now.astimezone(UTC):%Y%m%dT%H%M%SZ}-{fingerprint(*source.parts)[:6]}" if source.once else ""
    return _place(activation, destination, run)


def check_free(project: Project, register: Register, activation: Activation, place: Place) -> None:
    """Raises `ProblemError` if the file is someone else's."""
    folder = project.open_store(place.folder)
    known = [each for each in register.at(place) if not each.moved]
    where = f"{folder.location}/{place.name}"
    if not known and any(entry.name == place.name for entry in folder.entries(place.name)):
        raise ProblemError.of(
            "foreign_file",
            f"{where} exists, and this project's state did not write it.",
            "Move it away, or give the export another `list_name`.",
        )
    for other in known:
        if other.activation != activation.name and _still_writes(project, other):
            raise ProblemError.of(
                "list_in_use",
                f"{where} is written by {other.activation}.",
                f"Give {activation.name} another `list_name`.",
            )


def _place(activation: Activation, destination: FilesDestination, run: str = "") -> Place:
    safe = re.sub(r"[^\w .-]+", "_", activation.list_name).strip(" .")
    stem = safe.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore") or "export"
    path = destination.path
    folder = path.rstrip("/") if "://" in path else posixpath.normpath(path)
    return Place(folder=folder, name=f"{stem}{run}.{destination.format}")


def _still_writes(project: Project, exported: Exported) -> bool:
    config, name = project.config, exported.activation
    if name in config.activations:
        activations = [configured_activation(config, name)]
    else:
        try:
            activations = labelled_activations(config, name, project.warehouse.labels(name))
        except ProblemError:
            return False
    return any(
        isinstance(destination := config.destinations[each.destination], FilesDestination)
        and _place(each, destination) == exported.place
        for each in activations
    )
