"""The entry point of the Python API."""

from __future__ import annotations

import os

from recall_tui.api import checks
from recall_tui.api.agent import ResumedAgent
from recall_tui.api.core import Core
from recall_tui.api.writer import SessionWriter
from recall_tui.config import load_settings
from recall_tui.window import Policy


class Client:
    def __init__(self, *, local_dir: str | os.PathLike[str] | None = None, agent: bool = False) -> None:
        self.agent_enabled = agent
        self._core = Core(load_settings(local_dir))
        self._agents: dict[str, ResumedAgent] = {}

    def resume(
        self, agent_id: str, *, token_budget: int | None = None, output_threshold: int | None = None
    ) -> ResumedAgent:
        if not self.agent_enabled:
            raise ValueError("resume() needs Client(agent=True).")
        policy = Policy(
            budget=checks.integer(token_budget, "token_budget", 8_000),
            threshold=checks.integer(output_threshold, "output_threshold", 2_000, signed=True),
            sticky=True,
        )
        writer = SessionWriter.open(self._core, checks.name(agent_id, "agent_id"), policy)
        agent = self._agents[agent_id] = ResumedAgent(self, writer)
        return agent

    def close(self) -> None:
        for agent in self._agents.values():
            agent.release()
        self._core.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
