"""The identity table as one hashed row for each ID, kept in state while the table is unchanged."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from segment_pipeline.config.schema import Config
from segment_pipeline.members.blocklist import all_concealed, is_plain_contact
from segment_pipeline.members.columns import ReadColumn, read_columns
from segment_pipeline.members.consent import is_withheld, why_withheld
from segment_pipeline.members.placeholders import on_many_rows, placeholders_query
from segment_pipeline.members.reading import Layout, People, Reading, find_layout, people_in, read_people
from segment_pipeline.members.suppression_record import Record, suppression_document
from segment_pipeline.model.deletions import Deletions
from segment_pipeline.model.identifier_sql import is_source_id, member_key
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.ids import is_contact
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.model.progress import Progress
from segment_pipeline.model.release import RELEASE
from segment_pipeline.model.warehouse import Rows, Warehouse
from segment_pipeline.storage.data_files import whole_file
from segment_pipeline.storage.documents import Document, ScratchDocument, Versioned, fingerprint
from segment_pipeline.storage.repeats import write_repeats
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.store import ConflictError, Store
from segment_pipeline.storage.workspace import Workspace, parquet

FOLDER = "identity/"
_HAS_DENIALS = "has_denials"
"""An empty file, so that emptying the table lifts no denial."""
_COLUMNS = "id, ids, key, aliases, consent, dropped"


class _Summary(Versioned):
    columns: list[ReadColumn] = Field(default_factory=list)
    placeholders: int = 0


@dataclass(frozen=True)
class _Hashed:
    """The table under one list's rules."""

    people: Path
    placeholders: Path | None
    summary: _Summary
    has_crm_ids: bool


