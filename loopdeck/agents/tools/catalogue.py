"""The tools as a model sees them. A class's docstring is the tool's description."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from loopdeck.model.errors import Refusal

INSTRUCTIONS = (
    "loopdeck runs coding agents for one person, the owner. These tools tell you where your work stands, have it "
    "checked, reach the owner without blocking, and let you work with the other agents in this repository."
)

Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]
Maybe = Annotated[str, StringConstraints(strip_whitespace=True, max_length=8000)]
Expected = Literal["review", "implement", "answer"]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class AboutWork(Arguments):
    task: Maybe = Field("", description="Your task's id. It may be left out.")


class GetNextAction(AboutWork):
    """Where your work stands: CONTINUE, WAIT, STOP or ESCALATE, with your goal, the criteria that still fail and any
    messages for you. Call it when you are unsure whether to go on, and after your context was compacted."""


class CheckDone(AboutWork):
    """Have loopdeck run the checks on your work as it is now. Only this says DONE. If the checks are slow it says
    WAIT: then end your turn, and the verdict comes as a message."""

    summary: Maybe = Field("", description="What you changed.")


class CriterionArgument(Arguments):
    text: Line = Field(description="What must be true.")
    command: Maybe = Field("", description="Exits 0 exactly when it is. Leave it out if only the owner can judge.")


class Propose(AboutWork):
    """Propose the criteria by which a goal is done, for the owner to confirm. Only when you were asked to."""

    criteria: list[CriterionArgument] = Field(default=[], max_length=20)
    worktree: bool = Field(True, description="Whether the work should be done in a worktree of its own.")
    obstacle: Literal["", "too_risky", "cannot_define_done"] = Field("", description="In place of criteria.")
    reason: Maybe = Field("", description="Explains the obstacle.")


class ReportResult(AboutWork):
    """Report what you have achieved, or reply to the hand-off that started you. It does not make a task done."""

    summary: Text
    proof: Maybe = Field("", description="Your evidence for what no command can check.")


class AskOwner(AboutWork):
    """Put a choice that is the owner's to the owner. It returns at once, and the answer comes as a message."""

    question: Text
    recommendation: Text = Field(description="What you would do.")


class RequestGate(AboutWork):
    """Ask the owner before a step that is risky or hard to undo. It returns at once. Do not take the step until a
    message says that the owner allows it."""

    step: Text = Field(description="Exactly what you want to do.")
    risk: Text = Field(description="What could go wrong, and why it is needed all the same.")


class ReportFinding(AboutWork):
    """Report a fault that lies outside your task, instead of fixing it."""

    title: Line
    text: Maybe = Field("", description="Where it is, and how to see it.")


class ListAgents(Arguments):
    """The agents in this repository, and the providers that work can be handed to."""


class SendMessage(Arguments):
    """Send a message to another agent. It arrives when that agent is free, and any reply comes as a message."""

    to: Line = Field(description="A name from list_agents.")
    text: Text


class Remember(Arguments):
    """Keep a note for every agent that works in this repository, now or later. Never put a secret in one."""

    key: Line = Field(description="A short name. A note with the same key is replaced.")
    text: Maybe = Field(description="Empty to forget the note.")


class Recall(Arguments):
    """Read the notes that agents have kept for this repository, newest first."""

    query: Maybe = Field("", description="Words that a note must have. Leave it out for all notes.")


class HandOff(Arguments):
    """Start a fresh agent on your work, with your worktree, your summary and the diff. To review or answer, it only
    reads. To implement, it takes over your worktree once you end your turn, and you can only read from then on."""

    provider: Line = Field(description="A provider from list_agents.")
    expected: Expected
    goal: Maybe = Field("", description="What it is to do or answer. By default, your own goal.")
    summary: Maybe = Field("", description="What has been done so far.")
    files: list[Line] = Field(default=[], max_length=50, description="The files that matter most.")
    notes: Maybe = ""
    reply_to: Maybe = Field("", description="An agent's name, or `owner`. By default, you.")


TOOLS: dict[str, type[Arguments]] = {
    "get_next_action": GetNextAction,
    "check_done": CheckDone,
    "propose": Propose,
    "report_result": ReportResult,
    "ask_owner": AskOwner,
    "request_gate": RequestGate,
    "report_finding": ReportFinding,
    "list_agents": ListAgents,
    "send_message": SendMessage,
    "remember": Remember,
    "recall": Recall,
    "hand_off": HandOff,
}


def listing() -> list[dict[str, Any]]:
    """The tools in MCP's form."""
    listed = []
    for name, tool in TOOLS.items():
        schema = tool.model_json_schema()
        description = " ".join(inspect.cleandoc(schema.pop("description")).split())
        # `readOnlyHint` refers to the worktree. Without it, Claude Code at `plan` asks the owner before every call.
        hints = {"readOnlyHint": tool not in (CheckDone, HandOff), "destructiveHint": False, "openWorldHint": False}
        inputs = _plain(schema, schema)
        listed.append({"name": name, "description": description, "inputSchema": inputs, "annotations": hints})
    return listed


def _plain(part: Any, schema: Mapping[str, Any]) -> Any:
    """The schema without `$ref`, which some providers cannot read, and without titles, which only cost tokens."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _plain(schema["$defs"][part["$ref"].rpartition("/")[2]], schema)
    dropped = {"$defs", *(["title"] if isinstance(part.get("title"), str) else [])}
    return {key: _plain(value, schema) for key, value in part.items() if key not in dropped}


def parse(tool: str, arguments: Mapping[str, Any]) -> Arguments:
    if tool not in TOOLS:
        raise Refusal(f"There is no tool {tool[:80]!r}. There are: {', '.join(TOOLS)}.")
    try:
        # Models often write null for an argument that they mean to leave out.
        return TOOLS[tool].model_validate({key: value for key, value in arguments.items() if value is not None})
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg']}" for fault in error.errors()[:5])
        raise Refusal(f"{tool} did nothing. {'; '.join(faults)}.") from error
