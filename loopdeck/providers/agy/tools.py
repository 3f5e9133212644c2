"""Converts agy's tool calls to the form that all providers share."""

from __future__ import annotations

from loopdeck.model.chat import Tool
from loopdeck.model.signals import ToolRequest
from loopdeck.providers.agy.steps import ProtobufMessage
from loopdeck.providers.common.diffs import unified
from loopdeck.providers.common.jsonl import Record, as_records, as_text, json_object

_TOOLS = {
    "run_command": (Tool.RUN, "CommandLine"),
    "view_file": (Tool.READ, "AbsolutePath"),
    "write_to_file": (Tool.WRITE, "TargetFile"),
    "replace_file_content": (Tool.EDIT, "TargetFile"),
    "multi_replace_file_content": (Tool.EDIT, "TargetFile"),
    "grep_search": (Tool.SEARCH, "Query"),
    "find_by_name": (Tool.SEARCH, "Pattern"),
    "list_dir": (Tool.SEARCH, "DirectoryPath"),
    "search_web": (Tool.FETCH, "query"),
    "read_url_content": (Tool.FETCH, "Url"),
    "call_mcp_tool": (Tool.MCP, ""),
    "ask_question": (Tool.ASK, ""),
    "invoke_subagent": (Tool.SUBAGENT, ""),
}


def request_of(call: ProtobufMessage) -> ToolRequest:
    """Convert a tool call. An unknown tool or argument is shown in full, as its name and JSON."""
    name, arguments = call.text(2), json_object(call.text(3))
    tool, key = _TOOLS.get(name, (Tool.OTHER, ""))
    subject = as_text(arguments.get(key))
    return ToolRequest(call.text(1), tool, subject or f"{name} {call.text(3)}", _diff(tool, subject, arguments))


def _diff(tool: Tool, path: str, arguments: Record) -> str:
    if tool is Tool.WRITE:
        return unified(path, "", as_text(arguments.get("CodeContent")))
    if tool is not Tool.EDIT:
        return ""
    chunks = as_records(arguments.get("ReplacementChunks")) or [arguments]
    pairs = ((as_text(chunk.get("TargetContent")), as_text(chunk.get("ReplacementContent"))) for chunk in chunks)
    return "".join(unified(path, old, new) for old, new in pairs)
