"""What the phone is told, and which of a card's options it may choose."""

from __future__ import annotations

import re

from loopdeck.model.frozen import frozen
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.morning import Morning
from loopdeck.model.reading import Role
from loopdeck.model.states import State
from loopdeck.model.text import line, printable
from loopdeck.repo.admission.secrets import hidden, hidden_in_hunks

MAX_BYTES, MAX_LINES = 1000, 16
"""Far below ntfy's own limit, because the buttons are on a notification, which shows little more than this."""
MAX_BUTTONS, MAX_LABEL = 3, 24
SEARCHED_CHARACTERS = 30_000
"""So much of a text is searched for secrets: enough to find the end of a private key that starts in the message."""
_PLAIN_YES = re.compile(
    r"(?:yes|allow|approve)(?:,? (?:proceed|run(?: command)?|(?:just )?(?:this )?once|this time))?(?: \(\w\))?",
    re.IGNORECASE,
)
"""At the deck a yes may also trust a folder, leave plan mode or grant rights for a turn. These wordings do not."""
_PLAN = re.compile(r"\bplan\b|ready to code", re.IGNORECASE)


@frozen
class CardForPhone:
    text: str
    buttons: tuple[tuple[str, int], ...] = ()
    """Each label, with the index of the option that it chooses."""


def for_phone(item: InboxItem, *, answers: bool) -> CardForPhone:
    card = item.card
    options = [
        ": ".join(filter(None, (f"{number}. {option.label}", option.detail)))
        for number, option in enumerate(card.options, 1)
        if card.kind == State.QUESTION and option.role is not Role.TEXT
    ]
    whole = _joined(card.title, card.text, card.diff, *options, card.note)
    diff = hidden_in_hunks(card.text, card.diff) if _fits(whole) else ""
    text = fitted(_joined(card.title, card.text, diff, *options, card.note))
    if not answers:
        return CardForPhone(text)
    # A dialog's card has a note only if part of the dialog could not be read.
    is_whole = text == whole and not (_is_dialog(item) and card.note)
    offered = [index for index in _harmless(item) if is_whole or card.options[index].role is Role.NO]
    # No is kept when a question has more options than a message has buttons.
    kept = sorted(sorted(offered, key=lambda index: card.options[index].role is not Role.NO)[:MAX_BUTTONS])
    if text != whole:
        text += "\nThis is not the whole card, so it can only be approved at the deck."
    elif all(card.options[index].role is Role.NO for index in kept):
        text += "\nAnswer it at the deck."
    return CardForPhone(text, tuple((_label(card, index), index) for index in kept))


def summary(morning: Morning) -> str:
    needs = [need for need in morning.needs if not need.outcome]
    return fitted(
        _joined(
            " · ".join(morning.figures),
            f"{len(needs)} for you to settle:" if needs else "",
            *(f"- {line(hidden(': '.join(filter(None, (need.task, need.text)))), 120)}" for need in needs[:MAX_LINES]),
        )
    )


def fitted(text: str) -> str:
    """The text with likely secrets hidden, and cut to what a notification shows."""
    text = printable(hidden(text[:SEARCHED_CHARACTERS]))
    if _fits(text):
        return text
    return "\n".join(text.splitlines()[:MAX_LINES]).encode()[:MAX_BYTES].decode(errors="ignore") + "…"


def _fits(text: str) -> bool:
    return len(text.encode()) <= MAX_BYTES and len(text.splitlines()) <= MAX_LINES


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, (part.strip("\n") for part in parts)))


def _is_dialog(item: InboxItem) -> bool:
    return item.key.startswith("dialog:")


def _harmless(item: InboxItem) -> list[int]:
    """The options that settle this one card, and neither last nor widen anyone's rights."""
    card = item.card
    if card.kind not in (State.PERMISSION, State.QUESTION) or card.multiple:
        return []
    roles = [option.role for option in card.options]
    # A CLI's real question lists its answers, and then takes the owner's own words. Any other menu may do anything.
    is_question = card.kind == State.QUESTION
    if is_question and _is_dialog(item) and Role.TEXT not in roles and not _is_last_page(card):
        return []
    found = [roles.index(Role.NO)] if Role.NO in roles else []
    if Role.YES in roles and (is_question or _is_plain_yes(card, roles.index(Role.YES))):
        found.append(roles.index(Role.YES))
    if is_question and Role.TEXT in roles:
        # What comes after that row is no answer, such as "Park the task".
        found += [index for index in range(roles.index(Role.TEXT)) if roles[index] is Role.CHOICE]
    return sorted(found)


def _is_last_page(card: Card) -> bool:
    """Whether this is the page that sends off the answers to several questions."""
    return bool(card.options) and card.options[0].label == "Submit answers"


def _is_plain_yes(card: Card, index: int) -> bool:
    return bool(_PLAIN_YES.fullmatch(card.options[index].label)) and not _PLAN.search(card.title)


def _label(card: Card, index: int) -> str:
    option = card.options[index]
    if card.kind == State.PERMISSION:
        return "Yes" if option.role is Role.YES else "No"
    return line(hidden(f"{index + 1}. {option.label}"), MAX_LABEL)
