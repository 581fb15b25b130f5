"""The dialog that forks a session."""

from __future__ import annotations

import re
from dataclasses import replace

from recall_tui.errors import RecallError
from recall_tui.records import Call, Session
from recall_tui.session.fork import fork, pending_prompt
from recall_tui.text import harmless
from recall_tui.tui.widgets.dialogs import FormDialog
from recall_tui.tui.widgets.screen import MainScreen
from recall_tui.window import Policy


async def ask_and_fork(screen: MainScreen, session: Session, call: Call | None, policy: Policy | None = None) -> None:
    policy = policy or await screen.in_thread(screen.core.policy_at, session)
    log = screen.core.log(session)
    history = await screen.in_thread(lambda: log.before(call) if call else log.now())
    pending = await screen.in_thread(pending_prompt, history)
    shown = harmless(log.text(pending)).strip() if pending else ""
    goal = history.notes.state.goal if history.notes.state else ""
    fields = {
        "Prompt, to edit" if pending else "A prompt to add (optional)": shown,
        "Goal in the working state (optional)": goal,
        "Turns to pin, such as 3 12 (optional)": " ".join(
            str(seq) for seq in sorted(policy.pins) if history.holds(seq)
        ),
        "Budget and threshold": f"{policy.budget} {policy.threshold}",
    }
    answers = await screen.app.push_screen_wait(
        FormDialog(f"Fork before call {call.number}" if call else "Fork from the end", fields)
    )
    if answers is None:
        return
    pins, limits = _numbers(answers[2]), _numbers(answers[3])
    if len(limits) != 2:
        raise RecallError("Give the budget and the threshold as two numbers. Nothing was forked.")
    drops = frozenset(filter(history.holds, policy.drops))
    forked = await screen.in_thread(
        fork,
        screen.core,
        session,
        call.number if call else None,
        policy=replace(policy, budget=limits[0], threshold=limits[1], pins=frozenset(pins), drops=drops, sticky=False),
        prompt=None if answers[0] == shown else answers[0],
        state=None if answers[1] == harmless(goal).strip() else {"goal": answers[1]},
    )
    screen.app.open_session(forked, chat=True)
    screen.app.tell("Forked. Enter goes on from here. Escape, then c, compares it with its parent.")


def _numbers(text: str) -> list[int]:
    words = text.replace(", ", " ").split()
    if not all(re.fullmatch(r"-?\d{1,12}", word, re.ASCII) for word in words):
        raise RecallError(f"{text!r} is not a list of whole numbers. Nothing was forked.")
    return list(map(int, words))
