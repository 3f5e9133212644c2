"""What is kept of a model root, and the rule for the end of its turns. No I/O."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from loopdeck.formats.launch import parse_ending
from loopdeck.model.frozen import frozen
from loopdeck.model.runfiles import RootTurnEnding

MAX_PROMPTS = 3


@frozen
class ModelRootState:
    id: str
    number: int
    agent: str
    closeout: str
    started_at: float
    cap: int = 0
    done_before: tuple[str, ...] = ()
    """The tasks that the board showed as Done at the launch."""
    turn: int = 0
    """The newest turn whose end has been dealt with."""
    prompts: int = 0
    """How many turns in a row have been prompted for lack of an ending."""
    ending: RootTurnEnding | None = None
    stuck: str = ""
    """Why nothing more happens without the owner."""
    answered: tuple[str, ...] = ()
    """The keys of questions whose answers were typed. The root may leave them in its file."""
    overnight: bool = False
    overnight_until: float | None = None
    closing: bool = False

    @property
    def name(self) -> str:
        return f"loop{self.number}"

    @property
    def folder(self) -> Path:
        return Path(self.closeout).parent / self.name


def after_turn(root: ModelRootState, turn: int, reply: str, now: float) -> tuple[ModelRootState, str]:
    """For a turn that left no closeout. The text is the prompt to type, if any."""
    root, ending = replace(root, turn=turn), parse_ending(reply)
    # A wait that is over already would be woken at once, and could go round for ever.
    if ending and (ending.until is None or ending.until > now):
        return replace(root, ending=ending, prompts=0, stuck=""), ""
    if root.prompts >= MAX_PROMPTS:
        why = f"After {MAX_PROMPTS} prompts its turns still end with neither WAITING:, PAUSED: nor the closeout."
        return replace(root, ending=None, stuck=why), ""
    prompt = (
        "Your turn ended with neither a WAITING: line, a PAUSED: line nor the closeout. Carry on with the loop. "
        "End a turn only with the last line `WAITING: <what> until <YYYY-MM-DDTHH:MMZ>`, at a time to come, or "
        f"`PAUSED: <reason>`, or once {root.closeout} is written with its title line and four sections."
    )
    return replace(root, ending=None, prompts=root.prompts + 1), prompt
