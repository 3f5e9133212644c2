"""What a menu is asking, and what each of its options does."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.frozen import frozen
from loopdeck.model.reading import Dialog, Option, Reading, Role
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import State
from loopdeck.providers.claude.box import is_rule
from loopdeck.providers.claude.menus import ClaudeMenu, ClaudeMenuItem, is_full
from loopdeck.providers.claude.notices import failure_kind, last_notice, spins
from loopdeck.providers.common.rows import indent_of, without_faint

PLAN_TITLE = "Plan"
PLAN_HEADING = re.compile(r"Ready to code\?|Exit plan mode\?")
SIGNIN_HEADING = re.compile(r"Login|Select login method|Detected a custom API key|Sign in|Let's get started")

_PLACEHOLDERS = (
    "Type something else",
    "Type something.",
    "Type something",
    "Tell Claude what to change",
    "Type here to tell Claude what to change",
    "Yes, and tell Claude what to do next",
    "No, and tell Claude what to do differently",
)
_FEEDBACK_HINT = re.compile(r" ?shift\+tab to approve.*")
_QUESTION_HEADING = re.compile(r"Ask(?: · |  )|←? *[☐☒]")
_QUESTION_OPTION = re.compile(r"Type something|Submit answers|Chat about this")
_TRUST_HEADING = re.compile(
    r"\btrust\b|Accessing workspace|Bypass Permissions mode|MCP servers? found|Allow external|Managed settings"
    r"|Adding a new director",
    re.I,
)
_PICKER_HEADING = re.compile(
    r"(?:Select model|Theme|Rewind|Settings|Background (?:work|tasks)|Manage |Resume |Help|Permissions|Hooks?|Memory"
    r"|Export|Output style|Preferred output|Agents|Plugins|Skills|Effort|Select IDE|Select content|Sandbox|Usage)"
)
_NARROW_YES = re.compile(
    r"Yes|Yes, (?:proceed|add it|I trust .*|manually approve edits|and manually approve edits|and switch to default .*)"
    r"|Use this MCP server|Submit answers"
)
_LASTING = re.compile(r"Yes\b|Use this and all|Always\b")
_NO = re.compile(r"No\b|Continue without|Cancel$|Deny\b")
_CONTINUES_AT = re.compile(r"continue automatically at (.+)")
_GUTTER = re.compile(r"^ *│ ?")
_SCROLL_MARK = re.compile(r" +[↑↓]$")


@frozen
class DialogWithHistory(Dialog):
    history: str = ""
    """The conversation above the dialog, without timers and spinners, which tells two identical dialogs apart."""


def is_empty_field(label: str) -> bool:
    """Whether this is the placeholder of an empty text row, possibly shortened by a narrow pane."""
    shortened = label.endswith("…") and len(label) > 10
    return any(each.startswith(label[:-1]) if shortened else each == label for each in _PLACEHOLDERS)


def read_menu(menu: ClaudeMenu, snapshot: Snapshot) -> Reading:
    """Classify a menu. Any menu that is not a known picker needs the owner, whatever it says."""
    heading = next((row.strip() for row in menu.head if row), "") if menu.opener else ""
    labels = [item.text for item in menu.items]
    if _QUESTION_HEADING.match(heading) or any(map(_QUESTION_OPTION.match, labels)):
        return Reading(State.QUESTION, "a question's menu", _question(menu, heading, snapshot))
    if PLAN_HEADING.match(heading) or any(map(_FEEDBACK_HINT.search, labels)):
        return Reading(State.PERMISSION, "a plan's menu", _plan(menu, heading))
    plain = _plain(menu, heading)
    # Check for a tool's framed subject first, since a tool's or agent's name in the heading could match below.
    approves = any(re.match(r"Yes\b", label) for label in labels)
    if approves and any(is_rule(row, "╌") for row in menu.head):
        return Reading(State.PERMISSION, "a tool's menu", _permission(menu, heading))
    if _TRUST_HEADING.search(heading) or any("I trust this" in label for label in labels):
        # A list of tick boxes gets no dialog, because Enter accepts all of it and no single row is an answer.
        listed = any(item.ticked is not None for item in menu.items)
        return Reading(State.TRUST, "a start-up menu about trust", None if listed else plain, message=plain.subject)
    if limit := _limit(menu, heading, labels):
        return Reading(State.LIMITED, "the menu at a usage limit", plain, message=limit)
    if _PICKER_HEADING.match(heading) and "Yes" not in labels:
        return Reading(State.OVERLAY, "a picker", _unknown(plain, menu))
    if SIGNIN_HEADING.match(heading) or labels[0].startswith("Claude account with"):
        return Reading(State.SIGNIN, "a sign-in menu", plain, message=heading)
    numbered = menu.items[0].number is not None
    if approves and (numbered or "amend" in menu.hint):
        return Reading(State.PERMISSION, "a menu with a Yes", _permission(menu, heading))
    if numbered or menu.opener == "─":
        return Reading(State.QUESTION, "a menu in unknown words", _unknown(plain, menu))
    return Reading(State.OVERLAY, "a list to pick from")


def _limit(menu: ClaudeMenu, heading: str, labels: Sequence[str]) -> str:
    """For the menu shown at a usage limit, the limit's message with its reset time; empty for any other menu."""
    notice = last_notice(menu.history)
    notice = notice if failure_kind(notice) is State.LIMITED else ""
    waits = any(label.startswith("Stop and wait for limit") for label in labels)
    # The options depend on the owner's subscription, so the heading under a limit notice counts too.
    if not (waits or (notice and heading.startswith("What do you want to do"))):
        return ""
    reset = next(filter(None, map(_CONTINUES_AT.search, labels)), None)
    notice = notice or "Usage limit reached"
    return f"{notice} · resets {reset[1]}" if reset and "resets" not in notice else notice


