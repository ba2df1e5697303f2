"""A few people and their requests, and what the product says a list must and must not hold.

Some identifiers are neither: a deleted person's old phone, for one, is blocked only if a run ever saw it.
"""

from segment_pipeline_tests.delivery.people import PHONES, PLACEHOLDERS, Person, crowd_with, identifiers
from segment_pipeline_tests.delivery.request_rules import Sight

ZED = Person("zed", ["zed@example.com"], ["+12025550111"], consent="granted")
"""He never changes. Without him a phone or consent column could turn blank, which holds a list."""
_STRANGER = "gone@example.com"
CONSENT = "ad_user_data_consent"


class World:
    """`style` is `ids` (looked up in an identity table), `contacts` (no IDs anywhere) or `both`."""

    def __init__(self, dice, style, has_removals, placeholder=None):
        self.style, self.has_removals, self.placeholder = style, has_removals, placeholder
        self.regulars = [
            Person(name, [f"{name}1@example.com"], [dice.choice(["", *PHONES[:2]])], in_source=at < 4)
            for at, name in enumerate(["ada", "ben", "cyd", "dov", "eve", "flo"])
        ]
        self.household = self.regulars[0], self.regulars[2]
        for person in self.household:
            person.phones = [PHONES[0]]
        self.crowd = crowd_with(placeholder) if placeholder else []
        self.people = self.regulars + self.crowd
        self.requests = []
        self.ever_doubtful = set()
        self.refused = set()
        """The emails whose members the platform never takes."""

    def names(self, ids):
        """The contacts that these identifiers stand for."""
        known = {_STRANGER, *PLACEHOLDERS}.union(*(each.every_contact for each in (ZED, *self.people)))
        names = {identifiers([each]).pop(): each for each in known}
        return {names.get(each, each) for each in ids}

    def tables(self, is_empty=False):
        """By name, each table's header and rows. The source also holds two rows to skip."""
        header, skipped = f"ID,email,phone,{CONSENT}", ["nobody", "no email", "", ""]
        rows = {p: [p.id, p.email, p.phone, p.consent] for p in (ZED, *self.people) if p.has_row}
        cut = {"ids": slice(1), "contacts": slice(1, 4), "both": slice(4)}[self.style]

        def source(chosen):
            return ",".join(header.split(",")[cut]), [row[cut] for row in chosen]

        def requests(is_deletion, *more):
            standing = (each for each in self.requests if each.has_row and each.is_deletion == is_deletion)
            return "request_id,ID,email,phone", [*([each.name, *each.row] for each in standing), *more]

        zed = rows[ZED]
        members = [zed, zed, skipped, *(row for person, row in rows.items() if person.in_source)]
        tables = {
            "members": source([] if is_empty else members),
            # A table that is suddenly empty would lift no opt-out.
            "opt_outs": requests(False, ["stranger", "", _STRANGER, ""]),
            "deletions": requests(True),
        }
        if self.style == "ids":
            tables["identities"] = header, list(rows.values())
        if self.has_removals:
            tables["removals"] = source(row for person, row in rows.items() if person.in_removals)
        return tables

    def read_requests(self, sent, now, *, source_is_empty):
        """A run is about to read the tables. `sent` is what the platform holds or may yet add."""
        in_tables = {each for each in self.people if self._is_in_tables(each, not source_is_empty)}
        known = in_tables | {each for each in self.people if each.email in sent}
        for request in self.requests:
            request.read(Sight(self.people, in_tables, known, self.may_be_erased()), now)
        self.ever_doubtful |= self.doubtful()

    def blocked(self, *, source_is_read=True):
        """The contacts that must not be sent."""
        found = {contact for each in self.requests if each.is_in_force for contact in each.contacts}
        for person in filter(self._is_suppressed, self.people):
            if self._is_in_tables(person, source_is_read):
                found |= person.contacts
        return found

    def excluded(self):
        return {each for person in self.people if person.in_removals for each in person.contacts}

    def erased(self):
        """The contacts that deletions have taken off the list for good."""
        return {c for each in self.requests if each.surely_erases for c in each.traced | each.contacts}

    def may_be_erased(self):
        """Everyone else is a bystander, to whom nothing may happen that cannot be undone."""
        return {person for each in self.requests if each.is_deletion for person in each.possible_subjects}

    def doubtful(self):
        """Every contact that a suppression or an exclusion may reach."""
        outright = set() if self.style == "ids" else self.excluded()
        found = {contact for each in self.requests if each.may_be_in_force for contact in each.contacts}
        for person in self.people:
            is_excluded = person.in_removals or outright & self._matchable(person)
            if is_excluded or self.may_be_suppressed(person):
                found |= person.every_contact
        return found

    def wanted(self):
        """The contacts that the list must hold."""
        doubtful = self.doubtful()
        found = (p.contacts - doubtful for p in self._eligible() if not p.contacts & self.refused)
        return ZED.contacts.union(*found)

    def consents(self):
        """The contacts and consent code of each member who is sent whole."""
        doubtful = self.doubtful()
        whole = (person for person in self._eligible() if not person.contacts & doubtful)
        return [(person.contacts, "gu" if person.consent else "uu") for person in whole]

    def allowed(self):
        """The most that a mirror may hold."""
        return ZED.contacts.union(*(each.contacts for each in self._eligible())) - self.blocked()

    def may_be_suppressed(self, person):
        contacts = self._matchable(person)
        return person.consent == "denied" or any(r.may_keep_off(person, contacts) for r in self.requests)

    def _is_suppressed(self, person):
        return person.consent == "denied" or any(each.surely_keeps_off(person) for each in self.requests)

    def _eligible(self):
        return [p for p in self.people if p.in_source and p.has_row and not self._is_suppressed(p)]

    def _is_in_tables(self, person, source_is_read):
        return person.has_row and (self.style == "ids" or (person.in_source and source_is_read))

    def _matchable(self, person):
        """A phone also matches the ledger's rows of those who used to have it."""
        return person.contacts if self.style == "ids" and person.in_source else person.every_contact
