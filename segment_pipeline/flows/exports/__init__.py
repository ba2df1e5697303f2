"""What the pipeline writes about people outside any platform: exported files and holdout tables."""

from segment_pipeline.flows.exports.erasure_log import proof_owed
from segment_pipeline.flows.exports.exporting import export, has_exports
from segment_pipeline.flows.exports.holdout import save_holdout
from segment_pipeline.flows.exports.proof import write_stored_proof
from segment_pipeline.flows.exports.purge import purge_exports, purge_published
from segment_pipeline.flows.exports.upgrade import upgrade_register

__all__ = [
    "export",
    "has_exports",
    "proof_owed",
    "purge_exports",
    "purge_published",
    "save_holdout",
    "upgrade_register",
    "write_stored_proof",
]