def _plain(menu: ClaudeMenu, heading: str) -> Dialog:
    last = len(menu.items) - 1
    options = tuple(
        Option(item.text, _role(item.text, outer=index in (0, last) or item.number is None), number=item.number)
        for index, item in enumerate(menu.items)
    )
    # The hint is drawn last, so the menu is complete once it shows. Early versions have none and end with the No.
    unfinished = not menu.hint and options[-1].role is not Role.NO
    body = _without_first(menu.head) if heading else menu.head
    cut = menu.scrolled or unfinished or not menu.opener
    history = re.sub(r"[\W\d]+", "", "".join(row for row in menu.history if not spins([row])))
    return DialogWithHistory(heading, _text(body), options, menu.cursor, cut=cut, history=history)


def _role(label: str, *, outer: bool) -> Role:
    if _NARROW_YES.fullmatch(label) or (label.startswith("Yes") and is_empty_field(label)):
        return Role.YES
    if label.startswith("Type here to tell Claude"):
        return Role.TEXT
    if _LASTING.match(label):
        return Role.LASTING
    # A No in the middle of the list does more than refuse, such as "No, refine on the web".
    return Role.NO if label == "No" or (outer and _NO.match(label)) else Role.CHOICE


def _unknown(plain: Dialog, menu: ClaudeMenu) -> Dialog:
    options = []
    for item in menu.items:
        label, _, detail = item.text.partition("  ")
        options.append(Option(label, detail=detail.strip(), number=item.number))
    return replace(plain, options=tuple(options))


def _permission(menu: ClaudeMenu, heading: str) -> Dialog:
    plain = _plain(menu, heading)
    head = _without_first(menu.head) if heading else list(menu.head)
    asks_at = next((index for index in reversed(range(len(head))) if head[index].startswith(" Do you want")), len(head))
    rules = [index for index, row in enumerate(head) if is_rule(row, "╌")]
    if rules and rules[-1] > asks_at:
        asks_at = len(head)
    lead: Sequence[str] = ()
    body, remarks = head[:asks_at], head[:0]
    if rules:
        lead, remarks = head[: rules[0]] if len(rules) > 1 else (), head[rules[-1] + 1 : asks_at]
        body = head[rules[0] + 1 if len(rules) > 1 else 0 : rules[-1]]
    subject = _text(body)
    # Above a command is the model's description of it. Above anything else is its target, such as a path.
    if heading.startswith(("Bash", "PowerShell")):
        remarks = [*lead, *remarks]
    elif _text(lead):
        subject = f"{_words(lead)}\n{subject}"
    amends = bool(menu.hint) and "enter to" not in menu.hint and any(each.role is Role.NO for each in plain.options)
    options = [replace(plain.options[0], detail=_words(remarks)), *plain.options[1:]]
    field = None
    if amends and menu.cursor is not None and "tab to amend" not in menu.hint:
        # Only the plain Yes and the No take a note, which appears in their labels after a comma.
        option, yeses = options[menu.cursor], [each for each in options if each.label.startswith("Yes")]
        if "," in option.label and (option.role is Role.NO or yeses[:1] == [option]):
            field = "" if is_empty_field(option.label) else option.label.partition(",")[2].strip()
    title = heading or _words(head[asks_at:])
    return _with_field(replace(plain, title=title, subject=subject, options=tuple(options), takes_reason=amends), field)


