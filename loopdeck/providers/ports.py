"""A provider is a set of small ports, each made of plain functions. A port that is left out does nothing.

Functions that take an `Install` or a `Session` may block, and are called off the event loop. The rest are pure.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopdeck.model.chat import Conversation
from loopdeck.model.provider import Health, Model
from loopdeck.model.reading import Choice, Dialog, Reading
from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import Request, Signal
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import Window

EVENTS_FILE = "events.jsonl"
"""In an agent's own folder. Hooks append a JSON object a line, so nothing is lost while the app is down."""
TOKEN_VARIABLE = "LOOPDECK_TOKEN"
"""Holds the agent's token for the deck's MCP server."""


@dataclass(frozen=True, slots=True)
class Install:
    """The provider's program, and the environment that the owner runs it in."""

    program: str
    env: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class OwnSandbox:
    """What a CLI's own sandbox is to allow its commands, where loopdeck cannot put one around the CLI."""

    writable: tuple[Path, ...]
    """Besides the working folder."""
    hidden: tuple[Path, ...]
    hosts: tuple[str, ...]
    git: Path
    """The git folder that all worktrees share."""


@dataclass(frozen=True, slots=True)
class Start:
    """What to launch."""

    name: str
    cwd: Path
    folder: Path
    """The agent's own private folder, for launch files and `EVENTS_FILE`."""
    autonomy: Autonomy
    new_session: str
    """A fresh UUID, for a CLI that lets the caller name a new conversation."""
    model: str = ""
    effort: str = ""
    prompt: str = ""
    resume: str = ""
    """The conversation to go on with."""
    fork: bool = False
    """Go on in a copy of `resume`."""
    extra_args: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    """Command prefixes that may run without asking."""
    network: bool = False
    tools_url: str = ""
    """The deck's MCP server, to be added for this launch under the name `loopdeck`, with its tools allowed."""
    own_mode: bool = False
    """`extra_args` are a whole command line of the owner's: add nothing that sets a mode or a sandbox."""
    unattended: bool = False
    """A loop runs it, so it must not put itself in a mode that only the owner can end."""
    sandboxed: bool = False
    """It runs inside loopdeck's sandbox, where a sandbox of its own cannot start."""
    own_sandbox: OwnSandbox | None = None


@dataclass(frozen=True, slots=True)
class Launch:
    argv: tuple[str, ...]
    env: Mapping[str, str | None] = field(default_factory=dict)
    """Changes to the owner's environment; None removes a variable."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Files to write into the agent's folder first, by name."""
    session: str = ""
    """The conversation's id, when it is known before the start."""
    takes_prompt: bool = True
    """False when the prompt is not in `argv` and has to be typed."""


@dataclass(frozen=True, slots=True)
class Step:
    """Press `keys`, then wait until the screen reads as `until` wants."""

    keys: bytes
    until: Callable[[Reading], bool]
    expect: str
    """Completes "… did not happen" when the wait runs out: "the cursor moving to No"."""
    timeout_s: float = 10.0


Script = Generator[Step, Reading, None]
"""Keys with a look at the screen after each. It is sent the reading that ended each wait, and may raise `Refusal`."""


@dataclass(frozen=True, slots=True)
class Screen:
    read: Callable[[Snapshot], Reading]
    """Uses OSC 7501, then the screen, then the title, and must also do the job with the screen alone."""
    answer: Callable[[Dialog, Choice], Script]
    """Starts on a fresh reading of that dialog, and ends once it has closed or given way to the next."""
    paste: Callable[[str], bytes]
    """The bytes that put a text in the empty input box as text, without sending it. The text has no control bytes."""
    holds: Callable[[str, str], bool]
    """Whether a draft, as read, is that pasted text: whole, and with nothing else in the box."""
    uncover: Callable[[Reading], Script] | None = None
    """Brings a covered dialog to the front without losing a draft; raises `Refusal` where that cannot be done."""
    settle_s: float = 0.3
    """How long a dialog must have stood before the CLI takes keys for it."""
    dismiss: Callable[[Dialog], Script] | None = None
    """Closes a question unanswered, with all its pages, for a CLI whose questions have no option that does."""


@dataclass(frozen=True, slots=True)
class Events:
    parse: Callable[[Mapping[str, Any]], Sequence[Signal]] = lambda record: ()
    """Reads one line of `EVENTS_FILE`."""
    matches: Callable[[Dialog, Request], bool] = lambda dialog, request: False
    """Whether the dialog on the screen can be about this request."""


@dataclass(frozen=True, slots=True)
class Session:
    """What is known of a running agent's conversation."""

    cwd: Path
    env: Mapping[str, str]
    id: str = ""
    transcript: str = ""
    title: str = ""
    """The terminal's title."""
    pid: int | None = None
    started_at: float = 0.0


Cursor = Mapping[str, Any]
"""Where a reader left off in a transcript. Plain JSON values; empty at the start."""


@dataclass(frozen=True, slots=True)
class Transcript:
    read: Callable[[Session, Cursor], tuple[Sequence[Signal], Cursor]] = lambda session, cursor: ((), cursor)
    """What is new since the cursor. Finds the conversation first if need be, and says so with `SessionKnown`."""
    past: Callable[[Install, Path], Sequence[Conversation]] = lambda install, cwd: ()
    """This folder's conversations, newest first."""
    resumes: bool = False
    forks: bool = False


@dataclass(frozen=True, slots=True)
class Limits:
    poll: Callable[[Install], Sequence[Window]] | None = None
    """For a CLI that has to be asked. The others report windows as signals."""
    reset_time: Callable[[str, float], float | None] = lambda message, now: None
    """When the limit that a message announces ends."""
    group: Callable[[Install, str], str] = lambda install, model: model
    """The group of windows that a model draws on, besides `default`. An empty model is the owner's usual one."""


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    label: str
    """The product's own name."""
    program: str
    detect: Callable[[Install], Health]
    launch: Callable[[Install, Start], Launch]
    screen: Screen
    login: tuple[str, ...] = ()
    """Arguments of `program` that let the owner sign in."""
    folder_variable: str = ""
    """Moves the CLI's own folder, which is how one person keeps several accounts apart."""
    events: Events = Events()
    transcript: Transcript = Transcript()
    limits: Limits = Limits()
    models: Callable[[Install], Sequence[Model]] = lambda install: ()
    autonomy: Callable[[Reading, Autonomy], Script] | None = None
    """Changes the level of a running agent; raises `Refusal` for a level that needs a new launch."""
    full_is_fixed: bool = False
    """`full` is set at the launch, cannot be left, and does not show on the screen."""
    commands: Mapping[str, Callable[[Reading], Script]] = field(default_factory=dict)
    """Any of `interrupt`, `compact`, `rewind`, `mcp`. All but `interrupt` start at an idle, empty input box."""
    tool_name: Callable[[str], str] | None = None
    """The name by which its model knows one of the deck's tools."""
    has_tools: Callable[[Install], bool] = lambda install: True
    """Whether a launch gets them. A CLI that takes no server for one launch has them only after `register`."""
    lists_tools_at_start: bool = True
    """It asks for the tools as it starts, and its first turn goes without them if the answer is late."""
    register: Callable[[Install, Sequence[str]], Sequence[str]] | None = None
    """The provider's own command that adds a stdio MCP server, given that server's command, to the owner's set-up."""
    needs: Callable[[Install, Start], CliNeeds] | None = None
    """What it must have in a sandbox. Without this, its lanes get none."""
    has_own_sandbox: bool = False
    """Its launch follows `Start.own_sandbox`."""
