"""Draws the graph from an outline. No name, label or query can make it one that Dagster refuses."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import dagster as dg
from dagster._core.utils import is_valid_email

from segment_pipeline.config.activations import configured_activation, table_activation
from segment_pipeline.defs import descriptions
from segment_pipeline.defs.checks import activation_checks, table_checks
from segment_pipeline.defs.graph import Graph, Step
from segment_pipeline.defs.keys import Keys
from segment_pipeline.defs.outline import Outline, TableUse
from segment_pipeline.flows.lineage import prerequisites, tables_read, yahoo_uploads
from segment_pipeline.model.activation import Activation
from segment_pipeline.model.tables import split_name
from segment_pipeline.profiles.lineage import lineage, segment_references

_KINDS = {"google_ads": {"google"}, "dv360": {"google", "dv360"}, "yahoo": {"yahoo"}, "files": {"file"}}


def draw(outline: Outline, keys: Keys) -> Graph:
    drawing = _Drawing(outline, keys)
    steps = list(_without_repeats(drawing.steps()))
    steps, order = _without_cycles(steps)
    own = set(order)
    externals = tuple(spec for key, spec in drawing.externals.items() if key not in own)
    return Graph(outline, keys, drawing.partitions, {step.id: step for step in steps}, externals, order)


class _Drawing:
    def __init__(self, outline: Outline, keys: Keys) -> None:
        self._outline, self._config, self._keys = outline, outline.config, keys
        self._tables = outline.listing.tables
        self._uploads = yahoo_uploads(self._config)
        self._warehouse = "bigquery" if self._config.warehouse.type == "bigquery" else "duckdb"
        self._used: set[str] = set()
        """The tables that audiences and segment sources name."""
        self.externals: dict[dg.AssetKey, dg.AssetSpec] = {}
        # With the offset, today is a partition. Days for all keep the history when `frequency` changes.
        self.partitions = dg.DailyPartitionsDefinition(
            outline.listing.first_day.isoformat(), timezone=self._config.timezone, end_offset=1
        )
        opt_outs, deletions = self._config.suppression.opt_outs, self._config.suppression.deletions
        self._people = [
            *self._sources([self._config.identity.table], descriptions.IDENTITY),
            *self._sources([opt_outs.table if opt_outs else None], descriptions.OPT_OUTS),
            *self._sources([deletions.table if deletions else None], descriptions.DELETIONS),
        ]

    def steps(self) -> Iterator[Step]:
        for name, used in lineage(self._config.audiences, self._tables).items():
            deps = [*self._profiles(used.tables), *map(self._keys.audience, sorted(used.audiences))]
            description = descriptions.audience(self._config, name)
            asset = self._asset(self._keys.audience(name), deps, "audiences", {"duckdb"}, description)
            yield Step("audience", name, (asset,))
        for name in self._config.activations:
            activation = configured_activation(self._config, name)
            asset = self._activation(activation, self._source_of(activation))
            checks = activation_checks(self._config, activation, asset.key)
            yield Step("activation", name, (asset,), checks, activation.settings.frequency)
        for name, use in self._tables.items():
            yield self._table(name, use)

    def _table(self, name: str, use: TableUse) -> Step:
        key, sql = self._keys.table(name), self._outline.sql.get(name, "")
        deps = self._sources(tables_read(self._config, sql, self._tables) if sql else [])
        deps += filter(None, [self._keys.maker(name)])
        kinds = {self._warehouse, "pandera", *(["sql"] if sql else [])}
        notify = self._config.tables[name].notify if name in self._config.tables else ()
        description = descriptions.table(self._config, name, use)
        assets = [self._asset(key, deps, split_name(name)[0], kinds, description, notify)]
        checks = table_checks(self._config, name, key)
        if use.publish or name in self._used:
            profile, description = self._keys.profile(name), descriptions.profile(name)
            assets.append(self._asset(profile, [key], "customer_profiles", {"parquet"}, description, notify))
        for destination in use.destinations:
            activation = table_activation(self._config, name, destination, use.frequency)
            assets.append(self._activation(activation, [key]))
            checks += activation_checks(self._config, activation, assets[-1].key)
        return Step("table", name, tuple(assets), checks, use.frequency)

    def _activation(self, activation: Activation, deps: list[dg.AssetKey]) -> dg.AssetSpec:
        key, destination = activation.destination, self._config.destinations[activation.destination]
        if activation.settings.upload_mode != "taxonomy":
            deps = [*deps, *self._people]
        deps += [self._keys.activation(name, key) for name in prerequisites(activation, self._uploads)]
        return self._asset(
            self._keys.activation(activation.name, key),
            deps,
            destination.name or f"{destination.type}_{key}",
            _KINDS[destination.type],
            descriptions.activation(self._config, activation),
            activation.settings.notify,
        )

    def _source_of(self, activation: Activation) -> list[dg.AssetKey]:
        source = activation.source
        if source.audience:
            return [self._keys.audience(source.audience)]
        if source.segment:
            return self._profiles(segment_references(source.segment, self._tables).tables)
        if source.files:
            key, description = self._keys.files(activation.name), descriptions.files(source.files)
            self.externals[key] = dg.AssetSpec(
                key, description=description, group_name="files", kinds={"file"}
            )
            return [key]
        if source.query:
            return self._sources(tables_read(self._config, source.query, self._tables))
        return self._sources([source.table])

    def _profiles(self, tables: Iterable[str]) -> list[dg.AssetKey]:
        self._used.update(tables := sorted(tables))
        return [self._keys.profile(table) for table in tables]

    def _sources(self, tables: Iterable[str | None], about: str = descriptions.SOURCE) -> list[dg.AssetKey]:
        return [self._source(table, about) for table in tables if table]

    def _source(self, table: str, about: str) -> dg.AssetKey:
        if table in self._tables:
            return self._keys.table(table)
        if maker := self._keys.maker(table):
            return maker
        # The tables that every activation reads would stretch their dataset's group across the graph.
        key = self._keys.external(table)
        group = (
            _group(table.rpartition(".")[0]) if about == descriptions.SOURCE else "identity_and_suppression"
        )
        spec = dg.AssetSpec(key, description=about, group_name=group, kinds={self._warehouse})
        return self.externals.setdefault(key, spec).key

    def _asset(
        self,
        key: dg.AssetKey,
        deps: Iterable[dg.AssetKey],
        group: str,
        kinds: set[str],
        description: str,
        notify: Iterable[str] = (),
    ) -> dg.AssetSpec:
        # Dagster names each input after its key, with only underscores between the words.
        inputs = {re.sub(r"\W", "_", dep.to_user_string()): dep for dep in deps}
        return dg.AssetSpec(
            key,
            deps=inputs.values(),
            description=description,
            group_name=_group(group),
            kinds=kinds,
            owners=list(filter(is_valid_email, dict.fromkeys([*notify, *self._config.notifications.to]))),
            partitions_def=self.partitions,
            skippable=True,
        )


def _group(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_") or "tables"


def _without_repeats(steps: Iterable[Step]) -> Iterator[Step]:
    """Two names can give one key, as a dataset called `audiences` would. The first keeps it."""
    seen: set[dg.AssetKey] = set()
    for step in steps:
        if assets := tuple(asset for asset in step.assets if asset.key not in seen):
            checks = tuple(check for check in step.checks if check.asset_key not in seen)
            seen.update(step.keys)
            yield replace(step, assets=assets, checks=checks)


def _without_cycles(steps: list[Step]) -> tuple[list[Step], tuple[dg.AssetKey, ...]]:
    """SQL may read its own table, or one that is built from it. Each such cycle loses a link."""
    parents = {asset.key: [dep.asset_key for dep in asset.deps] for step in steps for asset in step.assets}
    while True:
        try:
            order = tuple(key for key in TopologicalSorter(parents).static_order() if key in parents)
            break
        except CycleError as error:
            parent, child = error.args[1][:2]
            parents[child].remove(parent)

    def mended(asset: dg.AssetSpec) -> dg.AssetSpec:
        deps = parents[asset.key]
        return asset if len(deps) == len(list(asset.deps)) else asset.replace_attributes(deps=deps)

    return [replace(step, assets=tuple(map(mended, step.assets))) for step in steps], order
