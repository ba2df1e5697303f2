"""The outcome of checking or publishing a table, or of delivering to a list."""

from typing import Literal

from pydantic import BaseModel, Field

from segment_pipeline.model.problem import Problem

Status = Literal["success", "held", "fail"]
Step = Literal["check", "publish", "deliver", "forget"]
HOLDS = ("shrink_held", "turnover_held", "column_gone")
"""The codes of the problems that say why a result is `held`."""


class Skipped(BaseModel):
    """Rows that are not members. A row counts under the first reason that applies, in this order."""

    unknown_account: int = 0
    suppressed: int = 0
    no_consent: int = 0
    no_identity: int = 0
    invalid: int = 0
    excluded: int = 0
    holdout: int = 0
    duplicate: int = 0

    @property
    def total(self) -> int:
        return sum(self.model_dump().values())


class Result(BaseModel):
    name: str
    step: Step
    destination: str | None = None
    account: str | None = None
    list_name: str | None = None
    list_id: str | None = None
    status: Status = "success"
    confirmed: bool = False
    """The platform has processed every request; `success` alone means only that it accepted them."""
    rows: int = 0
    members: int = 0
    skipped: Skipped = Field(default_factory=Skipped)
    added: int = 0
    resent: int = 0
    unchanged: int = 0
    refused: int = 0
    removed: int = 0
    repaired: int = 0
    """Sent again from the ledger, and not among this run's members."""
    match_rate: str | None = None
    columns: dict[str, str] = Field(default_factory=dict, exclude=True)
    """A checked table's column names and types."""
    delivery: str | None = Field(None, exclude=True)
    """The ID under which a list's manifest follows this result."""
    problems: list[Problem] = Field(default_factory=list)

    def report(self, *problems: Problem) -> "Result":
        """Add problems. An error among them fails the result."""
        self.problems.extend(problem for problem in problems if problem not in self.problems)
        if any(problem.severity == "error" for problem in problems):
            self.status, self.confirmed = "fail", False
        return self
