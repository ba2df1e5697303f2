"""The people of a history, and the emails and phones that they have."""

from dataclasses import dataclass

from segment_pipeline.model.identifiers import Kind
from segment_pipeline_tests.projects import hashed

PHONES = ["+12025550143", "+12025550178", "+12025550199"]
"""So few that people often share one."""
STORE_PHONE, NO_EMAIL = "+12122000999", "noemail@example.com"
PLACEHOLDERS = {STORE_PHONE, NO_EMAIL}
_CROWD_SIZE = 24
"""Still over 20 once the two who may ask to be deleted have gone."""


@dataclass(eq=False)
class Person:
    id: str
    emails: list[str]
    phones: list[str]
    """The last of each is today's. An empty one is none."""
    consent: str = ""
    in_source: bool = True
    in_removals: bool = False
    has_row: bool = True

    @property
    def email(self):
        return self.emails[-1]

    @property
    def phone(self):
        return self.phones[-1]

    @property
    def contacts(self):
        """A placeholder is no one's, so it is left out."""
        return {self.email, self.phone} - {"", *PLACEHOLDERS}

    @property
    def every_contact(self):
        return {*self.emails, *self.phones} - {"", *PLACEHOLDERS}


def crowd_with(placeholder):
    """People who all gave the placeholder, and who each have one contact of their own."""
    if placeholder == NO_EMAIL:
        return [Person(f"c{at}", [NO_EMAIL], [f"+121220001{at:02}"]) for at in range(_CROWD_SIZE)]
    return [Person(f"c{at}", [f"c{at}@example.com"], [STORE_PHONE]) for at in range(_CROWD_SIZE)]


def identifiers(contacts):
    return {hashed(Kind.EMAIL if "@" in each else Kind.PHONE, each) for each in contacts}
