"""Asset checks: which ones an asset has, and how results answer them."""

from collections.abc import Iterator, Sequence

import dagster as dg

from segment_pipeline.config.schema import Config
from segment_pipeline.defs import markdown
from segment_pipeline.defs.metadata import problem_metadata
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.problem import Problem
from segment_pipeline.model.result import HOLDS, Result
from segment_pipeline.segments.codes import RULES, rules_for

MAX_UNUSABLE_SHARE = 0.2

SKIPPED, SIZE, HOLD, PLATFORM = "skipped_share", "list_size", "shrink_hold", "platform_result"
_ACTIVATION_CHECKS = {
    SKIPPED: f"At most {MAX_UNUSABLE_SHARE:.0%} of the rows lack an identity, an identifier or an account.",
    SIZE: "The list is large enough for the platform to use.",
    HOLD: "The list does not suddenly shrink, turn over or lose a column.",
    PLATFORM: "The platform accepts the delivery, and later processes it.",
}


def table_checks(config: Config, name: str, key: dg.AssetKey) -> tuple[dg.AssetCheckSpec, ...]:
    return tuple(
        dg.AssetCheckSpec(code, asset=key, description=RULES[code], blocking=True)
        for code in rules_for(name, config.identity.id_type)
    )


def activation_checks(
    config: Config, activation: Activation, key: dg.AssetKey
) -> tuple[dg.AssetCheckSpec, ...]:
    settings = activation.settings
    if config.destinations[activation.destination].type == "files":
        names = [SKIPPED]
    elif settings.upload_mode == "taxonomy":
        return _taxonomy_checks(key)
    else:
        is_list = settings.upload_mode == "audience" and settings.mode != "remove"
        applies = {SKIPPED: True, SIZE: is_list, HOLD: settings.mode == "mirror", PLATFORM: True}
        names = [name for name in applies if applies[name]]
    return tuple(dg.AssetCheckSpec(name, asset=key, description=_ACTIVATION_CHECKS[name]) for name in names)


def _taxonomy_checks(key: dg.AssetKey) -> tuple[dg.AssetCheckSpec, ...]:
    from segment_pipeline.destinations.yahoo import taxonomy_rules

    described = {rule.code: f"Fails if {rule.fault}." for rule in taxonomy_rules.RULES}
    described[PLATFORM] = _ACTIVATION_CHECKS[PLATFORM]
    return tuple(dg.AssetCheckSpec(name, asset=key, description=about) for name, about in described.items())


def evaluate(specs: Sequence[dg.AssetCheckSpec], results: Sequence[Result]) -> Iterator[dg.AssetCheckResult]:
    """Answer one asset's checks. A check that the run did not get as far as has no answer."""
    problems = [problem for result in results for problem in result.problems]
    answers = {SKIPPED: _skipped, SIZE: _size, HOLD: _hold, PLATFORM: _platform}
    was_judged = any(result.columns or result.rows or result.status != "fail" for result in results)
    was_judged |= not {spec.name for spec in specs}.isdisjoint(problem.code for problem in problems)
    for spec in specs:
        if spec.name in answers:
            answer = answers[spec.name](results)
        elif broken := [each for each in problems if each.code == spec.name]:
            answer = _failed(broken)
        else:
            answer = dg.AssetCheckResult(passed=True) if was_judged else None
        if answer:
            yield answer._replace(asset_key=spec.asset_key, check_name=spec.name)


def _skipped(results: Sequence[Result]) -> dg.AssetCheckResult | None:
    """Opt-outs, holdouts and merged duplicates are meant to be skipped, so they do not count."""
    if not (rows := sum(result.rows for result in results)):
        return None
    unusable = sum(r.skipped.no_identity + r.skipped.invalid + r.skipped.unknown_account for r in results)
    passed = unusable <= MAX_UNUSABLE_SHARE * rows
    fix = "" if passed else " `segment-pipeline check --rejects FILE` saves where each is and why."
    return dg.AssetCheckResult(
        passed=passed,
        severity=dg.AssetCheckSeverity.WARN,
        description=f"{unusable:,} of {rows:,} rows could not be used.{fix}",
        metadata={"count": unusable, "share": round(unusable / rows, 4)},
    )


def _size(results: Sequence[Result]) -> dg.AssetCheckResult | None:
    if small := [each for result in results for each in result.problems if each.code == "small_list"]:
        return _failed(small, dg.AssetCheckSeverity.WARN)
    if any(result.status != "success" for result in results):
        return None
    return dg.AssetCheckResult(passed=True, metadata={"members": sum(result.members for result in results)})


def _hold(results: Sequence[Result]) -> dg.AssetCheckResult | None:
    if held := [result for result in results if result.status == "held"]:
        return _failed([each for result in held for each in stopping(result)])
    return dg.AssetCheckResult(passed=True) if all(result.status == "success" for result in results) else None


def _platform(results: Sequence[Result]) -> dg.AssetCheckResult | None:
    if failed := [result for result in results if result.status == "fail"]:
        return _failed(list(dict.fromkeys(each for result in failed for each in stopping(result))))
    doubts = ("platform_refused", "earlier_request_failed")
    if refused := [each for result in results for each in result.problems if each.code in doubts]:
        return _failed(refused, dg.AssetCheckSeverity.WARN)
    confirmed = all(result.confirmed for result in results)
    rates = ", ".join(result.match_rate for result in results if result.match_rate)
    return dg.AssetCheckResult(
        passed=True,
        description="The platform has processed it." if confirmed else "Accepted, and not yet processed.",
        metadata={"confirmed": confirmed, **({"match_rate": rates} if rates else {})},
    )


def stopping(result: Result) -> list[Problem]:
    """Why a result failed or was held."""
    return [each for each in result.problems if each.severity == "error" or each.code in HOLDS]


def _failed(
    problems: Sequence[Problem], severity: dg.AssetCheckSeverity = dg.AssetCheckSeverity.ERROR
) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        passed=False,
        severity=severity,
        description="\n\n".join(
            dict.fromkeys(
                markdown.prose(words) for each in problems for words in (each.reason, each.fix) if words
            )
        ),
        metadata=problem_metadata(problems),
    )
