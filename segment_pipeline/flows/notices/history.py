"""Remembers which problems were mailed, so that the same one is not mailed after every run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta

from pydantic import BaseModel, Field

from segment_pipeline.flows.notices.notice import mailed_problems
from segment_pipeline.model.clock import is_in_future
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Result
from segment_pipeline.storage.documents import ScratchDocument, Versioned, fingerprint, slug
from segment_pipeline.storage.store import Store

# Short of seven days, so that a daily run which starts a little earlier than last week's still reminds.
_REMIND_AFTER = timedelta(days=7, hours=-2)


class _Told(BaseModel, defer_build=True):
    place: tuple[str | None, ...]
    late: bool
    at: datetime

    def is_ended_by(self, result: Result, late: bool) -> bool:
        """Whether this result would show the problem if it were still there."""
        same_work = all(was in (None, now) for was, now in zip(self.place, _place(result), strict=True))
        # A request that is only accepted may fail as the last did, and an answer may be to an older run.
        return same_work and (result.confirmed if self.late else not late)


class _History(Versioned):
    told: dict[str, _Told] = Field(default_factory=dict)


@contextmanager
def news(
    store: Store, name: str, results: Sequence[Result], now: datetime, *, late: bool
) -> Iterator[list[Result]]:
    """Give the results that have a new problem to mail. It counts as told if the block ends well."""
    document = ScratchDocument(store, f"notices/{slug(name)}.json", _History)
    found = {_key(result, problem): result for result in results for problem in mailed_problems(result)}
    if not found and not (document.load() or _History()).told:
        yield []
        return
    with store.lease(document.name):
        before = (document.load() or _History()).told
        told = {
            key: each
            for key, each in before.items()
            if now - each.at < _REMIND_AFTER
            and not is_in_future(each.at, now)
            and (key in found or not any(each.is_ended_by(result, late) for result in results))
        }
        fresh = {key: result for key, result in found.items() if key not in told}
        yield list(fresh.values())
        for key, result in fresh.items():
            told[key] = _Told(place=_place(result), late=late, at=now)
        if told != before:
            document.save(_History(told=told))


def _place(result: Result) -> tuple[str | None, ...]:
    """None where the result is not about one in particular."""
    # Only suppressions reach several lists of one account in a run.
    list_id = result.list_id if result.step == "forget" else None
    return result.step, result.destination, result.account, list_id


def _key(result: Result, problem: Problem) -> str:
    # A reason that gives a count, or how a service failed this time, differs from run to run.
    varies = problem.count is not None or problem.code == "transient"
    detail = problem.columns if varies else problem.reason
    return fingerprint(_place(result), problem.code, detail)
