"""Codex CLI rollouts, with or without the envelope that they have had since September 2025."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from recall_tui.importers.codex_usage import Meter
from recall_tui.importers.conversation import Conversation
from recall_tui.importers.logfile import LogFile
from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.session.target import LogTarget
from recall_tui.text import timestamp
from recall_tui.titles import title_of
from recall_tui.wire import openai_responses
from recall_tui.wire.shapes import Row, as_id, is_count, listed, mapping, moment, string

NAME = "codex"
LABEL = "Codex"

_INJECTED = ("<environment_context", "<user_instructions", "# AGENTS.md", "<turn_aborted", "<skill", "<subagent_")
_FAILED = ("Process exited with code ", "Exit code: ", '"exit_code":')
_TIME_IN_NAME = re.compile(r"rollout-(\d{4}-\d\d-\d\d)(?:T(\d\d)-(\d\d)-(\d\d))?")
_YEAR_3000 = 32_503_680_000
_COPYING = timedelta(seconds=1)  # A fork's copy of its parent is all written at once.


def detect(file: LogFile) -> bool:
    def ours(row: Row) -> bool:
        enveloped = row.get("type") in ("session_meta", "response_item", "turn_context") and "payload" in row
        return enveloped or row.get("record_type") == "state"

    return file.mentions('"payload"', '"record_type"') and any(map(ours, file.first_rows))


def resume_key(file: LogFile) -> None:
    """Let a followed log be resumed. Nothing beyond its first rows decides how it is read."""


def read(file: LogFile, target: LogTarget) -> None:
    first = next(iter(file.first_rows), {})
    meta = mapping(first.get("payload")) if first.get("type") == "session_meta" else first
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent = string(meta.get("parent_thread_id")) or string(spawn.get("parent_thread_id"))
    rollout = _Rollout(
        Conversation(target.open(as_id(meta.get("id"), file.path.stem), parent=parent and as_id(parent)))
    )
    rollout.start(meta, moment(first.get("timestamp")) or _time_in_name(file.path.name))
    file.each_row(rollout.use, rollout.talk.skip)


def _time_in_name(name: str) -> str:
    found = _TIME_IN_NAME.match(name)
    return moment("{}T{}:{}:{}".format(*found.groups("00"))) if found else ""


class _Rollout:
    def __init__(self, talk: Conversation) -> None:
        self.talk = talk
        self._instructions: list[int] = []
        self._model = self._copied_until = self._own_id = ""
        self._at = self._opened = self._turn_began = ""
        self._meter = Meter()
        self._replying = self._has_usage = self._answered = False
        self._usage_first: bool | None = None  # Old versions log a call's usage before its items. None until known.

    def start(self, meta: Row, at: str) -> None:
        self.talk.log.details["project"] = string(meta.get("cwd"))
        self._at = self._opened = at
        self._own_id = string(meta.get("id"))
        self._meter.root = string(meta.get("forked_from_id")) or self._own_id or self.talk.log.id
        if origin := string(meta.get("forked_from_id")):
            self.talk.log.details["forked_from"] = as_id(origin)
            if "history_base" not in meta:  # That points into the parent's file, so nothing is copied.
                self._begin_copy()
        if text := string(mapping(meta.get("base_instructions")).get("text")):
            self._instructions = [self.talk.add(Draft("system", Kind.SYSTEM_PROMPT, text, at=at))]

    def use(self, row: Row) -> None:
        kind, payload, at = row.get("type"), mapping(row.get("payload")), moment(row.get("timestamp"))
        at = self._at = at or self._at  # The oldest rollouts have a time only in their header.
        if kind == "response_item" or (kind and "payload" not in row):
            self._item(payload or row, at)
        elif kind == "turn_context":
            self._model = string(payload.get("model")) or self._model
            self._meter.notice(payload)
        elif kind == "token_usage_record":
            self._record(payload, at)
        elif kind == "compacted":
            self._compacted(payload, at)
        elif kind == "event_msg":
            self._event(payload, at)
        elif kind == "session_meta":
            if (thread := string(payload.get("id"))) not in ("", self._own_id):  # An ancestor's, before its history.
                self._meter.root = thread
                self._begin_copy()
        elif not row.keys() & {"record_type", "instructions"}:
            self.talk.keep_unknown(string(kind), row)

    def _event(self, event: Row, at: str) -> None:
        kind = event.get("type")
        if kind == "token_count" and (usage := self._meter.counted(mapping(event.get("info")))):
            self._charge(usage, at)
        elif kind == "thread_settings_applied":
            self._meter.notice(event)
        elif kind == "task_started":
            self._meter.notice(event)
            began = event.get("started_at", 0)
            known = is_count(began) and 0 < began < _YEAR_3000
            self._turn_began = timestamp(datetime.fromtimestamp(began, UTC)) if known else ""

    def _begin_copy(self) -> None:
        if "" < self._opened < "9":
            self._copied_until = timestamp(datetime.fromisoformat(self._opened) + _COPYING)

    def _is_copy(self, at: str) -> bool:
        return "" < at < self._copied_until

    def _made_at(self, at: str) -> str:
        """A copied row has the time of the copying, so the start of its turn is nearer the truth."""
        return (self._turn_began or at) if self._is_copy(at) else at

    def _item(self, item: Row, at: str) -> None:
        draft = _draft(item, at)
        if draft is None:
            if item.get("type") != "ghost_snapshot":
                self.talk.keep_unknown(string(item.get("type")), item)
            return
        if draft.role == "assistant":
            # Outputs can come between the calls of one reply, so after one only new reasoning is a sure sign.
            after_outputs = self._answered and (self._usage_first is None or draft.kind == Kind.REASONING)
            if not self._replying or (after_outputs and not self._usage_first):
                self._begin(at)
        elif draft.kind == Kind.TOOL_RESULT:
            self._answered = True
        else:
            self._replying = False
        self.talk.add(draft)

    def _begin(self, at: str) -> None:
        self.talk.begin_call(f"call-{self.talk.call + 1}", self._model, at=self._made_at(at), copied=self._is_copy(at))
        self._replying, self._has_usage, self._answered = True, False, False

    def _record(self, record: Row, at: str) -> None:
        if (usage := self._meter.recorded(record)) is None:
            return
        if self._replying and not self._has_usage:
            self._charge(usage, at)
        else:  # It left no item in the history.
            model, response = string(record.get("model")) or self._model, string(record.get("response_id"))
            self.talk.side_call("compaction", response, model, usage, self._made_at(at), copied=self._is_copy(at))

    def _charge(self, usage: Usage, at: str) -> None:
        if self._usage_first is None:
            self._usage_first = not self.talk.call
        if self._has_usage or not self.talk.call:
            self._begin(at)
        self.talk.log.set_usage(self.talk.call, usage)
        self._has_usage, self._replying = True, self._usage_first

    def _compacted(self, payload: Row, at: str) -> None:
        kept = list(filter(None, (_draft(mapping(item), at) for item in listed(payload.get("replacement_history")))))
        if not kept:
            kept = [Draft("user", Kind.SUMMARY, string(payload.get("message")), at=at)]
        self.talk.compact(self._instructions, at=at)
        for draft in kept:
            self.talk.add(replace(draft, flags=draft.flags | Flag.ECHO), produced=False)
        self._replying = False


def _draft(item: Row, at: str) -> Draft | None:
    """Decode an item, and mark what only Codex's wording shows: injected text and failed commands."""
    draft = next(iter(openai_responses.drafts(item, at)), None)
    if draft and draft.role == "user" and draft.kind == Kind.MESSAGE and _is_injected(draft.content):
        return replace(draft, kind=Kind.INJECTED)
    if draft and draft.kind == Kind.TOOL_RESULT and _failed(draft.content):
        return replace(draft, flags=Flag.ERROR)
    return draft


def _is_injected(text: str) -> bool:
    text = text.lstrip()
    return text.startswith(_INJECTED) or (text.startswith("<") and not title_of(text))


def _failed(output: str) -> bool:
    """Tell whether its status lines, or the metadata at its end, give an exit code other than 0."""
    status = output[-120:] if output.startswith('{"output"') else output[:200].partition("Output:")[0]
    return any(status.partition(marker)[2].lstrip()[:1] in tuple("123456789") for marker in _FAILED)
