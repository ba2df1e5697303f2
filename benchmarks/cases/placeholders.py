"""Opt-outs and deletions among people who all gave the store's phone as their own."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import NO_ONE, Bench, Run, put_table
from benchmarks.data import Table
from benchmarks.timing import Timing

_NAME = "shop_sg.people"
_MEMORY_MB = 900
_LEAST_ROWS = 5000
"""At any scale, over 20 people must share the phone, or it would be sent."""

# Conditions on a person's number. Whoever opts out is among the tenth, and person 0 is in every group.
_HOLDERS = {"none": "false", "hundredth": "n % 100 = 0", "tenth": "n % 10 = 0"}
_GROUPS = {
    "everyone": "true",
    "no_one": "false",
    "opted_out": "n % 250 = 0",
    "allowed": "n % 250 <> 0",
    "deleted": "n = 0",
}


@dataclass(frozen=True)
class _Store:
    """A shop whose customers are all in one segment. `share` says how many of them hold its phone."""

    bench: Bench
    size: int
    share: str

    def first_upload(self, name: str) -> Run:
        """Time `sync`, with the opt-outs already in their table."""

        def run() -> Timing:
            project = self._project(opt_outs="opted_out")
            timing = self.bench.cli(project, "sync")
            shutil.rmtree(project)
            return timing

        return self.bench.measure(name, self.size, run, self._ids("allowed").tally)

    def opt_outs(self, name: str) -> Run:
        return self._forget(name, "wh.opt_outs", self._ids("opted_out"))

    def one_deletion(self, name: str) -> Run:
        return self._forget(name, "wh.deletions", self._contacts("deleted"))

    def _forget(self, name: str, table: str, requests: Table) -> Run:
        """Time `forget`, for requests that arrive after everyone was uploaded."""
        bench = self.bench

        def run() -> Timing:
            project = self._project(opt_outs="no_one")
            bench.cli(project, "sync")
            bench.check(f"the upload before {name}", bench.sink.take(), (self._ids("everyone").tally, NO_ONE))
            put_table(project, table, requests.path)
            timing = bench.cli(project, "forget")
            shutil.rmtree(project)
            return timing

        return bench.measure(name, self.size, run, NO_ONE, requests.tally)

    def _project(self, opt_outs: str) -> Path:
        project = self.bench.project(
            {
                "wh.identities": self._contacts("everyone").path,
                "wh.opt_outs": self._ids(opt_outs).path,
                "wh.deletions": self._contacts("no_one").path,
                _NAME: self._ids("everyone").path,
            },
            memory_mb=_MEMORY_MB,
            identity={"table": "wh.identities"},
            suppression={"opt_outs": "wh.opt_outs", "deletions": "wh.deletions"},
            destinations={1: self.bench.google()},
        )
        self.bench.cli(project, "label", _NAME, "sendtodestination=ready", "syndicatedestination=1")
        return project

    def _ids(self, group: str) -> Table:
        name = f"{self.share}-{group}-ids"
        return self.bench.data.store_customers(name, self.size, _HOLDERS[self.share], _GROUPS[group], "ID")

    def _contacts(self, group: str) -> Table:
        name, columns = f"{self.share}-{group}", "ID, email, phone"
        return self.bench.data.store_customers(name, self.size, _HOLDERS[self.share], _GROUPS[group], columns)


def shared_phone(bench: Bench) -> None:
    """A tenth of the people hold the store's phone, and one in 25 of those opts out, by ID"""
    size = max(_LEAST_ROWS, bench.rows(500_000))
    control, shared = _Store(bench, size, "none"), _Store(bench, size, "tenth")

    control_upload = control.first_upload("first upload, no phone shared")
    upload = shared.first_upload("first upload, a tenth share one")
    bench.target("times as long", upload.seconds / control_upload.seconds, most=1.5)

    control_forget = control.opt_outs("forget the opt-outs, no phone shared")
    forget = shared.opt_outs("forget the opt-outs, a tenth share one")
    bench.target("times as long", forget.seconds / control_forget.seconds, most=1.5)

    few = _Store(bench, size, "hundredth").one_deletion("one deletion, a hundredth share its phone")
    many = shared.one_deletion("one deletion, a tenth share its phone")
    bench.target("times as long", many.seconds / few.seconds, most=1.5)

    bench.target("peak MB", max(run.timing.peak_mb for run in (upload, forget, few, many)), most=_MEMORY_MB)
