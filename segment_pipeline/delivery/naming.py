"""The names by which a command can pick out a tracked list."""

import shlex
from collections.abc import Sequence

from segment_pipeline.delivery.manifest import Manifest, folder_name, list_folder


def names_of(manifest: Manifest) -> list[str]:
    """From the most familiar to the last, which fits no other list."""
    key = manifest.key
    in_account = f"{key.account}/{key.list_id}"
    return [*manifest.names, manifest.spec.name, key.list_id, in_account, folder_name(list_folder(key))]


def retire_command(manifest: Manifest, tracked: Sequence[Manifest]) -> str:
    """The command that retires this list and no other."""
    taken = {name for other in tracked if other.key != manifest.key for name in names_of(other)}
    # The command line would read a leading dash as an option.
    name = next(name for name in names_of(manifest) if name not in taken and not name.startswith("-"))
    return f"segment-pipeline retire {shlex.quote(name)}"
