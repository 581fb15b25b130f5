"""Whether a recorded window can be what its provider counted. One that cannot be shows a log that we misread."""

from __future__ import annotations

from recall_tui.records import Kind, Origin
from recall_tui.window.blocks import Block, Window

LARGEST_SET_UP = 75_000  # The largest seen in a real log is 53,000.
_DEAREST_RATIO = 1.7  # Providers count up to 1.6 times o200k.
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
    if (missing := counted - window.tokens) > (LARGEST_SET_UP if inferred else _leeway(window, counted)):
        limit = "more than a set-up explains" if inferred else f"too many for a {window.origin} window"
        cause = "Part of the prompt is not shown: the provider may have added it, or the format may have changed."
        return f"The provider counted {missing:,} tokens that are not in this window, {limit}. {cause}"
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


def _leeway(window: Window, counted: int) -> float:
    """Return how far a whole window may fall short: no growth of the prompt measures what the first call had."""
    if window.origin == Origin.SENT:
        return window.tokens + 3_000
    opening = [
        b for b in window.blocks if b.turn and b.turn.kind in (Kind.SYSTEM_PROMPT, Kind.TOOL_SCHEMAS, Kind.INJECTED)
    ]
    unmeasured = sum(_DEAREST_RATIO * block.body_tokens - block.tokens for block in opening)
    return 1_500 + 0.05 * counted + max(unmeasured, 0)
