"""Reads the source of an export: which of its columns name people, and who is on each row."""

from dataclasses import replace
from datetime import datetime
from functools import cached_property

from segment_pipeline.flows.exports.mapping import OutputMap, map_output
from segment_pipeline.flows.exports.ownership import with_own_contacts
from segment_pipeline.flows.exports.search import Found, search
from segment_pipeline.flows.exports.slots import NAMED_KINDS, find_slots, read_mentions
from segment_pipeline.flows.exports.spool import COPIES, schema_of, spool
from segment_pipeline.members.known_people import Place
from segment_pipeline.members.placeholders import on_many_rows, placeholders_query
from segment_pipeline.members.reading import People, Reading, find_layout, read_people
from segment_pipeline.members.reading.layout import find_contacts
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.column_owners import owner_of
from segment_pipeline.model.identifier_sql import member_key
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.progress import Progress, silent
from segment_pipeline.model.settings import Output
from segment_pipeline.storage.workspace import Workspace, parquet


class SourceRows:
    """The columns are searched at once. The people are read when they are first asked for."""

    def __init__(
        self,
        workspace: Workspace,
        source: OpenSource,
        reading: Reading,
        output: OutputMap,
        progress: Progress,
    ) -> None:
        self._workspace, self._output, self._progress = workspace, output, progress
        self._kept = (COPIES,) if source.ids else ()
        self.reading = reading = replace(reading, columns={}) if source.ids else reading
        names = schema_of(source).names
        self.layout = layout = find_layout(source.name, names, reading)
        searched = self._columns_to_search(names)
        mapped = [name for each in reading.columns.values() for name in each]
        needed = [*layout.identifier_columns, *layout.single_columns, *layout.countries]
        self.spool = spool(workspace, source, [*needed, *mapped, *searched])
        self.contacts = find_contacts(source.name, self.spool.schema.names, output.hashing(reading))
        self.found = self._search(searched)
        self.slots = find_slots(self.spool, layout, reading, output, self.found)

    @property
    def has_own_columns(self) -> bool:
        """Whether any column beside the member columns holds the person's own contacts, by its name."""
        return any(each.owner == "own" for each in self.slots)

    @cached_property
    def people(self) -> People:
        return read_people(
            self._workspace, self.spool, replace(self.reading, keep=self._kept), self._progress
        )

    @cached_property
    def mentions(self) -> str:
        return read_mentions(self._workspace, self.spool, self.layout.countries, self.reading, self.slots)

    @property
    def by_member_columns(self) -> str:
        """The people as a list would read them, with `copies`."""
        copies = f"REPLACE ({COPIES}::BIGINT AS copies)" if self._kept else ", 1 copies"
        return f"(SELECT * {copies} FROM {self.people.relation})"

    @cached_property
    def by_own_columns(self) -> str:
        """The same, with what columns such as `login` hold. This is all that is certain of each person."""
        if not self.has_own_columns:
            return self.by_member_columns
        people = with_own_contacts(self._workspace, self.by_member_columns, self.mentions, self.slots)
        return f"(SELECT * REPLACE ({member_key('ids')} AS key) FROM {people})"

    @cached_property
    def placeholders(self) -> str | None:
        """A relation of `id`."""
        workspace, people = self._workspace, self.by_own_columns
        query = placeholders_query(people, on_many_rows(workspace, people))
        path, count = workspace.write("placeholders", query)
        return parquet(path) if count else None

    def _columns_to_search(self, names: list[str]) -> list[str]:
        """The file's columns, and any other that may be needed to tell whose row it is."""
        layout, output = self.layout, self._output
        if not (layout.id or layout.origins):
            return names
        return [
            name for name in names if output.named((name,)) or name == layout.id or owner_of(name) == "own"
        ]

    def _search(self, columns: list[str]) -> list[Found]:
        """What the values show that the columns' names do not."""
        layout = self.layout
        named_kinds = {name: NAMED_KINDS[each] for name, each in self.contacts.items() if each in NAMED_KINDS}
        if self._output.hash:
            # Hashing by name empties any cell that is not one email or one phone.
            columns = [name for name in columns if name not in named_kinds]
        id_columns = [origin.columns[0] for origin in layout.origins if origin.kind == Kind.CRM_ID]
        found = search(self.spool, columns, [*id_columns, *filter(None, [layout.id])])
        return [
            each
            for each in found
            if set(each.kinds) != {named_kinds.get(each.name)} or each.in_text or each.with_several
        ]


def place_of_own_columns(
    workspace: Workspace, source: OpenSource, reading: Reading, declared: Output, now: datetime
) -> Place | None:
    """An export's people as its source has them today. None if its member columns say all that is certain."""
    output = map_output(declared, source, schema_of(source), now)
    # The other columns cannot settle a request, so they are left out of the output that is read.
    kept = {column for name, column in output.columns.items() if "own" in (owner_of(name), owner_of(column))}
    own = {name: column for name, column in output.columns.items() if column in kept}
    rows = SourceRows(workspace, source, reading, replace(output, columns=own), silent)
    try:
        if not rows.has_own_columns:
            return None
        return Place("source", f"(SELECT row n, ids, aliases FROM {rows.by_own_columns})", rows.placeholders)
    finally:
        rows.spool.path.unlink()
