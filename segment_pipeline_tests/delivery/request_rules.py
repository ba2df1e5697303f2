"""Whom an opt-out or a deletion names, by the rules that users are given and not by the product's code.

The model cannot always know what a run knew. A run may have died before it saved anything, and a ledger
may or may not remember someone who has left. So each question has two answers: what surely holds, which
the product must do, and what may hold, beyond which it must do nothing.
"""

from dataclasses import dataclass, field
from datetime import datetime

from segment_pipeline_tests.delivery.people import PLACEHOLDERS, Person

AMBIGUOUS, CONFLICTING = "ambiguous_request", "conflicting_request"
CLEAR, UNKNOWN = "clear", "unknown"


@dataclass(frozen=True)
class Sight:
    """What a run can tell of people."""

    everyone: list[Person]
    in_tables: set[Person]
    """Those who have a row in the identity table or, where there is none, in the source."""
    known: set[Person]
    """Those, and whoever is on the list or on their way to it under today's email, as a ledger must know."""
    may_be_erased: set[Person]


@dataclass(frozen=True)
class Reading:
    """What one run should make of a row."""

    verdict: str
    """CLEAR, one of the two problems, or UNKNOWN if that depends on what the ledger remembers."""
    subjects: frozenset[Person] = frozenset()
    """Under UNKNOWN they are only possible subjects."""


@dataclass(eq=False)
class Request:
    name: str
    """Its `request_id`, by which the proof knows it."""
    is_deletion: bool
    sender: Person
    """Who really asked, whatever the row says."""
    id: str = ""
    email: str = ""
    phone: str = ""
    has_row: bool = True
    traced: set[str] = field(default_factory=set)
    """The sender's earlier emails that a run can tie to it."""
    readings: list[Reading] = field(default_factory=list)
    """One for each run that may have been the one to resolve it."""
    first_read_at: datetime | None = None
    is_seen: bool = False
    """A run has read it and finished."""
    is_resolved: bool = False
    holders: set[Person] = field(default_factory=set)
    """Everyone whom a run may have matched by the row's phone or placeholder."""

    def __str__(self):
        return f"{self.name} ({', '.join(filter(None, self.row))})"

    @property
    def row(self):
        return [self.id, self.email, self.phone]

    @property
    def contacts(self):
        return {self.email, self.phone} - {"", *PLACEHOLDERS}

    @property
    def verdict(self):
        verdicts = {each.verdict for each in self.readings}
        is_agreed = len(verdicts) == 1 and len({each.subjects for each in self.readings}) == 1
        return verdicts.pop() if is_agreed else UNKNOWN

    @property
    def has_problem(self):
        return self.verdict in (AMBIGUOUS, CONFLICTING)

    @property
    def surely_erases(self):
        return self.is_deletion and self.verdict == CLEAR and (self.has_row or self.is_seen)

    @property
    def is_in_force(self):
        """A deletion that was carried out outlasts its row. Every other request ends with it."""
        return self.has_row or self.surely_erases

    @property
    def may_be_in_force(self):
        return self.has_row or (self.is_deletion and bool(self.readings) and not self.has_problem)

    @property
    def possible_subjects(self):
        return {person for each in self.readings for person in each.subjects}

    def read(self, sight, now):
        """Note that a run is about to read the row. Subjects are fixed once it has been resolved."""
        if not self.may_be_in_force:
            return
        self.first_read_at = self.first_read_at or now
        if self.has_row and not self.is_resolved:
            self.readings.append(self._reading(sight))
        self.holders |= {each for each in sight.everyone if self._shared in (each.email, each.phone)}

    def note_finished_run(self):
        if self.has_row:
            self.is_seen = True
            # A row that may have matched no one stays open for whoever turns up later.
            self.is_resolved = self.readings[-1].verdict != UNKNOWN

    def surely_keeps_off(self, person):
        if self.is_in_force and self.verdict == CLEAR and person in self.possible_subjects:
            return True
        by_sharing = self._names_only_holders and (self.has_problem or not self.is_deletion)
        is_holder = by_sharing and self._shared in (person.email, person.phone)
        return self.has_row and (is_holder or self._names(person))

    def may_keep_off(self, person, contacts):
        """`contacts` are those by which a run could still match the person."""
        if not self.may_be_in_force:
            return False
        if person in self.possible_subjects or self._names(person) or self.email in contacts:
            return True
        # A request that has found its subject does not pass to a housemate. Only an opt-out by phone alone
        # goes on matching whoever has that phone.
        has_found_subject = self.verdict == CLEAR and (self.is_deletion or not self._names_only_holders)
        is_holder = person in self.holders or self._shared in (person.email, person.phone, *contacts)
        return is_holder and not has_found_subject

    @property
    def _names_only_holders(self):
        return not self.id and self.email in ("", *PLACEHOLDERS)

    @property
    def _shared(self):
        """The value by which the row may match several people. A placeholder counts only if it is alone."""
        if self.phone in self.contacts:
            return self.phone
        return (self.phone or self.email) if self._names_only_holders else None

    def _names(self, person):
        return person.id == self.id or person.email in self.contacts

    def _reading(self, sight):
        if self._names_only_holders:
            return Reading(AMBIGUOUS) if self._shared in PLACEHOLDERS else self._reading_by_phone(sight)
        sender = frozenset([self.sender])
        if self.id not in ("", self.sender.id):
            # If no run knows the person with this ID, the row is simply the sender's.
            is_known = any(each.id == self.id for each in sight.known)
            return Reading(CONFLICTING) if is_known else Reading(UNKNOWN, sender)
        # Of a stranger's row with several values, the phone may match a customer, or the ID an old email.
        is_one_value = len(self.contacts) + bool(self.id) == 1
        return Reading(CLEAR if is_one_value or self.sender in sight.known else UNKNOWN, sender)

    def _reading_by_phone(self, sight):
        holders = frozenset(each for each in sight.in_tables if each.phone == self.phone)
        ever = frozenset(each for each in sight.everyone if self.phone in each.phones)
        if len(holders) > 1:
            # Nothing may be left of those who were erased, so the row may seem to match no one.
            return Reading(UNKNOWN if holders <= sight.may_be_erased else AMBIGUOUS)
        # Where there are no IDs, a ledger's row with an earlier email looks like another person's.
        is_alone = holders and ever == holders and all(len(each.emails) == 1 for each in holders)
        if is_alone and not holders & sight.may_be_erased:
            return Reading(CLEAR, holders)
        return Reading(UNKNOWN, holders or ever)
