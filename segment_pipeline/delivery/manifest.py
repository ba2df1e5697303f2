"""The one document of each list: its ledger's files, its open requests and what feeds it."""

import uuid
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from segment_pipeline.members.columns import ReadColumn
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.model.platform import ListKey, ListSpec
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.storage.documents import EXPECTED, FORMAT, Versioned, VitalDocument, load_each, slug
from segment_pipeline.storage.store import Store

Op = Literal["add", "remove", "erase", "delete"]
"""`remove` is for a leaver, `erase` for an opt-out or an exclusion, and `delete` for a deletion."""
_MOST_UNREPORTED = 200
_MANIFEST = "manifest.json"


class Part(BaseModel, defer_build=True):
    """A part of a manifest."""


class Planned(Part):
    """What all the rows of a freshly planned file share. Its rows fill batches in order."""

    op: Op
    first_batch: int
    batch_size: int
    sent_at: int
    expires_at: int
    void: bool = False
    refused: bool = False
    never_listed: bool = False
    """Of refused adds: no earlier request can have put these members on the list."""


class LedgerFile(Part):
    name: str
    rows: int
    planned: Planned | None = None
    """None for a compacted file, whose rows say it all themselves."""


class OpenBatch(Part):
    number: int
    op: Op | Literal["clear"]
    members: int
    delivery: str
    from_source: bool = False
    """Its rows can be planned again from the source, so they may be taken back if they were never sent."""
    relied_on: bool = False
    """A removal may have left identifiers on the list for these rows' sake, so they are never taken back."""
    state: Literal["pending", "good", "bad", "unsent"] = "pending"
    voided: bool = False
    request_id: str | None = None
    deadline: datetime | None = None
    """None until the sync that planned it has recorded what happened."""
    retried: bool = False
    """An attempt at it went unanswered, so the platform may apply it at any time until the deadline."""
    timed_out: bool = False
    """It counts as failed because its deadline passed, and not because the platform said so."""
    stands_in: bool = False
    """It has no rows. It stands for whatever was in flight when the list's state was damaged."""
    extended: bool = False
    """Its deadline was put off once, because it passed in a leap of the clock."""
    failed_polls: int = 0
    """The status calls that have failed since the last one that worked."""
    unheard_since: datetime | None = None
    """Since when its status could not be read."""

    @property
    def has_lost_attempt(self) -> bool:
        return self.retried or self.timed_out or (self.state == "bad" and self.request_id is None)

    def is_closed(self, now: datetime) -> bool:
        """Whether the platform can no longer apply it. A lost attempt has no status, so only time tells."""
        if self.state == "pending":
            return False
        return not self.has_lost_attempt or (self.deadline is not None and self.deadline <= now)


class Feed(Part):
    """An activation that feeds the list."""

    name: str
    destination: str
    mode: str
    frequency: str | None = None
    fingerprint: str | None = None
    """Of everything that its last complete plan came from."""
    due_at: int = 0
    """When its first member needs sending again."""
    unchanged: Result | None = None
    """What a sync reports while the fingerprint holds."""
    files_read: list[str] = Field(default_factory=list)
    exclusions: str | None = None
    """The file of those whom its latest input keeps off the list."""
    exclusions_lost: bool = False
    """That file was lost to damage, so no other feed may add anyone until this one has read its input."""
    deletions_version: str | None = None
    """Of the deletions that the file was last purged of."""
    columns: list[ReadColumn] = Field(default_factory=list)
    """Those that its last good run read."""
    steady_runs: int = 0
    """How many runs in a row have kept most of the list's members."""
    last_change_was_turnover: bool = False
    runs_between_turnovers: int = 0
    """For a list whose last two changes both replaced most of its members, the idle runs between them."""

    def outline(self) -> "Feed":
        """Which activation this is, and what the holds compare its next run with."""
        return Feed(
            name=self.name,
            destination=self.destination,
            mode=self.mode,
            columns=self.columns,
            steady_runs=self.steady_runs,
            last_change_was_turnover=self.last_change_was_turnover,
            runs_between_turnovers=self.runs_between_turnovers,
        )


