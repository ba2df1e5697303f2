"""Delivers one activation: to each account's list, to files, or to Yahoo's taxonomy."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from segment_pipeline.config.activations import configured_activation
from segment_pipeline.delivery.deliver import deliver
from segment_pipeline.delivery.manifest import Delivery, Feed, Manifest, new_delivery_id
from segment_pipeline.delivery.order import Order
from segment_pipeline.delivery.tracked import tracking
from segment_pipeline.flows import result_tables
from segment_pipeline.flows.damaged_lists import known_feeds
from segment_pipeline.flows.feeds import activation_now, labels_now, same_list
from segment_pipeline.flows.reporting import report, try_writing
from segment_pipeline.flows.session import Session
from segment_pipeline.flows.sources import open_source
from segment_pipeline.members.members import Members
from segment_pipeline.members.source import OpenSource
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.problem import Problem, problems_of
from segment_pipeline.model.result import Result
from segment_pipeline.model.settings import ListSettings
from segment_pipeline.segments.snapshot import Snapshot


@dataclass(frozen=True)
class Activator:
    session: Session
    run: str
    allow_shrink: bool = False
    replace: bool = False

    def activate(self, activation: Activation, snapshot: Snapshot | None = None) -> Iterator[Result]:
        """Any failure ends up in a result."""
        session = self.session
        try:
            source = open_source(session, activation, snapshot)
            session.suppressions()
            if session.project.config.destinations[activation.destination].type == "files":
                from segment_pipeline.flows.exports import export

                yield self.recorded(export(session, activation, source, allow_shrink=self.allow_shrink))
            elif activation.settings.upload_mode == "taxonomy":
                from segment_pipeline.flows.yahoo_taxonomy import deliver_taxonomy

                yield self.recorded(deliver_taxonomy(session, activation, source, self.run))
            else:
                yield from self._to_lists(activation, source)
        except Exception as error:
            yield self.failed(activation, *problems_of(error))

    def failed(self, activation: Activation, *problems: Problem) -> Result:
        return self.recorded(activation.blank_result().report(*problems))

    def recorded(self, result: Result) -> Result:
        """Give a result that no list's manifest follows its row in the results dataset."""
        project, now = self.session.project, self.session.project.clock.now()
        row_id = result.delivery or new_delivery_id()
        row = Delivery(id=row_id, run=self.run, result=result, started_at=now, finished_at=now)
        if not project.is_dry_run:
            result.report(*try_writing(lambda: result_tables.write_deliveries(project, [row])))
        return result

    def to_list(self, order: Order) -> tuple[Result, Members | None]:
        session, project = self.session, self.session.project
        delivered = deliver(
            session.tools, session.supply, project.platform(order.activation.destination), order
        )
        if delivered.key and not project.is_dry_run:
            with tracking(session.tools, delivered.key) as tracked:
                if tracked:
                    report(project, tracked, delivered.result)
        result = delivered.result if delivered.result.delivery else self.recorded(delivered.result)
        return result, delivered.members

    def _to_lists(self, activation: Activation, source: OpenSource) -> Iterator[Result]:
        project = self.session.project
        destination, compared = project.platform_config(activation.destination), []
        for account in destination.accounts:
            order = Order(
                activation,
                source,
                destination,
                account,
                self.run,
                self._mode_now,
                partial(known_feeds, project),
                self._adder(activation),
                self.allow_shrink,
                self.replace,
            )
            result, members = self.to_list(order)
            if activation.settings.holdout and members and result.status == "success":
                compared.append(f"FROM {members.compared}")
            if compared and account == destination.accounts[-1] and not project.is_dry_run:
                result.report(*self._save_holdout(activation, f"({' UNION '.join(compared)})"))
            yield result

    def _save_holdout(self, activation: Activation, rows: str) -> list[Problem]:
        from segment_pipeline.flows.exports import save_holdout

        return try_writing(lambda: save_holdout(self.session, activation, rows))

    def _mode_now(self, feed: Feed, manifest: Manifest) -> str | None:
        project = self.session.project
        activation = activation_now(project, feed, manifest, lambda name: labels_now(project, name))
        return activation.settings.mode if activation else None

    def _adder(self, activation: Activation) -> ListSettings | None:
        config = self.session.project.config
        if activation.settings.mode != "remove":
            return None
        others = (configured_activation(config, name) for name in config.activations)
        alike = (each.settings for each in others if each.destination == activation.destination)
        platform = config.destinations[activation.destination].type
        adders = (each for each in alike if each.mode == "add")
        return next((each for each in adders if same_list(each, activation.settings, platform)), None)
