"""The opt-outs and deletions that the project knows of, kept in state and up to date with their tables."""

from collections.abc import Callable
from functools import cached_property

from segment_pipeline.members import request_problems
from segment_pipeline.members.blocklist import DELETION, OPT_OUT, Blocklist, keyed
from segment_pipeline.members.blocks import Allowances, BlockFinder
from segment_pipeline.members.known_people import Matches, Place
from segment_pipeline.members.request_entries import (
    ACTS_AS,
    BLOCKS,
    ELSEWHERE,
    HELD,
    IS_OWN,
    NO_ENTRIES,
    OPEN,
    SHARED,
    as_stored,
    each_request,
    entries_in,
    linked,
)
from segment_pipeline.members.subjects import resolve, wanted_by
from segment_pipeline.members.suppression_record import FOLDER, Record, inputs_version, suppression_document
from segment_pipeline.model.identifier_sql import digest, tag
from segment_pipeline.model.identifiers import Kind, MemberRules
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.storage.data_files import checked_name, needed_file
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import checksum, parquet


class Suppressions:
    """Also the `Deletions` that stored data is purged of."""

    def __init__(self, store: Store, finder: BlockFinder, allowed: Allowances) -> None:
        self._store, self._finder, self._workspace = store, finder, finder.workspace
        self._document = suppression_document(store)
        self.record, self._blocks = Record(), NO_ENTRIES
        if finder.config.suppression.tables or self._document.load():
            with store.lease(FOLDER):
                self._load()
                self._refresh(allowed)

    @property
    def unreadable(self) -> list[Problem]:
        return self._finder.unreadable

    @property
    def version(self) -> str:
        """Of the deletions alone; `record.version` covers opt-outs too."""
        return self.record.deletions_version

    @property
    def salt(self) -> str:
        return self._finder.salt

    @property
    def entries(self) -> str:
        """A relation as `request_entries` describes."""
        return self._blocks

    def blocklist(self, *, opt_outs: bool) -> Blocklist:
        if not (self.record.deletions or (opt_outs and self.record.opt_outs)):
            return Blocklist(salt=self.salt)
        entries = f"""(SELECT hint, keyed, {ACTS_AS} why, direct, request FROM {self._applying(opt_outs)}
            WHERE {BLOCKS})"""
        return Blocklist(hashed=entries, salt=self.salt)

    def requests(self, *, opt_outs: bool) -> str:
        """A relation of `request, request_id, why, seen_at`. A deletion that is held counts as an opt-out."""
        why = f"CASE WHEN why = {DELETION} THEN why ELSE {OPT_OUT} END"
        return (
            f"(SELECT request, request_id, {why} why, seen_at FROM {each_request(self._applying(opt_outs))})"
        )

    def among(self, relation: str) -> str | None:
        """The `id`s of a relation that are deleted."""
        if not self.record.deletions:
            return None
        hits = self.blocklist(opt_outs=False).hits(
            f"SELECT id n, {digest(Kind.SOURCE_ID, 'given.id')} id FROM {relation} given"
        )
        return self._workspace.table("deleted", f"SELECT DISTINCT n id FROM ({hits})")

    def identifiers(self, requests: str, *, as_crm_ids: bool) -> str:
        """What some requests cover, as `request, id`, to tell a list that others also fill.

        `as_crm_ids` is for a list that takes the people's IDs themselves.
        """
        entries = f"(FROM {self._blocks} SEMI JOIN {requests} USING (request))"
        found = [f"SELECT request, id FROM {entries} WHERE {BLOCKS} OR (keyed IS NULL AND {as_crm_ids})"]
        if as_crm_ids or self._workspace.count(f"{entries} WHERE id IS NULL"):
            found.append(f"""
                SELECT request, plain.id FROM (SELECT request, keyed FROM {entries} WHERE {BLOCKS})
                JOIN {self._read_again} plain USING (keyed) WHERE {as_crm_ids} OR NOT from_id""")
        return f"(SELECT DISTINCT * FROM ({' UNION ALL '.join(found)}) WHERE id IS NOT NULL)"

    def resolve_in(self, place: Place) -> None:
        """Let a source settle the requests that had matched no one, before they are applied to it."""
        if not (self.record.opt_outs or self.record.deletions):
            return
        workspace, own = self._workspace, f"FROM {self._blocks} WHERE {IS_OWN} AND keyed IS NOT NULL"
        placeholders = f"SELECT {keyed('id', self.salt)} FROM {place.placeholders}"
        is_placeholder = f"state <> {SHARED} AND keyed IN ({placeholders})" if place.placeholders else "false"
        if not workspace.count(unsettled := f"({own} AND (state = {OPEN} OR {is_placeholder}))"):
            return
        probe = Matches(workspace, unsettled, self.salt)
        probe.look_in([place])
        if not probe.count:
            return

        # Another source may have someone else with the same phone, so a deletion looks in them all.
        known = self._finder.known
        deletions = f"(FROM {unsettled} WHERE why <> {OPT_OUT})"
        may_erase = workspace.count(f"{deletions} SEMI JOIN {probe.identifiers()} USING (keyed)")

        def resolved(entries: str) -> str:
            matches = Matches(workspace, wanted_by(entries), self.salt, known.placeholders())
            matches.look_in([place, *(known.sources() if may_erase else ())])
            return f"FROM {resolve(workspace, entries, matches, self.salt)}"

        self.change(resolved)

    def change(self, changed: Callable[[str], str], *, unblocks: bool = False) -> None:
        """Replace the entries with a query of the latest ones."""
        with self._store.lease(FOLDER):
            self._load()
            # An ID that was learned may lead to an identity row, so the next run matches again.
            self.record.inputs = None
            self.record.unblocks += unblocks
            self._save(changed(self._blocks))

    def learn(self, identifiers: str) -> None:
        """Block more of a deleted person's identifiers for good, given as `request, id`."""
        if self.record.deletions and self._workspace.count(self._new(identifiers)):
            self.change(lambda entries: f"FROM {entries} UNION ALL FROM {self._new(identifiers)}")

    def finish(self) -> None:
        """Every list has what it needs of these requests, so a deletion keeps only its keyed hashes."""
        version = self.record.version
        if self.record.forgotten == version:
            return
        with self._store.lease(FOLDER):
            self._load()
            if self.record.version == version:
                self.record.forgotten = version
                self._save(
                    f"""SELECT * REPLACE (CASE WHEN why <> {DELETION} THEN id END AS id) FROM {self._blocks}
                    WHERE why <> {DELETION} OR keyed IS NOT NULL"""
                )

    def _applying(self, opt_outs: bool) -> str:
        return f"(FROM {self._blocks} WHERE why = {DELETION} OR {opt_outs})"

    def _new(self, identifiers: str) -> str:
        deletions = f"(FROM {self._blocks} WHERE why = {DELETION})"
        found = linked(deletions, identifiers, ELSEWHERE, self.salt)
        return f"(FROM {found} ANTI JOIN (FROM {deletions} WHERE erases) USING (request, keyed))"

    @cached_property
    def _read_again(self) -> str:
        """The identifiers behind the keyed hashes, as far as the warehouse still has them.

        A relation of `keyed, id, from_id`. With `from_id`, the ID that is hashed is spelled as a CRM ID.
        """
        finder, tables = self._finder, self._finder.config.suppression
        opt_outs, deletions = finder.read(tables.opt_outs, OPT_OUT), finder.read(tables.deletions, HELD)
        if opt_outs is None or deletions is None:
            raise ProblemError(*finder.unreadable)
        own = f"(FROM {opt_outs} UNION ALL FROM {deletions})"
        query = f"""
            SELECT keyed, id, false from_id FROM {own} WHERE keyed IS NOT NULL
            UNION ALL SELECT {keyed(digest(Kind.SOURCE_ID, "decode(id[2:])"), self.salt)}, id, true
            FROM {own} WHERE keyed IS NULL"""
        if finder.identities.name:
            people = finder.identities.read(MemberRules(), aliases=True).relation
            subjects = (
                self.blocklist(opt_outs=True)
                .where("direct")
                .hits(f"SELECT row n, unnest(ids || aliases) id FROM {people}")
            )
            rows = f"(FROM {people} WHERE row IN (SELECT n FROM ({subjects})))"
            query += f"""
                UNION ALL SELECT {keyed("each", self.salt)}, each, false
                FROM (SELECT unnest(ids || aliases) AS each FROM {rows})
                UNION ALL SELECT {keyed("ids[-1]", self.salt)}, {tag(Kind.CRM_ID)} || encode(id), true
                FROM {rows} WHERE id IS NOT NULL"""
        return parquet(self._workspace.write("identifiers", query)[0])

    def _load(self) -> None:
        self.record = self._document.load() or Record()
        if self.record.file:
            self._blocks = entries_in(needed_file(self._store, self.record.file, self._workspace.folder))

    def _refresh(self, allowed: Allowances) -> None:
        finder = self._finder
        inputs = inputs_version(finder.warehouse, finder.config)
        if inputs is None or inputs != self.record.inputs or allowed:
            query = finder.find(self._blocks, allowed)
            self.record.inputs = None if finder.unreadable else inputs
            self.record.problems = finder.problems
            self._save(query)
        else:
            self._drop_old_files()

    def _save(self, query: str) -> None:
        path, _ = self._workspace.write("blocks", as_stored(query))
        self._blocks, record = parquet(path), self.record

        def summary(condition: str) -> tuple[int, str]:
            count, mix = self._workspace.rows(
                f"""SELECT count(DISTINCT request), {checksum("request, why, keyed, direct, erases")}
                FROM {self._blocks} WHERE {BLOCKS} AND {condition}"""
            )[0]
            return count, f"{mix or 0:x}"

        record.deletions, record.deletions_version = summary(f"why = {DELETION}")
        record.opt_outs, opt_outs_version = summary(f"why <> {DELETION}")
        record.version = f"{record.deletions_version}-{opt_outs_version}"
        record.problems = [each for each in record.problems if each.code not in request_problems.CODES]
        tables = self._finder.config.suppression
        record.problems += request_problems.request_problems(self._workspace, self._blocks, tables)
        record.file = f"{FOLDER}{checked_name(path)}"
        self._store.put(record.file, path)
        self._document.save(record)
        self._drop_old_files()

    def _drop_old_files(self) -> None:
        """Also one that a dead run left, which may hold what a deletion has since given up."""
        for entry in self._store.entries(FOLDER):
            if entry.name not in (self.record.file, self._document.name):
                self._store.delete(entry.name)
