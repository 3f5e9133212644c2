"""An agent's specification, its view for display, and its events."""

from __future__ import annotations

from dataclasses import field

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Sandbox
from loopdeck.model.start_up import StartUpDialog
from loopdeck.model.states import Autonomy, State
from loopdeck.model.usage import ContextUsage

AGENT_MARK = "LOOPDECK_AGENT"
"""Set to `<deck id>:<name>` for every agent and gate, so that the deck can refuse them the owner's commands."""


@frozen
class AgentSpec:
    """All that is needed to start an agent, and to start it again after a reboot."""

    name: str
    provider: str
    """Empty for a shell pane."""
    cwd: str
    autonomy: Autonomy = Autonomy.ASK
    model: str = ""
    effort: str = ""
    prompt: str = ""
    command: tuple[str, ...] = ()
    """What a shell pane runs; empty for the owner's shell. With a provider: the owner's own command line for it."""
    through: tuple[str, ...] = ()
    """A command that wraps the owner's command line, such as `caffeinate -i`."""
    branch: str = ""
    """Set when `cwd` is a worktree that was made for this single agent."""
    base: str = ""
    """The commit that changes in `cwd` are counted from."""
    owner: str = ""
    """The loop or goal that runs this agent and resumes it; empty when the owner does."""
    task: str = ""
    title: str = ""
    allow: tuple[str, ...] = ()
    """Command prefixes for the provider's own allow-list."""
    network: bool = False
    env: dict[str, str | None] = field(default_factory=dict)
    """Changes to the owner's environment; None removes a variable."""
    sandbox: Sandbox | None = None
    """In a sandbox the agent runs commands without asking, unless its autonomy is `ask`."""
    shares_start_up: bool = False
    """Post no card for a start-up dialog, because the agent's loop asks the owner once for all of its agents."""
    beside: str = ""
    """`shell`, `editor` or `dev`, for a pane that was opened in another pane's folder."""
    signs_in: str = ""
    """The provider whose login command a shell pane runs. The pane gets that provider's `env`."""

    @property
    def as_written(self) -> bool:
        """Whether the agent runs the owner's own command line. A read-only agent, such as a fork, never does."""
        return bool(self.command) and self.autonomy is not Autonomy.PLAN


@frozen
class Changes:
    files: int = 0
    added: int = 0
    removed: int = 0


@frozen
class AgentView:
    spec: AgentSpec
    state: State
    since: float
    """When the state began."""
    pid: int | None
    autonomy: Autonomy
    """The level now, which may have changed since the launch."""
    abilities: frozenset[str]
    """What its provider can do: `chat`, `resume`, `fork`, `autonomy`, and the names of its commands."""
    background: bool = False
    message: str = ""
    queued: int = 0
    """Messages that wait until typing is safe."""
    changes: Changes | None = None
    context: ContextUsage | None = None
    port: int = 0
    """The first of its worktree's ports; 0 without any."""
    unread: bool = False
    """A turn has ended, and the owner has not looked at it yet."""
    last_words: str = ""
    """The last sentence of the newest turn that has ended."""
    doing: str = ""
    """The newest tool call or words of the turn that is running."""
    merged: bool = False
    """It has done work, and all of that is in the owner's checkout."""


@frozen
class StateChanged:
    name: str
    state: State
    background: bool = False
    message: str = ""
    resumes_itself: bool = False
    start_up: StartUpDialog | None = None
    """The dialog of an agent that `shares_start_up`."""


@frozen
class AgentTurnEnded:
    """The agent is idle after a prompt, with no background work and no message waiting."""

    name: str
    turn: int
    """The number of prompts taken so far. After a restart the newest turn may be announced again."""
    reply: str


@frozen
class Delivered:
    name: str
    key: str


@frozen
class DeliveryFailed:
    name: str
    key: str
    reason: str


@frozen
class Closed:
    name: str


AgentEvent = StateChanged | AgentTurnEnded | Delivered | DeliveryFailed | Closed
