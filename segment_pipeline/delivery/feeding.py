"""One activation's run on a list whose lease is held."""

from collections import Counter
from dataclasses import dataclass, field, replace

from segment_pipeline.delivery import exclusions, guards, holds
from segment_pipeline.delivery.blocking import Blocking
from segment_pipeline.delivery.damage import lost_exclusions_hold
from segment_pipeline.delivery.manifest import Feed
from segment_pipeline.delivery.order import Order
from segment_pipeline.delivery.plan import Plan, Wanted
from segment_pipeline.delivery.renewal import Renewal
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import HOLDOUT, Blocklist
from segment_pipeline.members.members import Members
from segment_pipeline.members.source import OpenSource
from segment_pipeline.members.supply import Supply
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.platform import Platform
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.release import RELEASE
from segment_pipeline.model.result import Result
from segment_pipeline.storage.documents import fingerprint
from segment_pipeline.storage.workspace import union


def read_members(
    supply: Supply, order: Order, source: OpenSource, rules: MemberRules, excluded: list[str] | None = None
) -> Members:
    candidates = supply.candidates(source, order.activation, rules)
    policy = supply.policy(order.settings, rules, order.destination.accounts, order.routes)
    policy = replace(policy, blocklist=policy.blocklist.including(*excluded or ()))
    return supply.members(candidates, source, order.activation, policy, order.account)


def show_members(result: Result, members: Members) -> None:
    result.rows, result.members, result.skipped = members.rows, members.count, members.skipped.model_copy()
    result.report(*members.problems)


