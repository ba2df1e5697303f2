"""The attributes of a member whom several activations add to one list.

The ledger has one payload for a member. If each activation compared it with its own attributes, they would
take turns to overwrite it for ever. So the payload holds the attributes of all, and under `_SENT_BY` a
digest of what each last gave. An activation sends a member only when its own digest changes.
"""

from segment_pipeline.delivery.tracked import TrackedList
from segment_pipeline.storage.documents import fingerprint

_SENT_BY = "(sent by)"
"""A key among the attributes. No attribute can have this name, so it is never sent."""
_FIRST = "first"
"""Stands for the activation that sent the member before any other did, and so left no digest."""
_TIME_COLUMN = "^(seg|att)[ _-]*(ts|exp)$"


def merged_with_other_feeds(tracked: TrackedList, members: str, last: str, is_fresh: str) -> str:
    """The members as `key, ids, payload`, each with the attributes that other activations gave them.

    A member who is due for renewal starts afresh, so that attributes which no source has any more lapse.
    """
    held = f"""(SELECT key, payload[:2] held_consent, payload[3:] held, refused FROM {last}
        WHERE op = 'add' AND length(payload) > 2 AND {is_fresh})"""
    if not tracked.workspace.count(held):
        return members
    own_feed = tracked.manifest.feeds[0]
    feed = fingerprint(own_feed.name, own_feed.destination)[:8]
    digests = f"""coalesce(held -> '$."{_SENT_BY}"', json_object('{_FIRST}', md5(held)))"""
    last_given = f"""coalesce(digests ->> '$."{feed}"', digests ->> '$.{_FIRST}')"""
    # Another source's times are about its own upload, and a refused value would sink this one too.
    others = f"""CASE WHEN refused OR held_consent <> consent THEN '{{}}' ELSE to_json(map_from_entries(
        list_filter(
            map_entries(held::JSON::MAP(VARCHAR, JSON)),
            lambda entry: NOT regexp_matches(entry.key, '{_TIME_COLUMN}', 'i')
        ))) END"""
    merged = f"""json_merge_patch({others}, coalesce(nullif(own, ''), '{{}}'),
        json_object('{_SENT_BY}', json_merge_patch(digests, json_object('{feed}', md5(own)))))"""
    has_no_news = f"held_consent = consent AND ({last_given} = md5(own) OR (own = '' AND NOT refused))"
    return f"""(
        SELECT key, ids,
            consent || CASE WHEN held IS NULL THEN own WHEN {has_no_news} THEN held ELSE {merged}::VARCHAR END
                AS payload
        FROM (SELECT key, ids, payload[:2] consent, payload[3:] own FROM {members})
        LEFT JOIN (SELECT *, {digests} digests FROM {held}) USING (key)
    )"""


def repeats_all_of(newer: str, older: str) -> str:
    """SQL for whether one merged payload says all that another does, so that their order cannot matter."""
    older_values = f"""json_merge_patch(coalesce(nullif({older}[3:], ''), '{{}}'), '{{"{_SENT_BY}":null}}')"""
    return f"""CASE WHEN {newer}[:2] = {older}[:2] AND contains({newer}, '{_SENT_BY}')
        THEN json_contains({newer}[3:], {older_values}) ELSE false END"""
