"""The extra calls that an agent would make to get back what a policy hid."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from recall_tui import tokens
from recall_tui.analysis.baseline import Given
from recall_tui.analysis.evidence import Need, spellings
from recall_tui.session.log import SessionLog
from recall_tui.window import Block

_AROUND_NAME, _AROUND_QUOTE = 800, 4_000  # The characters that are read on each side.
_STAYS = 20  # Calls.
_REQUEST_TOKENS = 100


class _Fetched(NamedTuple):
    call: int
    text: str
    tokens: int


class Rereads:
    def __init__(self, log: SessionLog, ratio: float) -> None:
        self._log, self._ratio = log, ratio
        self._fetched: deque[_Fetched] = deque()

    def charge(self, given: Given, prompt: int, missed: Sequence[Need], blocks: Sequence[Block]) -> tuple[bool, float]:
        """Say whether this call would first read something again, and price that and what it carries from before."""
        number = given.call.number
        while self._fetched and number - self._fetched[0].call >= _STAYS:
            self._fetched.popleft()
        carried = sum(each.tokens for each in self._fetched)
        cost = given.price(carried, 0 if given.cache.cold else carried) if carried else 0
        shown = [block.text for block in blocks] if missed else []
        new = 0
        for need in missed:
            texts = [each.text for each in self._fetched]
            if not need.is_in(texts + shown if need.is_quote else texts):
                self._fetched.append(self._fetch(need))
                new += self._fetched[-1].tokens
        if new:
            cost += given.price(prompt + carried + new, prompt + carried, _REQUEST_TOKENS)
        return bool(new), cost

    def _fetch(self, need: Need) -> _Fetched:
        def read() -> _Fetched:
            text, reach = self._log.text(need.origin), _AROUND_QUOTE if need.is_quote else _AROUND_NAME
            at = max(map(text.find, spellings(need.name)))
            around = text[max(at - reach, 0) : at + reach + sum(map(len, need.pieces))]
            return _Fetched(need.call, around, round(tokens.count(around) * self._ratio))

        return self._log.made(("reread", need.call, need.pieces), read)
