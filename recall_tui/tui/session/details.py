"""The pane that shows the text of whatever is selected."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from recall_tui.analysis.changes import BlockChange
from recall_tui.analysis.findings import Finding
from recall_tui.analysis.outputs import OutputUse
from recall_tui.records import Kind, LogTurn
from recall_tui.text import one_line
from recall_tui.tui.look import plain
from recall_tui.tui.session.state import Fact
from recall_tui.tui.session.turns import images
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import Painter, Reader, paint_json
from recall_tui.window import Block

if TYPE_CHECKING:
    from recall_tui.tui.session.screen import SessionScreen

_PREVIEW_CHARS = 20_000
_READ_AT_ONCE = 2_000_000  # Characters. Stepping past a larger turn should not wait for all of it to be unpacked.


class DetailPane(Reader):
    def __init__(self, screen: SessionScreen) -> None:
        super().__init__(id="text")
        self._owner = screen
        self.item: object = None

    def describe(self, item: object) -> None:
        async def load() -> None:
            title, text, paint = await self._owner.in_thread(self._read, item, whole=False)
            more = "\n… Press v to read on." if len(text) > _PREVIEW_CHARS else ""
            self.border_title = plain(one_line(title))
            self.show(text[:_PREVIEW_CHARS] + more, paint)

        self.item = item
        self._owner.spawn("text", load)

    async def view(self, item: object) -> None:
        self.app.push_screen(TextDialog(*await self._owner.in_thread(self._read, item, whole=True)))

    def _read(self, item: object, *, whole: bool) -> tuple[str, str, Painter]:
        match item:
            case BlockChange():
                return self._read(item.block, whole=whole)
            case LogTurn() if item.chars > _READ_AT_ONCE and not whole:
                return f"Turn {item.seq} · {item.label} {item.name}", f"{item.head}\n… Press v to read on.", Content
            case LogTurn():
                text = "\n".join(filter(None, (self._owner.inspection.log.text(item), images(item))))
                paint = paint_json if item.kind == Kind.TOOL_CALL else Content
                return f"Turn {item.seq} · {item.label} {item.name}", text, paint
            case Block():
                return f"{item.label} · {item.reason}", item.text, Content
            case OutputUse():
                return item.ref, item.account(), Content
            case Finding():
                return (
                    f"Finding at turn {item.turn}",
                    f"{item.title}\n\n{item.detail}\n\nRemedy: {item.remedy}",
                    Content,
                )
            case Fact():
                return item.label, item.text, Content
        return "Text", "", Content
