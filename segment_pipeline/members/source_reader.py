"""Reads sources into candidates, each once in a session, and finds their placeholders."""

from dataclasses import replace

from segment_pipeline.members.candidates import Candidates, combined, from_ids, from_people
from segment_pipeline.members.identity import Identities
from segment_pipeline.members.placeholders import KINDS, on_many_rows, placeholders_query
from segment_pipeline.members.reading import People, Reading, find_layout, read_people
from segment_pipeline.members.reading.text import is_list
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.identifiers import EVERY_KIND, MemberRules
from segment_pipeline.model.progress import Progress
from segment_pipeline.storage.documents import fingerprint
from segment_pipeline.storage.workspace import Workspace, parquet, union


class SourceReader:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._people: dict[str, People] = {}

    def candidates(self, source: OpenSource, reading: Reading, identities: Identities) -> Candidates:
        workspace, rules = self._workspace, reading.rules
        if source.ids:
            return from_ids(workspace, source.name, source.ids, identities, rules)
        people = self.people(source, reading)
        parts = [
            from_people(workspace, rows.name, each, identities, rules)
            for rows, each in zip(source.parts.values(), people, strict=True)
        ]
        found = combined(source.name, parts)
        if found.is_looked_up or not KINDS.keys() & set(rules.kinds):
            return found
        placeholders = [found.placeholders, self.placeholders(source, reading)]
        return replace(found, placeholders=with_identity_placeholders(identities, *placeholders))

    def people(self, source: OpenSource, reading: Reading) -> list[People]:
        """One for each of the source's parts."""
        # Rules that differ only in what they ask of consent read a source alike.
        reading = replace(reading, rules=replace(reading.rules, needs_consent=False, consent_note=None))
        found = []
        for key, rows in source.parts.items():
            if (name := fingerprint(source.name, source.version, key, reading)) not in self._people:
                self._people[name] = read_people(self._workspace, rows, reading, self._progress)
            found.append(self._people[name])
        return found

    def placeholders(self, source: OpenSource, reading: Reading) -> str | None:
        """Those among the source's own identifiers, as a relation of `id`."""
        people = self.people(source, reading)
        # Where the list takes only some of the columns, the others are what tells rows without an ID apart.
        everything = replace(
            reading,
            rules=replace(EVERY_KIND, fold_gmail=reading.rules.fold_gmail, urn_kind=reading.rules.urn_kind),
        )
        layouts = [find_layout(rows.name, rows.schema.names, everything) for rows in source.parts.values()]
        if not any(layout.id or len(layout.origins) > 1 or _has_lists(source) for layout in layouts):
            # With one identifier to a row and no ID, all who share it are one person.
            return None
        rows = _rows_of(people)
        if (suspects := on_many_rows(self._workspace, rows)) is None:
            return None
        pairs = zip(people, layouts, strict=True)
        if any(not layout.id and layout.kinds - each.layout.kinds for each, layout in pairs):
            rows = _rows_of(self.people(source, replace(everything, aliases=False)))
        path, count = self._workspace.write_once("placeholders", placeholders_query(rows, suspects))
        return parquet(path) if count else None


def with_identity_placeholders(identities: Identities, *placeholders: str | None) -> str | None:
    """A value that requests treat as a placeholder is one in every source, however few rows there have it."""
    if identities.is_needed_to_suppress:
        placeholders = (*placeholders, identities.placeholders(MemberRules()))
    found = [f"FROM {each}" for each in placeholders if each]
    return f"(SELECT DISTINCT id FROM {union(found)})" if found else None


def _rows_of(people: list[People]) -> str:
    return union([f"SELECT key, ids FROM {each.relation}" for each in people])


def _has_lists(source: OpenSource) -> bool:
    return any(is_list(kind) for rows in source.parts.values() for kind in rows.schema.types)
