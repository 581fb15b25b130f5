"""The what-if, the sweep and the fork, without the app."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recall_tui.cli.common import (
    AsJson,
    Budget,
    Keep,
    Level,
    SessionName,
    Strategy,
    Threshold,
    emit,
    emit_json,
    emit_table,
    find_session,
    open_core,
)
from recall_tui.errors import RecallError

if TYPE_CHECKING:
    from recall_tui.analysis.replay import Replay
    from recall_tui.session.core import Core

_LISTED_MISSES = 15


def replay(
    ctx: typer.Context,
    session: SessionName,
    budget: Budget = None,
    threshold: Threshold = None,
    level: Level = None,
    strategy: Strategy = None,
    keep: Keep = None,
    pin: Annotated[list[int] | None, typer.Option(metavar="TURN", help="Keep this turn whole.")] = None,
    drop: Annotated[list[int] | None, typer.Option(metavar="TURN", help="Leave this turn out.")] = None,
    max_peak: Annotated[int | None, typer.Option(metavar="N", help="Fail if a what-if prompt has more tokens.")] = None,
    dump: Annotated[bool, typer.Option("--dump", help="Print each call's window as a line of JSON.")] = False,
    as_json: AsJson = False,
) -> None:
    """Compare a session as recorded with the same under a policy."""
    from recall_tui.analysis.replay import CAVEAT, message_blocks, ratio

    if dump and as_json:
        raise typer.BadParameter("give --dump or --json, not both.")
    core = open_core(ctx)
    played = _replay_of(core, session)
    policy = replace(core.policy(played.snapshot.session.model), pins=frozenset(pin or ()), drops=frozenset(drop or ()))
    if dump:
        for call in played.snapshot.calls:
            print(
                json.dumps(
                    {"call_id": call.id, "blocks": [b.text for b in message_blocks(played.window(call, policy))]}
                )
            )
        if max_peak is None:
            return
    before, after = played.recorded, played.run(policy)
    report = {
        "session": played.snapshot.session.id,
        "policy": policy.settings() | {"pins": sorted(policy.pins), "drops": sorted(policy.drops)},
        "calls": len(after.calls),
        "paid": played.snapshot.totals.cost,
        "recorded": before.as_json(),
        "what_if": after.as_json(),
        "tokens_ratio": ratio(after.tokens, before.tokens),
        "cost_ratio": ratio(after.cost, before.cost),
        "note": CAVEAT,
    }
    if as_json:
        emit_json(report)
    elif not dump:
        emit(policy.summary)
        _print_report(report)
    if max_peak is not None and after.peak > max_peak:
        raise RecallError(f"The peak prompt is {after.peak:,} tokens, over --max-peak {max_peak:,}. Lower the budget.")


def sweep(
    ctx: typer.Context,
    sessions: Annotated[list[str], typer.Argument(metavar="SESSION...")],
    save: Annotated[bool, typer.Option("--save", help="Make the recommended policy yours.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try many policies on some sessions, and recommend one."""
    from recall_tui.analysis import sweep as sweeping
    from recall_tui.analysis.replay import CAVEAT

    core = open_core(ctx)
    trials = sorted(sweeping.sweep([_replay_of(core, name) for name in sessions]), key=lambda trial: trial.cost)
    best = sweeping.recommend(trials)
    if save:
        core.save_policy(best.policy)
    if as_json:
        emit_json({"trials": [trial.as_json() for trial in trials], "recommended": best.as_json(), "note": CAVEAT})
        return
    rows = [
        (t.policy.summary, t.tokens, t.cost, t.evidence, t.peak, "recommended" if t is best else "") for t in trials
    ]
    emit_table([("POLICY", "TOKENS", "COST", "EVIDENCE", "PEAK", ""), *rows], right=(1, 2, 3, 4))
    emit(f"\nCosts include estimated fetches. {CAVEAT}")


def _replay_of(core: Core, name: str) -> Replay:
    from recall_tui.analysis.replay import Replay

    played = Replay(core, find_session(core, name))
    if not played.snapshot.calls:
        raise RecallError(f"{name} has no model calls to replay. `recall-tui window` shows its briefing.")
    return played


def _print_report(report: dict[str, Any]) -> None:
    sides = before, after = report["recorded"], report["what_if"]

    def dollars(cost: float | None) -> str | None:
        return None if cost is None else f"${cost:,.2f}"

    rows = [
        ("", "RECORDED", "WHAT-IF", "RATIO"),
        ("prompt tokens", *(side["prompt_tokens"] for side in sides), report["tokens_ratio"]),
        ("peak prompt", *(side["peak_tokens"] for side in sides), ""),
        ("prompt cost, modelled", *(dollars(side["cost"]) for side in sides), report["cost_ratio"]),
        ("cache breaks", *(len(side["cache_breaks"]) for side in sides), ""),
        ("names in view", before["needed"], after["needed"] - len(after["missed"]), float(after["evidence"])),
        ("fetches would add", "", dollars(after["fetch_cost"]), ""),
        ("paid, with output", dollars(report["paid"]), "", ""),
    ]
    emit_table(rows, right=(1, 2, 3))
    if missed := after["missed"]:
        emit("\nOut of view when the agent used them:")
        emit_table((f"call {miss['call']}", miss["ref"], miss["name"]) for miss in missed[:_LISTED_MISSES])
        if len(missed) > _LISTED_MISSES:
            emit(f"and {len(missed) - _LISTED_MISSES} more; --json lists them all.")
    emit(f"\n{report['note']}")


def fork(
    ctx: typer.Context,
    session: SessionName,
    call: Annotated[
        int | None, typer.Option(metavar="N", help="Just before this call. The default is the end.")
    ] = None,
    prompt: Annotated[str | None, typer.Option(help="Replaces the prompt that the call answered, or is added.")] = None,
    state: Annotated[str | None, typer.Option(metavar="JSON", help='Working state to set, as {"goal": "..."}.')] = None,
    pin: Annotated[list[int] | None, typer.Option(metavar="TURN", help="Keep this turn whole.")] = None,
    new_id: Annotated[str | None, typer.Option("--id", help="The fork's id.")] = None,
    budget: Budget = None,
    threshold: Threshold = None,
    level: Level = None,
    strategy: Strategy = None,
    keep: Keep = None,
    as_json: AsJson = False,
) -> None:
    """Copy a session up to a call, and print the new id.

    Go on with `recall-tui run --session ID`, or in the app.
    """
    from recall_tui.session import fork as forking

    try:
        fields = dict(json.loads(state or "{}"))
    except (ValueError, TypeError):
        raise typer.BadParameter("--state takes a JSON object.") from None
    core = open_core(ctx)
    parent = find_session(core, session)
    policy = replace(core.policy_at(parent), pins=frozenset(pin or ()), drops=frozenset())
    forked = forking.fork(core, parent, call, policy=policy, prompt=prompt, state=fields, new_id=new_id)
    if as_json:
        emit_json({"id": forked.id, "forked_from": parent.id, "forked_at": forked.forked_at})
    else:
        emit(forked.id)
