"""The list of tools that the proxy's client sees: the server's, and ours under names that are free."""

from __future__ import annotations

from typing import Any

from mcp import types
from mcp.shared import inbound
from mcp.shared.message import ClientMessageMetadata

from recall_tui.config import OffloadSettings
from recall_tui.tools import extract

_PREFIX = "recall_"


def definition(name: str, description: str, parameters: dict[str, Any], *, read_only: bool = True) -> dict[str, Any]:
    hints = {"readOnlyHint": read_only, "destructiveHint": False, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": parameters, "annotations": hints}


class ToolCatalog:
    def __init__(self, rules: OffloadSettings) -> None:
        self.version = ""
        """As agreed in a handshake. From 2026-07-28 there is none, and each request gives its own."""
        self._rules = rules
        self._theirs: dict[str, Any] = {}
        self._ours: dict[str, str] = {}

    @property
    def renaming(self) -> str:
        """What a descriptor must add if any of our tools had to take another name."""
        return "".join(f"\nHere {usual} is named {name}." for name, usual in self._ours.items() if name != usual)

    def amend(self, result: dict[str, Any], *, first_page: bool) -> list[dict[str, Any]]:
        """Change one page of the server's list in place, and return its tools. Ours go on the last."""
        if not isinstance(result.get("tools"), list):
            return []
        tools = [tool for tool in result["tools"] if isinstance(tool, dict) and isinstance(tool.get("name"), str)]
        self._theirs = ({} if first_page else self._theirs) | {tool["name"]: tool.get("inputSchema") for tool in tools}
        for tool in tools:
            if self._rules.threshold_for(tool["name"]) >= 0:
                tool.pop("outputSchema", None)  # A client would reject a descriptor for not matching it.
        if not result.get("nextCursor"):
            self._ours = {self._free(tool.name): tool.name for tool in extract.TOOLS}
            pairs = zip(self._ours, extract.TOOLS, strict=True)
            added = [definition(name, tool.description, tool.parameters) for name, tool in pairs]
            result["tools"] += added
            tools += added
        return tools

    def own_tool(self, name: str, arguments: Any) -> str | None:
        """Name our tool that a call is for, if any. Before any list, only a ref of ours shows that it is for us."""
        if self._ours or name in self._theirs:
            return self._ours.get(name)
        usual = name.removeprefix(_PREFIX)
        return usual if any(tool.name == usual for tool in extract.TOOLS) and "/out-" in str(arguments) else None

    def http_headers(self, message: types.JSONRPCMessage) -> ClientMessageMetadata | None:
        """Make the headers in which Streamable HTTP repeats parts of a request, as the SDK's session would."""
        params = getattr(message, "params", None) or {}
        meta = params.get("_meta")
        version = meta.get(types.PROTOCOL_VERSION_META_KEY) if isinstance(meta, dict) else None
        if not (isinstance(version, str) and isinstance(message, types.JSONRPCRequest)):
            agreed = {inbound.MCP_PROTOCOL_VERSION_HEADER: self.version} if self.version else None
            return ClientMessageMetadata(headers=agreed)
        headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: version, inbound.MCP_METHOD_HEADER: message.method}
        if isinstance(name := params.get(inbound.NAME_BEARING_METHODS.get(message.method, "")), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if message.method == "tools/call" and isinstance(arguments := params.get("arguments"), dict):
                headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(self._theirs.get(name)), arguments)
        return ClientMessageMetadata(headers=headers)

    def _free(self, name: str) -> str:
        return self._free(_PREFIX + name) if name in self._theirs else name