class Delivery(Part):
    """One run's work on the list. Kept while it is the latest, or has anything left to hear or report."""

    id: str
    run: str
    result: Result
    started_at: datetime
    finished_at: datetime | None = None
    through: int = 0
    """It is confirmed once the batches below this number are good."""
    answered: bool = False
    told: bool = False
    """The run's record, its label and its owners know the result as it is now."""
    reported: bool = False
    """So does the results dataset."""

    def has_changed(self) -> None:
        self.told = self.reported = False


class ClockRecord(Part):
    """What runs have seen of the time, from which `clock_jumps` tells when not to trust it."""

    seen_at: datetime | None = None
    leapt_at: datetime | None = None
    """The time of the last run that came long after the one before."""
    set_back_at: datetime | None = None
    """The time of a run that seemed to come before the previous one. Kept for a day."""
    lapses_seen_at: datetime | None = None
    """When lapsed members were last looked for."""
    keep_lapsed_until: datetime | None = None


class Manifest(Versioned):
    key: ListKey
    destination: str
    spec: ListSpec
    made_here: bool
    kinds: tuple[Kind, ...] = ()
    max_identifiers: int = 1
    ids_are_crm_ids: bool = False
    life_span_days: int = 0
    size: int = 0
    match_rate: str | None = None
    lapses_at: datetime | None = None
    """When the first member lapses, unless a run renews them."""

    files: list[LedgerFile] = Field(default_factory=list)
    has_repeats: bool = False
    """False only if no key has two rows."""
    compact_at: datetime | None = None
    next_batch: int = 0
    batches: list[OpenBatch] = Field(default_factory=list)
    polled_at: datetime | None = None
    clock: ClockRecord = Field(default_factory=ClockRecord)

    feeds: list[Feed] = Field(default_factory=list)
    deliveries: list[Delivery] = Field(default_factory=list)

    blocked_version: str | None = None
    """Of the suppressions and denials that the list was last planned with."""
    repair_due: bool = False
    """The ledger holds rows that must be sent again, source or no source."""
    owed_removals: int = 0
    """The members whose removal failed, was refused or could not be sent, and is not under way again."""
    removal_failed: bool = False
    """Some of those failed or were refused. The others only wait to be sent, or sent again."""
    corrects_consent: bool = False
    """Someone's earlier identifiers have been sent again to carry their new consent."""
    clear_before: int | None = None
    clear_ready: bool = False
    """Every member has been sent since `clear_before`, and none is known to have failed."""
    waiting: bool = False
    """The platform is still setting the list up."""
    rows_lost_before: int | None = None
    """Damage may have taken rows of batches below this number, so the list may hold people whom no row
    names. A clear ends that."""
    gone: bool = False
    retiring: bool = False

    proof: str | None = None
    proof_revision: int = 0
    proof_reported: int = 0

    @property
    def pending(self) -> list[OpenBatch]:
        """The requests that the platform has yet to answer."""
        return [batch for batch in self.batches if batch.state == "pending" and batch.request_id]

    @property
    def is_open(self) -> bool:
        """Whether there is anything to ask the platform."""
        return bool(self.pending or self.waiting or self.clear_ready)

    @property
    def removals_confirmed(self) -> bool:
        """Whether the platform has processed every removal that the ledger knows of."""
        is_unconfirmed = any(
            batch.op != "add" and batch.state != "good" and not batch.voided for batch in self.batches
        )
        return not (is_unconfirmed or self.owed_removals or self.gone)

    @property
    def needs_upkeep(self) -> bool:
        """Whether the list may need something even though no suppression has changed."""
        is_removing = any(batch.op != "add" for batch in self.batches)
        return self.repair_due or is_removing or not self.removals_confirmed or self.format < FORMAT

    @property
    def last_seen_at(self) -> datetime | None:
        """The latest time that any run has recorded here."""
        runs = (each.finished_at or each.started_at for each in self.deliveries)
        return max(filter(None, [self.clock.seen_at, self.polled_at, *runs]), default=None)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(feed.name for feed in self.feeds)) or [self.spec.name]

    @property
    def data_files(self) -> list[str]:
        files = [*(file.name for file in self.files), *(feed.exclusions for feed in self.feeds), self.proof]
        return [name for name in files if name]

    @property
    def stored_names(self) -> set[str]:
        """Everything that belongs in the list's folder."""
        return {list_folder(self.key) + _MANIFEST, *self.data_files}

    def outline(self) -> "Manifest":
        """A manifest that says which list this is and what feeds it, and knows no member."""
        feeds = [each.outline() for each in self.feeds]
        return Manifest(
            key=self.key,
            destination=self.destination,
            spec=self.spec,
            made_here=False,
            kinds=self.kinds,
            max_identifiers=self.max_identifiers,
            ids_are_crm_ids=self.ids_are_crm_ids,
            life_span_days=self.life_span_days,
            feeds=feeds,
        )

    def blank_result(self) -> Result:
        """For work on the list that no activation asked for."""
        return Result(
            name=self.names[0],
            step="forget",
            destination=self.destination,
            account=self.key.account,
            list_name=self.spec.name,
            list_id=self.key.list_id,
        )

    def drop_old_deliveries(self) -> None:
        latest = {(each.result.name, each.result.step): each.id for each in self.deliveries}
        wanted = {*latest.values(), *(batch.delivery for batch in self.pending)}
        recent = self.deliveries[-_MOST_UNREPORTED:]
        wanted |= {each.id for each in recent if not (each.answered and each.told and each.reported)}
        self.deliveries = [each for each in self.deliveries if each.id in wanted]

    def plan_afresh(self) -> None:
        for feed in self.feeds:
            feed.fingerprint = None


