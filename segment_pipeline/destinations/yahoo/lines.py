"""Turns a batch into the lines of an upload, column by column."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
import pyarrow as pa

from segment_pipeline.destinations.yahoo import cells
from segment_pipeline.destinations.yahoo.tree import Node
from segment_pipeline.destinations.yahoo.urns import EMAIL, PHONE, PXID, UrnType
from segment_pipeline.model.arrow import from_numpy
from segment_pipeline.model.ids import SPACES
from segment_pipeline.model.platform import Batch
from segment_pipeline.storage.workspace import Workspace, text

_CHUNK_LINES = 20_000


@dataclass(frozen=True)
class Entries:
    """What every record of an audience upload says."""

    gdpr_keys: Mapping[str, bool | str]
    segment_id: str | None
    exp: int
    now: datetime
    attributes: Mapping[str, Node] = field(default_factory=dict)
    """By source column."""
    times: Sequence[str] = ()
    """The source's time columns."""
    ended: Sequence[Node] = ()
    """Attributes to take away."""


class Lines:
    """Each form of line is a query of `position` and `line`. Members with no line gather in `refused`."""

    def __init__(self, workspace: Workspace, batch: Batch) -> None:
        self._workspace, self._batch = workspace, batch
        self.refused: dict[int, str] = {}

    def columns(self) -> list[str]:
        """The names in the members' attributes. They vary where several sources feed a list."""
        if not self._batch.attributes:
            return []
        members = pa.Table.from_arrays([self._batch.attributes], ["attributes"])
        with self._workspace.scanning(members.schema, iter(members.to_batches(_CHUNK_LINES))) as stream:
            query = f"SELECT DISTINCT json_keys(attributes) FROM {stream} WHERE attributes <> '' ORDER BY 1"
            return list(dict.fromkeys(name for (names,) in self._workspace.rows(query) for name in names))

    def bare(self, urn_type: UrnType, *, required: bool = True) -> str:
        return f"SELECT position, urn || chr(10) AS line FROM {self._urns(urn_type, required=required)}"

    def audience(self, urn_type: UrnType, entries: Entries) -> str:
        urns = self._urns(urn_type)
        # Only the opaque types can hold a character that JSON must escape.
        urn = "to_json(urn)" if urn_type.pattern else """'"' || urn || '"'"""
        parts = [text('{"urn":'), urn, text("," + _json(entries.gdpr_keys)[1:-1])]
        names = {column: f"cell_{n}" for n, column in enumerate([*entries.attributes, *entries.times])}
        if names:
            urns = f"{urns} JOIN {self._checked(entries, names)} USING (position)"
        times = {cells.time_column(column): names[column] for column in entries.times}
        if entries.segment_id:
            stamps = _stamps(times.get("seg_ts"), times.get("seg_exp"), entries.exp)
            parts += [text(f',"seg":[{{"id":{_json(entries.segment_id)}'), stamps, "'}]'"]
        if entries.attributes:
            stamps = _stamps(times.get("att_ts"), times.get("att_exp"), entries.exp)
            # An empty cell makes its whole entry NULL, which concat_ws leaves out.
            each = ", ".join(
                _attribute(node, names[column], stamps) for column, node in entries.attributes.items()
            )
            parts.append(f"""',"att":[' || nullif(concat_ws(',', {each}), '') || ']'""")
        if entries.ended:
            ended = [
                {"id": node.id, "val": cells.any_value(node), "exp": entries.exp} for node in entries.ended
            ]
            parts.append(text(f',"att":{_json(ended)}'))
        return f"SELECT position, concat({', '.join(parts)}, '}}', chr(10)) AS line FROM {urns}"

    def pairs(self) -> tuple[str, list[str]]:
        """Partner Match rows, and the names of their columns."""
        lists = ", ".join(
            f"list_filter(list_transform(ids, lambda id: {each.sql('id')}), lambda u: u NOTNULL) AS {name}"
            for name, each in {"pxids": PXID, "emails": EMAIL, "phones": PHONE}.items()
        )
        members = self._load("ids", self._batch.ids, lists)
        self._refuse(f"SELECT position FROM {members} WHERE len(pxids) = 0", PXID.lack)
        self._refuse(
            f"SELECT position FROM {members} WHERE len(emails || phones) = 0", "has no email or phone"
        )
        has_phones = self._workspace.value(f"SELECT bool_or(len(phones) > 0) FROM {members}")
        rows = f"""
            SELECT position, pxid, unnest(emails) AS email, unnest(phones) AS phone
            FROM (SELECT *, unnest(pxids) AS pxid FROM {members})"""
        line = f"concat(pxid, ',', email, {text(',') + ', phone, ' if has_phones else ''}chr(10))"
        columns = [PXID.name, "SHA256EMAIL", *([PHONE.name] if has_phones else [])]
        return f"SELECT position, {line} AS line FROM ({rows})", columns

    def chunks(self, query: str, members: range) -> Iterator[memoryview]:
        """The lines of the members at these positions. Sorted lines compress a quarter faster."""
        kept = f"position >= {members.start} AND position < {members.stop}"
        lines = self._workspace.db.sql(f"SELECT line FROM ({query}) WHERE {kept} ORDER BY line")
        for chunk in lines.to_arrow_reader(_CHUNK_LINES):
            column = chunk.column(0)
            _, offsets, data = column.buffers()
            ends = memoryview(offsets).cast("B").cast("i")
            yield memoryview(data)[ends[column.offset] : ends[column.offset + len(column)]]

    def _urns(self, urn_type: UrnType, *, required: bool = True) -> str:
        ids = self._load("ids", self._batch.ids, "unnest(ids) AS id")
        urns = f"(SELECT position, {urn_type.sql('id')} AS urn FROM {ids} WHERE urn NOTNULL)"
        if required:
            everyone = f"range({len(self._batch.ids)}) everyone(position)"
            self._refuse(f"SELECT position FROM {everyone} ANTI JOIN {urns} USING (position)", urn_type.lack)
        return urns

    def _checked(self, entries: Entries, names: Mapping[str, str]) -> str:
        """The members whose cells all keep their rules, with the cells as Yahoo spells them."""
        workspace = self._workspace
        rules = [cells.attribute_cell(column, node) for column, node in entries.attributes.items()]
        rules += [cells.time_cell(column, entries.now) for column in entries.times]
        pointers = ", ".join(text("/" + cell.column.replace("~", "~0").replace("/", "~1")) for cell in rules)
        trimmed = f"lambda cell: nullif(trim(cell, {text(SPACES)}), '')"
        cells_written = f"json_extract_string(nullif(attributes, ''), [{pointers}])"
        written = f"list_transform({cells_written}, {trimmed}) AS written"
        loaded = self._load("attributes", self._batch.attributes, written)
        spelt = ", ".join(
            f"{cell.sql(f'written[{n}]')} AS {names[cell.column]}" for n, cell in enumerate(rules, 1)
        )
        table = workspace.table("cells", f"SELECT position, {spelt} FROM {loaded}")

        def drop(condition: str, reason: str) -> None:
            self._refuse(f"DELETE FROM {table} WHERE {condition} RETURNING position", reason)

        for cell in rules:
            name = names[cell.column]
            if bad := cells.bad_values(
                workspace, cell, f"SELECT DISTINCT {name} AS value FROM {table} WHERE value NOTNULL"
            ):
                drop(f"{name} IN (SELECT value FROM {bad})", cell.reason)
        if not entries.segment_id:
            drop(
                " AND ".join(f"{names[column]} ISNULL" for column in entries.attributes),
                "has no attribute value",
            )
        return table

    def _load(self, name: str, column: pa.Array, selected: str) -> str:
        """A table of each member's position and what is selected from one of the batch's columns."""
        positions = from_numpy(np.arange(len(column)))
        members = pa.Table.from_arrays([positions, column], ["position", name])
        with self._workspace.scanning(members.schema, iter(members.to_batches(_CHUNK_LINES))) as stream:
            return self._workspace.table(name, f"SELECT position, {selected} FROM {stream}")

    def _refuse(self, query: str, reason: str) -> None:
        self.refused = {position: reason for (position,) in self._workspace.rows(query)} | self.refused


def _attribute(node: Node, value: str, stamps: str) -> str:
    opening = text(f'{{"id":{_json(node.id)},"val":')
    return f"{opening} || CASE WHEN {value} NOTNULL THEN to_json({value}) END || {stamps} || '}}'"


def _stamps(ts: str | None, exp: str | None, default_exp: int) -> str:
    """SQL for an entry's times. Without a `ts` of its own, it takes the upload's."""
    own_ts = f"""coalesce(',"ts":' || {ts}, '') || """ if ts else ""
    return f"""{own_ts}',"exp":' || coalesce({exp or "NULL"}, '{default_exp}')"""


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
