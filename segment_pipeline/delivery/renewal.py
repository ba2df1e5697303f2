"""When a member who is on a list has to be sent again."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from segment_pipeline.delivery.manifest import Manifest
from segment_pipeline.model.frequency import Frequency
from segment_pipeline.model.platform import DEADLINE
from segment_pipeline.model.settings import ListSettings

NEVER = 2**62
_HAS_OWN_EXPIRY = """(length(payload) > 2 AND regexp_matches(payload, '"seg[ _-]*exp":"', 'i'))"""


@dataclass(frozen=True)
class Renewal:
    life_span: timedelta
    settings: ListSettings
    clear_before: int | None
    future_from: int = NEVER
    """A row that is dated after this was sent by a wrong clock. Its age is unknown, so it is due."""

    @classmethod
    def of(cls, manifest: Manifest) -> "Renewal":
        life_span, now = timedelta(days=manifest.life_span_days), manifest.clock.seen_at
        # A smaller error only delays a renewal within its margin, which is not worth sending everyone again.
        tolerance = min(timedelta(days=1), life_span / 10)
        future_from = int((now + tolerance).timestamp()) if now else NEVER
        return cls(life_span, manifest.spec.settings, manifest.clear_before, future_from)

    def lapses_at(self, due_at: int) -> datetime | None:
        """When a member lapses who is due at this time and is not sent."""
        if due_at >= NEVER:
            return None
        return datetime.fromtimestamp(due_at - self.wait_seconds, UTC) + self.life_span

    @property
    def wait_seconds(self) -> int:
        """From a member's being sent to their being due."""
        tenth = self.life_span / 10
        if self.settings.mode == "add" and not self.settings.never_expires:
            # Their stay counts from the last run whose source held them, to within this.
            return int(tenth.total_seconds())
        gap = Frequency(self.settings.frequency).longest_gap if self.settings.frequency else timedelta()
        # Early enough that one run can fail, and the next be applied late.
        margin = max(self.life_span / 3, 2 * gap + DEADLINE)
        return int(max(tenth, self.life_span - margin).total_seconds())

    @property
    def due_at(self) -> str:
        """SQL for a ledger row. One that was sent with a shorter life span is due that much sooner."""
        shortfall = f"greatest(0, sent_at + {int(self.life_span.total_seconds())} - expires_at)"
        return f"""CASE WHEN {self.before_clear} THEN 0 WHEN {_HAS_OWN_EXPIRY} THEN {NEVER}
            WHEN sent_at > {self.future_from} THEN 0 ELSE sent_at + {self.wait_seconds} - {shortfall} END"""

    @property
    def before_clear(self) -> str:
        return f"sent_at < {self.clear_before or 0}"
