"""The members that a source gives each account, with counts that add up."""

from collections import Counter
from dataclasses import dataclass

from segment_pipeline.members.blocklist import Blocklist
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.columns import ReadColumn
from segment_pipeline.members.consent import is_denied, is_withheld
from segment_pipeline.members.verdicts import Policy, Verdicts
from segment_pipeline.model.deletions import records_removed
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import Skipped
from segment_pipeline.storage.repeats import write_repeats
from segment_pipeline.storage.workspace import Workspace, parquet, text

_CAUSES = {
    "unknown_account": (
        "with an account in `customer_id` that the destination does not list",
        "Add the accounts to `advertiser_ids`, or correct the column.",
    ),
    "no_consent": (
        "without consent",
        "Check the consent columns. Where the platform needs consent, both kinds must be granted, in columns "
        "or with `ad_user_data_consent: granted` and `ad_personalization_consent: granted`.",
    ),
    "no_identity": ("with an ID that is not in the identity table", "Check that both use the same IDs."),
    "invalid": ("with no valid identifier", "Run `segment-pipeline check --rejects FILE` to see why."),
}


@dataclass(frozen=True)
class Members:
    relation: str
    """`key, ids, payload`, each key once. The payload is a `ConsentCode`, then any attributes as JSON."""
    named: str
    """`key, ids, aliases, own` for everyone whom the source names, members or not, deleted people aside."""
    kept_off: str | None
    """The same columns, for the control group and for those who deny consent in the source's own column.

    The column `is_sure` is false for someone whose consent is an unknown word.
    """
    compared: str
    """`id, ids, aliases, reason` for the members, whose reason is NULL, and for those held out."""
    consents: dict[str, int]
    """How many members have each `ConsentCode`."""
    skipped: Skipped
    blocklist: Blocklist
    is_routed: bool
    ids_are_crm_ids: bool
    problems: tuple[Problem, ...]
    columns: tuple[ReadColumn, ...] = ()
    columns_of_parts: tuple[tuple[ReadColumn, ...], ...] = ()
    mass_lift: Problem | None = None
    """Set while denials that the source no longer has are kept in force."""

    @property
    def count(self) -> int:
        return sum(self.consents.values())

    @property
    def rows(self) -> int:
        return self.count + self.skipped.total


def members_by_account(
    workspace: Workspace, candidates: Candidates, verdicts: Verdicts, policy: Policy
) -> dict[str, Members]:
    rows = _without_repeats(workspace, verdicts.relation)
    counts = workspace.rows(
        f"""SELECT account, reason, left(payload, 2), count(*), sum(copies)
        FROM {rows} GROUP BY ALL ORDER BY ALL"""
    )
    is_routed = any(account is not None for account, *_ in counts)
    found = {}
    for account in policy.accounts:
        consents, skipped, deleted = Counter[str](), Counter[str](), 0
        for _, reason, consent, distinct, copies in (row for row in counts if row[0] in (None, account)):
            if reason is None:
                consents[consent] += distinct
            deleted += distinct if reason == "deleted" else 0
            skipped[reason or "duplicate"] += copies if reason else copies - distinct
        skipped["suppressed"] += skipped.pop("deleted", 0)
        skipped["holdout"] += skipped.pop("shares_holdout", 0)
        notes = [records_removed(candidates.name, deleted)] if deleted else []
        mine = f"FROM {rows} WHERE {f'account = {text(account)}' if is_routed else 'true'}"
        withholds = f"reason = 'no_consent' AND {is_withheld('payload[:2]')} AND {candidates.has_own_consent}"
        is_sure = f"reason = 'holdout' OR {is_denied('payload[:2]')}"
        kept_off = f"""(SELECT key, ids, aliases, false own, {is_sure} is_sure {mine} AND key IS NOT NULL
            AND (reason = 'holdout' OR ({withholds})))"""
        keeps_any_off = skipped["holdout"] or (candidates.has_own_consent and skipped["no_consent"])
        found[account] = Members(
            relation=f"(SELECT key, ids, payload {mine} AND reason IS NULL)",
            named=f"""(SELECT key, ids, aliases, own {mine} AND key IS NOT NULL
                AND coalesce(reason, '') IN ('', 'no_identity', 'invalid'))""",
            kept_off=kept_off if keeps_any_off else None,
            compared=f"(SELECT id, ids, aliases, reason {mine} AND coalesce(reason, 'holdout') = 'holdout')",
            consents=dict(consents),
            skipped=Skipped(**skipped),
            blocklist=verdicts.blocklist,
            is_routed=is_routed,
            ids_are_crm_ids=candidates.ids_are_crm_ids,
            problems=(
                *candidates.problems,
                *verdicts.problems,
                *notes,
                *([] if consents else _none_usable(candidates.name, skipped)),
            ),
            columns=candidates.columns,
            columns_of_parts=candidates.columns_of_parts,
        )
    return found


def _without_repeats(workspace: Workspace, rows: str) -> str:
    """Marks all but one row of each member as `duplicate`. The one with the least consent is kept."""
    path, count = write_repeats(workspace, f"(FROM {rows} WHERE key IS NOT NULL)", "key")
    if not count:
        return rows
    keepers, _ = workspace.write(
        "keepers",
        f"""SELECT key, account, arg_max(row, payload) keeper
        FROM {rows} SEMI JOIN {parquet(path)} USING (key) WHERE reason IS NULL GROUP BY ALL""",
    )
    return f"""(
        SELECT judged.* REPLACE (coalesce(reason, CASE WHEN row <> keeper THEN 'duplicate' END) AS reason)
        FROM {rows} judged LEFT JOIN {parquet(keepers)} kept
            ON judged.key = kept.key AND judged.account IS NOT DISTINCT FROM kept.account
    )"""


def _none_usable(name: str, skipped: Counter[str]) -> list[Problem]:
    """Rows that were left out on purpose are no fault of the source."""
    causes = sorted((reason for reason in _CAUSES if skipped[reason]), key=lambda reason: -skipped[reason])
    if not causes:
        return []
    said = "; ".join(f"{skipped[reason]:,} {_CAUSES[reason][0]}" for reason in causes)
    return [
        Problem(
            code="no_usable_rows",
            count=skipped.total(),
            reason=f"No row of {name} can be sent, of {skipped.total():,} read: {said}.",
            fix=_CAUSES[causes[0]][1],
        )
    ]
