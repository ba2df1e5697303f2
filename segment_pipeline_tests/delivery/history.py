"""One random history of a list, played through the real flows and checked at every command."""

import itertools
import random
from dataclasses import replace
from datetime import timedelta

from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline_tests.delivery import changes
from segment_pipeline_tests.delivery.checks import Checks
from segment_pipeline_tests.delivery.people import NO_EMAIL, STORE_PHONE, identifiers
from segment_pipeline_tests.delivery.request_rules import AMBIGUOUS, CONFLICTING, UNKNOWN
from segment_pipeline_tests.delivery.rig import STOPS, Rig
from segment_pipeline_tests.delivery.truth import Truth
from segment_pipeline_tests.delivery.world import World
from segment_pipeline_tests.delivery.worst_platform import Fate
from segment_pipeline_tests.projects import codes

MODES = ("mirror", "add", "add and remove")
STYLES = ("ids", "contacts", "both")
HARD_REQUESTS = (
    changes.WHOLE_ROW,
    changes.TICKET,
    changes.PHONE_ALONE,
    changes.WITH_PLACEHOLDER,
    changes.PLACEHOLDER_ALONE,
)
PARTLY_FAILS, NO_POLL = "removals partly fail for good", "requests cannot be polled"
CLOCK_AHEAD, CLOCK_BEHIND = "the clock jumps ahead", "the clock jumps back"
HARD_FAULTS = (PARTLY_FAILS, NO_POLL, CLOCK_AHEAD, CLOCK_BEHIND)
ROUNDS = 6
_HOURS = (0.01, 0.01, 0.5, 5, 20, 47.9)
_SHORT_DAYS = 24
_POLL_ERRORS = (
    ProblemError.of("request_refused", "The platform refused the status call.", "Ask its support."),
    TransientError("The platform answered 500"),
)