def new_delivery_id() -> str:
    return uuid.uuid4().hex[:16]


def list_folder(key: ListKey) -> str:
    return f"lists/{slug(key.platform, key.endpoint, key.account, key.list_id)}/"


def folder_name(folder: str) -> str:
    """The last part of a list's folder, which no other list has."""
    return folder.removeprefix("lists/").removesuffix("/")


def retired_name(folder: str) -> str:
    """Of the empty file that says that a list may hold members whom no ledger knows."""
    return f"retired/{folder_name(folder)}"


def manifest_document(store: Store, key: ListKey) -> VitalDocument[Manifest]:
    return manifest_in(store, list_folder(key))


def manifest_in(store: Store, folder: str) -> VitalDocument[Manifest]:
    return VitalDocument(store, folder + _MANIFEST, Manifest)


def untidy(store: Store, lists: list[Manifest]) -> set[ListKey]:
    """The lists with files that a writer has yet to drop, or died before dropping."""
    extra = {entry.name for entry in store.entries("lists/")}.difference(*(m.stored_names for m in lists))
    folders = {f"{name.rpartition('/')[0]}/" for name in extra}
    return {each.key for each in lists if list_folder(each.key) in folders}


def manifests(store: Store) -> list[Manifest]:
    """Every tracked list whose manifest can be read, without a lease. `read_manifests` gives the rest too."""
    return read_manifests(store)[0]


def read_manifests(store: Store) -> tuple[list[Manifest], dict[str, Problem]]:
    """The manifests that can be read and, by the list's folder, what is wrong with each of the others."""
    entries = [*store.entries("lists/"), *store.entries(f"{EXPECTED}lists/")]
    names = sorted(
        {each.name.removeprefix(EXPECTED) for each in entries if each.name.endswith(f"/{_MANIFEST}")}
    )
    readable, unreadable = load_each(VitalDocument(store, name, Manifest) for name in names)
    return readable, {name.removesuffix(_MANIFEST): problem for name, problem in unreadable.items()}
