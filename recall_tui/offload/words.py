"""Words and patterns that a text really contains, to give its recipes defaults that match."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{4,20}(?![A-Za-z0-9])")
_DULL = re.compile(
    "about|after|also|been|before|const|does|each|else|false|from|have|https?|into|more|none|null|only|return|self|"
    "should|some|than|that|their|them|then|there|these|they|this|true|were|what|when|which|will|with|would|your"
)
_TROUBLE = ("error", "fail", "exception", "fatal", "panic", "traceback", "warn")
_SAMPLE_LINES = 2_000

# Python and jq read each of these patterns alike. Files that an agent reads often come with line numbers.
_NUMBERED = r"^[ \t0-9→:]*"
_SERVER_ERROR = r" /\S*( http\S+)? 5\d\d\b"
_OUTLINES = (
    _NUMBERED + r"(export |pub |async |default )*(def|class|function|func|fn|struct|interface|impl|enum) \w",
    "^(diff --git|@@) ",
    _NUMBERED + r"#{1,4} \w",
)
# A name, what must come earlier on the line, and the pattern of the values.
_COUNTABLE = (
    ("HTTP statuses", r"HTTP/.*", '(?<=" )[1-5][0-9][0-9](?= )'),
    ("HTTP statuses", r"(GET|POST) /\S* ", r"(?<= )[1-5][0-9][0-9](?!\S)"),
    ("levels and verdicts", "", r"\b(DEBUG|INFO|WARN(ING)?|ERROR|FATAL|PASS(ED)?|FAIL(ED)?|SKIP(PED)?)\b"),
    ("file paths", "", r"[\w.-]+/[\w./-]+\.[a-z]{1,4}\b"),
    ("words", "", r"[A-Za-z_]{5,}"),
)


@dataclass(frozen=True)
class TextFacts:
    """The patterns are regular expressions that match somewhere in the text, or are empty."""

    first_line: str
    keyword: str
    trouble: str
    trouble_count: int
    trouble_lines: tuple[int, ...]
    outline: str
    countable: str
    countable_pattern: str
    commonest: tuple[str, ...]
    longest_line: int
    longest_length: int


def keyword(strings: Sequence[str]) -> str:
    """A word worth searching for: in some of `strings` but not in most. Empty if they have no word."""
    found = Counter(word for string in strings for word in dict.fromkeys(map(str.lower, _WORD.findall(string))))
    ranked = [word for word, _ in found.most_common() if not _DULL.fullmatch(word)]
    few = min(max(len(strings) // 8, 1), 20)
    return next((word for word in ranked if found[word] <= few), ranked[-1] if ranked else "")


def text_facts(lines: Sequence[str]) -> TextFacts:
    sample = [line[:300] for line in lines[:: len(lines) // _SAMPLE_LINES + 1]]
    trouble, troubled = _trouble(lines)
    common = ((name, values) for name, lead, values in _COUNTABLE if _hits(lead + values, sample) * 8 > len(sample))
    countable, pattern = next(common, ("", ""))
    values = Counter(match[0] for line in sample for match in re.finditer(pattern, line)) if pattern else Counter()
    longest = max(range(len(lines)), key=lambda index: len(lines[index]))
    return TextFacts(
        first_line=next((line[:300] for line in lines if line.strip()), ""),
        keyword=keyword(sample),
        trouble=trouble,
        trouble_count=len(troubled),
        trouble_lines=tuple(troubled[:8]),
        outline=next((outline for outline in _OUTLINES if _hits(outline, sample) >= 3), ""),
        countable=countable,
        countable_pattern=pattern,
        commonest=tuple(value for value, _ in values.most_common() if not _DULL.fullmatch(value))[:8],
        longest_line=longest + 1,
        longest_length=len(lines[longest]),
    )


def _hits(pattern: str, lines: Sequence[str]) -> int:
    return sum(map(bool, map(re.compile(pattern).search, lines)))


def _trouble(lines: Sequence[str]) -> tuple[str, list[int]]:
    """A pattern for the signs of trouble that occur, and the numbers of the lines that have one."""
    lowered = "\n".join(lines).lower()
    pattern = "|".join(sign for sign in (*_TROUBLE, _SERVER_ERROR) if re.search(sign, lowered))
    if not pattern:
        return "", []
    search = re.compile(pattern).search
    return pattern, [number for number, line in enumerate(lowered.split("\n"), 1) if search(line)]
