"""Where each dropped value is and why, as a CSV file that holds none of the values."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from segment_pipeline.config.activations import configured_activation, labelled_activations
from segment_pipeline.flows.member_rules import member_rules
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.sources import open_source
from segment_pipeline.flows.spreadsheets import inert
from segment_pipeline.members.placeholders import KINDS
from segment_pipeline.members.reading import Layout, explain
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.labels import destinations_in
from segment_pipeline.model.problem import ProblemError, TransientError, UsageError
from segment_pipeline.model.tables import is_segment_table
from segment_pipeline.project import Project
from segment_pipeline.segments.check import check_table
from segment_pipeline.storage.workspace import Workspace, text, union

_HEADER = "source,row,column,code,reason"
_NO_DROPS = "SELECT '' source, 0::BIGINT AS row, '' entry WHERE false"


def save_rejects(session: Session, names: Sequence[str], path: Path) -> int:
    """Gives how many were saved. A source that cannot be read has none; its check says what is wrong."""
    _refuse_to_overwrite(path)
    workspace, finder = session.workspace, _DropFinder(session)
    for activation in _activations(session.project, names):
        with suppress(ProblemError, TransientError):
            finder.add(activation)
    draft = workspace.folder / f"{workspace.name('rejects')}.csv"
    count = int(workspace.value(f"COPY ({_explained(workspace, finder.files)}) TO {text(draft)} (HEADER)"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(draft, path)
    except OSError as error:
        reason = f"The rejects cannot be saved as {path}: {error.strerror}."
        raise UsageError.of("bad_rejects_file", reason, "Name a file that this user may write.") from None
    return count


class _DropFinder:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._identity_rows: dict[MemberRules, str] = {}
        self.files: list[Path] = []
        """Of `source, row, entry`."""

    def add(self, activation: Activation) -> None:
        session, table = self._session, activation.source.table
        project, snapshot = session.project, None
        if table and is_segment_table(table):
            snapshot = check_table(
                session.workspace, project.warehouse, table, project.config.identity
            ).snapshot
            if snapshot is None:
                return
        source = open_source(session, activation, snapshot)
        rules = member_rules(project, activation, source.columns)
        if source.ids:
            self._add_identity_rows(source.ids, rules)
            return
        supply = session.supply
        reading = supply.reading(activation, rules)
        placeholders = supply.candidates(source, activation, rules).placeholders
        for rows, people in zip(source.parts.values(), supply.reader.people(source, reading), strict=True):
            self._add_rows(rows.name, people.relation, people.layout, placeholders)
            if people.layout.id and not people.layout.kinds:
                self._add_identity_rows(people.relation, rules)

    def _add_identity_rows(self, ids: str, rules: MemberRules) -> None:
        identities = self._session.supply.identities
        if identities.name is None:
            return
        if rules not in self._identity_rows:
            self._identity_rows[rules] = identities.read(rules, aliases=False).relation
        used = f"(FROM {self._identity_rows[rules]} person SEMI JOIN {ids} used USING (id))"
        self._add_rows(identities.name, used, identities.layout(rules), identities.placeholders(rules))

    def _add_rows(self, name: str, people: str, layout: Layout, placeholders: str | None) -> None:
        queries = [f"SELECT row, unnest(dropped) entry FROM {people}"]
        for kind in KINDS if placeholders else ():
            # A row's identifiers no longer say which column they came from, only of which kind they are.
            columns = " or ".join(each.columns[0] for each in layout.origins if each.kind == kind)
            entry = text(f"shared_identifier:{columns}")
            queries.append(f"""
                SELECT row, {entry} FROM (SELECT row, unnest(ids) id FROM {people})
                SEMI JOIN {placeholders} USING (id) WHERE {is_kind("id", kind)}""")
        query = f"SELECT {text(name)} source, * FROM {union(queries)}"
        self.files.append(self._session.workspace.write("dropped", query)[0])


def _activations(project: Project, names: Sequence[str]) -> Iterator[Activation]:
    config = project.config
    tables = project.warehouse.tables()
    found: list[Activation] = []
    for name in names or [*tables, *config.activations]:
        if name in config.activations:
            found.append(configured_activation(config, name))
        elif destinations_in(labels := tables.get(name, {})):
            with suppress(ProblemError):
                found += labelled_activations(config, name, labels)
    return (activation for activation in found if activation.settings.upload_mode != "taxonomy")


def _explained(workspace: Workspace, files: Sequence[Path]) -> str:
    found = f"FROM read_parquet([{', '.join(map(text, files))}], hive_partitioning = false)"
    drops = f"(SELECT DISTINCT *, split_part(entry, ':', 1) code FROM ({found if files else _NO_DROPS}))"
    codes = [code for (code,) in workspace.rows(f"SELECT DISTINCT code FROM {drops}")]
    reasons = ", ".join(f"{text(code)}: {text(explain(code))}" for code in codes)
    return f"""SELECT {inert("source")} source, row, {inert("entry[length(code) + 2:]")} "column", code,
        {f"(MAP {{{reasons}}})[code]" if codes else "''"} reason FROM {drops} ORDER BY ALL"""


def _refuse_to_overwrite(path: Path) -> None:
    """A slip on the command line must not replace a source, so only an earlier rejects file is replaced."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(len(_HEADER) + 8).replace(b'"', b"")
            if start and _HEADER.encode() not in start:
                reason = f"{path} exists and is not a rejects file."
                raise UsageError.of(
                    "bad_rejects_file", reason, "Name another file, or remove that one first."
                )
