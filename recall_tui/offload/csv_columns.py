"""The cells of one CSV column as JSON. A column is numeric only where every cell has one reading."""

from __future__ import annotations

import re
from collections.abc import Sequence

import orjson

from recall_tui.text import one_line

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\u2013", "\u2014", "\\n", "?"})
# An exponent needs a fraction or a sign: 0E0 and 12E3 are codes.
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?")
_SPACES = " '\u2019\u00a0\u202f"
_DOTTED_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_DECORATED = re.compile(r"[(+-]?[$€£¥]? ?-?[0-9][0-9.,]*\s?[%€$£)-]?")
_CODE = re.compile(r"0[0-9]+|[0-9]+[eE][0-9]+")


class _Notation:
    def __init__(self, point: str, group: str) -> None:
        whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group}{_SPACES}][0-9]{{3}})+"
        self._pattern = re.compile(rf"([-\u2212]?)({whole})?(?:[{point}]([0-9]+(?:[eE][+-]?[0-9]+)?))?")

    def literal(self, cell: str) -> str | None:
        match = self._pattern.fullmatch(cell)
        if not match or not (match[2] or match[3]):
            return None
        whole = re.sub(r"\D", "", match[2] or "0")
        return f"{'-' if match[1] else ''}{whole}{'.' + match[3] if match[3] else ''}"


_NOTATIONS = (_Notation(".", ","), _Notation(",", "."))


def is_number(cell: str) -> bool:
    return any(notation.literal(cell) for notation in _NOTATIONS)


def typed_column(name: str, cells: Sequence[str | None], delimiter: str) -> tuple[list[str], str | None]:
    """Each cell as a JSON literal, and a note where the reading is in doubt. None is a cell that its row lacks."""
    distinct = dict.fromkeys(cell for cell in cells if cell)
    values = [value for value in distinct if value.lower() not in _MISSING]
    numbers, doubt = _numbers(values, delimiter)
    note = doubt and f'Column "{one_line(name, 40)}" {doubt}.'
    if numbers:
        return [numbers.get(cell, "null") if cell else "null" for cell in cells], note
    return [orjson.dumps(cell).decode() for cell in cells], note


def _numbers(values: list[str], delimiter: str) -> tuple[dict[str, str], str | None]:
    if any(len(value) > 400 for value in values):
        return {}, None
    if all(map(_PLAIN.fullmatch, values)):
        dotted = [value for value in values if "." in value]
        doubtful = delimiter == ";" and dotted and all(map(_DOTTED_THOUSANDS.fullmatch, dotted))
        doubt = f"reads {dotted[0]} as a decimal; if the dot marks thousands, remove it" if doubtful else None
        return {value: value for value in values}, doubt
    readings = [reading for notation in _NOTATIONS if (reading := _reading(values, notation))]
    if not readings:
        return {}, _why_text(values)
    if unclear := next((value for value in values if readings[0][value] != readings[-1][value]), None):
        return {}, f"is text: {unclear} may have a decimal mark or a thousands separator. Save it without separators"
    return readings[0], None


def _reading(values: list[str], notation: _Notation) -> dict[str, str]:
    reading = {}
    for value in values:
        literal = value if "." not in value and _PLAIN.fullmatch(value) else notation.literal(value)
        if literal is None:
            return {}
        reading[value] = literal
    return reading


def _why_text(values: list[str]) -> str | None:
    """Why a column that a reader would take for numbers is not."""
    sample = values[:200]
    if sum(bool(_DECORATED.fullmatch(value)) for value in sample) * 2 <= len(sample):
        return None
    odd = next((value for value in values if not is_number(value)), None)
    if odd is None:
        return "is text: it mixes decimal points and decimal commas"
    return None if _CODE.fullmatch(odd) else f'is text: "{one_line(odd, 30)}" is not a plain number'
