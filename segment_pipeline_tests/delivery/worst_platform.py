"""A platform in memory that takes every liberty that real ones are allowed."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.platform import Outcome, Reason, Receipt, RemoteList, Traits
from segment_pipeline.model.problem import ProblemError, TransientError


@dataclass(frozen=True)
class Fate:
    """What becomes of one attempt to send."""

    hours: float = 0.01
    """Until it is applied."""
    ends: str = "success"
    """Or `failed`, `partial` (every other member is left out) or `unanswered` (applied, yet pending).

    With `partial_permanent` a removal is partial for a reason that will not pass, and an add succeeds.
    """
    reply: str = "given"
    """Or `lost`. With `busy` and `denied` the request is not taken."""
    poll_error: Exception | None = None
    """What every status call for the request raises."""


@dataclass
class Request:
    list_id: str
    op: str
    members: list[frozenset[bytes]]
    consent: str
    label: str
    fate: Fate
    sent_at: datetime
    outcome: Outcome | None = None

    @property
    def ids(self):
        return set().union(*self.members)

    @property
    def due_at(self):
        return self.sent_at + timedelta(hours=self.fate.hours)

    @property
    def is_processed(self):
        """An add may leave out members who are refused for good. A removal may leave out no one."""
        if self.outcome is None or self.outcome.state == "failed":
            return False
        reasons = self.outcome.reasons
        return not reasons or (self.op == "add" and all(each.permanent for each in reasons))


@dataclass
class Holding:
    name: str
    remote: RemoteList
    expiries: dict[bytes, datetime] = field(default_factory=dict)
    arrivals: dict[bytes, datetime] = field(default_factory=dict)
    """When each identifier last came onto the list. Adding one that is there does not change it."""
    people: dict[frozenset[bytes], tuple[str, datetime]] = field(default_factory=dict)
    """The identifiers that came together, with their consent and expiry."""


class WorstPlatform:
    def __init__(self, clock, fuse):
        self.clock, self.fuse = clock, fuse
        self.traits = Traits(batch_size=2, concurrency=1, life_span_days=540, max_life_span_days=540)
        self.holdings, self.requests = {}, []
        self.script = []
        """The fates of the next attempts. `fate` gives those of the rest."""
        self.fate = Fate
        self.evicts = True
        """Whether a removal takes every identifier that came with the one that it names."""
        self.refuses, self.refuses_late = set(), set()
        """Identifiers whose member is never taken: with the reply, or with the result."""
        self.can_poll = self.can_find = True
        self.poll_errors = {}
        """By request ID, the error that every status call for it raises."""
        self.polls = 0

    def held(self, name="list"):
        return {each for each, expiry in self._named(name).expiries.items() if expiry > self.clock.now()}

    def held_since(self, name="list"):
        return {each: self._named(name).arrivals[each] for each in self.held(name)}

    def arriving(self):
        """The identifiers of the adds that have yet to be applied."""
        self._apply_due()
        adds = (each for each in self.requests if each.op == "add" and not each.outcome)
        return {each for request in adds for ids in self.taken(request) for each in ids}

    def accepted(self, delivery):
        """The requests of one delivery for which it was given an ID."""
        own = (each for each in self.requests if each.label.startswith(f"{delivery}-"))
        return [each for each in own if each.fate.reply == "given" and self.taken(each)]

    def taken(self, request):
        """The members of a request that were not refused at once."""
        return [ids for ids in request.members if request.op != "add" or not ids & self.refuses]

    def consent(self, ids, name="list"):
        """As last applied for exactly these identifiers. None if they are not held together."""
        return self._named(name).people.get(frozenset(ids), [None])[0]

    def rules(self, spec, columns):
        return MemberRules()

    def find(self, spec, list_id=None):
        if not self.can_find:
            raise TransientError("The platform is down")
        found = (each for key, each in self.holdings.items() if key == list_id or each.name == spec.name)
        return next((each.remote for each in found if list_id in (None, each.remote.list_id)), None)

    def create(self, spec, description, life_span_days):
        with self.fuse.step():
            return self.make_list(spec.name, description, life_span_days)

    def make_list(self, name, description="", life_span_days=540):
        remote = RemoteList(str(len(self.holdings) + 1), description, "contact_info", life_span_days)
        self.holdings[remote.list_id] = Holding(name, remote)
        return remote

    def update(self, spec, list_id, description, life_span_days):
        self._apply_due()
        holding = self.holdings[list_id]
        changes = {"description": description, "life_span_days": life_span_days}
        holding.remote = replace(holding.remote, **{k: v for k, v in changes.items() if v is not None})

    def send(self, spec, list_id, batch):
        with self.fuse.step():
            fate = self.script.pop(0) if self.script else self.fate()
            if fate.reply == "busy":
                raise TransientError("The platform is busy", unclear=False)
            if fate.reply == "denied":
                raise ProblemError.of("no_access", "The platform denied the request.", "Ask for access.")
            members = [frozenset(ids) for ids in batch.ids.to_pylist()]
            now = self.clock.now()
            self.requests.append(Request(list_id, batch.op, members, batch.consent, batch.label, fate, now))
            if fate.poll_error:
                self.poll_errors[str(len(self.requests))] = fate.poll_error
            if fate.reply == "lost":
                raise TransientError("The reply was lost")
            refused = {
                at: "bad" for at, ids in enumerate(members) if batch.op == "add" and ids & self.refuses
            }
            return Receipt(str(len(self.requests)) if len(refused) < len(members) else None, refused)

    def poll(self, spec, list_id, request_id):
        self.polls += 1
        if request_id in self.poll_errors:
            raise self.poll_errors[request_id]
        if not self.can_poll:
            raise TransientError("The platform is down")
        self._apply_due()
        request = self.requests[int(request_id) - 1]
        return (
            request.outcome if request.outcome and request.fate.ends != "unanswered" else Outcome("pending")
        )

    def close(self):
        pass

    def _named(self, name):
        self._apply_due()
        found = [each for each in self.holdings.values() if each.name == name]
        assert len(found) <= 1, "a second list was made"
        return found[0] if found else Holding(name, RemoteList(""))

    def _apply_due(self):
        # Of those that are due together, the last sent goes first.
        due = [each for each in self.requests[::-1] if not each.outcome and each.due_at <= self.clock.now()]
        for request in sorted(due, key=lambda each: each.due_at):
            request.outcome = self._apply(request)

    def _apply(self, request):
        holding, members, reasons = self.holdings[request.list_id], request.members, []
        if request.fate.ends in ("failed", "partial"):
            reasons.append(Reason("an internal error", None, permanent=False))
            if request.fate.ends == "failed":
                return Outcome("failed", tuple(reasons))
            members = members[1::2]
        if request.fate.ends == "partial_permanent" and request.op != "add":
            reasons.append(Reason("an invalid identifier", None, permanent=True))
            members = members[1::2]
        if request.op == "add" and request.ids & self.refuses_late:
            reasons.append(Reason("an invalid identifier", 1, permanent=True))
        for ids in members:
            if request.op != "add":
                self._remove(holding, ids, request.due_at)
            elif not ids & (self.refuses | self.refuses_late):
                expiry = request.due_at + timedelta(days=holding.remote.life_span_days)
                new = (each for each in ids if holding.expiries.get(each, request.due_at) <= request.due_at)
                holding.arrivals |= dict.fromkeys(new, request.due_at)
                holding.expiries |= dict.fromkeys(ids, expiry)
                holding.people[ids] = request.consent, expiry
        return Outcome("partial" if reasons else "success", tuple(reasons))

    def _remove(self, holding, ids, now):
        going = set(ids)
        for person in [person for person in holding.people if person & ids]:
            if holding.people.pop(person)[1] > now and self.evicts:
                going |= person
        for each in going:
            holding.expiries.pop(each, None)
