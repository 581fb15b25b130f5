"""The lines of a descriptor that say what the records hold, the most telling first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from recall_tui.offload.fields import MAX_DISTINCT, Field, Scalar, jq_literal
from recall_tui.offload.profile import Profile
from recall_tui.offload.record_recipes import is_link, label
from recall_tui.text import one_line, plural

_FEW_VALUES = 8
_MANY_ENTRIES = 20
_ENTRIES_SHOWN = 3


def telling_fields(profile: Profile) -> list[Field]:
    """The fields that hold values. Deep ones, empty ones and links come last."""
    parents = {field.path[:-1] for field in profile.fields if field.path}
    leaves = [field for field in profile.fields if field.path not in parents or field.distinct]
    return sorted(leaves, key=lambda field: (is_link(field), not field.distinct, len(field.path), field.distinct < 2))


def without_repeats(fields: Sequence[Field]) -> list[Field]:
    """Drop the fields of all but the first few entries of an object that is a table, as in a lock file."""
    keys = [(field.path[:-2], field.path[-1:]) for field in fields]
    totals = Counter(keys)
    seen: Counter[object] = Counter()
    kept = []
    for field, key in zip(fields, keys, strict=True):
        seen[key] += 1
        if totals[key] < _MANY_ENTRIES or seen[key] <= _ENTRIES_SHOWN:
            kept.append(field)
    return kept


def field_line(field: Field, count: int) -> str:
    words = [label(field), "|".join(field.types)]
    if field.present < count:
        words.append(f"in {plural(field.present, 'record')}:")
    if field.range and field.distinct > 1:
        words.append("{}..{}".format(*map(_value, field.range)))
    elif field.top and field.distinct == 1:
        words.append(f"= {_value(field.top[0][0])}")
    elif field.top and field.distinct <= 60 and (field.top[0][1] > 2 or field.distinct <= 3):
        shown = field.top[: _FEW_VALUES if field.distinct <= _FEW_VALUES else 3]
        if field.length > 30:
            shown = shown[:1]
        words.append(", ".join(f"{_value(value)} {times}" for value, times in shown))
        if field.distinct > len(shown):
            words.append(f"+{field.distinct - len(shown)} more")
    elif field.top and field.length <= 40:
        if field.top[0][1] > 1:
            words.append(f"({field.distinct:,}{'+' if field.distinct == MAX_DISTINCT else ''} distinct)")
        words.append(f"like {_value(field.top[0][0])}")
    elif field.distinct:
        words.append(f"~{field.length:,} chars")
    return " ".join(words)


def _value(value: Scalar) -> str:
    if isinstance(value, str):
        return jq_literal(value if len(value) <= 40 else value[:39] + "…")
    return one_line(jq_literal(value), 24)
