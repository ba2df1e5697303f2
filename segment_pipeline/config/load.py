"""Finds and loads a project's config, and explains what is wrong with it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from pydantic import BaseModel, ValidationError

from segment_pipeline.config.blanks import unsafe_blanks
from segment_pipeline.config.consistency import inconsistencies
from segment_pipeline.config.schema import Config
from segment_pipeline.config.yaml_file import Location, YamlFile
from segment_pipeline.model.problem import Problem, UsageError
from segment_pipeline.model.spelling import suggest

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

FILE_NAME = "segment_pipeline.yaml"
PROJECT_VARIABLE = "SEGMENT_PIPELINE_PROJECT"
MAX_PROBLEMS = 20
_SEE_DOCS = "See docs/config.md for every setting."


def project_folder(given: Path | None = None) -> Path:
    return Path(given or os.environ.get(PROJECT_VARIABLE) or ".").expanduser().resolve()


def load_config(folder: Path) -> Config:
    file = YamlFile(folder / FILE_NAME)
    if not file.path.is_file():
        raise UsageError.of(
            "no_project",
            f"There is no {FILE_NAME} in {folder}.",
            "Run `segment-pipeline init` to start a project, or name one with `--project DIR`.",
        )
    try:
        config = Config.model_validate(file.read())
    except ValidationError as error:
        errors = error.errors(include_input=False)[:MAX_PROBLEMS]
        raise UsageError(*dict.fromkeys(_explain(file, each) for each in errors)) from None
    if problems := list(islice(unsafe_blanks(file), MAX_PROBLEMS)):
        raise UsageError(*problems)
    if problems := [file.problem(*each) for each in islice(inconsistencies(config), MAX_PROBLEMS)]:
        raise UsageError(*problems)
    return config


def _explain(file: YamlFile, error: ErrorDetails) -> Problem:
    """Never quotes a value, which may be a secret."""
    steps = tuple(map(str, error["loc"]))
    location = _in_file(file, steps)
    key, where = steps[-1] if steps else "", ".".join(location) or FILE_NAME
    if error["type"] == "extra_forbidden":
        return _unknown_key(file, location, key, _keys_beside(steps))
    if error["type"] == "missing":
        return file.problem(location, f"`{where}` needs `{key}`", f"Add `{key}:` to it.")
    if error["type"] == "union_tag_not_found":
        return file.problem(location, f"`{where}` needs `type`", "Add `type:` to it.")
    message = {
        "model_type": "must hold keys and values",
        "dict_type": "must hold keys and values",
        "model_attributes_type": "must hold keys and values",
        "string_type": "must be text",
        "string_too_short": "must not be empty",
        "too_short": "must not be empty",
        "bool_parsing": "must be true or false",
        "int_parsing": "must be a whole number",
        "float_parsing": "must be a number, such as 0.1",
        "union_tag_invalid": f"`type` must be one of {error.get('ctx', {}).get('expected_tags')}",
    }.get(error["type"], error["msg"].removeprefix("Value error, ").replace("Input should", "must"))
    return file.problem(location, f"`{where}`: {message}", _SEE_DOCS)


def _unknown_key(file: YamlFile, location: Location, key: str, known: set[str]) -> Problem:
    name, colon, _ = key.partition(":")
    if colon:
        return file.problem(location, f"`{name}:` runs into its value", "Put a space after the colon.")
    nearest = suggest(key, known, "")
    if location in file.valueless and not nearest:
        # Between braces a comma ends a value, so this may be the tail of a password.
        return file.problem(
            location,
            "there is text that is not a known key",
            "Remove it, or quote a value that holds a comma.",
        )
    return file.problem(location, f"`{key}` is not a known key", nearest or _SEE_DOCS)


def _in_file(file: YamlFile, location: Location) -> Location:
    """Without the steps that pydantic adds for the members of a union."""
    found: Location = ()
    for step in location:
        if (*found, step) in file.lines:
            found = (*found, step)
    return found


def _keys_beside(steps: Location) -> set[str]:
    models: list[type[BaseModel]] = [Config]
    for step in steps[:-1]:
        fields = [model.model_fields[step] for model in models if step in model.model_fields]
        inside = [model for field in fields for model in _models_in(field.annotation)]
        # A step that is no field is a `type`, or a name that the user chose, such as an activation's.
        models = inside or [model for model in models if step in _types_of(model)] or models
    return {key for model in models for key in model.model_fields}


def _types_of(model: type[BaseModel]) -> tuple[str, ...]:
    return get_args(model.model_fields["type"].annotation) if "type" in model.model_fields else ()


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
