"""Recall at 10 of turn search, on a small synthetic set whose questions and answers are model-labelled."""

from __future__ import annotations

import csv
import random
import re
import statistics
import tempfile
from pathlib import Path
from typing import Any

from recall_tui import Client, RecallError
from recall_tui.store.search import match_expression

KINDS = ("in the answer's words", "in the words beside it", "paraphrased")
CONVERSATIONS = 3
FILLER_EXCHANGES = 400
_ASKS = ("Could you look at the {} {}?", "Any news on {} and {}?", "Is {} related to the {} ticket?")
_REPLIES = ("I checked {} and {}; nothing new.", "The {} work waits on {}.", "I left a comment about {} near {}.")


def run() -> dict[str, Any]:
    with Path(__file__).with_name("recall_questions.tsv").open(encoding="utf-8") as file:
        facts = list(csv.reader(file, delimiter="\t"))[1:]
    # Filler borrows the facts' own words, so that each question has many false matches.
    words = sorted(set(re.findall(r"[a-z]{4,}", " ".join(cell for fact in facts for cell in fact).lower())))
    hits: dict[str, dict[str, list[bool]]] = {}
    with tempfile.TemporaryDirectory() as scratch, Client(local_dir=scratch, agent=True) as client:
        store = client._core.store
        for seed in range(CONVERSATIONS):
            rng, agent = random.Random(seed), client.resume(f"talk-{seed}")
            filler = [
                [rng.choice(forms).format(*rng.sample(words, 2)) for forms in (_ASKS, _REPLIES)]
                for _ in range(FILLER_EXCHANGES)
            ]
            answers = {}
            for said, reply, *questions in rng.sample(facts + filler, len(facts) + len(filler)):
                agent.record_turn("user", said)
                seq = agent.record_turn("assistant", reply).seq
                answers |= dict.fromkeys(zip(KINDS, questions, strict=False), seq)
            key = store.sessions.resolve(agent.agent_id).key
            for (kind, question), seq in answers.items():
                found = {"default": [turn.seq for turn in agent.search(question)]}
                found["bm25"] = [match[1] for match in store.search.best(match_expression(question), 10, key)]
                try:
                    found["semantic"] = [turn.seq for turn in agent.search(question, semantic=True)]
                except RecallError as error:
                    skipped = str(error)
                for method, top in found.items():
                    hits.setdefault(method, {}).setdefault(kind, []).append(seq in top)
    result: dict[str, Any] = {"questions": len(facts) * len(KINDS), "conversations": CONVERSATIONS}
    for method, by_kind in hits.items():
        shares = {kind: round(statistics.mean(found), 2) for kind, found in by_kind.items()}
        result[method] = {
            **shares,
            "all": round(statistics.mean(hit for found in by_kind.values() for hit in found), 2),
        }
    return result if "semantic" in hits else result | {"semantic": {"skipped": skipped}}
