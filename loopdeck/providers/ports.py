"""A provider is a set of small ports, each made of plain functions. A port that is left out does nothing.

Functions that take an `Install` or a `Session` may block, and are called off the event loop. The rest are pure.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import Any

from loopdeck.model.chat import Conversation
from loopdeck.model.frozen import frozen
from loopdeck.model.provider import CostlySetting, Health, Model
from loopdeck.model.reading import Choice, Dialog, Reading
from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.screen import Snapshot
from loopdeck.model.signals import Signal, ToolRequest
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import UsageWindow

EVENTS_FILE = "events.jsonl"
"""A file in the agent's folder. Hooks append one JSON object per line, so nothing is lost while the app is down."""
TOKEN_VARIABLE = "LOOPDECK_TOKEN"
"""Holds the agent's token for the deck's MCP server."""


@frozen
class Install:
    """The provider's program, and the environment that the owner runs it in."""

    program: str
    env: Mapping[str, str]
    args: tuple[str, ...] = ()
    """The owner's arguments for every launch, which can choose a profile or change a setting."""


@frozen
class OwnSandbox:
    """What a CLI's own sandbox should allow, on systems where loopdeck cannot sandbox the whole CLI."""

    writable: tuple[Path, ...]
    """Writable in addition to the working folder."""
    hidden: tuple[Path, ...]
    hosts: tuple[str, ...]
    git: Path
    """The git folder that all worktrees share."""


@frozen
class LaunchOptions:
    """The options for launching an agent, from which a provider builds its command line."""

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
    """The id of the conversation to resume."""
    fork: bool = False
    """Continue in a copy of the `resume` conversation."""
    extra_args: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    """Command prefixes that may run without asking."""
    network: bool = False
    tools_url: str = ""
    """The deck's MCP server, to be added for this launch under the name `loopdeck`, with its tools allowed."""
    own_mode: bool = False
    """`extra_args` is the owner's whole command line, so add nothing that sets a mode or a sandbox."""
    unattended: bool = False
    """A loop or goal runs the agent, so it must not enter a mode that only the owner can end."""
    sandboxed: bool = False
    """The CLI runs inside loopdeck's sandbox, where its own sandbox cannot start."""
    own_sandbox: OwnSandbox | None = None


@frozen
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
    keys: Mapping[str, str] = field(default_factory=dict)
    """For each `KeyJob` that the owner took from its usual key, a key that does it, such as `alt+enter`, if any."""


class KeyJob(StrEnum):
    """What a key is pressed for, where a CLI lets the owner choose another key."""

    SUBMIT = "submit"
    INTERRUPT = "interrupt"
    MODE = "mode"
    STASH = "stash"
    TRANSCRIPT = "transcript"
    UP = "up"
    DOWN = "down"
    ACCEPT = "accept"
    CANCEL = "cancel"
    SUBMIT_FIELD = "submit_field"


@frozen
class KeyStep:
    """Press `keys`, then wait until the screen reads as `until` wants."""

    keys: bytes
    until: Callable[[Reading], bool]
    expect: str
    """What is waited for, such as "the cursor moving to No". A timeout reports it as "… did not happen"."""
    timeout_s: float = 10.0
    job: KeyJob | None = None
    """Set where `keys` is the usual key for a job, so that the owner's own key can take its place."""


Script = Generator[KeyStep, Reading, None]
"""A generator of key presses. It is sent the screen's reading after each one, and may raise `Refusal`."""


@frozen
class ScreenPort:
    read: Callable[[Snapshot], Reading]
    """Reads the state from OSC 7501, then the screen, then the title. It must also work from the screen alone."""
    answer: Callable[[Dialog, Choice], Script]
    """Answers a dialog that was just read, and ends once it has closed or been replaced by the next."""
    paste: Callable[[str], bytes]
    """The bytes that paste a text into the empty input box without sending it. The text has no control characters."""
    holds: Callable[[str, str], bool]
    """Whether the draft read from the screen is exactly the pasted text."""
    uncover: Callable[[Reading], Script] | None = None
    """Brings a covered dialog to the front without losing a draft; raises `Refusal` where that cannot be done."""
    settle_s: float = 0.3
    """How long a dialog must be open before the CLI accepts keys for it."""
    dismiss: Callable[[Dialog], Script] | None = None
    """Closes a question and all its pages unanswered, for a CLI whose questions have no option to decline."""
    knows_little: bool = False
    """The rules know few of the CLI's screens, and it has no transcript. `unknown` is then an ordinary state."""
    finds_input_box: bool = True
    """False if `read` never returns a draft, so that nothing can ever be typed."""
    before_paste: Callable[[Reading], Script] | None = None
    """Makes the empty input box take a paste, for a CLI with a mode in which it does not."""
    submit: bytes = b"\r"
    """The key that sends what is in the input box."""


