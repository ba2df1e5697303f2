"""The promises, as checks on what a platform was sent and holds."""

from dataclasses import dataclass
from datetime import timedelta

from segment_pipeline.model.identifiers import Kind
from segment_pipeline_tests.delivery.people import PHONES, PLACEHOLDERS, identifiers
from segment_pipeline_tests.delivery.rig import Rig
from segment_pipeline_tests.delivery.world import ZED, World
from segment_pipeline_tests.projects import codes, hashed


@dataclass
class Checks:
    rig: Rig
    world: World
    life_span: timedelta

    def sent(self, requests, blocked, stayers):
        for request in requests:
            names = self.world.names(request.ids)
            assert all(each[:1] != Kind.SOURCE_ID.tag for each in request.ids), "an ID was sent"
            if request.op == "delete":
                self._erases_no_bystander(names)
            if request.op == "add":
                assert not names & PLACEHOLDERS, "a placeholder was sent"
                assert not names & blocked, "someone suppressed was sent"
            else:
                assert not names & stayers, "a stayer's identifier was removed"

    def result(self, result, *, is_clean):
        assert "unexpected" not in codes(result), result.problems
        assert result.rows == result.members + result.skipped.total
        platform = self.rig.platform
        accepted = platform.accepted(result.delivery)
        if is_clean and (result.step, result.status) == ("deliver", "success"):
            adds = sum(len(platform.taken(each)) for each in accepted if each.op == "add")
            removals = sum(len(each.members) for each in accepted if each.op != "add")
            assert (result.added + result.resent + result.repaired, result.removed) == (adds, removals)
            if result.name == "members":
                assert result.members == result.added + result.resent + result.unchanged + result.refused

    def listed(self, *, is_mirror):
        world, platform = self.world, self.rig.platform
        held = world.names(platform.held())
        # This is also the second half of *erases no bystander*: they are wanted once no row keeps them off.
        assert world.wanted() <= held, "a member is missing"
        assert not held & (world.blocked() | world.erased()), "someone suppressed is listed"
        assert not held & world.excluded(), "someone excluded is listed"
        for contacts, consent in world.consents():
            assert platform.consent(identifiers(contacts)) in (consent, None), "an old consent won"
        if is_mirror:
            assert held <= world.allowed(), "a leaver is listed"
        else:
            assert self._recently_added() <= held, "a leaver went before their time"

    def only_renewals(self, requests):
        for request in requests:
            recently = request.sent_at - self.life_span / 10
            earlier = (
                each for each in self.rig.platform.requests if recently < each.sent_at < request.sent_at
            )
            is_due = not {ids for each in earlier for ids in each.members} & set(request.members)
            is_renewal = request.op == "add" and is_due and self.life_span < timedelta(days=540)
            assert is_renewal, "an unchanged source sent something"

    def state(self):
        rig, world = self.rig, self.world
        assert rig.in_state(identifiers(ZED.contacts)), "the search of the state finds nothing"
        done = [each for each in world.requests if each.surely_erases]
        ids = {hashed(Kind.SOURCE_ID, each.id) for each in done if each.id}
        # No run may have seen the row that ties another request by email to a deletion by ID.
        others = {c for each in world.requests if each.has_row and each not in done for c in each.contacts}
        untied = others - {contact for each in done for contact in each.contacts}
        # A phone stays on the identity row of whoever else has it.
        erased = {person for each in done for person in each.possible_subjects}
        shared = {phone for each in world.people if each not in erased for phone in each.phones}
        left = world.names(rig.in_state(identifiers(world.erased() - untied - shared) | ids))
        assert not left, "a deleted person is in state"

    def _erases_no_bystander(self, names):
        """At Yahoo a `delete` is an opt-out that cannot be taken back."""
        assert not names & PLACEHOLDERS, "a placeholder was erased"
        theirs = {contact for person in self.world.may_be_erased() for contact in person.every_contact}
        assert names <= theirs, f"a bystander was erased: {names - theirs}"

    def _recently_added(self):
        """The emails that were applied well within the life span, and that nothing ever had to remove."""
        world, since, found = self.world, self.rig.clock.now() - self.life_span * 0.8, set()
        for each in self.rig.platform.requests:
            if each.op == "add" and each.sent_at > since and each.outcome.state == "success":
                found |= world.names(each.ids)
        return found - world.refused - world.ever_doubtful - set(PHONES)
