"""Who is kept off the list: everyone in a `remove` source, and an `add` source's denials and control group.

A file has a row of `key, ids, aliases, own` for each person.
"""

from segment_pipeline.delivery.manifest import Feed
from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.members.blocklist import DELETION, EXCLUSION, HOLDOUT, all_concealed, entries
from segment_pipeline.members.members import Members
from segment_pipeline.members.suppression import Suppressions
from segment_pipeline.members.verdicts import held_out
from segment_pipeline.model.identifier_sql import is_kind, is_sent, is_source_id
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.storage.state import load_state

_COLUMNS = "key, ids, aliases, own"


def excluded(tracked: TrackedList, *, apart_from: Feed | None = None) -> list[str]:
    """Blocklist entries. Someone who is looked up by ID takes no one who shares a phone with them."""
    return [
        f"""(SELECT id, {EXCLUSION} why, own OR {is_source_id("id")} direct, NULL::VARCHAR request
            FROM (SELECT own, unnest(ids || aliases) id FROM {tracked.ledger.file(feed.exclusions)}))"""
        for feed in tracked.manifest.feeds
        if feed.exclusions and feed is not apart_from
    ]


def take_input(tracked: TrackedList, feed: Feed, members: Members, *, all_new: bool) -> str:
    """Make these the feed's latest input, and give `ids, op, requests` for those not removed before."""
    people = members.relation
    if feed.exclusions and not all_new:
        people = f"{people} ANTI JOIN {tracked.ledger.file(feed.exclusions)} USING (key)"
    _store(tracked, feed, f"FROM {members.named}")
    return f"(SELECT ids, 'erase' op, NULL::VARCHAR[] requests FROM {people})"


def earlier_control(tracked: TrackedList, feed: Feed, share: float) -> list[str]:
    """Blocklist entries for the control people of a feed's earlier files, which are not read again."""
    if not (feed.exclusions and share):
        return []
    every = f"(SELECT unnest(ids || aliases) id FROM {_control(tracked, feed.exclusions, share)})"
    return [entries(f"{every} WHERE {is_sent('id')}", HOLDOUT)]


def take_kept_off(tracked: TrackedList, feed: Feed, people: str | None, keeps_control: float = 0) -> None:
    """Or another activation would put back, run after run, the people whom this one takes off.

    `keeps_control` is the holdout's share, if the earlier control people are to stay beside these.
    """
    parts = [f"SELECT {_COLUMNS} FROM {people}"] if people else []
    if feed.exclusions and keeps_control:
        parts.append(f"SELECT {_COLUMNS} FROM {_control(tracked, feed.exclusions, keeps_control)}")
    if not parts:
        feed.exclusions = None
        return
    everyone = f"({_concealing(tracked, ' UNION '.join(parts))})"
    # A new file makes every activation of the list plan again.
    old = tracked.ledger.file(feed.exclusions) if feed.exclusions else f"(FROM {everyone} LIMIT 0)"
    differences = f"""(FROM {everyone} new FULL JOIN {old} old USING (key, aliases)
        WHERE new.own IS NULL OR old.own IS NULL)"""
    if tracked.workspace.count(differences):
        _store(tracked, feed, f"FROM {everyone}")


def purge(tracked: TrackedList, suppressions: Suppressions) -> None:
    """A deleted person is kept off every list anyway."""
    for feed in tracked.manifest.feeds:
        if (
            feed.exclusions
            and suppressions.record.deletions
            and feed.deletions_version != suppressions.version
        ):
            rows = tracked.ledger.file(feed.exclusions)
            hits = suppressions.blocklist(opt_outs=False).hits(
                f"SELECT key n, unnest(ids || aliases) id FROM {rows}"
            )
            # A row without an ID is its person's by the email, however the deletion named them.
            by_email = f"{is_kind('id', Kind.EMAIL)} AND NOT {is_source_id('ids[-1]')}"
            deleted = tracked.workspace.table(
                "deleted",
                f"""SELECT DISTINCT key FROM ({hits}) JOIN {rows} ON n = key
                WHERE why = {DELETION} AND (direct OR ({by_email}))""",
            )
            if tracked.workspace.count(deleted):
                _store(tracked, feed, f"FROM {rows} ANTI JOIN {deleted} USING (key)")
            feed.deletions_version = suppressions.version


def _control(tracked: TrackedList, file: str, share: float) -> str:
    return f"(FROM {tracked.ledger.file(file)} WHERE {held_out('ids', 'aliases', share)})"


def _concealing(tracked: TrackedList, query: str) -> str:
    salt = load_state(tracked.tools.store).salt
    ids, aliases = all_concealed("ids", salt), all_concealed("aliases", salt)
    return f"SELECT key, {ids} ids, {aliases} aliases, own FROM ({query})"


def _store(tracked: TrackedList, feed: Feed, query: str) -> None:
    path, count = tracked.workspace.write("exclusions", _concealing(tracked, query))
    feed.exclusions = tracked.ledger.keep(path) if count else None