@dataclass
class Feeding:
    tracked: TrackedList
    supply: Supply
    platform: Platform
    order: Order
    rules: MemberRules
    result: Result
    members: Members | None = None
    blocking: Blocking = field(init=False)

    def run(self) -> None:
        """The caller saves the manifest afterwards."""
        if self.order.allow_shrink:
            self.supply.accept_consent_columns()
        self.blocking = self._blocking()
        if self.supply.unreadable and self.order.settings.mode != "remove":
            self.result.report(*self.supply.unreadable)
            self._hold_still(self.blocking.wanted())
        elif unchanged := self._unchanged():
            counts = unchanged.model_dump(include={"rows", "members", "unchanged", "refused"})
            self.result.skipped = unchanged.skipped.model_copy()
            self.result.report(*unchanged.problems)
            self._carry_out(Plan(counts=Counter(counts)))
            holds.note_run(self._feed_record, turned_over=False, has_changed=False)
        else:
            self._feed()

    def _blocking(self) -> Blocking:
        return Blocking(self.tracked, self.supply, self.platform, allow_shrink=self.order.allow_shrink)

    @property
    def _feed_record(self) -> Feed:
        return self.tracked.manifest.feeds[0]

    @property
    def _has_failed(self) -> bool:
        return self.result.status == "fail"

    def _unchanged(self) -> Result | None:
        """The last result, if nothing that it came from has changed and no one is due."""
        manifest, feed = self.tracked.manifest, self._feed_record
        has_work = manifest.repair_due or self.blocking.has_changed or self.order.replace
        has_work = has_work or bool(self.supply.gone_consent_columns)
        if has_work or self.tracked.now() >= feed.due_at or feed.fingerprint is None:
            return None
        return feed.unchanged if feed.fingerprint == self._fingerprint() else None

    def _fingerprint(self) -> str | None:
        manifest, order = self.tracked.manifest, self.order
        if self.supply.unreadable:
            return None
        versions = [order.source.version, self.supply.identities.version, manifest.blocked_version]
        about_list = (manifest.life_span_days, sorted(feed.exclusions or "" for feed in manifest.feeds))
        about_order = (order.activation, order.destination.accounts, order.routes, self.rules)
        return fingerprint(RELEASE, versions, about_list, about_order) if all(versions) else None

    def _feed(self) -> None:
        manifest, order, feed = self.tracked.manifest, self.order, self._feed_record
        mode = order.settings.mode
        source = order.source.unread(feed.files_read)
        excluded = exclusions.excluded(self.tracked, apart_from=feed) if mode != "remove" else []
        keeps_control = order.settings.holdout if source.once else 0
        excluded += exclusions.earlier_control(self.tracked, feed, keeps_control)
        self.members = members = read_members(self.supply, order, source, self.rules, excluded)
        # The source may have shown whom a request names.
        self.blocking = self._blocking()
        manifest.ids_are_crm_ids |= members.ids_are_crm_ids
        hold = self._show(members, source)
        has_input = bool(source.parts) or not source.once
        if mode == "add" and has_input:
            self._take_kept_off(members, keeps_control, is_held=hold is not None)
        if has_input and not (hold or self._has_failed):
            feed.exclusions_lost = False
        hold = hold or lost_exclusions_hold(manifest, feed)
        if hold or self._has_failed:
            self._hold(members, hold)
            return

        if mode == "remove":
            strangers = None
            if has_input:
                strangers = exclusions.take_input(self.tracked, feed, members, all_new=source.once)
            wanted = replace(self.blocking.wanted(), strangers=strangers)
        else:
            wanted = self._adding(members)
        plan = self.blocking.plan(wanted)
        size = manifest.size - plan.suppressed
        leavers = sum(step.rows for step in plan.steps if step.op == "remove" and not step.silent)
        hold = holds.shrink_hold(order, members, size, is_first=feed.unchanged is None)
        if hold := hold or holds.turnover_hold(order, feed, leavers, size):
            self._hold(members, hold)
            return

        manifest.clear_before, manifest.clear_ready = wanted.renewal.clear_before, False
        feed.fingerprint = None
        if any(step.op != "add" for step in plan.steps):
            manifest.plan_afresh()
        if mode == "mirror":
            # Until the run has ended, the list may be as large as either.
            manifest.size = max(manifest.size, members.count)
        self._carry_out(plan)
        if not self._has_failed:
            self._note_outcome(plan, members)
            turned_over = holds.is_too_many(leavers, size, order.settings.max_shrink)
            holds.note_run(feed, turned_over=turned_over, has_changed=bool(leavers or plan.counts["added"]))
        if members.mass_lift:
            self.result.report(members.mass_lift)
            feed.fingerprint = None

    def _show(self, members: Members, source: OpenSource) -> Problem | None:
        """Put the members in the result, and give the hold that their columns or their consent call for."""
        order, gone = self.order, []
        # Holding a source of removals or opt-outs would leave people on a list.
        takes_people_off = order.settings.mode == "remove" or order.settings.upload_mode == "opt_out"
        if not (order.allow_shrink or takes_people_off):
            gone = holds.lost_columns(self._feed_record.columns, members, once=source.once)
            gone += self.supply.gone_consent_columns
        # Where the column has values and all are bad, those faults say more than "it has gone" would.
        with_bad_values = {name for problem in members.problems for name in problem.columns}
        hold = holds.column_hold(order.activation, gone) if gone else None
        if not members.count and with_bad_values & {column.name for column in gone}:
            hold = None
        if hold := hold or self.blocking.unknown_consent_hold(members.blocklist):
            members = replace(
                members, problems=tuple(p for p in members.problems if p.code != "no_usable_rows")
            )
        show_members(self.result, members)
        return hold

    def _take_kept_off(self, members: Members, keeps_control: float, *, is_held: bool) -> None:
        feed, people = self._feed_record, members.kept_off
        if is_held:
            # A source that cannot be trusted ends no one's denial, and its unknown words start none.
            sure = [f"SELECT * EXCLUDE (is_sure) FROM {people} WHERE is_sure"] if people else []
            earlier = [f"FROM {self.tracked.ledger.file(feed.exclusions)}"] if feed.exclusions else []
            people = union([*sure, *earlier]) if sure or earlier else None
        exclusions.take_kept_off(self.tracked, feed, people, keeps_control)

    def _hold(self, members: Members, hold: Problem | None) -> None:
        """With no `hold`, the result has failed."""
        if hold:
            holds.hold(self.result, hold)
        rest = self.blocking.wanted()
        is_removal = self.order.settings.mode == "remove"
        self._hold_still(rest if is_removal else replace(rest, blocklist=self._blocklist(members)))

    def _blocklist(self, members: Members) -> Blocklist:
        """A mirror drops its control people as it does leavers, so that a mistyped share is held."""
        if self.order.settings.mode == "mirror":
            return members.blocklist.where(f"why <> {HOLDOUT}")
        return members.blocklist

    def _adding(self, members: Members) -> Wanted:
        settings, renewal = self.order.settings, Renewal.of(self.tracked.manifest)
        if self.order.replace:
            # Times are whole seconds, and everyone has to be sent after this one.
            clock = self.tracked.tools.clock
            renewal = replace(renewal, clear_before=self.tracked.now() + 1)
            clock.sleep(max(0, (renewal.clear_before or 0) - clock.now().timestamp()))
        adds = settings.mode == "add"
        return Wanted(
            self._blocklist(members),
            replace(renewal, settings=settings),
            members,
            mirror=not adds,
            renew_rest=adds and settings.never_expires,
            retry_rest=adds,
            is_shared=sum(feed.mode == "add" for feed in self.tracked.manifest.feeds) > 1,
        )

    def _hold_still(self, wanted: Wanted) -> None:
        """The source cannot be trusted, so the list gets only suppressions and, as a mirror, renewals."""
        manifest, is_mirror = self.tracked.manifest, self.order.settings.mode == "mirror"
        renews = is_mirror and not self.supply.unreadable
        plan = self.blocking.plan(replace(wanted, renew_rest=renews, retry_rest=renews))
        manifest.plan_afresh()
        manifest.size = max(0, manifest.size - plan.suppressed)
        self._carry_out(plan)
        self.result.resent, self.result.repaired = self.result.repaired, 0
        if renews and not any(batch.state in ("bad", "unsent") for batch in manifest.batches):
            manifest.lapses_at = wanted.renewal.lapses_at(plan.due_at)

    def _carry_out(self, plan: Plan) -> None:
        self.result.match_rate = self.tracked.manifest.match_rate
        if self.tracked.manifest.waiting:
            self.result.report(guards.WAITING)
        self.blocking.execution(self.result, self.order.run).carry_out(plan)

    def _note_outcome(self, plan: Plan, members: Members) -> None:
        manifest, feed, result = self.tracked.manifest, self._feed_record, self.result
        settings = self.order.settings
        if members.rows:
            feed.columns = list(members.columns)
        if settings.mode == "mirror":
            manifest.size = members.count - result.refused
            manifest.lapses_at = Renewal.of(manifest).lapses_at(plan.due_at)
        elif self.tracked.tools.dry_run:
            manifest.size += result.added
        else:
            self.tracked.count_members()
        notes = guards.notes(settings, members, self.rules, self.platform.traits, manifest.size)
        result.report(*notes)
        # A clear with no one to keep would empty the list.
        may_clear = settings.mode != "remove" and (manifest.size > 0 or self.order.allow_shrink)
        if manifest.clear_before and may_clear and not self.tracked.tools.dry_run:
            manifest.clear_ready = True
            result.confirmed = manifest.deliveries[-1].answered = False
        feed.fingerprint, feed.due_at = self._fingerprint(), plan.due_at
        if self.order.source.once:
            feed.files_read, feed.unchanged = list(self.order.source.parts), self.order.blank_result()
        else:
            feed.unchanged = self._as_unchanged([*members.problems, *notes])

    def _as_unchanged(self, problems: list[Problem]) -> Result:
        result = self.result
        unchanged = result.members - result.refused if self.order.settings.mode != "remove" else 0
        return result.model_copy(update={"unchanged": unchanged, "problems": problems})
