"""What the main screen tells the owner that they can do: the footer, and the text in place of a pane."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from textual.content import Content

from loopdeck.model.inbox import Card
from loopdeck.model.loop import LoopView
from loopdeck.ui import look
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.widgets.card import offered

LEAST_SIZE = (50, 14)
FIRST_STEPS = ("new_agent", "new_goal", "add_task", "loop_menu", "new_shell", "palette")
WHILE_IT_RUNS = ("gate_output", "timeline", "loop_menu", "new_agent")
AFTERWARDS = ("closeout", "timeline", "story", "diff", "loop_menu")


@dataclass(frozen=True, slots=True)
class FooterFacts:
    card: Card | None
    """The card that would take a key now."""
    enter: str
    """What Enter does, in a word; empty if nothing."""
    zoomed: bool
    gate_runs: bool
    has_timeline: bool
    can_detach: bool


def footer(keymap: Keymap, applies: Callable[[str], bool], facts: FooterFacts) -> tuple[list[Content], Content]:
    """The hints at the left and at the right. A narrow footer loses the last at the left, so the most useful lead."""

    def hint(action: str, word: str) -> Content:
        return keymap.hint(action, word) if applies(action) else Content()

    hints = []
    if card := facts.card:
        hints += [hint("yes", "submit" if card.multiple else "yes"), hint("no", "no")]
        if not (count := len(offered(card))):
            hints.append(hint("open_item", "its pane"))
        elif card.multiple or not hints[0]:
            hints.append(look.hint(f"1-{min(count, 9)}" if count > 1 else "1", "choose"))
    hints += [hint("next_item", "next"), hint("card_diff", "its diff"), hint("revive", "revive")]
    hints += [hint("zoom", "unzoom")] if facts.zoomed else []
    hints += [look.hint("enter", facts.enter)] if facts.enter else []
    hints += [hint("compare", "compare"), hint("diff", "diff"), hint("merge", "merge")]
    hints += [hint("gate_output", "gate")] if facts.gate_runs else []
    hints += [hint("new_agent", "new")]
    hints += [hint("loop_menu", "loop"), hint("agent_menu", "agent"), hint("chat", "chat"), hint("grid", "grid")]
    hints += [hint("timeline", "timeline")] if facts.has_timeline else []
    hints += [hint("usage", "usage"), hint("palette", "find")]
    leave = "detach" if facts.can_detach else "quit"
    return [each for each in hints if each], look.joined([hint("help", "help"), hint("detach", leave)])


def empty_pane(keymap: Keymap, applies: Callable[[str], bool], loop: LoopView | None) -> Content:
    """The text in place of a pane. A card may cover all but its first rows, so those say the most."""
    steps: tuple[str, ...] = FIRST_STEPS
    head = [Content.styled("An agent's own terminal shows here.", "bold")]
    if loop and loop.state == "closed":
        counts = f"{len(loop.landed)} landed" + (f", {len(loop.parked)} parked" if loop.parked else "")
        head, steps = [look.line(f"✓ {loop.name} has closed out: {counts}.", f"bold {look.GOOD}")], AFTERWARDS
        head.append(keymap.hint("detach", "Leave the deck", "  "))
    elif loop:
        head, steps = [look.line(f"{loop.name} is {loop.state}, and no lane is at work now.", "bold")], WHILE_IT_RUNS
    rows = [keymap.hint(name, keymap.labels[name], "  ") for name in steps if applies(name)]
    return look.joined([*head, *rows], "\n")


def too_small(cols: int, rows: int) -> Content:
    """Empty when the deck fits."""
    if cols >= LEAST_SIZE[0] and rows >= LEAST_SIZE[1]:
        return Content()
    return Content(f"Too small: {cols}x{rows}.\nThe deck needs {LEAST_SIZE[0]}x{LEAST_SIZE[1]}. The agents go on.")


def empty_queue(keymap: Keymap, loop: LoopView | None) -> str:
    if loop and loop.state != "closed":
        return "No task waits for a lane."
    return f"No loop runs. Press {keymap.shown('loop_menu')} to work the board."
