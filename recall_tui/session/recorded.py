"""What a call really had in its window: as the built-in agent sent it, or as another agent's log implies."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from recall_tui.records import Call, Kind, LogTurn
from recall_tui.session.log import SessionLog
from recall_tui.store.appender import Appender
from recall_tui.text import to_bytes
from recall_tui.window.blocks import Block, Form, Window
from recall_tui.window.forms import heading


def recorded_window(log: SessionLog, call: Call) -> Window:
    provider_tokens = call.usage.prompt if call.usage else None
    if call.context is None:
        return replace(_sent_window(log, call), provider_tokens=provider_tokens)
    window = reconstructed_window(log, log.context(call), call.extra.get("cleared", ()))
    return replace(window, provider_tokens=provider_tokens, note=call.extra.get("note", ""))


def reconstructed_window(log: SessionLog, turns: Iterable[LogTurn], cleared: Iterable[int] = ()) -> Window:
    emptied = set(cleared)
    blocks = tuple(
        log.made((turn.seq, turn.seq in emptied), partial(_logged_block, log, turn, turn.seq in emptied))
        for turn in turns
    )
    return Window(blocks, origin="reconstructed")


def _logged_block(log: SessionLog, turn: LogTurn, cleared: bool) -> Block:
    title = heading(turn)
    if cleared:
        return Block("turn", Form.OMITTED, "cleared by a microcompaction", title, "", 0, 0, turn)
    reason = "logged; it may not have been sent" if turn.kind == Kind.ATTACHMENT else "as logged"
    return Block("turn", Form.INLINE, reason, title, partial(log.text, turn), turn.tokens, turn.tokens, turn)


def append_sent_call(log: SessionLog, appender: Appender, call: Call, window: Window) -> Call:
    """Append a call with its window, so that no later policy or release changes what it shows.

    Each distinct block is stored once, under a hash, and the call lists those hashes.
    """
    records, key = log.store.records, log.session.key
    names = []
    for block in window.blocks:
        own_text = None if block.turn and block.form is Form.INLINE else block.text
        seq = block.turn.seq if block.turn else 0
        data = [
            block.kind,
            block.form.value,
            block.reason,
            block.heading,
            own_text,
            block.tokens,
            block.body_tokens,
            seq,
        ]
        names.append(name := hashlib.sha256(to_bytes(repr(data))).hexdigest()[:12])
        if not records.exists(key, "block", name):
            appender.record("block", data, name)
    sent = {"blocks": " ".join(names), "budget": window.budget, "omitted": window.omitted}
    appender.record("sent", sent, str(appender.calls + 1))
    return appender.call(replace(call, extra={**call.extra, "tokens": window.tokens}))


def _sent_window(log: SessionLog, call: Call) -> Window:
    records, key = log.store.records, log.session.key
    sent = records.latest(key, "sent", str(call.number))

    def read(name: str) -> Block:
        data: list[Any] = records.latest(key, "block", name)
        kind, form, reason, title, own_text, tokens, body_tokens, seq = data
        turn = log.store.turns.get(key, seq)
        body = partial(log.text, turn) if own_text is None and turn else own_text
        return Block(kind, Form(form), reason, title, body, tokens, body_tokens, turn)

    blocks = tuple(log.made(name, partial(read, name)) for name in sent["blocks"].split())
    return Window(blocks, origin="sent", budget=sent["budget"], omitted=sent["omitted"])
