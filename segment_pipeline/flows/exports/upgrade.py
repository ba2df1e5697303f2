"""Brings a register that release 0.1.0 wrote up to date."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from segment_pipeline.flows.exports.erasing import index_by_values
from segment_pipeline.flows.exports.holdout import conceal_holdout
from segment_pipeline.flows.exports.holdout_names import find_owners
from segment_pipeline.flows.exports.register import Exported, Register, editing
from segment_pipeline.flows.reporting import try_writing
from segment_pipeline.storage.data_files import whole_file
from segment_pipeline.storage.state import load_state
from segment_pipeline.storage.workspace import parquet

if TYPE_CHECKING:
    from segment_pipeline.flows.session import Session


def upgrade_register(session: Session) -> None:
    """Take plain emails and phones out of the indexes, and record who owns each holdout table.

    Call it before any delivery, so that every delivery on record is one that 0.1.0 made. What fails here is
    tried again by the next session, and is reported by whatever needs that index or table.
    """
    project = session.project
    contents = Register(project.store).contents
    if all(each.concealed for each in contents.files) and all(
        each.concealed for each in contents.holdouts.values()
    ):
        return
    with editing(project.store) as register:
        try_writing(lambda: find_owners(project, register.contents))
        for exported in register.contents.files:
            if not exported.concealed:
                try_writing(partial(_conceal_file, session, register, exported))
                # Now, and not when the file is purged, so that requests are resolved against a whole index.
                try_writing(partial(index_by_values, session, register, exported.place))
        for table, holdout in list(register.contents.holdouts.items()):
            if not holdout.concealed:
                try_writing(partial(conceal_holdout, session, register, table))
        register.save()


def _conceal_file(session: Session, register: Register, exported: Exported) -> None:
    from segment_pipeline.flows.exports.index import concealed_index

    store, workspace = session.project.store, session.workspace
    if path := whole_file(store, exported.index, workspace.folder):
        query = concealed_index(parquet(path), load_state(store).salt)
        exported.index = register.keep(workspace.write("index", query)[0])
        exported.concealed = True
        # A finished deletion may name someone in a column that 0.1.0 did not recognise.
        exported.purged = ""
