"""What stops a delivery, and the notes that go with one."""

from segment_pipeline.delivery.manifest import Feed, Manifest
from segment_pipeline.delivery.order import Order
from segment_pipeline.members.members import Members
from segment_pipeline.model.identifiers import MemberRules
from segment_pipeline.model.platform import Traits
from segment_pipeline.model.problem import Problem, ProblemError
from segment_pipeline.model.settings import ListSettings

WAITING = Problem(
    code="waiting",
    severity="info",
    reason="The platform is still setting the list up. Its members are sent as soon as it is ready.",
    fix="Leave the sensors running, or run `segment-pipeline sync --wait`.",
)


def check_settings(settings: ListSettings, life_span_days: int | None = None) -> None:
    """`life_span_days` is the list's own, which holds where the settings state none."""
    effective = settings.model_copy(update={"membership_life_span": life_span_days} if life_span_days else {})
    if conflicts := effective.conflicts():
        fix = "Change the label, or the setting in segment_pipeline.yaml."
        reasons = (f"For the list {settings.list_name}, {each}." for each in conflicts)
        raise ProblemError(*(Problem(code="bad_settings", reason=reason, fix=fix) for reason in reasons))


def join_feeds(manifest: Manifest, order: Order) -> None:
    """Put the order's own feed first, and drop those that no longer lead here. Raises `list_in_use`."""
    activation, mode = order.activation, order.settings.mode
    own, others = Feed(name=activation.name, destination=activation.destination, mode=mode), []
    for feed in manifest.feeds:
        if (feed.name, feed.destination) == (own.name, own.destination):
            own = feed
        elif (other := order.mode_now(feed, manifest)) is not None:
            if mode == "mirror" or feed.mode == other == "mirror":
                raise ProblemError.of(
                    "list_in_use",
                    f"The list {manifest.spec.name} is fed by {feed.name} (destination {feed.destination}, "
                    f"mode {other}), and a mirror cannot share a list.",
                    "Give one of them another `list_name`, or use `mode: add` for both.",
                )
            others.append(feed)
    if own.mode != mode:
        own = Feed(name=own.name, destination=own.destination, mode=mode)
    own.frequency = order.settings.frequency
    manifest.feeds = [own, *others]


def notes(
    settings: ListSettings, members: Members, rules: MemberRules, traits: Traits, size: int
) -> list[Problem]:
    if settings.mode == "remove" or not members.count:
        return []
    found = []
    if rules.consent_note and set(members.consents) == {"uu"}:
        fix = (
            "If people have consented, set `ad_user_data_consent` and `ad_personalization_consent` to "
            "`granted`, or give the source columns of those names."
        )
        found.append(Problem(code="no_consent_set", severity="info", reason=rules.consent_note, fix=fix))
    if size < traits.min_members:
        reason = (
            f"A list of {size:,} may match too few people to be used: aim for {traits.min_members:,} or more."
        )
        found.append(Problem(code="small_list", severity="info", count=size, reason=reason))
    return found


def no_list(order: Order) -> ProblemError:
    why = "`mode: remove` makes none" if order.settings.mode == "remove" else "`create_list` is false"
    return ProblemError.of(
        "list_not_found",
        f"Account {order.account} has no list named {order.activation.list_name}, and {why}.",
        "Correct `list_name`, which must match exactly, or make the list first.",
    )
