"""What state says about suppressions, for those who need not read them."""

from collections.abc import Callable

from pydantic import Field

from segment_pipeline.config.schema import Config
from segment_pipeline.members.denial_record import OF_IDENTITY_TABLE, denial_document
from segment_pipeline.model.problem import Problem, ProblemError, TransientError
from segment_pipeline.model.release import RELEASE
from segment_pipeline.model.warehouse import Warehouse
from segment_pipeline.storage.documents import Document, Versioned, VitalDocument, fingerprint
from segment_pipeline.storage.store import Store

FOLDER = "suppression/"


class Record(Versioned):
    file: str | None = None
    inputs: str | None = None
    """The `inputs_version` that the file was made from."""
    opt_outs: int = 0
    deletions: int = 0
    version: str = "0-0"
    deletions_version: str = "0"
    forgotten: str = "0-0"
    """The version that last reached every list."""
    unblocks: int = 0
    """How often someone has been unblocked. A cache that left deleted people out is good for one count."""
    problems: list[Problem] = Field(default_factory=list)


def suppression_document(store: Store) -> Document[Record]:
    return VitalDocument(store, f"{FOLDER}record.json", Record)


def stored_problems(store: Store) -> list[Problem]:
    """What was wrong with the suppression tables and the identity table's denials when last read."""
    denials = denial_document(store, OF_IDENTITY_TABLE).load()
    lifts = [denials.problem] if denials and denials.problem else []
    return [*(suppression_document(store).load() or Record()).problems, *lifts]


def inputs_version(warehouse: Warehouse, config: Config) -> str | None:
    """Changes whenever what is blocked may have. None if only reading can tell."""
    return _of_inputs(lambda table: warehouse.table(table).version, config)


def inputs_stamp(warehouse: Warehouse, config: Config) -> str | None:
    """The same for a sensor: it costs no query, and may change when nothing else has."""
    return _of_inputs(warehouse.stamp, config)


def _of_inputs(version_of: Callable[[str], str | None], config: Config) -> str | None:
    tables = [*(each.table for each in config.suppression.tables), config.identity.table]
    try:
        versions = [version_of(table) for table in tables if table]
    except (ProblemError, TransientError):
        return None
    return fingerprint(RELEASE, versions, config.suppression, config.identity) if all(versions) else None
