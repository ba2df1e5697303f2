"""What happens to a history's people between commands. Each change says in words what it did."""

from segment_pipeline_tests.delivery.people import NO_EMAIL, PHONES, STORE_PHONE
from segment_pipeline_tests.delivery.request_rules import CLEAR, Request

WHOLE_ROW, PHONE_ALONE, TICKET = "a whole row", "a phone alone", "a ticket's number"
WITH_PLACEHOLDER, PLACEHOLDER_ALONE = "a row with a placeholder", "a placeholder alone"
_ID_ALONE, _EMAIL_ALONE = "an ID alone", "an email alone"


class Changes:
    """A change gives None if it cannot happen now, and another is tried."""

    def __init__(self, dice, world, listed):
        """`listed()` gives the contacts that the platform holds."""
        self.dice, self.world, self.listed = dice, world, listed

    def any(self):
        dice, world = self.dice, self.world
        changes = [self._move, self._move, self._email, self._phone, self._phone, self._consent]
        changes += [self._opt_out, self._delete, self._lift, self._drop_deletion]
        changes += [self._drop_rows, self._mend] + [self._exclude] * 3 * world.has_removals
        while True:
            person = dice.choice([each for each in world.regulars if each.has_row] or world.regulars)
            if said := dice.choice(changes)(person):
                return said

    def hard_request(self, form):
        """A request from someone who shares a phone or a placeholder. Most are deletions."""
        world = self.world
        sender = world.crowd[0] if form in (WITH_PLACEHOLDER, PLACEHOLDER_ALONE) else world.household[0]
        # Rows may go with the request only where the model can still tell what must come of it.
        rows_may_go = form == WHOLE_ROW and sender.email in self.listed()
        return self._ask(sender, form, self.dice.random() < 0.8, rows_may_go)

    def remove_unclear_rows(self):
        """Remove every row that may be ambiguous or conflicting, as the problem's fix says to."""
        unclear = self._unclear()
        for request in unclear:
            request.has_row = False
        return [f"the row of {each} goes" for each in unclear]

    def _move(self, person):
        person.in_source = not person.in_source
        return f"{person.id} {'joins' if person.in_source else 'leaves'}"

    def _email(self, person):
        if self.world.may_be_suppressed(person):
            return None
        person.emails.append(f"{person.id}{self.dice.randint(1, len(person.emails) + 1)}@example.com")
        return f"{person.id} has {person.email}"

    def _phone(self, person):
        if self.world.may_be_suppressed(person):
            return None
        phones = ["", *PHONES] + [STORE_PHONE] * (self.world.placeholder == STORE_PHONE)
        person.phones.append(self.dice.choice([each for each in phones if each != person.phone]))
        return f"{person.id} has {person.phone or 'no phone'}"

    def _consent(self, person):
        person.consent = self.dice.choice([c for c in ("", "granted", "denied") if c != person.consent])
        return f"{person.id}'s consent is {person.consent or 'unspecified'}"

    def _exclude(self, person):
        person.in_removals = not person.in_removals
        return f"{person.id} {'enters' if person.in_removals else 'leaves'} the removals"

    def _opt_out(self, person):
        return self._ask_anyhow(person, is_deletion=False)

    def _delete(self, person):
        return self._ask_anyhow(person, is_deletion=True)

    def _ask_anyhow(self, person, is_deletion):
        dice, world = self.dice, self.world
        if world.crowd and dice.random() < 0.3:
            form = dice.choice([WITH_PLACEHOLDER, PLACEHOLDER_ALONE])
            return self._ask(dice.choice(world.crowd[:2]), form, is_deletion)
        forms = [_EMAIL_ALONE, WHOLE_ROW] * 2 + [PHONE_ALONE] * bool(person.phone)
        forms += [_ID_ALONE, _ID_ALONE, TICKET] * (world.style != "contacts")
        return self._ask(person, dice.choice(forms), is_deletion)

    def _ask(self, person, form, is_deletion, rows_may_go=True):
        world, row = self.world, self._row(person, form)
        # The product takes two rows that are alike for one request.
        if any((each.row, each.is_deletion) == (row, is_deletion) for each in world.requests):
            return None
        request = Request(f"r{len(world.requests) + 1}", is_deletion, person, *row)
        world.requests.append(request)
        is_tied_by_email = world.style != "contacts" and request.email in self.listed()
        if request.id == person.id or is_tied_by_email:
            request.traced = set(person.emails) - {NO_EMAIL}
        said = f"{person.id} {'is deleted' if is_deletion else 'opts out'} by {form}: {request}"
        if is_deletion and rows_may_go and self.dice.random() < 0.5:
            person.has_row = person.in_removals = False
            return f"{said}, and their rows go"
        return said

    def _row(self, person, form):
        world = self.world
        own_id = "" if world.style == "contacts" else person.id
        if form == TICKET:
            others = [each for each in world.regulars[:4] if each is not person]
            return [self.dice.choice(others).id, person.email, ""]
        if form == PLACEHOLDER_ALONE:
            return ["", NO_EMAIL, ""] if world.placeholder == NO_EMAIL else ["", "", STORE_PHONE]
        return {
            _ID_ALONE: [own_id, "", ""],
            _EMAIL_ALONE: ["", person.email, ""],
            PHONE_ALONE: ["", "", person.phone],
            WHOLE_ROW: [own_id, person.email, person.phone],
            WITH_PLACEHOLDER: [own_id, person.email, person.phone],
        }[form]

    def _lift(self, _):
        return self._drop_first(each for each in self.world.requests if not each.is_deletion)

    def _drop_deletion(self, _):
        return self._drop_first(each for each in self.world.requests if each.is_deletion and each.is_seen)

    def _drop_first(self, requests):
        for request in requests:
            if request.has_row:
                request.has_row = False
                return f"the row of {request} goes"
        return None

    def _drop_rows(self, _):
        """Someone who asked earlier leaves every table, so that only a housemate still has their phone."""
        for request in self.world.requests:
            if request.is_seen and request.sender.has_row and (request.is_deletion or request.phone):
                request.sender.has_row = request.sender.in_removals = False
                return f"{request.sender.id}'s rows go"
        return None

    def _mend(self, _):
        """An unclear row is edited so that it names its sender and no one else."""
        for request in self._unclear():
            if request.is_seen:
                sender = request.sender
                by_contact = PHONE_ALONE if sender.email == NO_EMAIL else _EMAIL_ALONE
                form = by_contact if self.world.style == "contacts" else _ID_ALONE
                if said := self._ask(sender, form, request.is_deletion):
                    request.has_row = False
                    return f"the row of {request} is corrected, and so {said}"
        return None

    def _unclear(self):
        return [each for each in self.world.requests if each.has_row and each.verdict != CLEAR]
