"""A model's arguments, read leniently: what has only one meaning is accepted, and the rest is explained."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from recall_tui.errors import RecallError
from recall_tui.text import one_line

_REF_NAMES = ("ref", "file_path")
_WHOLE_NUMBER = re.compile(r"\s*(\d{1,15})(\.0+)?\s*")


def invalid(message: str) -> RecallError:
    return RecallError(message, code="invalid_arguments")


class LenientArguments:
    def __init__(self, given: Mapping[str, Any], known: Collection[str]) -> None:
        if not isinstance(given, Mapping):
            raise invalid(f"Give the arguments as a JSON object with: {', '.join(known)}.")
        self._given = {name: value for name, value in given.items() if value not in (None, "", {}, [])}
        self._known = known

    def refuse_unknown(self) -> None:
        """Refuse an unknown argument, since ignoring it would answer a different question."""
        for name in self._given:
            if name not in self._known and name not in _REF_NAMES:
                raise invalid(f"There is no argument `{one_line(name, 40)}`. Use: {', '.join(self._known)}.")

    def ref(self, name: str) -> str:
        for candidate in (name, *_REF_NAMES):
            if found := self.text(candidate):
                return found
        raise invalid(f"Give `{name}`: the ref that the output's descriptor shows.")

    def value(self, name: str) -> Any:
        return self._given.get(name)

    def text(self, name: str) -> str:
        value = self._given.get(name, "")
        if not isinstance(value, str):
            raise invalid(f"`{name}` must be a string.")
        return value.strip()

    def whole_number(self, name: str) -> int:
        """Read a whole number, however it is spelt, or 0 if it was left out."""
        value = str(self._given.get(name, 0))
        if number := _WHOLE_NUMBER.fullmatch("0" if value in ("null", "None") else value):
            return int(number[1])
        raise invalid(f"`{name}` must be a whole number, not {one_line(value, 40)}.")

    def mapping(self, name: str) -> dict[str, Any]:
        value = self._given.get(name)
        if isinstance(value, str):
            value = parsed(value)
        if value is not None and not isinstance(value, Mapping):
            raise invalid(f'`{name}` must be a JSON object, such as {{"name": "value"}}.')
        return dict(value or {})


def parsed(text: str) -> Any:
    """The JSON value that `text` spells, or else `text`."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
