"""The forms that one turn can take under a policy."""

from __future__ import annotations

from recall_tui import tokens
from recall_tui.offload import describe
from recall_tui.records import Flag, Kind, LogTurn
from recall_tui.text import one_line, well_formed
from recall_tui.window.blocks import Block, Form, excerpt, render
from recall_tui.window.history import History
from recall_tui.window.policy import Policy
from recall_tui.window.stubs import stub

_SHORT = 60  # A stub would save nothing on a turn of this many tokens.
_FULL_DESCRIPTOR = 800
_LEAST_DESCRIPTOR = 60


def heading(turn: LogTurn) -> str:
    name = tokens.clip(well_formed(one_line(turn.name, 80)), 24) if turn.name else ""
    return f"## turn {turn.seq} {turn.label} {name}".rstrip()


class Forms:
    def __init__(self, history: History, policy: Policy) -> None:
        self._log = history.log
        self._point = history.point
        self._policy = policy

    def whole(self, turn: LogTurn) -> Block:
        """The most that the policy shows of a turn."""
        policy = self._policy
        if turn.seq in policy.drops:
            return self.placeholder(turn, "dropped by you")
        pinned = turn.seq in policy.pins
        if turn.brief and not pinned:
            return self._made(turn, Form.STUB, "its brief, as recorded", turn.brief)
        if not pinned and self._offloaded(turn):
            limit = _FULL_DESCRIPTOR if policy.threshold < 0 else max(policy.threshold, _LEAST_DESCRIPTOR)
            return self._descriptor(turn, "over the threshold", min(limit, _FULL_DESCRIPTOR))
        if turn.tokens > policy.budget:  # Not worth reading only to find that it cannot fit.
            return Block("turn", Form.INLINE, "", "", "", turn.tokens, turn.tokens, turn)
        return self._inline(turn, "pinned by you" if pinned else "a request" if turn.is_request else "fits whole")

    def aged(self, turn: LogTurn, reason: str) -> Block | None:
        """A stub, unless the turn is short anyway. Old reasoning is of no use to a model, and leaves none."""
        policy = self._policy
        if turn.seq in policy.pins or turn.seq in policy.drops:
            return self.whole(turn)
        if turn.kind == Kind.REASONING:
            return None
        if turn.brief or (turn.tokens <= _SHORT and not turn.output_ref):
            return self.whole(turn)
        return self._log.block((turn.seq, Form.STUB, reason), lambda: self._stub(turn, reason))

    def placeholder(self, turn: LogTurn, reason: str) -> Block:
        text = f'{{"_in_full_at": "{turn.ref}"}}' if turn.kind == Kind.TOOL_CALL else f"[omitted: {turn.ref}]"
        return self._made(turn, Form.OMITTED, reason, text)

    def within(self, turn: LogTurn, limit: int) -> Block:
        """A turn that must be shown, in at most `limit` tokens."""
        reason = "too large for the budget"
        title = heading(turn)
        room = limit - tokens.count(render(title, "")) - 4
        if turn.kind == Kind.TOOL_RESULT and not turn.brief and room >= _LEAST_DESCRIPTOR:
            block = self._descriptor(turn, reason, min(room // 20 * 20, _FULL_DESCRIPTOR))
            if block.tokens <= limit:
                return block
        if room < _SHORT // 2:
            title = f"## turn {turn.seq}"
        return excerpt("turn", reason, title, turn.brief or self._log.text(turn), turn.ref, limit, turn)

    def _offloaded(self, turn: LogTurn) -> bool:
        policy = self._policy
        if (policy.sticky and turn.output_ref) or turn.flags & Flag.BINARY:
            return True
        over = 0 <= policy.threshold < turn.tokens and turn.tokens > _LEAST_DESCRIPTOR
        return over and policy.strategy != "mask" and turn.kind == Kind.TOOL_RESULT and not turn.flags & Flag.PAGE

    def _inline(self, turn: LogTurn, reason: str) -> Block:
        return self._log.block(
            (turn.seq, reason), lambda: Block.of("turn", Form.INLINE, reason, heading(turn), self._log.text(turn), turn)
        )

    def _made(self, turn: LogTurn, form: Form, reason: str, text: str) -> Block:
        return self._log.block(
            (turn.seq, reason, text), lambda: Block.of("turn", form, reason, heading(turn), text, turn)
        )

    def _stub(self, turn: LogTurn, reason: str) -> Block:
        block = Block.of("turn", Form.STUB, reason, heading(turn), stub(turn, self._log.text(turn)), turn)
        return block if block.body_tokens < turn.tokens or turn.output_ref else self._inline(turn, "fits whole")

    def _descriptor(self, turn: LogTurn, reason: str, limit: int) -> Block:
        level = self._policy.level
        if kept := self._log.kept_descriptor(turn, level, limit, self._point):
            return self._made(turn, Form.DESCRIPTOR, reason, kept)

        def make() -> Block:
            text = describe(self._log.source(turn), level=level, limit=limit).text
            return Block.of("turn", Form.DESCRIPTOR, reason, heading(turn), text, turn)

        return self._log.block((turn.seq, reason, level, limit), make)
