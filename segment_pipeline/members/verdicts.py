"""Decides for each row whether it is a member, or under which one reason it is skipped."""

from dataclasses import dataclass

from segment_pipeline.members.blocked_rows import BlockedRows
from segment_pipeline.members.blocklist import Blocklist
from segment_pipeline.members.candidates import Candidates
from segment_pipeline.members.reading import dropped_problems
from segment_pipeline.model.identifier_sql import can_send, is_source_id
from segment_pipeline.model.problem import Problem
from segment_pipeline.storage.workspace import Workspace, text

_HOLDOUT_STEPS = 1_000_000


@dataclass(frozen=True)
class Policy:
    """What one activation asks of its rows."""

    accounts: tuple[str, ...]
    blocklist: Blocklist
    consent: str | None = "uu"
    """As configured, for rows without a consent column. None where consent does not matter."""
    needs_consent: bool = False
    holdout: float = 0
    routes: bool = False
    """Whether `customer_id` always names an account."""


@dataclass(frozen=True)
class Verdicts:
    relation: str
    """`row, id, key, ids, aliases, own, copies, account, payload, reason`, with blocked identifiers gone.

    The account is NULL where every account gets every row, and the reason where the row is a member.
    A reason is a field of `Skipped`, or one of two more: `deleted` counts as `suppressed`, and
    `shares_holdout`, for someone who has nothing but a control person's identifiers, as `holdout`.
    """
    blocklist: Blocklist
    """The policy's, and whatever else the source shows of the people on it."""
    deleted: str | None
    """`request, id` for each identifier of a row that a deletion names."""
    problems: tuple[Problem, ...] = ()


def judge(workspace: Workspace, candidates: Candidates, policy: Policy) -> Verdicts:
    rows, denies = candidates.relation, candidates.has_consent and policy.consent is not None
    is_control = held_out("ids", "aliases", policy.holdout)
    found = BlockedRows(workspace, rows, policy.blocklist, candidates.placeholders)
    found.look(denies=denies, is_control=is_control if policy.holdout else None)
    marked, kept = f"(SELECT *, NULL::VARCHAR why FROM {rows})", "key, ids"
    if blocked := found.outcomes():
        marked = f"{rows} LEFT JOIN {blocked} USING (row)"
        kept = "coalesce(rest_key, key) AS key, coalesce(rest, ids) ids"

    account, is_unknown = _routing(workspace, candidates, policy)
    default = policy.consent or "uu"
    consent = f"replace(consent[1], '-', '{default[0]}') || replace(consent[2], '-', '{default[1]}')"
    consent = consent if denies else f"'{default}'"
    usable = can_send("ids")
    reasons = {
        "unknown_account": is_unknown,
        "deleted": "why = 'deleted'",
        "suppressed": "why = 'suppressed'",
        "no_consent": f"why = 'no_consent' OR ({policy.needs_consent} AND found AND {consent} <> 'gg')",
        "no_identity": "NOT found",
        "invalid": f"NOT {usable} OR why = 'invalid'",
        "excluded": "why = 'excluded'",
        "holdout": is_control,
        "shares_holdout": "why = 'shares_holdout'",
    }
    relation = f"""(
        SELECT row, id, {kept}, aliases, own, copies,
            {account} account, {consent} || coalesce(attributes, '') payload,
            CASE {" ".join(f"WHEN {when} THEN '{reason}'" for reason, when in reasons.items())} END reason
        FROM {marked}
    )"""
    problems = dropped_problems(found.placeholder_counts(), candidates.name)
    return Verdicts(relation, found.blocklist, found.deleted, tuple(problems))


def held_out(ids: str, aliases: str, share: float) -> str:
    """By the ID, or else by an identifier that every platform's rules agree on, so it never varies."""
    if not share:
        return "false"
    person = f"CASE WHEN {is_source_id(f'{ids}[-1]')} THEN {ids}[-1] ELSE list_min({ids} || {aliases}) END"
    return f"md5_number({person}) % {_HOLDOUT_STEPS} < {round(share * _HOLDOUT_STEPS)}"


def _routing(workspace: Workspace, candidates: Candidates, policy: Policy) -> tuple[str, str]:
    """SQL for the account that a row counts under, and for whether its own account is unknown."""
    known = f"coalesce(account IN ({', '.join(map(text, policy.accounts))}), false)"
    if candidates.has_accounts and (policy.routes or workspace.count(f"{candidates.relation} WHERE {known}")):
        return f"CASE WHEN {known} THEN account ELSE {text(policy.accounts[0])} END", f"NOT {known}"
    return "NULL::VARCHAR", "false"
