"""What one run asks for one list."""

from collections.abc import Callable
from dataclasses import dataclass

from segment_pipeline.config.destinations import AnyPlatform, GoogleDestination
from segment_pipeline.delivery.manifest import Feed, Manifest
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.platform import ListKey, ListSpec
from segment_pipeline.model.result import Result
from segment_pipeline.model.settings import ListSettings


@dataclass(frozen=True)
class Order:
    activation: Activation
    source: OpenSource
    destination: AnyPlatform
    account: str
    run: str
    mode_now: Callable[[Feed, Manifest], str | None]
    """How another activation feeds the list today. None if it no longer does."""
    known_feeds: Callable[[ListKey], list[Feed]]
    """What fed a list, as far as that can be told without its manifest."""
    adder: ListSettings | None = None
    """For a `remove` activation, the settings of one that adds to its list, and may not have made it yet."""
    allow_shrink: bool = False
    replace: bool = False

    @property
    def settings(self) -> ListSettings:
        return self.activation.settings

    @property
    def spec(self) -> ListSpec:
        return ListSpec(account=self.account, name=self.activation.list_name, settings=self.settings)

    @property
    def routes(self) -> bool:
        return isinstance(self.destination, GoogleDestination) and bool(self.destination.advertiser_ids)

    def blank_result(self) -> Result:
        return self.activation.blank_result(self.account)
