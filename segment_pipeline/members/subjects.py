"""Decides whom each request names.

Keeping someone off a list can be undone, and erasing them cannot. So blocking is generous and erasing is
exact. docs/privacy.md has the rules as users see them.

Resolving can be repeated as more people come to light. An entry that has matched stays matched, so a
request never passes from its subjects to someone else, and a problem stays until the row is edited.
"""

from segment_pipeline.members.blocklist import DELETION, OPT_OUT
from segment_pipeline.members.known_people import Matches
from segment_pipeline.members.placeholders import MOST_HOLDERS
from segment_pipeline.members.request_entries import (
    ELSEWHERE,
    GUESS,
    HELD,
    IDENTITY,
    IS_ID,
    IS_OWN,
    IS_PERSONAL,
    IS_UNCONFIRMED,
    MATCHED,
    OPEN,
    SHARED,
    VALUE,
    linked,
    selected,
)
from segment_pipeline.model.identifier_sql import is_kind
from segment_pipeline.model.identifiers import Kind
from segment_pipeline.storage.workspace import Workspace, parquet

AMBIGUOUS, CONFLICTING = "ambiguous_request", "conflicting_request"
_IS_EMAIL, _IS_CRM_ID = is_kind("hint", Kind.EMAIL), is_kind("hint", Kind.CRM_ID)


def wanted_by(entries: str) -> str:
    """The entries that `Matches` must look for."""
    return f"(FROM {entries} WHERE keyed IS NOT NULL AND ({IS_OWN} OR direct))"


def resolve(workspace: Workspace, entries: str, matches: Matches, salt: str) -> str:
    """The entries, brought up to date with the rows that they match."""
    return _Resolution(workspace, entries, matches, salt).entries()