class Identities:
    def __init__(
        self, workspace: Workspace, store: Store, warehouse: Warehouse, config: Config, progress: Progress
    ) -> None:
        self._workspace, self._store, self._warehouse = workspace, store, warehouse
        self._config, self._progress = config, progress
        self._hashed: dict[str, _Hashed] = {}
        self.name = config.identity.table

    @cached_property
    def version(self) -> str | None:
        """Changes with the table and with how it is read. None if only reading can tell."""
        if self.name is None:
            return "none"
        # What is stored lacks deleted people, so it has to be read again when one is unblocked.
        unblocks = (suppression_document(self._store).load() or Record()).unblocks
        return self._rows.version and fingerprint(
            RELEASE, self._rows.version, self._config.identity, unblocks
        )

    def layout(self, rules: MemberRules) -> Layout:
        layout = find_layout(self._rows.name, self._rows.schema.names, self._reading(rules, aliases=False))
        if layout.id is None:
            raise ProblemError.of(
                "no_id_column",
                f"The identity table {self.name} has no `ID` column.",
                "Add one, or name it with `columns: {id: your_column}` under `identity:`.",
            )
        return layout

    def people(self, rules: MemberRules) -> str:
        """A relation of `id, ids, key, aliases, consent, dropped`, as in `People`."""
        return f"(SELECT {_COLUMNS} FROM {people_in(self._under(rules).people)})"

    def placeholders(self, rules: MemberRules) -> str | None:
        """A relation of `id`. None if there are none."""
        path = self._under(rules).placeholders
        return parquet(path) if path else None

    def columns(self, rules: MemberRules) -> list[ReadColumn]:
        return self._under(rules).summary.columns

    @property
    def has_consent(self) -> bool:
        return self.name is not None and self.layout(MemberRules()).has_consent

    @property
    def is_needed_to_suppress(self) -> bool:
        """Whether every run has to look at the table, whatever its source."""
        return self.name is not None and (bool(self._config.suppression.tables) or self.has_consent)

    def read(self, rules: MemberRules, aliases: bool) -> People:
        """The table's rows as they are now, deleted people's included."""
        self.layout(rules)
        return read_people(self._workspace, self._rows, self._reading(rules, aliases), self._progress)

    @cached_property
    def denials(self) -> str | None:
        """Blocklist entries for the people who deny consent."""
        if not self.has_consent:
            return None
        marker = self._store.read(_HAS_DENIALS)
        if marker and not self._workspace.count(self.people(MemberRules())):
            raise ProblemError.of(
                "identities_empty",
                "It is suddenly empty, and it held people who deny consent.",
                "Restore its rows, or wait for the job that rebuilds it.",
            )
        why = why_withheld("consent")
        placeholders = self.placeholders(MemberRules())
        path, count = self._workspace.write(
            "denials",
            f"""SELECT id, why, {is_source_id("id")} direct, NULL::VARCHAR request FROM (
                SELECT {why} why, unnest(ids || aliases) id FROM {self.people(MemberRules())}
                WHERE {is_withheld("consent")}
            ) {f"ANTI JOIN {placeholders} USING (id)" if placeholders else ""}""",
        )
        if count and not marker:
            with suppress(ConflictError):
                self._store.swap(_HAS_DENIALS, b"", None)
        elif marker and not count:
            self._store.delete(_HAS_DENIALS)
        return parquet(path) if count else None

    def keep(self, deletions: Deletions) -> None:
        """Store what was read, without deleted people, and drop whatever is out of date."""
        stored = {entry.name for entry in self._store.entries(FOLDER)}
        for name, hashed in self._hashed.items() if self.version else ():
            people = f"{name}/people-{deletions.version}.parquet"
            if people not in stored and (path := self._fit_to_store(hashed, deletions)):
                if hashed.placeholders:
                    self._store.put(f"{name}/placeholders.parquet", hashed.placeholders)
                self._keep_summary(name, hashed.summary)
                self._store.put(people, path)
        for name in stored:
            holds_deleted = "/people-" in name and not name.endswith(f"-{deletions.version}.parquet")
            is_of_today = name.startswith(f"{FOLDER}{self.version}") if self._hashed else name.count("/") > 1
            if holds_deleted or not is_of_today:
                self._store.delete(name)

    def _keep_summary(self, name: str, summary: _Summary) -> None:
        self._summary(name).update(lambda _: summary)

    def _fit_to_store(self, hashed: _Hashed, deletions: Deletions) -> Path | None:
        """The people without the deleted, and with no plain contact detail. None if that cannot be had."""
        rows, workspace = people_in(hashed.people), self._workspace

        def any_contact_in(ids: str) -> bool:
            every = f"(SELECT unnest({ids}) AS each FROM {rows}) WHERE {is_plain_contact('each')}"
            return hashed.has_crm_ids and bool(workspace.count(every))

        # IDs, and the CRM IDs that a list sends, are needed as they are. Such a table is read by every run.
        if workspace.count(f"{rows} WHERE {is_contact('id')}") or any_contact_in("ids"):
            return None
        kept, columns = rows, _COLUMNS
        if any_contact_in("aliases"):
            aliases = all_concealed("aliases", load_state(self._store).salt)
            columns = _COLUMNS.replace("aliases", f"{aliases} aliases")
        # No one can be looked up in a row without an ID, and it could be a deleted person's.
        useless = f"id IS NULL AND NOT {is_withheld('consent')}"
        deleted = deletions.among(rows)
        if deleted and (workspace.count(deleted) or workspace.count(f"{rows} WHERE {useless}")):
            kept = f"{rows} ANTI JOIN {deleted} USING (id) WHERE NOT ({useless})"
        if (kept, columns) == (rows, _COLUMNS):
            return hashed.people
        return workspace.write("identity", f"SELECT {columns} FROM {kept}")[0]

    @cached_property
    def _rows(self) -> Rows:
        assert self.name is not None
        return self._warehouse.table(self.name)

    def _under(self, rules: MemberRules) -> _Hashed:
        # Only suppression needs aliases, and it asks with the default rules.
        is_default = self._reading(rules, True) == self._reading(MemberRules(), True)
        reading = self._reading(rules, aliases=is_default and self.is_needed_to_suppress)
        name = f"{FOLDER}{self.version}-{fingerprint(reading)}"
        if name not in self._hashed:
            origins = find_layout(self._rows.name, self._rows.schema.names, reading).origins
            has_crm_ids = any(origin.kind == Kind.CRM_ID for origin in origins)
            parts = self._stored(name) or self._hash(self.read(rules, reading.aliases), rules)
            self._hashed[name] = _Hashed(*parts, has_crm_ids)
        return self._hashed[name]

    def _reading(self, rules: MemberRules, aliases: bool) -> Reading:
        identity = self._config.identity
        hashing = MemberRules(rules.kinds, rules.max_identifiers, rules.fold_gmail)
        return Reading(hashing, identity.id_type, identity.default_country, identity.columns, aliases)

    def _summary(self, name: str) -> Document[_Summary]:
        return ScratchDocument(self._store, f"{name}/summary.json", _Summary)

    def _stored(self, name: str) -> tuple[Path, Path | None, _Summary] | None:
        store, folder = self._store, self._workspace.folder
        files = [entry.name for entry in store.entries(f"{name}/")] if self.version else []
        for file in (file for file in files if "/people-" in file):
            summary, people = self._summary(name).load(), whole_file(store, file, folder)
            placeholders = whole_file(store, f"{name}/placeholders.parquet", folder)
            if summary and people and bool(placeholders) == bool(summary.placeholders):
                return people, placeholders, summary
        # Only a cache, which `keep` then stores again.
        for file in files:
            store.delete(file)
        return None

    def _hash(self, people: People, rules: MemberRules) -> tuple[Path, Path | None, _Summary]:
        workspace, path = self._workspace, self._merged(people, rules)
        rows = people_in(path)
        placeholders, count = workspace.write(
            "placeholders", placeholders_query(rows, on_many_rows(workspace, rows))
        )
        columns = read_columns(
            "identity", self._rows.name, people.layout.meanings, people.filled, people.rows
        )
        return path, placeholders if count else None, _Summary(columns=list(columns), placeholders=count)

    def _merged(self, people: People, rules: MemberRules) -> Path:
        workspace, rows = self._workspace, people.relation
        repeats, count = write_repeats(workspace, f"(FROM {rows} WHERE id IS NOT NULL)", "id")
        if not count:
            return people.path
        repeated, count = workspace.write(
            "repeated", f"SELECT {_COLUMNS} FROM {rows} SEMI JOIN {parquet(repeats)} USING (id)"
        )
        merged = workspace.write_in_parts(
            "merged", lambda part: _merge(f"{parquet(repeated)} WHERE {part}", rules), "id", count
        )
        relations = [f"{rows} ANTI JOIN {parquet(repeats)} USING (id)", merged]
        query = " UNION ALL ".join(f"SELECT {_COLUMNS} FROM {relation}" for relation in relations)
        return workspace.write("identity", query)[0]


def _merge(rows: str, rules: MemberRules) -> str:
    # Any row's denial counts, and a grant only if no row leaves it unspecified.
    consent = " || ".join(
        f"coalesce(min(consent[{at}]) FILTER ({is_withheld(f'consent[{at}]')}), max(consent[{at}]))"
        for at in (1, 2)
    )
    limit = rules.max_identifiers
    return f"""
        SELECT id, list_append(every[:-2][:{limit}], every[-1]) ids, {member_key("ids")} AS key,
            aliases || every[:-2][{limit + 1}:] aliases, consent, dropped
        FROM (
            SELECT id, list_sort(list_distinct(flatten(list(ids)))) every, flatten(list(aliases)) aliases,
                {consent} consent, flatten(list(dropped)) dropped
            FROM {rows} GROUP BY id
        )"""
