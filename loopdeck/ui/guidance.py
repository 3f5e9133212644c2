"""What the main screen tells the owner that they can do: the footer, and the text in place of a pane."""

from __future__ import annotations

from typing import TYPE_CHECKING

from textual.content import Content

from loopdeck.ui import look
from loopdeck.ui.actions import ACTIONS
from loopdeck.ui.widgets.card import offered

if TYPE_CHECKING:
    from loopdeck.ui.main_screen import MainScreen

LEAST_SIZE = (50, 14)
FIRST_STEPS = ("new_agent", "new_goal", "add_task", "loop_menu", "new_shell", "palette")
WHILE_IT_RUNS = ("gate_output", "timeline", "loop_menu", "new_agent")
AFTERWARDS = ("closeout", "timeline", "story", "diff", "loop_menu")


def footer(screen: MainScreen) -> tuple[list[Content], Content]:
    """Its left and its right. A narrow footer loses the end of the left, so the most useful keys come first."""
    keymap, name = screen.keymap, screen.agent_name
    if screen.pane.has_keyboard:
        return [look.line(f"Typing in {name}"), look.keyed(keymap.leave, "leave")], Content()
    if screen.pane.browsing:
        return [look.line(f"Scrollback of {name}"), look.hint("q", "back")], Content()

    def hint(action: str, word: str) -> Content:
        return keymap.hint(action, word) if ACTIONS[action].applies(screen) else Content()

    hints = []
    if screen.card.armed and screen.card.item:
        card = screen.card.item.card
        hints += [hint("yes", "submit" if card.multiple else "yes"), hint("no", "no")]
        if not (count := len(offered(card))):
            hints.append(hint("open_item", "its pane"))
        elif card.multiple or not hints[0]:
            hints.append(look.hint(f"1-{min(count, 9)}" if count > 1 else "1", "choose"))
    hints += [hint("next_item", "next"), hint("card_diff", "its diff"), hint("revive", "revive")]
    hints += [hint("zoom", "unzoom")] if screen.has_class("-zoomed") else []
    hints += [_enter(screen), hint("diff", "diff"), hint("merge", "merge")]
    hints += [hint("gate_output", "gate")] if screen.loop and screen.loop.gates else []
    hints += [hint("new_agent", "new")]
    hints += [hint("loop_menu", "loop"), hint("agent_menu", "agent"), hint("chat", "chat"), hint("grid", "grid")]
    hints += [] if screen.deck.loop.unchecked else [hint("timeline", "timeline")]
    hints += [hint("usage", "usage"), hint("palette", "find")]
    leave = "detach" if screen.outlives_leaving else "quit"
    return [each for each in hints if each], look.joined([hint("help", "help"), hint("detach", leave)])


def _enter(screen: MainScreen) -> Content:
    if screen.focused is screen.goals:
        return look.hint("enter", "goal")
    if screen.focused is screen.queue:
        return look.hint("enter", "task") if screen.queue.selected else Content()
    return look.hint("enter", "type") if screen.agent else Content()


def vacancy(screen: MainScreen) -> Content:
    """While there is no agent to show. A card may cover all but its first rows."""
    loop, keymap = screen.loop, screen.keymap
    steps: tuple[str, ...] = FIRST_STEPS
    head = [Content.styled("An agent's own terminal shows here.", "bold")]
    if loop and loop.state == "closed":
        counts = f"{len(loop.landed)} landed" + f", {len(loop.parked)} parked" * bool(loop.parked)
        head, steps = [look.line(f"✓ {loop.name} has closed out: {counts}.", f"bold {look.GOOD}")], AFTERWARDS
        head.append(keymap.hint("detach", "Leave the deck", "  "))
    elif loop:
        head, steps = [look.line(f"{loop.name} is {loop.state}, and no lane is at work now.", "bold")], WHILE_IT_RUNS
    rows = [keymap.hint(name, ACTIONS[name].label, "  ") for name in steps if ACTIONS[name].applies(screen)]
    return look.joined([*head, *rows], "\n")


def too_small(cols: int, rows: int) -> Content:
    """Empty when the deck fits."""
    if cols >= LEAST_SIZE[0] and rows >= LEAST_SIZE[1]:
        return Content()
    return Content(f"Too small: {cols}x{rows}.\nThe deck needs {LEAST_SIZE[0]}x{LEAST_SIZE[1]}. The agents go on.")


def empty_queue(screen: MainScreen) -> str:
    if screen.loop and screen.loop.state != "closed":
        return "No task waits for a lane."
    return f"No loop runs. Press {screen.keymap.shown('loop_menu')} to work the board."
