"""Taking a query out of the workbench: as a recipe, a command or a file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from recall_tui.errors import RecallError
from recall_tui.offload import LEVELS, describe, saved
from recall_tui.session import query_results
from recall_tui.text import plural
from recall_tui.tui.widgets.dialogs import ChoiceDialog, FormDialog, TextDialog
from recall_tui.tui.widgets.reader import paint_headings

if TYPE_CHECKING:
    from recall_tui.tui.workbench.screen import WorkbenchScreen


async def preview_descriptors(screen: WorkbenchScreen) -> None:
    levels = await screen.in_thread(lambda: [describe(screen.source, level=level) for level in LEVELS])
    text = "\n\n".join(f"## {level.level}: {level.tokens} tokens\n{level.text}" for level in levels)
    screen.app.push_screen(TextDialog("What a model would receive", text, paint_headings))


async def copy_command(screen: WorkbenchScreen) -> None:
    core, as_raw = screen.core, screen.results.active == "Raw"
    address = screen.target.address(core)
    command = query_results.shell_command(core.settings.store, address, screen.current_query(), as_raw=as_raw)
    screen.app.copy_to_clipboard(command)
    screen.app.tell(f"Copied: {command}")


async def export(screen: WorkbenchScreen) -> None:
    form = FormDialog("Export the results", {"A new file: .jsonl, .json, .csv, or else raw text": "results.jsonl"})
    if answers := await screen.app.push_screen_wait(form):
        path = Path(answers[0]).expanduser()
        written = await screen.in_thread(query_results.export, screen.source, screen.current_query(), path)
        screen.app.tell(f"Wrote {plural(written, 'result')} to {path}.")


async def save_recipe(screen: WorkbenchScreen) -> None:
    source, query = screen.source, screen.current_query()
    results = await screen.in_thread(query_results.gather, source, query)
    if results.error or not query.filter.strip():
        raise RecallError(f"Only a query that works can be saved. {results.error or 'Write one first.'}")
    tool = source.tool if screen.target.session else "*"
    fields = {"Its name, as the model will read it": "", "The tool whose results it is for (* for any)": tool}
    answers = await screen.app.push_screen_wait(FormDialog("Save as a recipe", fields))
    if not answers:
        return
    if not answers[0]:
        raise RecallError("A recipe needs a name. Nothing was saved.")
    folders = {"m": saved.user_folder(), "p": saved.project_folder()}
    question = f"Yours go in {folders['m']}.\nThis project's go in {folders['p']}, to be checked in."
    choices = {"m": "Mine", "p": "This project's"}
    if where := await screen.app.push_screen_wait(ChoiceDialog("Whose recipe?", question, choices)):
        profile = await screen.in_thread(lambda: source.profile)
        path = saved.save_recipe(answers[0], query, answers[1] or "*", profile, folders[where])
        screen.app.tell(f"Saved {path}. Later descriptors will offer it.")
        await screen.load_recipes()
