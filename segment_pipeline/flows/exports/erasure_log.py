"""Remembers which deletions found someone in stored data, until `suppression_result` says so.

A rewritten file no longer shows whom it held, so each finding is logged before the rewrite. It survives a
crash, and a results dataset that cannot be written.

Most pairs of a deletion and a target have no finding, and the log holds nothing for them. Instead, deletions
are numbered in batches as they arrive, and each target has the last batch that was checked and reported.
"""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, Field

from segment_pipeline.flows.proof_table import upsert_proof
from segment_pipeline.flows.result_tables import results_dataset
from segment_pipeline.model.problem import ProblemError
from segment_pipeline.storage.data_files import needed_file
from segment_pipeline.storage.documents import DAMAGED, Document, Versioned
from segment_pipeline.storage.store import Store
from segment_pipeline.storage.workspace import parquet, text

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session

_FOLDER = "erasures/"
_NO_BATCHES = "(SELECT '' AS request, 0 AS batch WHERE false)"
_NO_FINDINGS = """(SELECT '' AS target, '' AS request, '' AS status, '' AS content, '' AS reason,
    0::BIGINT AS confirmed_at, true AS is_reported WHERE false)"""


class Target(BaseModel, frozen=True, defer_build=True):
    """An exported file, a holdout table or a published table, as `suppression_result` names it."""

    platform: Literal["files", "holdout", "profiles"]
    list_id: str
    list_name: str
    table_name: str
    destination: str = ""
    dataset: str | None = None
    """Where its rows go, if that is not the results dataset of `table_name`."""

    @property
    def key(self) -> str:
        return f"{self.platform}:{self.list_id}"


class _Progress(BaseModel, defer_build=True):
    target: Target
    checked: int = 0
    reported: int = 0
    has_findings: bool = False


class _Saved(Versioned):
    version: str = ""
    """Of the deletions that were last numbered."""
    last_batch: int = 0
    batches_file: str | None = None
    findings_file: str | None = None
    targets: dict[str, _Progress] = Field(default_factory=dict)
    has_news: bool = False
    """Whether any finding has changed since it was reported."""

    @property
    def is_owed(self) -> bool:
        return self.has_news or any(each.reported < each.checked for each in self.targets.values())


def proof_owed(store: Store) -> bool:
    """Whether the log holds rows that `suppression_result` lacks."""
    try:
        saved = _document(store).load()
    except ProblemError:
        return False
    return bool(saved and saved.is_owed)


@contextmanager
def open_log(session: Session) -> Iterator[ErasureLog]:
    """Take this lease last: its holder must not wait for the register or for a published table."""
    with session.project.store.lease(_FOLDER):
        yield ErasureLog(session)


