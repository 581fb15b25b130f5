"""Gemini CLI chats: one JSON document, or JSON lines in which later ones revise earlier ones."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from recall_tui.importers.conversation import Conversation
from recall_tui.importers.logfile import LogFile
from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.session.target import LogTarget
from recall_tui.wire import gemini
from recall_tui.wire.content import content_draft
from recall_tui.wire.shapes import BadRow, Row, as_id, count, listed, mapping, moment, string

NAME = "gemini"
LABEL = "Gemini CLI"

_COUNTS = {  # The protocol's names for the log's.
    "input": "promptTokenCount",
    "cached": "cachedContentTokenCount",
    "output": "candidatesTokenCount",
    "thoughts": "thoughtsTokenCount",
}


def detect(file: LogFile) -> bool:
    return file.has_keys("sessionId", "projectHash") and "sessionId" in _header(file)


def subagent_files(path: Path) -> list[Path]:
    return sorted((path.parent / as_id(_header(LogFile(path)).get("sessionId"))).glob("*.json*"))


def _header(file: LogFile) -> Row:
    return file.first_rows[0] if file.is_lines else mapping(file.document)


@dataclass
class _Message:
    row: Row
    context: list[str] | None  # The live messages before it, where a rewind has changed them.
    seqs: list[int] = field(default_factory=list)


class _Chat:
    def __init__(self) -> None:
        self.messages: dict[str, _Message] = {}
        self.skipped: list[tuple[int, str]] = []
        self._live: list[str] = []
        self._rewound = False

    def use(self, row: Row) -> None:
        if "$rewindTo" in row:
            self._rewind(self._live.index(row["$rewindTo"]) if row["$rewindTo"] in self._live else len(self._live))
        elif "$set" in row or "sessionId" in row:
            if "messages" in (header := mapping(row.get("$set", row))):
                self._rewind(0)
                for message in listed(header["messages"]):
                    self._put(mapping(message))
        else:
            self._put(row)

    def _rewind(self, length: int) -> None:
        del self._live[length:]
        self._rewound = True

    def _put(self, row: Row) -> None:
        name = string(row.get("id")) or f"#{len(self.messages)}"
        if name in self.messages:
            self.messages[name].row = row
            if self._rewound and name not in self._live:
                self._live.append(name)
        else:
            self.messages[name] = _Message(row, list(self._live) if self._rewound else None)
            self._live.append(name)
            self._rewound = False


def read(file: LogFile, target: LogTarget) -> None:
    chat, header = _Chat(), _header(file)
    if file.is_lines:
        file.each_row(chat.use, lambda *skipped: chat.skipped.append(skipped))
    else:
        chat.use(header)
    parent = (
        "" if file.path.parent.name == "chats" or header.get("kind") != "subagent" else as_id(file.path.parent.name)
    )
    talk = Conversation(target.open(as_id(header.get("sessionId")), parent=parent))
    previous = 0
    for name, message in chat.messages.items():
        with talk.item(f"message {name}"):
            row, drafts, usage = message.row, _drafts(message.row), _usage(message.row)
            if message.context is not None:
                talk.restart(seq for earlier in message.context for seq in chat.messages[earlier].seqs)
            if row.get("type") == "gemini":
                fell = usage and message.context is None and 0 < usage.prompt < previous / 2
                note = "the prompt shrank, so the chat was probably compressed" if fell else ""
                talk.begin_call(name, string(row.get("model")), usage, moment(row.get("timestamp")), note=note)
                previous = usage.prompt if usage else previous
            elif row.get("type") not in ("user", "info", "error", "warning"):
                talk.keep_unknown(string(row.get("type")), row)
            message.seqs = [talk.add(draft) for draft in drafts]
    for skipped in chat.skipped:
        talk.skip(*skipped)


def _usage(row: Row) -> Usage | None:
    tokens = mapping(row.get("tokens"))
    return gemini.usage({name: count(tokens, key) for key, name in _COUNTS.items()}) or (Usage() if tokens else None)


def _drafts(row: Row) -> list[Draft]:
    at = moment(row.get("timestamp"))
    if row.get("type") != "gemini":
        return [content_draft("user", Kind.MESSAGE, row.get("content"), at=at)] if row.get("type") == "user" else []
    thoughts = "\n".join(
        f"{string(t.get('subject'))}: {string(t.get('description'))}" for t in map(mapping, listed(row.get("thoughts")))
    )
    said = content_draft("assistant", Kind.MESSAGE, row.get("content"), at=at)
    found = [draft for draft in (Draft("assistant", Kind.REASONING, thoughts, at=at), said) if draft.content]
    results = []
    for call in listed(row.get("toolCalls")):
        if not isinstance(call, dict):
            raise BadRow("a tool call is not an object")
        found += gemini.drafts({"role": "model", "parts": [{"functionCall": call}]}, at)
        if call.get("result"):
            result = gemini.result(call["result"], string(call.get("id")), at)
            results.append(replace(result, flags=Flag.ERROR) if call.get("status") == "error" else result)
    return found + results
