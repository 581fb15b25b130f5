"""Whether a recorded window can be what its provider counted. One that cannot be shows a log that we misread."""

from __future__ import annotations

from recall_tui.records import Kind, Origin
from recall_tui.window.blocks import Block, Window

LARGEST_SET_UP = 75_000  # The largest seen in a real log is 53,000.
_DEAREST_RATIO = 1.7  # Providers count up to 1.6 times o200k.
_FRAMING = 50
_CHARS_PER_TOKEN = 4
_MAY_NOT_COUNT = (Kind.REASONING, Kind.ATTACHMENT)


def disagreement(window: Window) -> str:
    """Say how a window and the provider's count differ by more than a set-up or a tokenizer explains, or return ""."""
    counted = window.provider_tokens
    if not counted:
        return ""
    inferred = window.origin == Origin.RECONSTRUCTED
    # Blocks are fitted to the provider's counts, which could hide a steady error. Their own text cannot.
    least = round(sum(map(_least, window.blocks)))
    over = window.tokens - counted if window.origin != Origin.SENT else 0
    if over > (max(1_500, 0.025 * counted) if inferred else max(750, 0.02 * counted)):
        return _too_many(window, over)
    if least > (1.3 if inferred else 1.15) * counted + 750:
        return _too_many(window, least - counted)
    has_tools = any(turn.kind == Kind.TOOL_SCHEMAS for turn in window.turns)
    whole = has_tools if window.origin == Origin.LOGGED else not inferred
    if missing := _missing(window, counted, whole=whole):
        limit = f"too many for a {window.origin} window" if whole else "more than a set-up explains"
        cause = "Part of the prompt is not shown: the provider may have added it, or the format may have changed."
        return f"The provider counted {missing:,} tokens that are not in this window. That is {limit}. {cause}"
    return ""


def _too_many(window: Window, tokens: int) -> str:
    cause = (
        "The provider may have cut or cleared part of the prompt."
        if window.origin in (Origin.SENT, Origin.CAPTURED)
        else "Some of it was cleared or never sent, and the log does not say which. Its format may have changed."
    )
    return f"This window holds at least {tokens:,} tokens more than the provider counted. {cause}"


def _least(block: Block) -> float:
    """Return about the fewest tokens that any provider counts for a block."""
    turn = block.turn
    if turn and (turn.kind in _MAY_NOT_COUNT or not block.tokens):
        return 0
    if turn and block.body_tokens == turn.tokens:
        return min(block.body_tokens, turn.chars / _CHARS_PER_TOKEN)
    return block.body_tokens / 2


def _most(block: Block) -> float:
    """Return about the most tokens that any provider counts for a block."""
    turn = block.turn
    hidden = turn and (turn.raw or turn.extra.get("images") or turn.kind == Kind.REASONING)
    return max(_DEAREST_RATIO * block.body_tokens + _FRAMING, block.tokens if hidden else 0)


def _missing(window: Window, counted: int, *, whole: bool) -> int:
    """Return the tokens that a window lacks, or 0 if they are few enough to explain."""
    short = counted - window.tokens
    if not whole:
        return short if short > LARGEST_SET_UP else 0
    if window.origin == Origin.SENT:  # Its blocks are in o200k.
        return short if short > window.tokens + 3_000 else 0
    short = max(short, round(counted - sum(map(_most, window.blocks))))
    return short if short > 1_500 + 0.05 * counted else 0
