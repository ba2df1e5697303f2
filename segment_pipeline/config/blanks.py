"""Keys that may not be left blank, because their default would send the wrong people or go live.

A blank is usually an unfinished edit, or a template whose variable was empty.
"""

from collections.abc import Iterator

from segment_pipeline.config.yaml_file import Location, YamlFile
from segment_pipeline.model.problem import Problem

_SECTION_KEYS: dict[Location, str] = {
    ("identity", "table"): "no denial of consent in that table is seen",
    ("suppression", "opt_outs"): "no opt-out is applied",
    ("suppression", "deletions"): "no new deletion is applied",
}
_LIST_SECTIONS = ("destinations", "tables", "activations")
_LIST_KEYS = {
    "endpoint": "people are sent to the real platform",
    "mode": "people who were to be removed may be added",
    "holdout": "a control group may be sent",
}


def unsafe_blanks(file: YamlFile) -> Iterator[Problem]:
    for location in sorted(file.blank):
        if consequence := _consequence(location):
            yield file.problem(
                location,
                f"`{'.'.join(location)}` has no value, and without one {consequence}",
                "Give it a value. If it is meant to have none, remove the key or write `null`.",
            )


def _consequence(location: Location) -> str | None:
    """What leaving this key out leads to, if that is unsafe."""
    match location:
        case (section, _, key) if section in _LIST_SECTIONS:
            return _LIST_KEYS.get(key)
        case _:
            return _SECTION_KEYS.get(location)
