"""What a later tool call may need from source code, a diff or search results: its outline and its names."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from recall_tui.offload.log_lines import Line
from recall_tui.text import one_line

# Python and jq read these patterns alike. Files that an agent reads often come with line numbers.
_NUMBERED = r"^[ \t0-9→:]*"
_KEYWORDS = (
    _NUMBERED + r"(export |pub |pub\(crate\) |async |default |public |private |static |abstract )*"
    r"(def|class|function|func|fn|struct|interface|impl|enum|trait|type) "
)
_DEFINITION = _KEYWORDS + r"[\w(]"
_HEADING = _NUMBERED + r"#{1,4} \w"
_DIFF = _NUMBERED + "(diff --git|@@) "

_DEFINED = re.compile(
    _KEYWORDS + r"(?:\([^)]*\) )?(?P<name>\w+)(?=\s*[(<{:=\[]| (extends|implements|for|struct|interface) |\s*$)"
)
_TITLED = re.compile(_NUMBERED + r"#{1,4} (?P<name>\w.*)")
_CHANGED = re.compile(_NUMBERED + r"(?:diff --git .* b/|\*\*\* \w+ File: )(?P<name>.+)")
_MATCH = re.compile(r"(?P<name>[\w@~./-]*?[./][A-Za-z]\w*)(?::\d+:|-\d+-|:(?!\d))")
_LINE_NUMBER = re.compile(r" *\d+[→\t]")
_NAME = re.compile(r"(?:(?<![\w/:.<])(?:~|\.\.?)?/)?\.?\b[A-Za-z_][\w./-]{4,}\w")
_CODE_LIKE = re.compile(r"[_./]|[a-z][A-Z]|[A-Za-z]\d")
_FILE = re.compile(r"\w/.*\.[A-Za-z]\w{0,4}$|\.(py|[jt]sx?|go|rs|md|json|toml|ya?ml|sh|java|rb|c|h|cpp|css|html)$")
# An owner, a side of a diff, or the line number in a search result.
_AFFIX = re.compile(r"^(self|this|cls)\.|^[ab]/|(?<=\.\w\w)-\d+(-.*)?$|(?<=\.\w{3})-\d+(-.*)?$")
_MOST_ENTRIES = 200
_MOST_NAMES = 200
_MOST_OF_A_SERIES = 3


def outline(sample: Sequence[Line]) -> tuple[str, str, tuple[Line, ...]]:
    """What the outline lists, a pattern for its lines if there is one, and each name with the line it is first on."""
    changed, matches = _entries(_CHANGED, sample), _entries(_MATCH, sample)
    if changed:
        has_hunks = any(re.match(_DIFF, text) for _, text in sample)
        return "Files changed", _DIFF if has_hunks else "", _firsts(changed)
    if len(matches) * 2 > len(sample):
        return "Files with matches", "", _firsts(matches)
    defined, titled = _entries(_DEFINED, sample), _entries(_TITLED, sample)
    if len(defined) >= 2 and len(defined) * 8 > len(titled):
        return "Definitions", _DEFINITION, _firsts(defined)
    if len(titled) >= 3:
        return "Headings", _HEADING, _firsts(titled)
    return "", "", ()


def is_numbered(sample: Sequence[Line]) -> bool:
    return sum(bool(_LINE_NUMBER.match(text)) for _, text in sample) * 2 > len(sample)


def names(text: str) -> tuple[str, ...]:
    """Paths and identifiers, the most used first. A file's path counts for more, and a run of digits for less."""
    uses: Counter[str] = Counter()
    for word, count in Counter(_NAME.findall(text.replace("\\n", " "))).items():
        if len(word) <= 120 and _CODE_LIKE.search(name := _AFFIX.sub("", word)):
            uses[name] += count

    def weight(name: str) -> float:
        return uses[name] * (3 if _FILE.search(name) else 1) / (4 if re.search(r"\d{3}", name) else 1)

    # Of a numbered series, such as /items/1 and /items/2, a few say as much as all.
    series: Counter[str] = Counter()
    kept = []
    for name in sorted((name for name, _ in uses.most_common(2_000)), key=weight, reverse=True):
        series[key := re.sub(r"\b\d+\b", "#", name)] += 1
        if series[key] <= _MOST_OF_A_SERIES:
            kept.append(name)
    return tuple(kept[:_MOST_NAMES])


def _entries(pattern: re.Pattern[str], sample: Sequence[Line]) -> list[Line]:
    return [(number, found["name"]) for number, text in sample if (found := pattern.match(text))]


def _firsts(entries: Sequence[Line]) -> tuple[Line, ...]:
    first: dict[str, int] = {}
    for number, name in entries:
        first.setdefault(name, number)
    return tuple((number, one_line(name, 120)) for name, number in list(first.items())[:_MOST_ENTRIES])