class History:
    """Any nine seeds in a row cover every mode with every style of source.

    Chance alone would leave the hardest cases out of a short run. So the seed also picks one hard request
    and one hard fault, and the history is sure to have both.
    """

    def __init__(self, folder, seed):
        self.dice = dice = random.Random(seed)
        self.mode, style = MODES[seed % 3], STYLES[seed // 3 % 3]
        self.hard_request, self.hard_fault = HARD_REQUESTS[seed % 5], HARD_FAULTS[seed % 4]
        if (self.hard_request, style) == (changes.TICKET, "contacts"):
            # Where no one has an ID, a ticket's number can be no one's.
            self.hard_request = changes.WHOLE_ROW
        has_crowd = self.hard_request in (changes.WITH_PLACEHOLDER, changes.PLACEHOLDER_ALONE)
        placeholder = dice.choice([STORE_PHONE, NO_EMAIL]) if has_crowd else None
        self.rig, self.world = Rig(folder), World(dice, style, self.mode == "add and remove", placeholder)
        self.platform, self.days = self.rig.platform, dice.choice([540, 540, _SHORT_DAYS])
        self.change = changes.Changes(dice, self.world, self._listed)
        self.check = Checks(self.rig, self.world, timedelta(days=self.days))
        self.truth = Truth(self.rig, self.world)
        self.story, self._written = [f"{self.mode}, {style}, {self.days} days"], {}
        self.stayers = set()
        """The contacts that have been wanted ever since a run last read the source."""
        self._set_up(random.Random(dice.random()), takes_deletions=seed // 5 % 2 == 0)

    def play(self):
        dice, story = self.dice, self.story
        story += [f"{each.id} starts with {sorted(each.contacts)}" for each in self.world.regulars]
        self._any_command()
        self._let_time_pass()
        self._hard_round()
        has_jump = self.hard_fault in (CLOCK_AHEAD, CLOCK_BEHIND)
        jump_at = dice.randrange(2, ROUNDS) if has_jump else None
        for at in range(2, ROUNDS):
            story += [self.change.any() for _ in range(dice.randint(1, 3))]
            if at == jump_at:
                self._command_with_wrong_clock()
            else:
                self._any_command()
            self._let_time_pass()
        # With the unclear rows gone the bystanders must be back. With them left, they must still be off.
        if dice.random() < 0.75:
            story += self.change.remove_unclear_rows()
        self._converge()
        if self.days == _SHORT_DAYS:
            self._run_weekly()

    def _set_up(self, dice, takes_deletions):
        rig, platform = self.rig, self.platform
        settings = {"list_name": "list", "membership_life_span": self.days, "frequency": "weekly_monday"}
        rig.activation("members", mode=self.mode.split()[0], **settings)
        if self.world.has_removals:
            rig.activation("removals", list_name="list", mode="remove")
        # A crowd in tiny batches would be so many requests that nearly every run met a refusal.
        batch_size = dice.choice([7, 100] if self.world.crowd else [1, 2, 3, 100])
        platform.traits = replace(platform.traits, batch_size=batch_size, takes_deletions=takes_deletions)
        if platform.traits.takes_deletions:
            self.story.append("the platform takes deletions")
        if self.world.crowd:
            self.story.append(f"a crowd has {self.world.placeholder}")
        platform.evicts = dice.random() < 0.8
        if dice.random() < 0.3:
            self.world.refused = {"ben1@example.com"}
            dice.choice([platform.refuses, platform.refuses_late]).update(identifiers(self.world.refused))
            self.story.append(f"ben1 is refused {'at once' if platform.refuses else 'late'}")
        if dice.random() < 0.2:
            platform.make_list("list", life_span_days=self.days)
            self.story.append("the list exists already")
        ends = {"success": 13, "failed": 2, "partial": 2, "partial_permanent": 2, "unanswered": 1}
        platform.fate = lambda: Fate(
            dice.choice(_HOURS),
            dice.choices(list(ends), list(ends.values()))[0],
            dice.choices(["given", "lost", "busy", "denied"], [30, 4, 2, 1])[0],
            dice.choice(_POLL_ERRORS) if dice.random() < 0.04 else None,
        )

    def _hard_round(self):
        """The hard request brings removals, so this is also when the platform's hard faults strike."""
        dice, platform = self.dice, self.platform
        self.story.append(self.change.hard_request(self.hard_request))
        platform.can_poll, platform.script = True, []
        if self.hard_fault == PARTLY_FAILS:
            platform.script = [Fate(ends="partial_permanent")] * 3
        elif self.hard_fault == NO_POLL:
            ends = dice.choice(["success", "failed"])
            platform.script = [Fate(dice.choice(_HOURS), ends, poll_error=dice.choice(_POLL_ERRORS))] * 2
        self._command(self._sync_or_forget())
        assert self.world.requests[0].verdict != UNKNOWN, "the model cannot judge the hard request"
        self._let_time_pass()

    def _command_with_wrong_clock(self):
        days = self.dice.choice([4, 40, 3650]) * (1 if self.hard_fault == CLOCK_AHEAD else -1)
        self.story.append(f"for one command, our clock is {days} days off")
        with self.rig.wrong_clock(days):
            self._command(self._sync_or_forget())

    def _sync_or_forget(self):
        # Until a sync has got through, there may be no list to forget anyone on.
        return self.dice.choice(["sync", "sync", "forget"]) if self.stayers else "sync"

    def _any_command(self):
        dice, platform = self.dice, self.platform
        name = dice.choices(["sync", "forget", "settle", "empty sync"], [12, 3, 1, 1])[0]
        name = name if self.stayers else "sync"
        platform.can_poll = dice.random() < 0.9
        platform.script = [Fate(dice.choice(_HOURS), reply="lost")] * 6 if dice.random() < 0.07 else []
        if dice.random() < 0.65:
            self._command(name)
            return
        # Half of the stops come once sending has begun, which is where most can go wrong.
        after_a_send = dice.random() < 0.5
        sends, steps = len(platform.requests) + after_a_send, itertools.count()
        at, stop = dice.randrange(8 if after_a_send else 50), dice.choices(list(STOPS), [4, 1, 1])[0]
        self._command(name, lambda: len(platform.requests) >= sends and next(steps) == at, stop)

    def _command(self, name, when=None, stop="kill"):
        rig, world, results = self.rig, self.world, []
        self._write(world.tables(is_empty=name == "empty sync"))
        if name != "settle":
            known = self._listed() | world.names(self.platform.arriving())
            world.read_requests(known, self.platform.clock.now(), source_is_empty=name == "empty sync")
        run = {"forget": rig.forget, "settle": lambda: rig.settle(seconds=1)}.get(name, rig.sync)
        with rig.watching() as sent, rig.stopping(when, stop):
            results = run()
        stopped = rig.fuse.has_blown
        self.story.append(f"{name.upper()}{f', stopped by {stop}' * stopped}: {[codes(r) for r in results]}")
        self.story += [f"    {r.op} {[world.names(m) for m in r.members]} {r.consent} {r.fate}" for r in sent]

        is_clean = not stopped and not any(map(_has_failed, results))
        # A `remove` activation goes first, and may repair the list before the other source is read.
        knows_source = name == "sync" and is_clean and not world.has_removals
        self.stayers &= (wanted := world.wanted())
        blocked = world.blocked(source_is_read=knows_source)
        self.check.sent(sent, blocked, wanted if knows_source else self.stayers)
        for result in results:
            self.check.result(result, is_clean=is_clean)
        if name == "sync" and is_clean:
            self.stayers = wanted
        if name != "settle" and not stopped:
            self.truth.request_problems(results)
            for request in world.requests:
                request.note_finished_run()
        self.truth.results(results, are_new=name != "settle")
        self.truth.status()
        self.truth.proof()
        return results, sent

    def _converge(self):
        platform = self.platform
        platform.script, platform.can_poll = [], True
        platform.fate = lambda: Fate(self.dice.choice(_HOURS))
        # A clock that jumped may leave a request open for longer, which the promises allow one sync for.
        for at in range(4 if self.hard_fault in (CLOCK_AHEAD, CLOCK_BEHIND) else 3):
            results, _ = self._command("sync")
            (result,) = [each for each in results if (each.name, each.step) == ("members", "deliver")]
            assert (result.status, result.rows) == ("success", len(self._written["members"][1])), result
            assert not (at and result.added), "an unchanged source added someone"
            self._pass(hours=49)
        self.check.listed(is_mirror=self.mode == "mirror")
        if self.dice.random() < 0.5:
            # The same rows under new versions, so that the ledger has to tell that nothing changed.
            self._written.clear()
        self.check.only_renewals(self._command("sync")[1])
        self.check.state()

    def _run_weekly(self):
        """For longer than the life span, and one of the runs gets nothing through."""
        lost_week = self.dice.randrange(3)
        for week in range(4):
            self._pass(hours=7 * 24)
            assert self.world.wanted() <= self._listed(), "a member lapsed"
            self.platform.fate = lambda week=week: Fate(47.9, "failed" if week == lost_week else "success")
            if week < 3:
                self.check.only_renewals(self._command("sync")[1])

    def _write(self, tables):
        """Only what has changed, so that unchanged tables keep their versions."""
        rig = self.rig
        for name, table in tables.items():
            if self._written.get(name) != table:
                self._written[name] = table
                if name in rig.config["activations"]:
                    rig.activation(name, *table)
                else:
                    getattr(rig, name)(*table)

    def _listed(self):
        return self.world.names(self.platform.held())

    def _let_time_pass(self):
        longest = 49 if self.days == 540 else (self.days + 3) * 24
        self._pass(hours=self.dice.choice([0, 0.1, 1, 1, 10, 30, 49, longest]))

    def _pass(self, hours):
        self.rig.clock.advance(hours=hours)
        self.story.append(f"{hours} hours pass")


def _has_failed(result):
    """An unclear deletion fails the command, and yet everything else must be done as usual."""
    errors = {each.code for each in result.problems if each.severity == "error"}
    return result.status == "fail" and not (errors and errors <= {AMBIGUOUS, CONFLICTING})
