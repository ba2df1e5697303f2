"""Delivers a source to one list: finds the list, takes its lease, and hands over to a feeding."""

from dataclasses import dataclass, replace

from segment_pipeline.delivery import guards, holds
from segment_pipeline.delivery.feeding import Feeding, read_members, show_members
from segment_pipeline.delivery.finding import ListFinder
from segment_pipeline.delivery.manifest import Feed, Manifest
from segment_pipeline.delivery.mending import is_damaged, mend, rebuilt_problem
from segment_pipeline.delivery.order import Order
from segment_pipeline.delivery.settle import settle
from segment_pipeline.delivery.tracked import Tools, TrackedList, tracking
from segment_pipeline.members.members import Members
from segment_pipeline.members.supply import Supply
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.platform import ListKey, Platform, RemoteList
from segment_pipeline.model.problem import ProblemError, problems_of
from segment_pipeline.model.result import Result


@dataclass
class Delivered:
    result: Result
    key: ListKey | None = None
    members: Members | None = None
    """None if the source was not read."""


def deliver(tools: Tools, supply: Supply, platform: Platform, order: Order) -> Delivered:
    """Any failure ends up in the result."""
    delivered = Delivered(order.blank_result())
    try:
        _deliver(tools, supply, platform, order, delivered)
    except Exception as error:
        # No manifest has what was planned, so the next run sends it.
        result = delivered.result.report(*problems_of(error))
        result.added = result.resent = result.removed = result.repaired = 0
        result.delivery = None
    return delivered


def _deliver(tools: Tools, supply: Supply, platform: Platform, order: Order, delivered: Delivered) -> None:
    result, destination = delivered.result, order.destination
    guards.check_settings(order.settings)
    rules = platform.rules(order.spec, order.source.columns)
    finder = ListFinder(tools, platform, destination.type, destination.endpoint or "", order.spec)
    remote = finder.find()
    result.report(*filter(None, [finder.note]))
    if remote is None:
        if not _is_worth_a_list(supply, order, rules, result):
            return
        finder.spec = order.spec.model_copy(update={"settings": order.adder or order.settings})
        guards.check_settings(finder.spec.settings, finder.life_span_days(None))
        remote = finder.create()
        finder.spec = order.spec
    key = finder.key(remote)
    needs_mending = order.replace and is_damaged(tools, key)
    finder.check(remote, replace=order.replace, is_damaged=needs_mending)
    guards.check_settings(order.settings, finder.life_span_days(remote))

    result.list_id = None if finder.created and tools.dry_run else remote.list_id
    made_here = finder.is_own(remote) and (finder.created or not order.replace)
    activation = order.activation
    feed = Feed(name=activation.name, destination=activation.destination, mode=order.settings.mode)
    new = Manifest(
        key=key, destination=activation.destination, spec=order.spec, made_here=made_here, feeds=[feed]
    )
    was_rebuilt = False
    if needs_mending:
        was_rebuilt = mend(tools, new.model_copy(update={"feeds": order.known_feeds(key) or new.feeds}))
    with tracking(tools, key, new=new) as tracked:
        assert tracked
        # A run with nothing to compute reads no file, and would confirm a list that has lost one.
        tracked.ledger.require_files()
        delivered.key = key
        # The wait for the lease may have been long.
        supply.refresh()
        _update(tracked, order, remote, rules, finder)
        result.report(*filter(None, [settle(tracked, platform)]))
        feeding = Feeding(
            tracked,
            supply,
            platform,
            replace(order, replace=order.replace and platform.traits.can_clear and not finder.created),
            rules,
            result,
        )
        try:
            feeding.run()
        finally:
            delivered.members = feeding.members
            if was_rebuilt:
                result.report(rebuilt_problem(tracked.manifest))
        tracked.save()


def _is_worth_a_list(supply: Supply, order: Order, rules: MemberRules, result: Result) -> bool:
    """A source that fails, or has no one, leaves no empty list behind."""
    maker = order.adder if order.settings.mode == "remove" else order.settings
    if maker is None or not maker.create_list:
        raise guards.no_list(order)
    supply.refresh()
    if supply.unreadable:
        raise ProblemError(*supply.unreadable)
    members = read_members(supply, order, order.source, rules)
    if members.count:
        return True
    show_members(result, members)
    if hold := holds.shrink_hold(order, members, 0, is_first=True):
        holds.hold(result, hold)
    result.confirmed = result.status == "success"
    return False


def _update(
    tracked: TrackedList, order: Order, remote: RemoteList, rules: MemberRules, finder: ListFinder
) -> None:
    """Bring the manifest, and then the list's own settings, in line with the order."""
    manifest = tracked.manifest
    guards.join_feeds(manifest, order)
    # Those who add decide what kind of list it is.
    if order.settings.mode != "remove" or all(feed.mode == "remove" for feed in manifest.feeds):
        manifest.destination, manifest.spec = order.activation.destination, order.spec
    manifest.kinds, manifest.max_identifiers = rules.kinds, rules.max_identifiers
    if order.settings.mode != "remove" or not manifest.life_span_days:
        manifest.life_span_days = finder.life_span_days(remote)
    manifest.match_rate = remote.match_rate or manifest.match_rate
    manifest.waiting, manifest.gone, manifest.retiring = not remote.ready, False, False
    if order.replace and not finder.created:
        # Another state may have filled it meanwhile, and once it bears our mark nothing else would say so.
        manifest.made_here = False
        tracked.save()
    elif not manifest.next_batch:
        # A file that was stored before the first manifest would be out of a deletion's reach.
        tracked.save()
    finder.align(remote, replace=order.replace)
