"""The slash commands."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from recall_tui.agent.models import PROVIDERS, connect
from recall_tui.config import save_settings
from recall_tui.errors import RecallError
from recall_tui.records import OwnPolicy
from recall_tui.session.agent_recorder import AgentRecorder, new_session
from recall_tui.session.working_state import FIELDS
from recall_tui.tui.session.forking import ask_and_fork
from recall_tui.tui.session.state import set_field
from recall_tui.tui.shell.dialogs import ModelDialog
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import paint_headings
from recall_tui.window.sections import state_text

if TYPE_CHECKING:
    from recall_tui.tui.shell.shell import Shell

_HELP = """## Typing
Enter sends, and Ctrl+J starts a new line. ↑ and ↓ recall earlier prompts, and Tab completes. Escape interrupts the \
agent. Ctrl+O shows the window that the next call would get, with what you have typed.

@path attaches a file, and !command runs a command. Either is offloaded if it is large.

## Commands
"""


@dataclass(frozen=True)
class Command:
    usage: str
    meaning: str
    run: Callable[[Shell, str], Awaitable[None]]


async def _model(shell: Shell, name: str) -> None:
    core, now = shell.core, shell.core.settings.agent
    same_provider = name.partition(":")[0] == now.model.partition(":")[0] or not now.model
    choice: list[str] | None = [name, now.base_url if same_provider else ""]
    if not name:
        choice = await shell.app.push_screen_wait(ModelDialog(known_models(shell), now.model, now.base_url))
    if choice:
        await shell.owner.in_thread(connect, *choice)
        core.settings = replace(core.settings, agent=replace(now, model=choice[0], base_url=choice[1]))
        path = save_settings("agent", {"model": choice[0], "base_url": choice[1]})
        shell.app.tell(f"The model is now {choice[0]}. Saved in {path}.")


def known_models(shell: Shell) -> list[str]:
    """Those in the settings and an example for each provider. Nothing is asked of any server."""
    settings = shell.core.settings
    examples = (f"{kind}:{provider.example}" for kind, provider in PROVIDERS.items() if provider.example)
    return [name for name in dict.fromkeys((settings.agent.model, *settings.models, *examples)) if ":" in name]


def _number(text: str, usage: str) -> int:
    if not (found := re.fullmatch(r"(-?\d[\d,]{0,11})(k?)", text.lower(), re.ASCII)):
        raise RecallError(f"Write {usage}.")
    return int(found[1].replace(",", "")) * (1000 if found[2] else 1)


def _change_policy(shell: Shell, **changes: Any) -> None:
    core = shell.core
    policy = replace(core.agent_policy(shell.session.id, ""), **changes)
    with closing(AgentRecorder.open(core, shell.session.id, policy)) as recorder:
        recorder.note(OwnPolicy())
        recorder.note(policy)
    flags = {name: value for name, value in core.settings.policy_flags.items() if name not in changes}
    core.settings = replace(core.settings, policy_flags=flags)
    pins = f"; pinned: {', '.join(map(str, sorted(policy.pins)))}" if policy.pins else ""
    shell.app.tell(f"This session's policy: {policy.summary}{pins}.")


async def _budget(shell: Shell, text: str) -> None:
    _change_policy(shell, budget=_number(text, "/budget TOKENS, such as /budget 32k"))


async def _threshold(shell: Shell, text: str) -> None:
    _change_policy(shell, threshold=-1 if text == "off" else _number(text, "/threshold TOKENS, or /threshold off"))


async def _pin(shell: Shell, text: str) -> None:
    selected = shell.owner.turns.current
    seq = selected.seq if selected and not text else _number(text.removeprefix("turn-"), "/pin TURN")
    if not 1 <= seq <= shell.session.turns:
        raise RecallError(f"There is no turn {seq}.")
    _change_policy(shell, pins=shell.core.agent_policy(shell.session.id, "").pins ^ {seq})


async def _state(shell: Shell, text: str) -> None:
    name, _, value = text.partition(" ")
    if name:
        set_field(shell.owner, name, value)
        shell.app.tell(f"Set the {name}.")
    else:
        state = (await shell.owner.in_thread(shell.owner.inspection.log.now)).notes.state
        empty = f"It is empty. /state FIELD TEXT sets one of: {', '.join(FIELDS)}."
        shell.app.push_screen(TextDialog("Working state", (state and state_text(state)) or empty))


async def _fork(shell: Shell, text: str) -> None:
    call = shell.owner.snapshot.call(_number(text, "/fork CALL")) if text else None
    await ask_and_fork(shell.owner, shell.session, call)


async def _new(shell: Shell, _: str) -> None:
    shell.app.open_session(new_session(shell.core), chat=True, in_place=True)


async def _help(shell: Shell, _: str) -> None:
    lines = [f"{f'/{name} {command.usage}':22}{command.meaning}" for name, command in COMMANDS.items()]
    shell.app.push_screen(TextDialog("The agent shell", _HELP + "\n".join(lines), paint_headings))


COMMANDS = {
    "model": Command("[NAME]", "Choose the model", _model),
    "budget": Command("TOKENS", "Set this session's budget", _budget),
    "threshold": Command("TOKENS", "Set the size from which results are offloaded", _threshold),
    "state": Command("[FIELD TEXT]", "Show the working state, or set a field", _state),
    "pin": Command("[TURN]", "Keep a turn whole, or unpin it", _pin),
    "fork": Command("[CALL]", "Go on in a copy, from that call or the end", _fork),
    "new": Command("", "Start a new session", _new),
    "help": Command("", "Show this", _help),
}


def completions(shell: Shell, text: str) -> list[str]:
    options = [f"/{name} " for name in COMMANDS]
    if " " in text:
        options = [f"/model {name}" for name in known_models(shell)] + [f"/state {name} " for name in FIELDS]
    return [option for option in options if option.startswith(text) and option != text]


def parse(text: str) -> tuple[Command, str] | None:
    """None for a prompt, which may well start with a path."""
    found = re.fullmatch(r"/(\w*)(?:\s+(.*))?", text.strip(), re.DOTALL)
    if found is None:
        return None
    if found[1] not in COMMANDS:
        raise RecallError(f"There is no /{found[1]}. The commands are /{', /'.join(COMMANDS)}.")
    return COMMANDS[found[1]], found[2] or ""
