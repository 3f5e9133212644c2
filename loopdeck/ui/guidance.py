"""What the main screen tells the owner that they can do: the footer, and the text in place of a pane."""

from __future__ import annotations

from collections.abc import Callable

from textual.content import Content

from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card
from loopdeck.model.loop import LoopView
from loopdeck.ui import look
from loopdeck.ui.keymap import Keymap
from loopdeck.ui.widgets.card import offered

LEAST_SIZE = (40, 14)
FIRST_STEPS = ("new_agent", "conversations", "new_shell", "board", "plan", "loop_menu", "new_goal", "palette")
WAYS_TO_WORK = (
    (
        "Work beside agents",
        "Each gets its own worktree and terminal. What it asks comes as a card,\n"
        "and you read its diff and test its work before you merge.",
        ("new_agent", "conversations", "new_shell"),
    ),
    (
        "Leave a board of tasks to a loop",
        "Several agents take the tasks in order, by day or overnight. Only work that\n"
        "passes your tests lands, and a page tells you afterwards what needs you.",
        ("board", "plan", "loop_menu"),
    ),
    ("Keep one agent at a goal", "It goes on until the checks that you name pass.", ("new_goal",)),
    ("Find your way", "Every action has a name, and most have a key.", ("palette", "help", "usage")),
)
"""The first steps, as a large screen shows them."""
WHILE_IT_RUNS = ("gate_output", "timeline", "loop_menu", "new_agent")
AFTERWARDS = ("closeout", "timeline", "story", "diff", "new_agent", "board", "loop_menu")


@frozen
class FooterFacts:
    card: Card | None
    """The card that would take a key now."""
    enter: str
    """What Enter does, in a word; empty if nothing."""
    waiting: str
    """What the key for `next` leads to, in words; empty if nothing waits elsewhere."""
    narrow: bool
    zoomed: bool
    gate_runs: bool
    has_timeline: bool
    leave: str
    """What the key for `detach` does, in a word."""


def footer(keymap: Keymap, applies: Callable[[str], bool], facts: FooterFacts) -> tuple[list[Content], Content]:
    """The hints at the left and at the right. A narrow footer loses the last at the left, so the most useful lead."""

    def hint(action: str, word: str) -> Content:
        return keymap.hint(action, word) if applies(action) else Content()

    hints = []
    if (card := facts.card) and not facts.narrow:
        hints += [hint("yes", "submit" if card.multiple else "yes"), hint("no", "no")]
        if not (count := len(offered(card))):
            hints.append(hint("open_item", "its pane"))
        elif card.multiple or not hints[0]:
            hints.append(look.hint(f"1-{min(count, 9)}" if count > 1 else "1", "choose"))
    hints += [hint("next", facts.waiting)] if facts.waiting else []
    hints += [hint("card_diff", "its diff"), hint("revive", "revive")]
    hints += [hint("zoom", "unzoom")] if facts.zoomed else []
    hints += [look.hint("enter", facts.enter)] if facts.enter else []
    hints += [hint("new_agent", "new"), hint("palette", "more")] if facts.narrow else []
    hints += [hint("compare", "compare"), hint("diff", "diff"), hint("merge", "merge")]
    hints += [hint("gate_output", "tests")] if facts.gate_runs else []
    hints += [] if facts.narrow else [hint("new_agent", "new")]
    hints += [hint("board", "board"), hint("loop_menu", "loop")]
    hints += [hint("agent_menu", "agent"), hint("chat", "chat"), hint("grid", "grid")]
    hints += [hint("timeline", "timeline")] if facts.has_timeline else []
    hints += [hint("usage", "usage"), hint("palette", "find")]
    right = [hint("help", "help"), Content() if facts.narrow and facts.leave != "hub" else hint("detach", facts.leave)]
    return [each for each in hints if each], look.joined(right)


def typing_footer(keymap: Keymap, name: str, has_others: bool) -> list[Content]:
    hints = [look.line(f"Typing in {name}", "bold"), look.keyed(keymap.leave, "back")]
    words = (
        {"next_pane": "next pane", "previous_pane": "previous pane", "next": "next that waits"} if has_others else {}
    )
    keys = [look.keyed(key, word) for action, word in words.items() if (key := keymap.shown(action))]
    return [*hints, *(Content("then ") + key for key in keys[:1]), *keys[1:]]


def empty_pane(
    keymap: Keymap, applies: Callable[[str], bool], loop: LoopView | None, *, has_agents: bool, roomy: bool
) -> Content:
    """The text in place of a pane. A deck that has agents shows it only with a card that is about none of them."""
    steps: tuple[str, ...] = FIRST_STEPS
    head = [Content.styled("No agents yet.", "bold"), look.line("Each gets its own worktree and terminal.", look.MUTED)]
    if has_agents:
        head = [Content.styled("Select an agent to see its terminal here.", "bold")]
    if loop and loop.state == "closed":
        counts = f"{len(loop.landed)} landed" + (f", {len(loop.parked)} stopped" if loop.parked else "")
        counts += f", {len(loop.landing)} left to pull requests" if loop.landing else ""
        glyph, style = ("‖", look.WARN) if loop.parked else ("✓", look.GOOD)
        head, steps = [look.line(f"{glyph} {loop.name} has ended: {counts}.", f"bold {style}")], AFTERWARDS
    elif loop:
        idle = "" if has_agents else ", and no agent is at work now"
        head, steps = [look.line(f"{loop.name} is {loop.state}{idle}.", "bold")], WHILE_IT_RUNS

    def keys(names: tuple[str, ...]) -> list[Content]:
        return [keymap.hint(name, keymap.labels[name], "  ") for name in names if applies(name)]

    if not roomy:
        return look.joined([*head, Content(" "), *keys(steps)], "\n")
    ways = [way for way in WAYS_TO_WORK if not (loop and "loop_menu" in way[2])]
    rows = [*head[:1], *keys(tuple(step for step in steps if loop and step != "new_agent"))]
    for title, about, names in ways:
        rows += [Content(" "), Content.styled(title, "bold $text-primary"), look.text(about, look.MUTED), *keys(names)]
    return look.joined(rows, "\n")


def too_small(cols: int, rows: int) -> Content:
    """Empty when the deck fits."""
    if cols >= LEAST_SIZE[0] and rows >= LEAST_SIZE[1]:
        return Content()
    return Content(f"Too small: {cols}x{rows}.\nThe deck needs {LEAST_SIZE[0]}x{LEAST_SIZE[1]}. The agents go on.")
