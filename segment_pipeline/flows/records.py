"""The stored record of each table's and activation's latest run, from which labels are derived."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel, Field

from segment_pipeline.model import labels as label
from segment_pipeline.model.labels import Labels
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.storage.documents import (
    DAMAGED,
    Document,
    ExpendableDocument,
    Versioned,
    load_each,
    slug,
)
from segment_pipeline.storage.store import Store

FOLDER = "runs/"
_RUN_AGAIN = "It held only the outcome of a run. Run that table or activation again, or delete the file."


class Verdict(BaseModel, defer_build=True):
    """How the latest run that published the table, or delivered it to one account, ended."""

    run: str
    flow: str
    destination: str | None = None
    """None where the whole flow failed."""
    account: str | None = None
    good: bool


class RunRecord(Versioned):
    name: str
    run: str
    dagster: bool = False
    flows: list[str] = Field(default_factory=list)
    """The labels that the run claimed."""
    frequency: str | None = None
    source_version: str | None = None
    """Of an activation's segment or audience, as the run found it."""
    started_at: datetime
    finished_at: datetime | None = None
    results: list[Result] = Field(default_factory=list)
    verdicts: list[Verdict] = Field(default_factory=list)
    """Of earlier runs too, since a run may cover only some destinations."""

    def label(self, flow: str, labels: Labels) -> str:
        counted = (None, *label.destinations_in(labels))
        verdicts = [each.good for each in self.verdicts if each.flow == flow and each.destination in counted]
        return label.SUCCESS if verdicts and all(verdicts) else label.FAIL

    def take(self, results: Iterable[Result]) -> None:
        """Add the run's results. A platform's answer that came first is newer, and stays."""
        answers = {_place(each): each for each in self.results}
        self.results = [answers.get(_place(each), each) for each in results]
        self.verdicts += [_verdict(self.run, each) for each in self.results if each.step != "check"]

    def answer(self, run: str, result: Result) -> None:
        """Take a platform's later word on a delivery, unless a newer run has replaced it."""
        if run == self.run:
            self.results = [*(each for each in self.results if _place(each) != _place(result)), result]
        for each in self.verdicts:
            if (each.run, each.destination, each.account) == (run, result.destination, result.account):
                each.good = result.status == "success"


def record_document(store: Store, name: str) -> Document[RunRecord]:
    """Its name is also that of the lease that a run holds. The next run replaces a damaged record."""
    return ExpendableDocument(store, f"{FOLDER}{slug(name)}.json", RunRecord)


def readable_record(store: Store, name: str) -> RunRecord | None:
    """For readers that serve every table, and so must not stop at a record of a newer release."""
    readable, _ = load_each([record_document(store, name)])
    return next(iter(readable), None)


def run_records(store: Store) -> dict[str, RunRecord]:
    """The records that can be read, by name."""
    return read_run_records(store)[0]


def read_run_records(store: Store) -> tuple[dict[str, RunRecord], list[Problem]]:
    """The records that can be read, and a warning for each of the others."""
    readable, unreadable = load_each(Document(store, each.name, RunRecord) for each in store.entries(FOLDER))
    warnings = [
        each.model_copy(update={"severity": "warning", "fix": _RUN_AGAIN}) if each.code == DAMAGED else each
        for each in unreadable.values()
    ]
    return {record.name: record for record in readable}, warnings


def _place(result: Result) -> tuple[str, str | None, str | None]:
    return result.step, result.destination, result.account


def _verdict(run: str, result: Result) -> Verdict:
    return Verdict(
        run=run,
        flow=label.PUBLISH if result.step == "publish" else label.DELIVER,
        destination=result.destination,
        account=result.account,
        good=result.status == "success",
    )
