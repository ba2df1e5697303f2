"""The version of Segment Pipeline."""

RELEASE = "0.2.0"
"""Part of every cache key in state, since a release may normalise a value differently."""
