"""Sends a batch as one or more files, and never the same file twice."""

import hashlib
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from segment_pipeline.destinations.yahoo import assumptions, cells, targets
from segment_pipeline.destinations.yahoo.api import AUDIENCE, NO_REQUEST, OPT_OUT, Api
from segment_pipeline.destinations.yahoo.compression import compress
from segment_pipeline.destinations.yahoo.lines import Entries, Lines
from segment_pipeline.destinations.yahoo.nodes import active_node, needs_consent
from segment_pipeline.destinations.yahoo.targets import Target
from segment_pipeline.destinations.yahoo.urns import EMAIL, UrnType
from segment_pipeline.model.platform import Batch, ListSpec, Receipt
from segment_pipeline.model.problem import ProblemError, TransientError
from segment_pipeline.storage.workspace import open_workspace

MAX_FILE_BYTES = 4_000_000_000
"""Yahoo takes 5 GB."""
_MEMORY_MB = 400


@dataclass(frozen=True)
class _Post:
    lines: str
    """A query from `Lines`."""
    send: Callable[[Path, str], str]
    """Takes the file and its label, and gives the request's ID."""


class Uploads:
    def __init__(self, api: Api) -> None:
        self._api = api
        # Both by label, for the next attempt at a batch that failed part of the way.
        self._sent: dict[str, str] = {}
        self._unclear_since: dict[str, datetime] = {}

    def send(self, spec: ListSpec, target: Target, batch: Batch) -> Receipt:
        if _changes_nothing(spec, target, batch):
            return Receipt(NO_REQUEST)
        stem = hashlib.sha256(f"{target.list_id}\n{batch.label or uuid.uuid4()}".encode()).hexdigest()[:32]
        labels: list[str] = []
        with open_workspace(_MEMORY_MB) as workspace:
            lines = Lines(workspace, batch)
            file = workspace.folder / "data.bz2"
            for post in self._posts(spec, target, batch, lines):
                for _ in _fill(file, lines, post.lines, range(len(batch.ids))):
                    labels.append(label := f"{batch.op}-{stem}-{len(labels) + 1}")
                    if label not in self._sent:
                        self._sent[label] = post.send(file, label)
        if not labels and not lines.refused:
            # No member has an identifier of a type that this call takes, so nothing is owed for them.
            return Receipt(NO_REQUEST)
        return Receipt(" ".join(self._sent.pop(label) for label in labels) or None, lines.refused)

    def _posts(self, spec: ListSpec, target: Target, batch: Batch, lines: Lines) -> list[_Post]:
        urn_type = target.urn_type
        if target.kind == targets.PARTNER_MATCH and batch.op == "add":
            pairs, columns = lines.pairs()
            # Its uploads cannot be listed, and a pair that arrives twice does no harm.
            return [_Post(pairs, lambda file, _: self._api.match(file, columns))]
        if target.kind == targets.PARTNER_MATCH:
            return [self._post(OPT_OUT, each, lines.bare(each, required=False)) for each in (urn_type, EMAIL)]
        if target.kind == targets.OPT_OUT or batch.op == "delete":
            return [self._post(OPT_OUT, urn_type, lines.bare(urn_type))]
        entries = (
            self._additions(spec, target, batch, lines.columns())
            if batch.op == "add"
            else self._removals(target)
        )
        return [self._post(AUDIENCE, urn_type, lines.audience(urn_type, entries))]

    def _post(self, path: str, urn_type: UrnType, lines: str) -> _Post:
        def send(file: Path, label: str) -> str:
            since, began = self._unclear_since.get(label), self._api.now()
            try:
                found = self._api.find_upload(label, since) if since else None
                request_id = found or self._api.upload(path, file, urn_type.name, label)
            except TransientError as error:
                if error.unclear:
                    self._unclear_since.setdefault(label, began)
                raise
            self._unclear_since.pop(label, None)
            return request_id

        return _Post(lines, send)

    def _additions(self, spec: ListSpec, target: Target, batch: Batch, columns: list[str]) -> Entries:
        nodes = [active_node(self._api, node_id) for node_id in target.node_ids]
        attributes = cells.attributes_in(columns, self._api.tree(), spec.account)
        if needs_consent(spec.settings, [*nodes, *attributes.values()]) and batch.consent != "gg":
            raise ProblemError.of(
                "no_consent",
                "Yahoo would accept these members and then ignore them, because they lack consent.",
                "State both consents, or set `gdpr: false` if the GDPR covers none of these people.",
            )
        if target.kind == targets.ATTRIBUTES and not attributes:
            raise ProblemError.of(
                "missing_column", "The source has no attribute column left.", "Run the activation again."
            )
        now = self._api.now()
        return Entries(
            assumptions.gdpr_keys(gdpr=spec.settings.gdpr, consented=batch.consent == "gg", removal=False),
            segment_id=nodes[0].id if target.kind == targets.SEGMENT else None,
            exp=min(int((now + timedelta(days=batch.life_span_days)).timestamp()), cells.latest_exp(now)),
            now=now,
            attributes=attributes,
            times=[column for column in columns if cells.time_column(column)],
        )

    def _removals(self, target: Target) -> Entries:
        nodes = [active_node(self._api, node_id) for node_id in target.node_ids]
        is_segment = target.kind == targets.SEGMENT
        return Entries(
            assumptions.gdpr_keys(gdpr=False, consented=False, removal=True),
            segment_id=nodes[0].id if is_segment else None,
            exp=assumptions.REMOVAL_EXP,
            now=self._api.now(),
            ended=() if is_segment else nodes,
        )


def _changes_nothing(spec: ListSpec, target: Target, batch: Batch) -> bool:
    """An opt-out cannot be taken back, and only one can end a match. Leaving a source asks for neither."""
    asks_for_opt_out = target.kind == targets.OPT_OUT and spec.settings.mode == "remove"
    return batch.op == "remove" and not target.node_ids and not asks_for_opt_out


def _fill(file: Path, lines: Lines, query: str, members: range) -> Iterator[None]:
    """Fill the file with the members' lines, in as many turns as Yahoo's limit needs."""
    with file.open("wb") as out:
        if not compress(lines.chunks(query, members), out):
            return
    if file.stat().st_size <= MAX_FILE_BYTES or len(members) == 1:
        yield
        return
    half = len(members) // 2
    yield from _fill(file, lines, query, members[:half])
    yield from _fill(file, lines, query, members[half:])