class ErasureLog:
    """`content` is any text that changes when a target is rewritten, such as the digest of a file."""

    def __init__(self, session: Session) -> None:
        self._project, self._workspace = session.project, session.workspace
        self._suppressions = session.supply.suppressions()
        self._document = _document(self._project.store)
        with self._explaining_damage():
            self._saved = self._document.load() or _Saved()
        self._number_new_deletions()

    def found(self, target: Target, content: str, requests: str) -> None:
        """Record that the target holds people of these requests, and no one of any other."""
        new = f"""SELECT {text(target.key)}, request, 'pending', {text(content)}, NULL, NULL, false
            FROM {requests}"""
        is_replaced = f"target = {text(target.key)} AND request IN (SELECT request FROM {requests})"
        self._set_findings(f"FROM {self._findings()} WHERE NOT ({is_replaced}) UNION ALL {new}")
        self._mark_checked(target).has_findings = True
        self._save()

    def not_erased(self, target: Target, content: str, status: str, reason: str) -> None:
        """Give a status to the target's open findings, and to each deletion that it was not checked for."""
        key, findings = text(target.key), self._findings()
        checked = self._saved.targets[target.key].checked if target.key in self._saved.targets else 0
        is_open = f"target = {key} AND status IN ('pending', 'failed')"
        self._set_findings(
            f"""FROM {findings} WHERE NOT ({is_open})
            UNION ALL SELECT target, request, {text(status)}, content, {text(reason)}, NULL,
                is_reported AND status = {text(status)} FROM {findings} WHERE {is_open}
            UNION ALL SELECT {key}, request, {text(status)}, {text(content)}, {text(reason)}, NULL, false
                FROM {self._batches()} WHERE batch > {checked}"""
        )
        self._mark_checked(target).has_findings = True
        self._save()

    def conclude(self, clean: Mapping[Target, str]) -> None:
        """Record that these targets, each given with its content, hold no deleted person."""
        before = self._saved.model_copy(deep=True)
        closing = []
        for target, content in clean.items():
            progress = self._mark_checked(target)
            if progress.has_findings:
                progress.has_findings = False
                closing.append(f"({text(target.key)}, {text(content)})")
        if closing:
            findings, now = self._findings(), int(self._project.clock.now().timestamp())
            contents = f"(VALUES {', '.join(closing)}) AS contents(target, content_now)"
            is_closed = "content_now IS NOT NULL AND status IN ('pending', 'failed')"
            joined = f"{findings} LEFT JOIN {contents} USING (target)"
            # A target that is clean and was never rewritten did not hold the person after all.
            self._set_findings(
                f"""SELECT * EXCLUDE (content_now) FROM {joined} WHERE NOT ({is_closed})
                UNION ALL SELECT target, request,
                    CASE WHEN content = content_now THEN 'not_held' ELSE 'confirmed' END, content, NULL,
                    CASE WHEN content <> content_now THEN {now} END, false
                FROM {joined} WHERE {is_closed}"""
            )
        if self._saved != before:
            self._save()

    def report(self) -> None:
        """Write the rows that `suppression_result` lacks."""
        saved = self._saved
        if not saved.is_owed:
            return
        findings = self._findings()
        with_news = self._workspace.rows(f"SELECT DISTINCT target FROM {findings} WHERE NOT is_reported")
        keys = {key for (key,) in with_news}
        keys |= {key for key, each in saved.targets.items() if each.reported < each.checked}
        names = {saved.targets[key].target.table_name for key in keys}
        default_datasets = {name: results_dataset(self._project, name) for name in names}
        by_dataset = defaultdict(list)
        for key in sorted(keys):
            target = saved.targets[key].target
            by_dataset[target.dataset or default_datasets[target.table_name]].append(saved.targets[key])
        for dataset, targets in by_dataset.items():
            rows = self._proof_rows(targets, findings)
            same = {"kind": "deletion", "endpoint": "", "account": ""}
            upsert_proof(self._project, self._workspace, dataset, rows, same)

        self._set_findings(
            f"SELECT * REPLACE (true AS is_reported) FROM {findings} WHERE status IN ('pending', 'failed')"
        )
        for each in saved.targets.values():
            each.reported = each.checked
        self._save()

    def _proof_rows(self, targets: list[_Progress], findings: str) -> str:
        values = []
        for each in targets:
            target = each.target
            names = (target.key, target.platform, target.list_id, target.list_name, target.table_name)
            values.append(
                f"({', '.join(map(text, (*names, target.destination)))}, {each.reported}, {each.checked})"
            )
        return f"""
            WITH targets(target, platform, list_id, list_name, table_name, destination, reported, checked)
            AS (VALUES {", ".join(values)}), pairs AS (
                SELECT target, request FROM targets JOIN {self._batches()}
                    ON batch > reported AND batch <= checked
                UNION SELECT target, request FROM {findings} WHERE NOT is_reported
            )
            SELECT request AS request_key, request_id, seen_at, platform, list_id, list_name, table_name,
                nullif(destination, '') AS destination, coalesce(status, 'not_held') AS status,
                confirmed_at, reason
            FROM pairs JOIN targets USING (target) LEFT JOIN {findings} USING (target, request)
            JOIN (SELECT request, request_id, seen_at FROM {self._requests()}) USING (request)"""

    def _number_new_deletions(self) -> None:
        saved = self._saved
        if saved.version == self._suppressions.version:
            return
        known = self._batches()
        new = f"(FROM {self._requests()} ANTI JOIN {known} USING (request))"
        if self._workspace.count(new):
            saved.last_batch += 1
            saved.batches_file = self._keep(
                f"FROM {known} UNION ALL SELECT request, {saved.last_batch} FROM {new}"
            )
        saved.version = self._suppressions.version
        self._save()

    def _mark_checked(self, target: Target) -> _Progress:
        progress = self._saved.targets.setdefault(target.key, _Progress(target=target))
        progress.target, progress.checked = target, self._saved.last_batch
        return progress

    def _requests(self) -> str:
        return self._suppressions.requests(opt_outs=False)

    def _batches(self) -> str:
        """A relation of `request, batch`."""
        return self._relation(self._saved.batches_file) or _NO_BATCHES

    def _findings(self) -> str:
        return self._relation(self._saved.findings_file) or _NO_FINDINGS

    def _set_findings(self, query: str) -> None:
        self._saved.findings_file = self._keep(f"FROM {_NO_FINDINGS} UNION ALL FROM ({query})")
        self._saved.has_news = bool(self._workspace.count(f"{self._findings()} WHERE NOT is_reported"))

    def _relation(self, name: str | None) -> str | None:
        if name is None:
            return None
        with self._explaining_damage():
            return parquet(needed_file(self._project.store, name, self._workspace.folder))

    def _keep(self, query: str) -> str | None:
        path, count = self._workspace.write("erasures", query)
        if not count:
            return None
        name = f"{_FOLDER}{uuid.uuid4().hex}.parquet"
        self._project.store.put(name, path)
        return name

    def _save(self) -> None:
        store, saved = self._project.store, self._saved
        self._document.save(saved)
        for entry in store.entries(_FOLDER):
            if entry.name not in (self._document.name, saved.batches_file, saved.findings_file):
                store.delete(entry.name)

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except ProblemError as error:
            if not error.has(DAMAGED):
                raise
            raise ProblemError.of(
                DAMAGED,
                f"The log of erasures in {self._project.store.location}/{_FOLDER} is damaged.",
                "Restore that folder from a backup, or delete it. Deletions are still applied, but once it "
                "is deleted, files and tables that were erased earlier are reported as `not_held`.",
            ) from None


def _document(store: Store) -> Document[_Saved]:
    return Document(store, f"{_FOLDER}log.json", _Saved)