def _plan(menu: ClaudeMenu, heading: str) -> Dialog:
    plain = _plain(menu, heading)
    edges = [index for index, row in enumerate(menu.head) if indent_of(row) <= 2 and is_rule(row.lstrip(), "╌─")]
    if not edges:
        return plain
    opened = bool(heading) and len(edges) > 1
    body = menu.head[edges[0] + 1 : edges[1]] if opened else menu.head[: edges[0]]
    options, field = list(plain.options), None
    feedback = _FEEDBACK_HINT.search(options[-1].label)
    if feedback:
        label = options[-1].label[: feedback.start()]
        options[-1] = replace(options[-1], label=label, role=Role.NO)
        if menu.cursor == len(options) - 1:
            field = "" if is_empty_field(label) else label
    framed = opened and menu.head[edges[1]].endswith("╌")
    cut = plain.cut or not framed or any(len(row) > menu.width - 4 and row[-1] in "↑↓" for row in body)
    subject = _text([_SCROLL_MARK.sub("", row) for row in body] if cut else body)
    dialog = replace(
        plain, title=PLAN_TITLE, subject=subject, options=tuple(options), takes_reason=bool(feedback), cut=cut
    )
    return _with_field(dialog, field)


def _question(menu: ClaudeMenu, heading: str, snapshot: Snapshot) -> Dialog:
    plain = _plain(menu, heading)
    # Strip the tabs' tick marks, which change as options are chosen while the question stays the same.
    tabs = re.split(r"  +", re.sub(r"^Ask(?: ·)?|[☐☒✔←→]|Submit *→?$", "  ", heading).strip())
    title = " · ".join(filter(None, ("Question", ", ".join(filter(None, map(str.strip, tabs))))))
    if menu.items[0].text == "Submit answers":
        return replace(plain, title=title)
    numbered = [item for item in menu.items if item.number is not None and item.text != "Chat about this"]
    has_text_row = heading.startswith("Ask") and not menu.scrolled
    options, field = [], None
    for item in menu.items:
        if is_empty_field(item.text) or (has_text_row and item is numbered[-1]):
            options.append(Option(item.text, Role.TEXT, number=item.number, checked=bool(item.ticked)))
            if item.selected:
                field = "" if is_empty_field(item.text) else item.text
        else:
            label, detail = _label_and_detail(item, menu.width, snapshot)
            options.append(Option(label, Role.CHOICE, detail, item.number, bool(item.ticked)))
    multiple = any(item.ticked is not None for item in menu.items)
    return _with_field(replace(plain, title=title, options=tuple(options), multiple=multiple), field)


def _label_and_detail(item: ClaudeMenuItem, width: int, snapshot: Snapshot) -> tuple[str, str]:
    """Split an option into label and description. Both have the same indent, but a description is grey on a new row."""
    count = 1
    for line in item.lines[1:]:
        row = item.row + count
        if not is_full(snapshot.rows[row - 1], line, width) or not without_faint(snapshot, row).strip():
            break
        count += 1
    # Early versions draw a preview in a frame beside the options.
    lines = [re.split(r"(?:^|  +)[┌│└]", line)[0] for line in item.lines]
    return " ".join(lines[:count]).strip(), " ".join(lines[count:]).strip()


def _with_field(dialog: Dialog, field: str | None) -> Dialog:
    return replace(dialog, field=field, covered="field" if field else "")


def _without_first(rows: Sequence[str]) -> list[str]:
    first = next(index for index, row in enumerate(rows) if row)
    return list(rows[first + 1 :])


def _text(rows: Sequence[str]) -> str:
    drawn = [row for row in rows if row]
    if drawn and all(map(_GUTTER.match, drawn)):
        return "\n".join(_GUTTER.sub("", row) for row in rows).strip("\n")
    return textwrap.dedent("\n".join(rows)).strip("\n")


def _words(rows: Sequence[str]) -> str:
    return " ".join(_GUTTER.sub("", row).strip() for row in rows if row)
