"""Finds the lists whose state cannot be read, and works out which lists they are."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from segment_pipeline.config.activations import configured_activation, table_activation
from segment_pipeline.config.destinations import AnyPlatform
from segment_pipeline.delivery.damage import damage_problem
from segment_pipeline.delivery.manifest import Feed, Manifest, folder_name, list_folder, manifest_in
from segment_pipeline.delivery.naming import retire_command
from segment_pipeline.flows.records import run_records
from segment_pipeline.model.platform import ListKey, ListSpec
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.model.settings import ListSettings
from segment_pipeline.project import Project
from segment_pipeline.storage.data_files import file_problem, is_intact, whole_file
from segment_pipeline.storage.documents import DAMAGED, load_each
from segment_pipeline.storage.folder import FolderStore


@dataclass(frozen=True)
class DamagedList:
    """A list with a damaged file, or with a manifest that a newer release wrote."""

    folder: str
    manifest: Manifest
    """Only an outline, where the manifest itself cannot be read."""
    problem: Problem

    @property
    def is_identified(self) -> bool:
        """False if nothing says which list it is. It then goes by the name of its folder."""
        return list_folder(self.manifest.key) == self.folder

    def result(self) -> Result:
        return self.manifest.blank_result().report(self.problem)

    def as_orphan(self, tracked: Sequence[Manifest]) -> Problem:
        """The problem, with a fix that needs no activation."""
        if self.problem.code != DAMAGED:
            return self.problem
        command = retire_command(self.manifest, tracked)
        fix = f"Restore that file from a backup or, as nothing feeds the list, stop tracking it: {command}"
        return self.problem.model_copy(update={"fix": fix})


def unreadable_lists(project: Project, unreadable: Mapping[str, Problem]) -> list[DamagedList]:
    """Takes what `read_manifests` could not read."""
    if not unreadable:
        return []
    last_delivered = _last_delivered(project)
    found = []
    for folder, cause in unreadable.items():
        outline = manifest_in(project.store, folder).load_outline() or last_delivered.get(folder)
        if outline is None:
            found.append(_unidentified(folder, cause))
        else:
            problem = damage_problem(outline, cause) if cause.code == DAMAGED else cause
            found.append(DamagedList(folder, outline, problem))
    return found


def known_feeds(project: Project, key: ListKey) -> list[Feed]:
    """What fed a list, as far as that can be told without its manifest."""
    folder = list_folder(key)
    outline = manifest_in(project.store, folder).load_outline() or _last_delivered(project).get(folder)
    return outline.feeds if outline else []


def is_about_damage(result: Result) -> bool:
    return any(problem.code == DAMAGED for problem in result.problems)


def lists_with_damaged_files(
    project: Project, readable: Sequence[Manifest], *, download: bool = False
) -> list[DamagedList]:
    """In a bucket, only a missing file is noticed unless `download` is set."""
    store = project.store
    stored = {entry.name for entry in store.entries("lists/")}

    def is_sound(name: str) -> bool:
        if isinstance(store, FolderStore):
            return is_intact(store.root / name, name)
        if not download:
            return name in stored
        if copy := whole_file(store, name, project.scratch()):
            copy.unlink()
        return copy is not None

    found = []
    for manifest in readable:
        folder = list_folder(manifest.key)
        if name := next((name for name in manifest.data_files if not is_sound(name)), None):
            # No lease is held, so a running sync may have replaced the file since the manifest was read.
            current, _ = load_each([manifest_in(store, folder)])
            if current and name in current[0].data_files:
                found.append(
                    DamagedList(folder, manifest, damage_problem(manifest, file_problem(store, name)))
                )
    return found


def _last_delivered(project: Project) -> dict[str, Manifest]:
    """By folder, one outline for each list, with every feed whose last run led to it."""
    found: dict[str, Manifest] = {}
    for outline in _outlines_from_runs(project):
        first = found.setdefault(list_folder(outline.key), outline)
        first.feeds += [feed for feed in outline.feeds if feed not in first.feeds]
    return found


def _outlines_from_runs(project: Project) -> Iterator[Manifest]:
    """The lists that each table and activation was last delivered to. Release 0.1.0 stored no outlines."""
    config = project.config
    for result in (result for record in run_records(project.store).values() for result in record.results):
        destination = config.destinations.get(name := result.destination or "")
        if not (isinstance(destination, AnyPlatform) and result.account and result.list_id):
            continue
        settings = ListSettings()
        if result.name in config.activations:
            settings = configured_activation(config, result.name).settings
        elif "." in result.name:
            settings = table_activation(config, result.name, name, None).settings
        list_name, endpoint = result.list_name or result.name, destination.endpoint or ""
        settings = settings.model_copy(update={"list_name": list_name})
        yield Manifest(
            key=ListKey(
                platform=destination.type, endpoint=endpoint, account=result.account, list_id=result.list_id
            ),
            destination=name,
            spec=ListSpec(account=result.account, name=list_name, settings=settings),
            made_here=False,
            feeds=[Feed(name=result.name, destination=name, mode=settings.mode)],
        )


def _unidentified(folder: str, cause: Problem) -> DamagedList:
    name = folder_name(folder)
    stand_in = Manifest(
        key=ListKey(platform="", endpoint="", account="", list_id=name),
        destination="",
        spec=ListSpec(account="", name=name, settings=ListSettings()),
        made_here=False,
    )
    if cause.code == DAMAGED:
        fix = (
            "Restore that file from a backup, or run `segment-pipeline sync NAME --replace` for the list "
            "whose account and ID are in the folder's name. If nothing feeds it, stop tracking it: "
            f"segment-pipeline retire {shlex.quote(name)}"
        )
        cause = cause.model_copy(update={"fix": fix})
    return DamagedList(folder, stand_in, cause)
