"""What a CLI tells loopdeck apart from its screen: through hooks, a status line, an extension or its transcript."""

from __future__ import annotations

from loopdeck.model.chat import ChatEntry, Tool
from loopdeck.model.frozen import frozen
from loopdeck.model.states import Autonomy
from loopdeck.model.usage import ContextUsage, Usage, UsageWindow


@frozen
class SessionKnown:
    id: str
    transcript: str = ""


@frozen
class PromptTaken:
    text: str


@frozen
class ToolRequest:
    """The full text of a tool call that a permission dialog may be about."""

    id: str
    tool: Tool
    text: str
    diff: str = ""


@frozen
class RequestSettled:
    id: str


@frozen
class Replied:
    """The last message of a turn."""

    text: str
    without_hooks: bool = False
    """It counts only while the CLI's hooks do not run, since one of them reports the same reply."""


@frozen
class Background:
    """Whether work goes on that the screen does not show, from now until the next such signal."""

    running: bool


@frozen
class Spent:
    """The cost of a whole conversation so far, from a provider that does not report it per call."""

    session: str
    total_usd: float


@frozen
class AskingLevel:
    """What `ask` on the screen stands for, for a CLI where only the launch tells `ask` and `edit` apart."""

    level: Autonomy


@frozen
class MoreToRead:
    """The read stopped before the end of the transcript, and the next one goes on from there."""


Signal = (
    SessionKnown
    | PromptTaken
    | ToolRequest
    | RequestSettled
    | Replied
    | Background
    | Spent
    | AskingLevel
    | MoreToRead
    | ChatEntry
    | Usage
    | ContextUsage
    | UsageWindow
)
