"""A function's parameters, as the schema that a model is shown and the check on what it sends."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from recall_tui.errors import RecallError


class Signature:
    def __init__(self, function: Callable[..., Any], keywords: Mapping[str, Any]) -> None:
        fields: dict[str, Any] = {name: (kind, None) for name, kind in keywords.items()}
        for name, each in inspect.signature(function, eval_str=True).parameters.items():
            if each.kind is not each.VAR_KEYWORD:
                fields[name] = (each.annotation, ... if each.default is each.empty else None)
        self._model = create_model(function.__name__, __config__=ConfigDict(strict=True, extra="forbid"), **fields)
        full = self._model.model_json_schema()
        properties = {name: _bare(schema) for name, schema in full["properties"].items()}
        self.schema: dict[str, Any] = {"type": "object", "properties": properties, "required": full.get("required", [])}

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments without their nulls, or raise an error that says what the function takes."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            self._model.model_validate(given)
        except ValidationError as error:
            if any(len(problem["loc"]) < 2 for problem in error.errors()):  # The function judges a list's items.
                properties, required = self.schema["properties"], self.schema["required"]
                wanted = (f"{name}{'' if name in required else '?'}: {properties[name]['type']}" for name in properties)
                raise RecallError(f"{self._model.__name__} takes {', '.join(wanted)}.") from None
        return given


def _bare(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the title, default and "or null", which would cost tokens in every call."""
    (schema, *_) = schema.get("anyOf", [schema])
    return {"type": schema["type"]} | {key: value for key, value in schema.items() if key not in ("title", "default")}
