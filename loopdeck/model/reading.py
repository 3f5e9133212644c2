"""A provider's reading of a screen: the agent's state, and any dialog."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen
from loopdeck.model.states import Autonomy, State


class Role(StrEnum):
    """What choosing an option does."""

    YES = "yes"
    """Approves this one thing and nothing more."""
    LASTING = "lasting"
    """Widens the agent's rights or applies beyond this dialog, so a plain yes never selects it."""
    NO = "no"
    CHOICE = "choice"
    """An answer to a question, or an option whose wording is not known."""
    TEXT = "text"
    """Takes the owner's own words."""


@frozen
class Option:
    label: str
    role: Role = Role.CHOICE
    detail: str = ""
    number: int | None = None
    """As drawn on the screen; None in an unnumbered menu."""
    checked: bool = False


@frozen
class Dialog:
    title: str
    """A few words, such as `Bash command` or `Question 1/2`."""
    subject: str
    """The command, diff, plan, folder or question as drawn, without borders and gutters."""
    options: tuple[Option, ...] = ()
    cursor: int | None = None
    """Index of the highlighted option."""
    multiple: bool = False
    """Several options may be chosen together."""
    takes_reason: bool = False
    """A No can carry a reason within the dialog. Otherwise the reason follows as a message."""
    cut: bool = False
    """Part of the subject or the options is not on the screen."""
    covered: str = ""
    """Why keys would not reach the dialog now: `draft`, `pager`, `scrolled`, `field`, `folded`. Empty if they do."""
    field: str | None = None
    """The text in the dialog's open text field; None while it has none."""
    vague: bool = False
    """The dialog does not name its subject, so the same text may ask about something else next time."""


@frozen
class Reading:
    state: State
    rule: str
    """Names the rule that decided the state, for `loopdeck explain`."""
    dialog: Dialog | None = None
    draft: str | None = None
    """The text in the live input box: empty for a placeholder, None when there is no box that takes a prompt."""
    background: bool = False
    """A subagent or background command still runs, so the agent has not finished even if the box is free."""
    autonomy: Autonomy | None = None
    """The level that the screen shows, where it shows one."""
    message: str = ""
    """The error, limit or sign-in notice."""
    resumes_itself: bool = False
    """The CLI has scheduled its own retry after a limit."""
    inferred: bool = False
    """Only the flow of output tells the state, and a program that is starting prints too."""
    first_run: bool = False
    """A page of the CLI's first set-up, which it shows even when it is signed in."""


@frozen
class Choice:
    """An answer to a dialog: indexes into its options, and the words for a text option or the reason for a No."""

    options: tuple[int, ...]
    text: str = ""