@frozen
class EventsPort:
    parse: Callable[[Mapping[str, Any]], Sequence[Signal]] = lambda record: ()
    """Reads one line of `EVENTS_FILE`."""
    matches: Callable[[Dialog, ToolRequest], bool] = lambda dialog, request: False
    """Whether the dialog on the screen can be about this request."""


@frozen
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


ReadPosition = Mapping[str, Any]
"""Where a reader left off in a transcript. Plain JSON values; empty at the start."""


@frozen
class TranscriptPort:
    read: Callable[[Session, ReadPosition], tuple[Sequence[Signal], ReadPosition]] = lambda session, position: (
        (),
        position,
    )
    """Returns what is new since a position, or a `Portion` of that and `MoreToRead`.

    If it has to find the conversation first, it yields `SessionKnown`.
    """
    list_conversations: Callable[[Install, Path], Sequence[Conversation]] = lambda install, cwd: ()
    """This folder's conversations, newest first."""
    resumes: bool = False
    forks: bool = False


@frozen
class LimitsPort:
    poll: Callable[[Install], Sequence[UsageWindow]] | None = None
    """Asks for the current limits, for a CLI that does not report them as signals."""
    reset_time: Callable[[str, float], float | None] = lambda message, now: None
    """When the limit that a message announces ends."""
    group: Callable[[Install, str], str] = lambda install, model: model
    """The group of limits that a model uses, besides `default`. An empty model means the owner's default model."""


@frozen
class Provider:
    name: str
    label: str
    """The product's own name."""
    program: str
    detect: Callable[[Install], Health]
    launch: Callable[[Install, LaunchOptions], Launch]
    screen: ScreenPort
    tested: str = ""
    """The newest version that the real tests pass on, which is the one that they install. Empty if there is none."""
    costly_settings: Callable[[Install, Path], Sequence[CostlySetting]] = lambda install, cwd: ()
    """The owner's settings, for an agent in this folder, that loopdeck can neither work with nor set for one launch."""
    like: str = ""
    """The provider that this is a second set-up of."""
    login: tuple[str, ...] = ()
    """Arguments of `program` that let the owner sign in."""
    events: EventsPort = EventsPort()
    transcript: TranscriptPort = TranscriptPort()
    limits: LimitsPort = LimitsPort()
    models: Callable[[Install], Sequence[Model]] = lambda install: ()
    autonomy: Callable[[Reading, Autonomy], Script] | None = None
    """Changes the level of a running agent; raises `Refusal` for a level that needs a new launch."""
    full_is_fixed: bool = False
    """`full` can only be set at launch, cannot be changed later, and does not show on the screen."""
    commands: Mapping[str, Callable[[Reading], Script]] = field(default_factory=dict)
    """Any of `interrupt`, `compact`, `rewind`, `mcp`. All but `interrupt` start at an idle, empty input box."""
    tool_name: Callable[[str], str] | None = None
    """The name by which its model knows one of the deck's tools."""
    has_tools: Callable[[Install], bool] = lambda install: True
    """Whether a launch gets the deck's tools. A CLI with no per-launch MCP option has them only after `register`."""
    lists_tools_at_start: bool = True
    """The CLI lists the tools as it starts, and its first turn has none if the server answers late."""
    register: Callable[[Install, Sequence[str]], Sequence[str]] | None = None
    """Builds the provider's command that adds a stdio MCP server to the owner's settings, from the server's command."""
    needs: Callable[[Install, LaunchOptions], CliNeeds] | None = None
    """What the CLI needs in a sandbox. Without this, its lanes are not sandboxed."""
    levels: frozenset[Autonomy] = frozenset(Autonomy)
    """The levels that `launch` can set. At any other, the CLI does what its own settings allow."""
    by_turns: Provider | None = None
    """The form that takes this one's place for a loop or goal, if the CLI's own screen cannot be driven."""
    cannot_work_alone: Callable[[Autonomy, bool], str] = lambda autonomy, sandboxed: ""
    """Why no loop or goal can run it at this level, in or out of loopdeck's sandbox. Empty if one can."""
    has_own_sandbox: bool = False
    """Whether `launch` honours the `own_sandbox` option."""
