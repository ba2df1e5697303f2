"""The contract of a platform that holds lists. Planning, the ledger and retries are not its concern."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Protocol

from pydantic import BaseModel, field_validator

from segment_pipeline.model.identifiers import ConsentCode, MemberRules
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.settings import ListSettings

if TYPE_CHECKING:
    import pyarrow as pa

DEADLINE = timedelta(hours=48)
"""A request is taken to be applied within this time, or never."""

LONGEST_WAIT_SECONDS = 3700
"""Enough for an hourly quota. A daily one ends the run."""


@dataclass(frozen=True)
class Quota:
    """At most `calls` in any `seconds`, across every process that uses the same state."""

    name: str
    calls: int
    seconds: float


Pace = Callable[[Quota], None]
"""Blocks until one more call fits the quota. A platform calls it before each call it makes."""


@dataclass(frozen=True)
class Traits:
    batch_size: int
    concurrency: int
    life_span_days: int
    """Of a membership, where the settings state none."""
    max_life_span_days: int
    min_members: int = 0
    """A smaller list gets a note that it may match too few people."""
    can_clear: bool = False
    takes_attributes: bool = False
    takes_deletions: bool = False
    """Every deletion is passed on, whether or not the list holds the person."""


class ListKey(BaseModel, frozen=True):
    """A remote list, whichever API or activation reaches it."""

    platform: str
    endpoint: str
    account: str
    list_id: str


class ListSpec(BaseModel, frozen=True):
    """The list that an activation asks for."""

    account: str
    name: str
    settings: ListSettings

    @field_validator("settings", mode="before")
    @classmethod
    def _known_settings(cls, settings: Any) -> Any:
        """A manifest may hold a newer release's settings, and deletions must still reach its list."""
        if not isinstance(settings, dict):
            return settings
        return {key: value for key, value in settings.items() if key in ListSettings.model_fields}


@dataclass(frozen=True)
class RemoteList:
    list_id: str
    description: str = ""
    identifier_type: str | None = None
    """As the list setting; None where a list takes any."""
    life_span_days: int | None = None
    """None where each request sets it."""
    closed: bool = False
    ready: bool = True
    """False while the platform is still setting the list up."""
    claimable: bool = True
    """False where the description is not ours to write. Such a list is never foreign, and never updated."""
    match_rate: str | None = None


@dataclass(frozen=True)
class Batch:
    op: Literal["add", "remove", "delete"]
    """`delete` is a removal that honours a deletion request, for platforms that have a call for those."""
    ids: pa.ListArray
    """Each member's identifiers, as `identifiers.Kind` describes. Holds no source ID and no empty list."""
    consent: ConsentCode = "uu"
    attributes: pa.StringArray | None = None
    """For each member, a JSON object of the columns in `MemberRules.attributes`."""
    life_span_days: int = 0
    label: str = ""
    """Unique to this batch and the same for every attempt at it."""


@dataclass(frozen=True)
class Receipt:
    request_id: str | None
    """None only if every member was refused."""
    refused: Mapping[int, str] = field(default_factory=dict)
    """Positions in the batch that the platform refused for good, each with the reason in plain words."""


@dataclass(frozen=True)
class Reason:
    text: str
    count: int | None
    permanent: bool
    """Sending the same members again would end the same way."""


@dataclass(frozen=True)
class Outcome:
    state: Literal["pending", "success", "partial", "failed"]
    reasons: tuple[Reason, ...] = ()
    match_rate: str | None = None

    @property
    def good(self) -> bool:
        """Whether nothing is gained by adding the request's members again. A removal needs `success`."""
        partial = self.state == "partial" and bool(self.reasons)
        return self.state == "success" or (partial and all(reason.permanent for reason in self.reasons))


class Platform(Protocol):
    """Each method makes one attempt, under a timeout, and may be called from several threads.

    It raises `TransientError` where another attempt may work, and `ProblemError` where none will:
    with the code `list_gone` if the list no longer exists.
    """

    @property
    def traits(self) -> Traits: ...

    def rules(self, spec: ListSpec, columns: Sequence[str]) -> MemberRules:
        """What this list asks of a source with these columns. Refuses settings that cannot work."""

    def find(self, spec: ListSpec, list_id: str | None = None) -> RemoteList | None:
        """The list with this ID or, given none, the account's own list of exactly the spec's name.

        Raises `list_refused` for the ID of a list that the platform accepted and then did not make.
        """

    def create(self, spec: ListSpec, description: str, life_span_days: int) -> RemoteList: ...

    def update(
        self, spec: ListSpec, list_id: str, description: str | None, life_span_days: int | None
    ) -> None:
        """Change whichever of the two is not None."""

    def send(self, spec: ListSpec, list_id: str, batch: Batch) -> Receipt:
        """Send every member of the batch that the platform will take."""

    def poll(self, spec: ListSpec, list_id: str, request_id: str) -> Outcome: ...

    def clear(self, spec: ListSpec, list_id: str, before: datetime) -> str:
        """Drop the members last added before a time, and give the request's ID. See `Traits.can_clear`."""

    def diagnose(self) -> list[Problem]:
        """Try the credentials and each account's access, sending no one."""

    def close(self) -> None: ...
