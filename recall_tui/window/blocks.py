"""A window, and the blocks that it is made of."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from recall_tui import tokens
from recall_tui.records import Form, GivenDescriptor, Item, LogTurn, Origin
from recall_tui.text import well_formed

BRIEFING = "briefing"
ORIGINS: dict[str, str] = {
    BRIEFING: "We built it just now, and it is not what was sent.",
    Origin.SENT: "We built it and sent it.",
    Origin.CAPTURED: "It is the request as seen on the wire.",
    Origin.LOGGED: "It is the request as the client wrote it down.",
    Origin.RECONSTRUCTED: "It is inferred from the turns of the log.",
}
PROVIDER_TOKENS = "provider"
NOTHING_OMITTED = {"turns": 0, "memories": 0, "outputs": 0}

_OUR_TITLES = "briefing|left out|outputs|memories|pointers|unfinished actions|working state|system prompt|tool schemas"
_HEADING_LIKE = re.compile(
    r"(?:^|(?<=[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]))([ \t\xa0\u2000-\u200f\u2060\u3000\ufeff]*)"
    rf"(?=##|#[ \t]*(?:{_OUR_TITLES}|turn \d))",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    kind: str  # "turn", or the name of a section such as "state".
    form: Form
    reason: str
    heading: str
    body: str | Callable[[], str]  # A recorded window reads a turn's text only when it is asked for.
    tokens: int  # What it takes of the window, in that window's tokens. In a briefing, that includes its heading.
    body_tokens: int  # Of its text alone, by our count.
    turn: LogTurn | None = None
    aged: bool = False  # A stub that the policy made, rather than a full budget.
    new_descriptor: GivenDescriptor | None = None  # What to record if this descriptor, which is new, is sent.

    @classmethod
    def of(cls, kind: str, form: Form, reason: str, heading: str, text: str, turn: LogTurn | None = None) -> Block:
        clean = well_formed(text)
        own = turn.tokens if turn and form is Form.INLINE else tokens.count(clean)
        rendered = render(heading, clean)
        is_unchanged = rendered == f"{heading}\n{text}\n\n"
        size = tokens.count_around(f"{heading}\n", text, own, "\n\n") if is_unchanged else tokens.count(rendered)
        return cls(kind, form, reason, heading, clean, size, own, turn)

    @property
    def text(self) -> str:
        return self.body if isinstance(self.body, str) else self.body()

    @property
    def label(self) -> str:
        if self.turn is None:
            return self.kind
        return f"{self.turn.seq} {self.turn.label} {self.turn.name}".rstrip()

    def as_item(self) -> Item:
        own_text = None if self.turn and self.form is Form.INLINE else self.text
        seq = self.turn.seq if self.turn else 0
        return Item(self.kind, self.form, self.reason, self.heading, own_text, self.tokens, self.body_tokens, seq)

    def as_json(self) -> dict[str, Any]:
        turn = self.turn
        return {
            "kind": turn.kind if turn else self.kind,
            "turn": turn.seq if turn else None,
            "role": turn.role if turn else None,
            "name": turn.name if turn else None,
            "ref": turn.ref if turn else None,
            "form": self.form.value,
            "reason": self.reason,
            "tokens": self.tokens,
            "text_tokens": self.body_tokens,
            "text": self.text,
        }


def render(heading: str, text: str) -> str:
    """A block as text. The tokenizer always splits between a newline and "#", so blocks' counts add up exactly."""
    if "#" in text:
        text = _HEADING_LIKE.sub(r"\1\\", text)
    return f"{heading}\n{text}\n\n"


def excerpt(
    kind: str, reason: str, heading: str, text: str, ref: str, limit: int, turn: LogTurn | None = None
) -> Block:
    """As much of the start of `text` as fits a block of `limit` tokens, and the ref of the rest."""
    marker = f"… [rest: {ref}]"
    room = limit - tokens.count(render(heading, marker))
    while True:
        block = Block.of(kind, Form.EXCERPT, reason, heading, tokens.head(text, room) + marker, turn)
        if block.tokens <= limit or room <= 0:
            return block
        room -= block.tokens - limit


@dataclass(frozen=True)
class Window:
    blocks: tuple[Block, ...]
    origin: str = BRIEFING  # Or the Origin of a call's manifest.
    budget: int | None = None
    omitted: Mapping[str, int] = field(default_factory=NOTHING_OMITTED.copy)
    outputs: tuple[str, ...] = ()  # The refs of those that it shows or lists.
    memories: int = 0  # How many of the selected memories it holds.
    provider_tokens: int | None = None
    note: str = ""
    tokenizer: str = tokens.TOKENIZER  # Or PROVIDER_TOKENS, where blocks are estimated from the provider's counts.

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @property
    def text(self) -> str:
        return "".join(render(block.heading, block.text) for block in self.blocks)

    @property
    def turns(self) -> list[LogTurn]:
        return [block.turn for block in self.blocks if block.turn]

    @property
    def size_label(self) -> str:
        """Its size, marked as our exact count or as an estimate of the provider's."""
        estimated = self.tokenizer == PROVIDER_TOKENS
        return f"≈{self.tokens:,} tokens" if estimated else f"{self.tokens:,} o200k tokens"

    @property
    def not_logged(self) -> int | None:
        """What the provider counted beyond the blocks of another agent's window."""
        if self.provider_tokens is None or self.origin in (BRIEFING, Origin.SENT):
            return None
        return max(0, self.provider_tokens - self.tokens)

    def as_json(self) -> dict[str, Any]:
        return {
            "tokens": self.tokens,
            "text": self.text,
            "blocks": [block.as_json() for block in self.blocks],
            "origin": str(self.origin),
            "budget": self.budget,
            "omitted": dict(self.omitted),
            "tokenizer": self.tokenizer,
            "provider_tokens": self.provider_tokens,
            "not_logged": self.not_logged,
        }
