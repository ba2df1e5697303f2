"""Remembers who has denied consent in a table, so that losing a column or most of a table lifts no denial.

The file holds keyed hashes alone, so a deletion has nothing to erase from it. It has a row of
`person, hint, keyed, direct, withheld` for each identifier of each person. A `withheld` denial is one that
the table no longer has, and that stays in force.
"""

from collections.abc import Sequence

from segment_pipeline.members.blocklist import DENIAL, Blocklist, hint, keyed
from segment_pipeline.members.columns import ReadColumn, gone_columns
from segment_pipeline.members.consent import is_denied, is_withheld
from segment_pipeline.members.denial_record import FOLDER, DenialRecord, denial_document, denial_names
from segment_pipeline.members.lifts import Lifts
from segment_pipeline.model.identifier_sql import is_kind, is_source_id
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.data_files import checked_name, file_problem, whole_file
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import Workspace, checksum, parquet

_NO_ONE = """(SELECT NULL::BLOB person, NULL::BLOB hint, NULL::BLOB keyed, false direct, false withheld
    WHERE false)"""


class Denials:
    def __init__(self, workspace: Workspace, store: Store, name: str, salt: str) -> None:
        self._workspace, self._store, self._name, self._salt = workspace, store, name, salt
        self._document = denial_document(store, name)
        self.record = self._document.load() or DenialRecord()
        self.withheld: str | None = None
        """Hashed blocklist entries for the denials that the table no longer has, and that stay in force."""

    def update(
        self,
        table: str,
        people: str,
        placeholders: str | None,
        *,
        version: str | None = None,
        columns: Sequence[ReadColumn] = (),
        keeps_leavers: bool = False,
    ) -> None:
        """Take in the table as it is now: a relation of `ids, aliases, consent`.

        While a consent column that was among `columns` is gone, no denial is lifted. `keeps_leavers` is for
        a table whose denials count in other tables too.
        """
        with self._store.lease(self._document.name):
            old = self._load()
            if version is not None and version == self.record.inputs:
                return
            record, workspace = self.record, self._workspace
            denying = parquet(workspace.write("denials", self._denying(people, placeholders))[0])
            missing = parquet(workspace.write("missing", f"FROM {old} ANTI JOIN {denying} USING (person)")[0])
            record.gone = gone_columns(record.columns, columns)
            record.problem, withheld = None, missing
            if not record.gone:
                record.columns = list(columns)
                if workspace.count(missing):
                    total = workspace.count(f"(SELECT DISTINCT person FROM {old})")
                    lifts = Lifts(workspace, self._lifted(missing, people, keeps_leavers), total)
                    record.problem = lifts.problem(table, "denials of consent")
                    withheld = f"(FROM {missing} SEMI JOIN {lifts.withheld} USING (person))"
            record.inputs = version
            # An unknown word is no new denial, or correcting a spelling would be a lift. It ends none either.
            self._save(f"""
                SELECT person, hint, keyed, direct, false withheld FROM {denying}
                WHERE is_known OR person IN (SELECT person FROM {old})
                UNION SELECT person, hint, keyed, direct, true FROM {withheld}""")

    def accept_columns(self) -> None:
        """The user says that the columns are right as they are."""
        with self._store.lease(self._document.name):
            self._load()
            self.record.columns, self.record.gone, self.record.inputs = [], [], None
            self._document.save(self.record)

    def lift(self) -> None:
        """The user says that the withheld denials have really ended."""
        with self._store.lease(self._document.name):
            old = self._load(needs_withheld=False)
            if self.record.withheld:
                self.record.problem, self.record.inputs = None, None
                self._save(f"FROM {old} WHERE NOT withheld")

    def _denying(self, people: str, placeholders: str | None) -> str:
        # A person is their ID, which comes last. Without one they are their first identifier or, if
        # that is a placeholder, their last.
        is_shared = f"ids[1] IN (FROM {placeholders})" if placeholders else "false"
        person = f"CASE WHEN {is_source_id('ids[-1]')} OR {is_shared} THEN ids[-1] ELSE ids[1] END"
        # Without an ID, a row that denies consent is the same person as any other row with its email.
        direct = f"{is_source_id('id')} OR (NOT {is_source_id('person')} AND {is_kind('id', Kind.EMAIL)})"
        return f"""
            SELECT {keyed("person", self._salt)} person, {hint("id")} hint, {keyed("id", self._salt)} keyed,
                {direct} direct, is_known
            FROM (
                SELECT {person} person, {is_denied("consent")} is_known, unnest(ids || aliases) id
                FROM {people} WHERE {is_withheld("consent")} AND len(ids) > 0
            ) {f"ANTI JOIN {placeholders} USING (id)" if placeholders else ""}"""

    def _lifted(self, missing: str, people: str, keeps_leavers: bool) -> str:
        """A query of `person, has_left`. Someone is still there if a row has their ID or their email."""
        signs = f"(FROM {missing} WHERE keyed = person OR {is_kind('hint', Kind.EMAIL)})"
        entries = f"(SELECT hint, keyed, '' why, true direct, NULL::VARCHAR request FROM {signs})"
        hits = Blocklist(hashed=entries, salt=self._salt).hits(
            f"SELECT 0 n, unnest(ids || aliases) id FROM {people} WHERE NOT {is_withheld('consent')}"
        )
        return f"""
            SELECT person, NOT bool_or(keyed IN (SELECT {keyed("id", self._salt)} FROM ({hits}))) has_left
            FROM {signs} GROUP BY person HAVING {keeps_leavers} OR NOT has_left"""

    def _load(self, *, needs_withheld: bool = True) -> str:
        """A damaged file is made again from the table, unless it held denials that the table has lost."""
        self.record = record = self._document.load() or DenialRecord()
        if record.file is None:
            return self._take(_NO_ONE)
        if path := whole_file(self._store, record.file, self._workspace.folder):
            return self._take(parquet(path))
        if record.withheld and needs_withheld:
            fix = "Restore it from a backup. Or restore the denials, and run `forget --allow-lift`."
            raise ProblemError(file_problem(self._store, record.file).model_copy(update={"fix": fix}))
        record.file, record.version, record.inputs = None, "0", None
        return self._take(_NO_ONE)

    def _take(self, rows: str) -> str:
        entries = (
            f"(SELECT hint, keyed, {DENIAL} why, direct, NULL::VARCHAR request FROM {rows} WHERE withheld)"
        )
        self.withheld = entries if self.record.withheld else None
        return rows

    def _save(self, query: str) -> None:
        path, count = self._workspace.write("denials", query)
        record, folder = self.record, f"{FOLDER}{self._name}/"
        record.withheld, mix = self._workspace.rows(
            f"SELECT count(*) FILTER (withheld), {checksum('person, keyed, withheld')} FROM {parquet(path)}"
        )[0]
        if (version := f"{mix or 0:x}") != record.version:
            record.version, record.file = version, f"{folder}{checked_name(path)}" if count else None
            if record.file:
                self._store.put(record.file, path)
        self._document.save(record)
        self._take(parquet(path))
        for entry in self._store.entries(folder):
            if entry.name not in (record.file, self._document.name):
                self._store.delete(entry.name)


def lift_withheld_denials(workspace: Workspace, store: Store, salt: str) -> None:
    for name in denial_names(store):
        Denials(workspace, store, name, salt).lift()
