"""Converts one line of a rollout (Codex's transcript file) to chat entries.

A model in code mode calls its tools from JavaScript. Codex records each call that such a script makes as an item of its
own, in the same form as a direct call, so the items are read and the scripts are not.
"""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.providers.codex import patches
from loopdeck.providers.common.jsonl import Record, as_record, as_records, as_text, json_object

_LONGEST_RESULT = 8000
_RECORDED_AS_ITEMS = re.compile(r"exec_command|shell|shell_command|apply_patch|write_stdin|wait|mcp__.*")
_CALLS_A_TOOL = re.compile(r"\btools\.(?:exec_command|apply_patch|write_stdin|mcp__)")
_NEVER_RAN = ("Script failed", "Script error", "patch rejected", "apply_patch verification failed")
_READING = {"read": Tool.READ, "search": Tool.SEARCH, "list_files": Tool.SEARCH}
_TOOLS = {"request_user_input": Tool.ASK, "request_user_input_async": Tool.ASK, "update_plan": Tool.PLAN}
_OLDER_MESSAGES = {"user_message": "UserMessage", "agent_message": "AgentMessage"}


def entries(kind: str, payload: Record) -> Iterator[ChatEntry]:
    name = as_text(payload.get("type"))
    if kind == "response_item":
        yield from _call(name, payload)
    elif kind != "event_msg":
        return
    elif name == "item_completed":
        yield from _item(as_record(payload.get("item")))
    elif name in _OLDER_MESSAGES:
        yield from _item({"type": _OLDER_MESSAGES[name], "content": payload.get("message")})
    elif name == "turn_aborted":
        yield ChatEntry("notice", "Interrupted")
    elif name == "task_complete" and (error := as_text(as_record(payload.get("error")).get("message"))):
        yield ChatEntry("notice", error, failed=True)


def asked_aside(payload: Record) -> str:
    """The questions of a `request_user_input_async` call, worded as a reply. Empty for any other call."""
    if payload.get("name") != "request_user_input_async":
        return ""
    asked, advised = [], []
    for each in as_records(json_object(as_text(payload.get("arguments"))).get("questions")):
        options = _text(each.get("options")).splitlines()
        asked.append(" ".join(as_text(each.get("title")).split()) + (f" ({' / '.join(options)})" if options else ""))
        advised += [option for option in options if "(recommended)" in option.casefold()]
    question = f"Question: {' '.join(asked)}" if asked else ""
    return question + (f"\n\nRecommendation: {', '.join(advised)}" if advised else "")


def _item(item: Record) -> Iterator[ChatEntry]:
    failed = item.get("status") in ("failed", "declined")
    match item.get("type"):
        case "UserMessage":
            yield ChatEntry("user", _text(item.get("content")))
        case "AgentMessage" if text := _text(item.get("content")):
            yield ChatEntry("assistant", text)
        case "Reasoning" if text := _text(item.get("summary_text")):
            yield ChatEntry("thinking", text)
        case "Plan":
            yield ChatEntry("tool", as_text(item.get("text")), tool=Tool.PLAN)
        case "CommandExecution":
            kinds = {_READING.get(as_text(part.get("type")), Tool.RUN) for part in as_records(item.get("parsed_cmd"))}
            yield ChatEntry("tool", _command(item.get("command")), tool=kinds.pop() if len(kinds) == 1 else Tool.RUN)
            yield _result(item, as_text(item.get("aggregated_output")), failed)
        case "FileChange":
            changes = as_record(item.get("changes"))
            tool = Tool.WRITE if all(as_record(each).get("type") == "add" for each in changes.values()) else Tool.EDIT
            yield ChatEntry("tool", as_text(", ".join(changes)), tool=tool, diff=patches.from_changes(changes))
            yield _result(item, as_text(item.get("stdout")) + as_text(item.get("stderr")), failed)
        case "McpToolCall":
            name = f"{as_text(item.get('server'))}.{as_text(item.get('tool'))}"
            yield ChatEntry("tool", f"{name} {_json(item.get('arguments') or {})}", tool=Tool.MCP)
            error = as_text(as_record(item.get("error")).get("message"))
            yield _result(item, error or _text(as_record(item.get("result")).get("content")), failed)
        case "WebSearch":
            url = as_text(as_record(item.get("action")).get("url"))
            yield ChatEntry("tool", url or as_text(item.get("query")), tool=Tool.FETCH if url else Tool.SEARCH)
        case "ImageView":
            yield ChatEntry("tool", as_text(item.get("path")), tool=Tool.READ)
        case "ContextCompaction":
            yield ChatEntry("notice", "Context compacted")


def _call(kind: str, payload: Record) -> Iterator[ChatEntry]:
    """The entries for the calls and results that Codex records no item for."""
    name, namespace = as_text(payload.get("name")), as_text(payload.get("namespace"))
    if kind in ("function_call_output", "custom_tool_call_output"):
        output = _text(payload.get("output"))
        if output.startswith(_NEVER_RAN):
            yield _result(payload, output, failed=True)
        elif output.startswith('{"answers"'):
            answers = as_record(json_object(output).get("answers")).values()
            yield _result(payload, "\n".join(_text(as_record(each).get("answers")) for each in answers), failed=False)
    elif kind not in ("function_call", "custom_tool_call") or _RECORDED_AS_ITEMS.fullmatch(namespace or name):
        return
    elif name == "exec":
        script = as_text(payload.get("input"))
        if not _CALLS_A_TOOL.search(script):
            yield ChatEntry("tool", script, tool=Tool.OTHER)
    else:
        given = as_text(payload.get("arguments")) or as_text(payload.get("input"))
        tool = Tool.SUBAGENT if namespace == "collaboration" else _TOOLS.get(name, Tool.OTHER)
        asked = [each.get("question") or each.get("title") for each in as_records(json_object(given).get("questions"))]
        yield ChatEntry("tool", _text(asked) or f"{name} {given}", tool=tool)


def _result(item: Record, text: str, failed: bool) -> ChatEntry:
    if len(text) > _LONGEST_RESULT:
        text = f"{text[: _LONGEST_RESULT // 2]}\n…\n{text[-_LONGEST_RESULT // 2 :]}"
    return ChatEntry("result", text or ("Declined" if item.get("status") == "declined" else ""), failed=failed)


def _command(argv: object) -> str:
    words = list(map(as_text, argv)) if isinstance(argv, list) else [as_text(argv)]
    return words[-1] if len(words) == 1 or words[1:-1] in (["-lc"], ["-c"]) else shlex.join(words)


def _text(content: object) -> str:
    parts = content if isinstance(content, list) else [content]
    return "\n".join(filter(None, (as_text(part) or as_text(as_record(part).get("text")) for part in parts)))


def _json(value: object) -> str:
    return as_text(json.dumps(value, ensure_ascii=False))
