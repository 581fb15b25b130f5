"""A real MCP server with one of everything."""

import asyncio
import os
import sys
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel

server = MCPServer("shop", instructions="Mind the stock.")


class Name(BaseModel):
    name: str


@server.tool()
def orders(count: int) -> list[dict[str, int | str]]:
    """List orders."""
    return [{"id": n, "state": ("open", "paid")[n % 2], "note": f"order number {n}"} for n in range(count)]


@server.tool(structured_output=False)
def environment(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(structured_output=False)
def fetch_output() -> str:
    return "the server's own"


@server.tool(structured_output=False)
def illustrated():
    return ["a long line of words\n" * 3000, Image(data=b"\x89PNG", format="png")]


@server.tool()
def fail() -> str:
    raise ValueError("no stock")


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool(structured_output=False)
def pid() -> str:
    return str(os.getpid())


@server.tool(structured_output=False)
async def slow(marker: str, ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    try:
        await asyncio.sleep(600)
    finally:
        Path(marker).write_text("cancelled")


@server.tool(structured_output=False)
async def ask(ctx: Context) -> str:
    roots = await ctx.session.list_roots()
    question = SamplingMessage(role="user", content=TextContent(type="text", text="?"))
    sampled = await ctx.session.create_message([question], max_tokens=5)
    named = await ctx.elicit("Who?", Name)
    await ctx.session.send_tool_list_changed()
    return f"{roots.roots[0].uri} {sampled.content.text} {named.data.name}"


@server.resource("shop://hours")
def hours() -> str:
    return "nine to five"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


if __name__ == "__main__":
    server.run(*(["streamable-http"] if sys.argv[1:] else []), **({"port": int(sys.argv[1])} if sys.argv[1:] else {}))
