"""How states, providers, times and diffs are written. A state is a glyph and a word first, and a colour second."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import cycle, zip_longest

from textual.content import Content
from textual.keys import format_key
from textual.style import Style

from loopdeck.deck.providers import PROVIDER_NAMES
from loopdeck.model.agent import AgentView, Changes
from loopdeck.model.states import State
from loopdeck.model.text import printable

MUTED, GOOD, WARN, BAD, KEY = "$foreground 60%", "$text-success", "$text-warning", "$text-error", "bold $text-accent"
NEEDS_YOU = ("?", "needs you", f"bold {WARN}")
UNREAD = ("●", "unread", "bold $text-primary")
STATES = {
    State.STARTING: ("·", "starting", MUTED),
    State.IDLE: ("○", "idle", ""),
    State.WORKING: ("▶", "working", GOOD),
    State.PERMISSION: NEEDS_YOU,
    State.QUESTION: NEEDS_YOU,
    State.TRUST: NEEDS_YOU,
    State.SIGNIN: ("?", "sign in", f"bold {WARN}"),
    State.LIMITED: ("‖", "limited", WARN),
    State.ERROR: ("✗", "error", BAD),
    State.OVERLAY: ("≡", "in a menu", MUTED),
    State.UNKNOWN: ("?", "unknown", WARN),
    State.EXITED: ("✗", "exited", MUTED),
}
# Mid tones, which read on a dark and on a light background.
PROVIDER_COLOURS = dict(zip(PROVIDER_NAMES, cycle(("#d97757", "#3f9fd0", "#2aa198", "#cc6fa8", "#c9952b"))))
OTHER_PROVIDER = "#9870d8"
KEY_NAMES = {"ctrl+backslash": "ctrl+\\", "enter": "enter", "space": "space"}
DIFF_STYLES = (("+++", "bold"), ("---", "bold"), ("diff ", "bold"), ("+", GOOD), ("-", BAD), ("@@", "$text-primary"))


def text(words: str, style: str = "") -> Content:
    """Text from an agent or a user, shown as it is, so that it cannot act as markup or drive the terminal."""
    return Content.styled(printable(words).expandtabs(4), style)


def line(words: str, style: str = "") -> Content:
    return text(" ".join(words.split()), style)


def cursor(dark: bool) -> str:
    """The selected row's background, as in the stylesheet. Coloured text has to stay readable on it."""
    return "on $primary 30%" if dark else "on white 80%"


def state_of(view: AgentView) -> tuple[str, str, str]:
    if view.background and view.state is State.IDLE:
        return "▶", "background", GOOD
    return STATES[view.state]


def provider(name: str) -> Content:
    if not name:
        return Content.styled("shell", MUTED)
    return line(name, PROVIDER_COLOURS.get(name, OTHER_PROVIDER))


def naming(words: Content, providers: Iterable[str]) -> Content:
    """Colour the providers' names in loopdeck's own text, except where they are part of a path or a model's name."""
    for name in providers:
        for found in re.finditer(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-]|\.\w)", words.plain):
            words = words.stylize(PROVIDER_COLOURS.get(name, OTHER_PROVIDER), *found.span())
    return words


def provider_in_full(name: str, label: str) -> Content:
    return joined([provider(name), line("" if label == name else label)])


def changes(counted: Changes | None) -> Content:
    if not counted or not counted.files:
        return Content()
    return Content.assemble((f"+{counted.added}", GOOD), (f" −{counted.removed}", BAD))


def agent_name(name: str, task: str) -> Content:
    """An agent that works on a task is listed by the task, so that comes first."""
    return joined([line(task, "bold"), line(name)]) if task and task != name else line(name, "bold")


def diff(patch: str) -> Content:
    rows = patch.rstrip("\n").split("\n")
    styles = (next((style for start, style in DIFF_STYLES if row.startswith(start)), "") for row in rows)
    return Content("\n").join(map(text, rows, styles))


def keyed(key: str, label: str, gap: str = " ") -> Content:
    return Content.assemble((key, KEY), gap, line(label))


@lru_cache(256)
def hint(key: str, label: str, gap: str = " ") -> Content:
    """`key` is Textual's name for one key, which a click then presses; or words for several, such as `j/k`."""
    key = {"esc": "escape", "/": "slash"}.get(key, key)
    if not re.fullmatch(r"[\w+]+", key):
        return keyed(key, label, gap)
    return keyed(key_name(key), label, gap).stylize(Style.from_meta({"press": key}))


def hints(labels: Mapping[str, str]) -> Content:
    return joined([hint(key, label) for key, label in labels.items()])


def wrapped(parts: Sequence[Content], width: int, separator: str = " · ") -> Content:
    """The parts on as many lines as they need, with none split."""
    lines = [Content()]
    for part in parts:
        if (longer := joined([lines[-1], part], separator)).cell_length <= width:
            lines[-1] = longer
        else:
            lines.append(part)
    return joined(lines, "\n")


def hanging(head: Content, words: str, width: int, style: str = "") -> Content:
    """`head` and then the words, whose further lines start under their first."""
    rows = textwrap.wrap(line(words).plain, max(width - head.cell_length, 10), break_on_hyphens=False)
    return head + Content("\n" + " " * head.cell_length).join(Content.styled(row, style) for row in rows)


def columns(blocks: Sequence[Content], count: int, width: int) -> Content:
    """The blocks in order, down `count` columns of about one height. A column is `width` cells wide."""
    split = [[*block.split("\n"), Content()] for block in blocks]
    height, filled = sum(map(len, split)) / count, [list[Content]()]
    for rows in split:
        if filled[-1] and len(filled) < count and len(filled[-1]) + len(rows) / 2 > height:
            filled.append([])
        filled[-1] += rows
    across = list(zip_longest(*filled, fillvalue=Content()))[:-1]
    return Content("\n").join(Content().join(cell.truncate(width, pad=True) for cell in row) for row in across)


def key_table(labels: Mapping[str, str]) -> Content:
    width = max(map(len, labels))
    return Content("\n").join(keyed(f"{keys:>{width}}", label, "  ") for keys, label in labels.items())


def key_name(key: str) -> str:
    return KEY_NAMES.get(key) or format_key(key)


def joined(parts: list[Content], separator: str = " · ") -> Content:
    return Content.styled(separator, MUTED).join(part for part in parts if part)
