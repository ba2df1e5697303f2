"""The promise *shows the truth*: nothing that the product says is better than what the platform did."""

from dataclasses import dataclass

from segment_pipeline.flows.status import status
from segment_pipeline_tests.delivery.people import identifiers
from segment_pipeline_tests.delivery.request_rules import AMBIGUOUS, CLEAR, CONFLICTING
from segment_pipeline_tests.delivery.rig import Rig
from segment_pipeline_tests.delivery.world import World


@dataclass
class Truth:
    rig: Rig
    world: World

    def results(self, results, *, are_new):
        """Without `are_new` they are late answers to earlier runs, which speak only of those runs."""
        for result in filter(lambda each: each.confirmed, results):
            for request in self.rig.platform.accepted(result.delivery):
                assert request.is_processed, "a result is confirmed too soon"
            if are_new:
                assert not self._not_removed(), "a result is confirmed though a removal is owed"

    def request_problems(self, results):
        """A run that finishes names each kind of unclear row, and fails for it only if it is a deletion."""
        said = {
            (problem.code, problem.severity == "error")
            for result in results
            for problem in result.problems
            if problem.code in (AMBIGUOUS, CONFLICTING)
        }
        unclear = [each for each in self.world.requests if each.has_row and each.verdict != CLEAR]
        sure = {(each.verdict, each.is_deletion) for each in unclear if each.has_problem}
        assert sure <= said, "an unclear row is not reported"
        is_error = {is_error for _, is_error in said}
        assert is_error <= {each.is_deletion for each in unclear}, "a clear row is reported as unclear"

    def status(self):
        with self.rig.project() as project:
            lists = status(project).lists
        for shown in lists if self._not_removed() else []:
            assert not shown.confirmed, "status is confirmed though a removal is owed"
            assert shown.pending or shown.owed_removals or shown.status == "fail", "status hides a removal"

    def proof(self):
        platform = self.rig.platform
        in_force = {each.name: each for each in self.world.requests if each.is_in_force}
        for row in self.rig.proof():
            if row["status"] == "confirmed":
                removal = platform.requests[int(row["platform_request_id"]) - 1]
                assert removal.op != "add", f"the proof names an add: {row}"
                assert removal.is_processed, f"the proof confirms a removal that was not processed: {row}"
            if request := in_force.get(row["request_id"]):
                self._proof_of(request, row)

    def _proof_of(self, request, row):
        if request.has_problem:
            is_done = row["kind"] == "deletion" and row["status"] in ("confirmed", "not_held")
            assert not is_done, f"the proof shows {request} as carried out, though no one was erased"
        theirs = identifiers(request.contacts | (request.traced if request.verdict == CLEAR else set()))
        held = {each: since for each, since in self.rig.platform.held_since().items() if each in theirs}
        if row["status"] == "not_held":
            assert not held, f"the proof says that the list does not hold {request}"
        if row["status"] == "confirmed":
            # An add that was under way may bring them back afterwards. That is for a repair to put right.
            never_left = [each for each, since in held.items() if since <= request.first_read_at]
            assert not never_left, f"the proof confirms {request}, which never came off the list"

    def _not_removed(self):
        """The blocked identifiers that a removal named, and that have been on the list ever since."""
        platform, blocked = self.rig.platform, identifiers(self.world.blocked(source_is_read=False))
        held = {each: since for each, since in platform.held_since().items() if each in blocked}
        return {
            each
            for removal in platform.requests
            if removal.op in ("erase", "delete")
            for each in removal.ids & held.keys()
            if held[each] <= removal.sent_at
        }
