"""Finding turns: the most relevant to a question in one session, or those with some words in any."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from recall_tui.records import LogTurn, Session
from recall_tui.session.core import Core
from recall_tui.session.counting import counted
from recall_tui.store.search import all_words_expression, match_expression
from recall_tui.text import one_line

# The share of a turn's score that goes to the turn at each distance. An answer follows its question.
_NEIGHBOURS = {0: 1.0, 1: 0.7, 2: 0.3, -1: 0.4}
_CANDIDATES = 200
_FUSION_OFFSET = 10  # Of reciprocal rank fusion: the larger, the less the very first places dominate.


@dataclass(frozen=True)
class Hit:
    session: Session
    turn: LogTurn
    snippet: str


def search_turns(core: Core, session: Session, query: str, limit: int = 10, *, semantic: bool = False) -> list[LogTurn]:
    """Find the turns of one session that are most relevant to a question, best first."""
    store = core.store
    session = counted(store, session)
    store.search.catch_up(session.key)
    matches = store.search.best(match_expression(query), max(limit, _CANDIDATES), session.key)
    ranked = _with_neighbours({seq: score for _, seq, score in matches}, session.turns)
    if semantic:
        from recall_tui.session.semantic import similarities

        ranked = _fused(ranked, _with_neighbours(similarities(store, session, query, _CANDIDATES), session.turns))
    return list(filter(None, (store.turns.get(session.key, seq) for seq in ranked[:limit])))


def search_all(
    core: Core, text: str, limit: int = 100, on_progress: Callable[[int, int], None] | None = None
) -> list[Hit]:
    """Find the turns of any session that have all of some words. `on_progress` is given
    the sessions indexed so far, and their total."""
    store = core.store
    sessions = {session.key: session for session in store.sessions.all()}
    for done, key in enumerate(sessions):
        if on_progress:
            on_progress(done, len(sessions))
        store.search.catch_up(key)
    hits = []
    for key, seq, _ in store.search.best(all_words_expression(text), limit):
        if key in sessions and (turn := store.turns.get(key, seq)):
            hits.append(Hit(sessions[key], turn, snippet(store.turns.text(turn), text)))
    return hits


def _with_neighbours(scores: dict[int, float], last: int) -> list[int]:
    """Rank turns by the most that any one turn gives each, so that many weak matches do not outrank a good one."""
    spread: defaultdict[int, list[float]] = defaultdict(list)
    for seq, score in scores.items():
        for distance, share in _NEIGHBOURS.items():
            if 1 <= seq + distance <= last:
                spread[seq + distance].append(score * share)
    return sorted(spread, key=lambda seq: (-max(spread[seq]), -seq))


def _fused(*rankings: list[int]) -> list[int]:
    scores: defaultdict[int, float] = defaultdict(float)
    for ranking in rankings:
        for place, seq in enumerate(ranking):
            scores[seq] += 1 / (_FUSION_OFFSET + place)
    return sorted(scores, key=lambda seq: -scores[seq])


def snippet(text: str, wanted: str) -> str:
    words = sorted(re.findall(r"[^\W_]+", wanted), key=len, reverse=True)
    for piece in (wanted.strip(), *words, *(word[:4] for word in words)):  # The index also matches other endings.
        if found := re.search(re.escape(piece), text, re.IGNORECASE):
            start = max(found.start() - 30, 0)
            return ("…" if start else "") + one_line(text[start : start + 600], 160)
    return one_line(text, 160)
