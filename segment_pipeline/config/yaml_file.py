"""Reads the YAML file into plain values, and remembers the line of each."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from segment_pipeline.model.problem import Problem, UsageError

MAX_BYTES = 2_000_000
MAX_VALUES = 50_000
MAX_DEPTH = 20

Location = tuple[str, ...]

_QUOTE = 'Indent with spaces, and quote text that holds `: ` or starts with a symbol, such as "${NAME}".'


class _Loader(yaml.SafeLoader):
    """Gives up at the limit, since parsing all that fits in a file would take long."""

    _values = 0

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        self._values += index is not None
        if self._values > MAX_VALUES:
            raise OverflowError
        return super().compose_node(parent, index)


@dataclass
class YamlFile:
    """Every scalar stays text until the schema types it, so `NO` is Norway and `0123` keeps its zero."""

    path: Path
    lines: dict[Location, int] = field(default_factory=dict)
    valueless: set[Location] = field(default_factory=set)
    blank: set[Location] = field(default_factory=set)
    """Keys with nothing after the colon, which may be an oversight. One that clears a merged key is not."""
    _values: int = 0
    _characters: int = 0

    def read(self) -> Any:
        if self.path.stat().st_size > MAX_BYTES:
            raise self._error(1, f"the file is over {MAX_BYTES:,} bytes", "Check that it is the right file.")
        try:
            root = yaml.compose(self.path.read_bytes(), _Loader)
        except (RecursionError, OverflowError):
            raise self._too_big(1) from None
        except yaml.MarkedYAMLError as error:
            # Only the complaint: the error's own text quotes the line, which may hold a secret.
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            complaint = re.sub(r"(?<=alias|andle) '.*'", "", error.problem or "")
            raise self._error(line, f"this is not valid YAML ({complaint})", _QUOTE) from None
        except yaml.YAMLError:
            raise self._error(
                1,
                "this is not UTF-8 text, or it holds a control character",
                "Save the file as plain UTF-8 text.",
            ) from None
        return (root and self._value(root, ())) or {}

    def problem(self, location: Location, reason: str, fix: str) -> Problem:
        """A problem at the nearest line that is known."""
        known = (location[:size] for size in range(len(location), 0, -1))
        return self._problem(next((self.lines[at] for at in known if at in self.lines), 1), reason, fix)

    def _value(self, node: yaml.Node, location: Location) -> Any:
        self._values += 1
        self._characters += len(node.value)
        line = node.start_mark.line + 1
        if self._values > MAX_VALUES or self._characters > MAX_BYTES or len(location) > MAX_DEPTH:
            raise self._too_big(line)
        if not node.tag.startswith("tag:yaml.org,"):
            raise self._error(line, "YAML takes text that starts with `!` for a tag", _QUOTE)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*location, str(index))) for index, item in enumerate(node.value)]
        if node.tag.endswith(":null"):
            self.valueless.add(location)
            if not node.value:
                self.blank.add(location)
            return None
        if re.search(r"\$\{\w+:?[-?=][^}]*\}", node.value):
            raise self._error(
                line, "a variable takes no default, and its name no `-`", "Write it as ${NAME}."
            )
        return re.sub(r"\$\{(\w+)\}", lambda match: self._variable(match[1], line), node.value)

    def _mapping(self, node: yaml.MappingNode, location: Location) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._error(line, "a key must be plain text", _QUOTE)
            key = key_node.value
            if key.lower() in seen:
                reason = f"`{key}` is repeated; it is also on line {seen[key.lower()]}"
                raise self._error(line, reason, "Keep one of the two, or merge them.")
            seen[key.lower()] = self.lines[(*location, key)] = line
            value = self._value(value_node, (*location, key))
            parents = value if isinstance(value, list) else [value]
            if key == "<<" and all(isinstance(parent, dict) for parent in parents):
                inherited = {name: each for parent in reversed(parents) for name, each in parent.items()}
                for name in inherited:
                    self.lines.setdefault((*location, name), line)
            else:
                own[key] = value
        self.blank -= {(*location, name) for name in inherited}
        return inherited | own

    def _variable(self, name: str, line: int) -> str:
        if name not in os.environ:
            reason = f"the environment variable {name} is not set"
            raise self._error(line, reason, f"Set {name}, or write the value in place.")
        return os.environ[name]

    def _too_big(self, line: int) -> UsageError:
        reason = (
            f"with its aliases written out, the file is over {MAX_DEPTH} levels deep, "
            f"{MAX_VALUES:,} values or {MAX_BYTES:,} bytes"
        )
        return self._error(line, reason, "Look for an anchor that refers to itself.")

    def _error(self, line: int, reason: str, fix: str) -> UsageError:
        return UsageError(self._problem(line, reason, fix))

    def _problem(self, line: int, reason: str, fix: str) -> Problem:
        return Problem(code="bad_config", reason=f"{self.path.name}, line {line}: {reason}.", fix=fix)
