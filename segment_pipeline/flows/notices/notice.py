"""What one email is about, and which problems call for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result

_MAILED_THOUGH_NO_ERROR = {"records_removed", "orphaned", "list_gone", "opt_outs_empty", "unknown_consent"}


@dataclass(frozen=True)
class Notice:
    name: str
    results: Sequence[Result]
    seen_at: datetime
    late: bool
    """The results are a platform's later answer to a run."""


def mailed_problems(result: Result) -> list[Problem]:
    """Those that call for an email. The others only ride along in one."""
    severities = ("error", "warning") if result.status == "held" else ("error",)
    return [
        each
        for each in result.problems
        if each.severity in severities or each.code in _MAILED_THOUGH_NO_ERROR
    ]


def is_about_orphan(result: Result) -> bool:
    """Such a result comes from no run."""
    return any(problem.code == "orphaned" for problem in result.problems)
