"""A notice in words, as blocks that become both the text and the HTML of its email."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from segment_pipeline.config.schema import Config
from segment_pipeline.flows.notices.notice import Notice, is_about_orphan, mailed_problems
from segment_pipeline.model.problem import SEVERITIES, Problem
from segment_pipeline.model.result import Result

_STEPS = {"check": "Check", "publish": "Customer Profiles", "deliver": "Delivery", "forget": "Suppression"}
_STATUSES = {"fail": "failed", "held": "held", "success": "done"}
_COUNTS = {"rows", "members", "added", "resent", "refused", "removed"}
_HEADLINES = {
    "orphaned": "has an orphaned list",
    "list_gone": "had a list deleted on the platform",
    "opt_outs_empty": "needs a look at its opt-outs",
    "unknown_consent": "has consent words that count as denials",
    "records_removed": "had records removed",
}


class Block(NamedTuple):
    kind: Literal["heading", "fact", "fix"]
    label: str
    text: str


def subject(config: Config, notice: Notice) -> str:
    problems = [problem for result in notice.results for problem in mailed_problems(result)]
    codes = ", ".join(dict.fromkeys(problem.code for problem in problems))
    headline = f"{notice.name} {_headline(notice, problems)}{f' ({codes})' if codes else ''}"
    return f"[{config.organization or 'Segment Pipeline'}] {headline}"


def blocks(config: Config, notice: Notice) -> Iterator[Block]:
    if config.organization:
        yield Block("fact", "Organization", config.organization)
    is_table = "." in notice.name
    if is_table or notice.name in config.activations:
        yield Block("fact", "Table" if is_table else "Activation", notice.name)
    seen_at = notice.seen_at.astimezone(ZoneInfo(config.timezone))
    yield Block("fact", _what_was_seen(notice, is_table), f"{seen_at:%Y-%m-%d %H:%M:%S %Z}")
    for result in sorted(notice.results, key=lambda result: list(_STATUSES).index(result.status)):
        yield from _of_result(config, notice, result)


def _headline(notice: Notice, problems: list[Problem]) -> str:
    statuses = {result.status for result in notice.results}
    if "fail" in statuses:
        return "failed on the platform" if notice.late else "failed"
    if "held" in statuses:
        return "is held"
    codes = {problem.code for problem in problems}
    return next((words for code, words in _HEADLINES.items() if code in codes), "succeeded")


def _what_was_seen(notice: Notice, is_table: bool) -> str:
    if any(map(is_about_orphan, notice.results)):
        return "Seen orphaned"
    return "Seen labelled" if is_table and not notice.late else "Run started"


def _of_result(config: Config, notice: Notice, result: Result) -> Iterator[Block]:
    is_orphan = is_about_orphan(result)
    what = f"List {result.list_name}" if result.list_name else _STEPS[result.step]
    if result.name != notice.name:
        what = f"{what} of {result.name}"
    yield Block("heading", what, "orphaned" if is_orphan else _STATUSES[result.status])
    if result.destination:
        known = config.destinations.get(result.destination)
        named = f"{result.destination} ({known.name})" if known and known.name else result.destination
        yield Block("fact", "Destination", f"{named}, account {result.account}" if result.account else named)
    if counts := _counts(result.model_dump(include=_COUNTS)):
        yield Block("fact", "Counts", counts)
    if skipped := _counts(result.skipped.model_dump()):
        yield Block("fact", "Skipped", skipped)
    if result.match_rate:
        yield Block("fact", "Match rate", result.match_rate)
    if result.list_id and result.status == "success" and not (result.confirmed or is_orphan):
        yield Block("fact", "Confirmed", "No: the platform has yet to process it.")
    for problem in sorted(result.problems, key=lambda problem: SEVERITIES.index(problem.severity)):
        label = "Reason" if problem.severity == "error" else "Note"
        yield Block("fact", label, f"{problem.reason} [{problem.code}]")
        if problem.fix:
            yield Block("fix", "Fix", problem.fix)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