class _Resolution:
    """Each step is a relation that the later ones read."""

    def __init__(self, workspace: Workspace, entries: str, matches: Matches, salt: str) -> None:
        self._workspace, self._before, self._salt = workspace, entries, salt
        self._evidence = matches.identifiers()
        # An email that someone had last year does not name them, though it shows that a row with their ID
        # and that email is theirs.
        self._current = f"(FROM {self._evidence} WHERE NOT is_outdated)"
        self._crowded = self._write("crowded", self._crowded_query())
        self._placeholders = f"""(
            SELECT keyed FROM {self._crowded} WHERE NOT {is_kind("hint", Kind.ADDRESS, Kind.SOURCE_ID)}
            UNION ALL FROM {matches.placeholders()}
        )"""
        self._deleted = f"""(FROM {entries} WHERE why = {DELETION} AND erases AND keyed IS NOT NULL
            AND coalesce(state, {MATCHED}) = {MATCHED})"""
        self._own = self._write("own", self._own_query())
        self._facts = self._write("facts", self._facts_query())

    def entries(self) -> str:
        decided = self._write("decided", self._decided_query())
        updated = self._write("updated", self._updated_query(decided))
        links = self._write("links", self._links_query(updated, decided))
        from_identity = f"(SELECT DISTINCT request FROM {links} WHERE type = 'identity')"
        new_links = " UNION ALL ".join(
            f"FROM {linked(updated, f'(FROM {links} WHERE {condition})', origin, self._salt)}"
            for origin, condition in {IDENTITY: "type = 'identity'", ELSEWHERE: "type <> 'identity'"}.items()
        )
        # An opt-out follows its subjects as their phones change. What a deletion covered stays covered.
        is_replaced = f"""origin = {IDENTITY} AND (NOT direct OR {IS_UNCONFIRMED}) AND why <> {DELETION}
            AND request IN (FROM {from_identity})"""
        return self._write(
            "entries",
            f"""
            WITH kept AS MATERIALIZED (FROM {updated} WHERE NOT ({is_replaced}))
            FROM kept UNION ALL
            FROM ({new_links}) ANTI JOIN (FROM kept WHERE NOT {IS_OWN}) USING (request, origin, keyed)""",
        )

    def _crowded_query(self) -> str:
        """The identifiers that too many people hold in any one place."""
        return f"""
            SELECT DISTINCT hint, keyed FROM {self._current}
            GROUP BY place, hint, keyed HAVING count(DISTINCT person) > {MOST_HOLDERS}"""

    def _own_query(self) -> str:
        """Each own entry, with its `new_state`.

        The other spellings and readings of a placeholder are placeholders too, even if few people's rows
        happen to write it that way.
        """
        of_its_kind = "OVER (PARTITION BY request, hint[1:1])"
        return f"""
            WITH looked_up AS (
                SELECT *, state = {SHARED} OR keyed IN (FROM {self._placeholders}) is_placeholder,
                    state = {MATCHED} OR keyed IN (SELECT keyed FROM {self._current})
                        -- Someone who was erased is no longer among the known people.
                        OR keyed IN (SELECT keyed FROM {self._deleted} WHERE {IS_PERSONAL}) has_holder,
                    keyed IN (SELECT keyed FROM {self._current})
                        OR keyed IN (SELECT keyed FROM {self._deleted} WHERE NOT {IS_OWN}) has_holder_today
                FROM {self._before} WHERE {IS_OWN} AND keyed IS NOT NULL
            ),
            compared AS (
                SELECT *, bool_or(is_placeholder) {of_its_kind} beside_placeholder,
                    bool_or(is_placeholder AND origin = {VALUE}) {of_its_kind} beside_placeholder_value
                FROM looked_up
            )
            SELECT *, CASE
                WHEN is_placeholder THEN {SHARED}
                WHEN beside_placeholder AND origin <> {VALUE} THEN {SHARED}
                WHEN has_holder THEN {MATCHED}
                WHEN beside_placeholder AND NOT beside_placeholder_value THEN {SHARED}
                ELSE {OPEN} END new_state
            FROM compared"""

    def _facts_query(self) -> str:
        """What each request's row holds, and what of that has matched."""
        counts, matched = f"new_state <> {SHARED}", f"new_state = {MATCHED}"

        known = f"{matched} AND has_holder_today"

        def has_two_readings(kind: str) -> str:
            guess = f"{known} AND {kind} AND origin = {GUESS}"
            return f"(bool_or({guess}) AND bool_or({known} AND {kind} AND origin <> {GUESS}))"

        return f"""
            SELECT request,
                bool_or(state = {MATCHED}) was_matched,
                min(why) = {DELETION} AND (was_matched OR min(row) IS NULL) is_final,
                bool_or(new_state <> state) has_changed,
                NOT bool_or({counts}) only_placeholders,
                bool_or({counts} AND {IS_PERSONAL}) has_personal,
                bool_or({counts} AND {IS_PERSONAL} AND NOT {IS_ID} AND origin = {VALUE}) has_more_than_id,
                bool_or({IS_ID} AND origin = {GUESS}) has_id_guess,
                bool_or({matched} AND {IS_PERSONAL}) matches_personal,
                bool_or({matched} AND NOT {IS_PERSONAL}) matches_shared,
                count(*) FILTER ({known} AND {IS_ID}) > 1 OR {has_two_readings(_IS_EMAIL)}
                    OR {has_two_readings(_IS_CRM_ID)} readings_differ
            FROM {self._own} GROUP BY request"""

    def _conflicts(self) -> str:
        """The requests whose ID has just matched someone who lacks the row's email and has another.

        A CRM ID counts as an email does.
        """
        is_compared = f"({_IS_EMAIL} OR {_IS_CRM_ID})"
        return f"""(
            WITH by_id AS (
                SELECT DISTINCT request, person FROM {self._own} JOIN {self._current} USING (keyed, hint)
                WHERE {IS_ID} AND state = {OPEN}
            ),
            theirs AS (
                SELECT DISTINCT person, keyed, hint[1:1] kind FROM {self._evidence} WHERE {is_compared}
            ),
            asked AS (
                SELECT request, keyed, hint[1:1] kind, origin FROM {self._own}
                WHERE {is_compared} AND new_state <> {SHARED}
            )
            SELECT DISTINCT request FROM (
                SELECT request, person FROM by_id JOIN theirs USING (person) JOIN asked USING (request, kind)
                WHERE origin = {VALUE}
                EXCEPT
                SELECT request, person FROM by_id JOIN theirs USING (person) JOIN asked USING (request, keyed)
            )
        )"""

    def _guessing_others(self) -> str:
        """The requests whose ID is someone's, and read as an email is another account's."""
        return f"""(
            WITH named AS (
                SELECT DISTINCT request, origin = {GUESS} is_guess, keyed, hint, person
                FROM {self._own} JOIN (FROM {self._current} WHERE has_id) USING (keyed, hint)
                WHERE new_state = {MATCHED} AND ({IS_ID} OR ({_IS_EMAIL} AND origin = {GUESS}))
            ),
            by_id AS (FROM named WHERE {IS_ID} AND NOT is_guess)
            SELECT request FROM named WHERE {_IS_EMAIL} AND request IN (SELECT request FROM by_id)
            GROUP BY request HAVING NOT bool_or((request, person) IN (SELECT request, person FROM by_id))
        )"""

    def _households(self) -> str:
        """The new requests that match several people, and only by what a household shares."""
        asked = f"""(
            SELECT request, keyed FROM {self._own} WHERE new_state = {MATCHED} AND request IN (
                SELECT request FROM {self._facts} WHERE NOT (matches_personal OR was_matched OR is_final)
            )
        )"""
        is_subject = f"keyed IN (SELECT keyed FROM {self._deleted} WHERE direct)"
        return f"""(
            WITH holders AS (
                SELECT DISTINCT request, place, person
                FROM (FROM {asked} ANTI JOIN {self._crowded} USING (keyed)) JOIN {self._current} USING (keyed)
            ),
            described AS (
                SELECT request, place, person, any_value(has_id) has_id, bool_or({is_subject}) is_deleted,
                    list(keyed) every, list(keyed) FILTER (NOT is_alias) ids,
                    coalesce(list(keyed) FILTER ({_IS_EMAIL}), []) emails
                FROM holders JOIN {self._current} USING (place, person) GROUP BY ALL
            ),
            -- A row without an ID is the person of a fuller row that has its email or, in another place,
            -- all its identifiers.
            repeats AS (
                SELECT one.request, one.place, one.person FROM described one JOIN described other
                    ON one.request = other.request AND one.person <> other.person AND NOT one.has_id
                WHERE (other.has_id, len(other.ids), other.person) > (one.has_id, len(one.ids), one.person)
                    AND (list_has_any(one.emails, other.every)
                        OR (one.place <> other.place AND list_has_all(other.every, one.ids)))
            ),
            people AS (FROM described ANTI JOIN repeats USING (request, place, person))
            SELECT request FROM people GROUP BY request HAVING count(DISTINCT person) > 1
            UNION SELECT request FROM {asked} SEMI JOIN {self._crowded} USING (keyed)
            -- It is also the identifier of someone who was erased, and the request may well be theirs.
            UNION SELECT request FROM {asked} SEMI JOIN {self._deleted} USING (keyed)
                WHERE request IN (SELECT request FROM people WHERE NOT is_deleted)
        )"""

    def _decided_query(self) -> str:
        """The facts, and each request's `new_problem`."""
        is_by_household = "matches_shared AND NOT (matches_personal OR was_matched OR is_final)"
        return f"""
            SELECT *, {is_by_household} is_by_household, CASE
                WHEN request IN (FROM {self._conflicts()}) THEN '{CONFLICTING}'
                WHEN has_changed AND (readings_differ OR request IN (FROM {self._guessing_others()}))
                    THEN '{AMBIGUOUS}'
                WHEN {is_by_household} AND (has_personal OR request IN (FROM {self._households()}))
                    THEN '{AMBIGUOUS}'
                WHEN only_placeholders AND NOT is_final THEN '{AMBIGUOUS}'
                END new_problem
            FROM {self._facts}"""

    def _updated_query(self, decided: str) -> str:
        """The entries that there were, each with what its request now asks of it.

        | An own entry that is                            | keeps its holder off | lets a deletion erase |
        |-------------------------------------------------|----------------------|-----------------------|
        | an email or a CRM ID                            | yes                  | yes                   |
        | an ID that has matched, or is all the row has   | yes                  | yes                   |
        | any other ID                                    | yes                  | no                    |
        | a phone, address or device, beside one of those | no, it is left out   | the identifier alone  |
        | the same, where it is all that matched          | yes                  | no                    |
        | a placeholder                                   | if that is all       | no                    |

        A deletion by a phone that only one person has erases them through the entries linked to it.
        """
        # A deletion that has been carried out cannot be held, so only its newly matched ID can.
        is_new_id = f"{IS_ID} AND state = {OPEN} AND new_state = {MATCHED}"
        can_be_held = f"NOT is_final OR coalesce({is_new_id} AND row IS NOT NULL, false)"
        is_doubted = f"new_problem IS NOT NULL AND ({can_be_held})"
        direct = f"""CASE
            WHEN new_state IS NULL THEN direct
            WHEN new_state = {SHARED} THEN only_placeholders AND NOT is_final
            WHEN {IS_PERSONAL} OR is_final THEN direct
            WHEN matches_personal THEN false
            WHEN matches_shared THEN why = {OPT_OUT} OR coalesce(problem, new_problem) IS NOT NULL
            ELSE NOT has_personal END"""
        # An ID that has matched no one may be a ticket's number, or one reading of several.
        erases = f"""CASE
            WHEN new_state IS NULL THEN erases
            WHEN NOT {IS_PERSONAL} THEN NOT ({direct})
            WHEN NOT {IS_ID} THEN true
            WHEN state = {MATCHED} THEN erases
            WHEN new_state = {MATCHED} THEN NOT is_final OR (new_problem IS NULL AND NOT has_more_than_id)
            ELSE NOT (has_more_than_id OR has_id_guess) END"""
        columns = selected(
            why=f"CASE WHEN {is_doubted} AND why <> {OPT_OUT} THEN {HELD} ELSE why END",
            problem=f"coalesce(problem, CASE WHEN {is_doubted} THEN new_problem END)",
            state="coalesce(new_state, state)",
            direct=direct,
            erases=erases,
        )
        others = f"SELECT *, NULL new_state FROM {self._before} WHERE NOT {IS_OWN} OR keyed IS NULL"
        return f"""
            SELECT {columns} FROM (SELECT {selected()}, new_state FROM {self._own} UNION ALL {others})
            LEFT JOIN {decided} USING (request)"""

    def _links_query(self, updated: str, decided: str) -> str:
        """`request, type, id` for the identifiers of the people whom requests name, placeholders aside.

        The identity table's are taken every time. A source's or a record's are taken when a request first
        matches, since whoever reads those rows later sees their identifiers anyway.
        """
        is_sole_holder = f"is_by_household AND new_problem IS NULL AND state = {MATCHED}"
        names_holder = f"direct AND NOT {IS_UNCONFIRMED} AND (erases OR NOT is_final)"
        return f"""
            WITH naming AS (
                SELECT request, keyed, has_changed FROM {updated} JOIN {decided} USING (request)
                WHERE keyed IS NOT NULL AND (({names_holder}) OR ({is_sole_holder}))
                -- One request is enough to keep a crowd off lists.
                QUALIFY keyed NOT IN (SELECT keyed FROM {self._crowded})
                    OR request = min(request) OVER (PARTITION BY keyed)
            ),
            named AS (
                SELECT DISTINCT request, person, has_changed FROM naming JOIN {self._current} USING (keyed)
            )
            SELECT DISTINCT request, type, id FROM named JOIN {self._current} USING (person)
            WHERE (type = 'identity' OR has_changed) AND keyed NOT IN (FROM {self._placeholders})"""

    def _write(self, name: str, query: str) -> str:
        return parquet(self._workspace.write(name, query)[0])
