"""Text for the input box, and the keys that answer each dialog."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Option, Reading, Role
from loopdeck.providers.codex import approvals, questions
from loopdeck.providers.codex.composer import without_sparkles
from loopdeck.providers.common import scripts
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import DOWN, ESC, TAB, UP, bracketed
from loopdeck.providers.ports import Script, Step

SHIFT_LEFT = b"\x1b[1;2D"

_FOLDS_ABOVE = 1000
"""Characters. Codex shows a longer paste as `[Pasted Content N chars]`."""
_MOST_ROWS, _NARROW_COLS = 8, 36
_APPROVALS = (approvals.COMMAND, approvals.EDITS, approvals.MCP, "Approval")


def runs_as_a_command(text: str) -> bool:
    return text.lstrip().startswith(("/", "!"))


def paste(text: str) -> bytes:
    # A space in front keeps `/` and `!` as text. It goes by itself, so that it stays outside a folded paste.
    return bracketed(" ") * runs_as_a_command(text) + bracketed(_padded(text))


def holds(draft: str, text: str) -> bool:
    padded = _padded(text)
    folded = len(padded) > _FOLDS_ABOVE and same_text(draft, f"[Pasted Content {len(padded)} chars]")
    return folded or same_text(draft, without_sparkles(text))


def _padded(text: str) -> str:
    """Codex trims what this adds.

    The space closes the popup that a last `@name` or `$name` opens, which would take the Enter. A text that could
    scroll inside the box, and so not be seen whole, is made long enough to fold.
    """
    rows = sum(len(line) // _NARROW_COLS + 1 for line in text.split("\n"))
    return (text + " ").ljust(_FOLDS_ABOVE + 1 if rows > _MOST_ROWS else 0)


def answer(dialog: Dialog, choice: Choice) -> Script:
    if dialog.covered:
        raise Refusal(f"The dialog is hidden ({dialog.covered}), so no key was pressed. Answer it in the pane.")
    if len(choice.options) != 1 or not 0 <= choice.options[0] < len(dialog.options):
        raise Refusal(f"This dialog takes exactly one of its {len(dialog.options)} options.")
    index = choice.options[0]
    if dialog.options[index].role is Role.TEXT:
        yield from _write(dialog, index, choice.text)
    elif dialog.title.startswith(_APPROVALS):
        yield from _approve(dialog, dialog.options[index])
    else:
        yield from scripts.choose(dialog, index)


def _approve(dialog: Dialog, option: Option) -> Script:
    """Answers by the option's digit, which acts at once.

    A queued approval replaces this one in place and can look the same. Its cursor is on the first option, so ours
    is moved off that first: the cursor's return then shows that the digit was taken.
    """
    closed = scripts.gone(dialog)
    if dialog.cursor == 0:
        moved = scripts.still(dialog, lambda now: now.cursor != 0)
        # Up wraps round to No, unless that is off the screen and would scroll the list.
        step = UP if dialog.options[-1].number else DOWN
        reading = yield Step(step, scripts.either(moved, closed), "the cursor moving")
        if not scripts.same_dialog(dialog, reading.dialog):
            raise Refusal("The dialog changed while it was being answered, so nothing was chosen.")
    replaced = scripts.still(dialog, lambda now: now.cursor == 0)
    key = str(option.number).encode() if option.number else ESC
    yield Step(key, scripts.either(closed, replaced), "the dialog closing")


def _write(dialog: Dialog, index: int, text: str) -> Script:
    if not text.strip():
        raise Refusal(f'"{dialog.options[index].label}" needs your words. Give the answer as text.')
    now = yield from scripts.move_to(dialog, index)
    if now.field is None:
        yield Step(TAB, scripts.still(dialog, lambda seen: seen.field == ""), "the field opening")
    # A question beside the turn has a plain field, in which a blank line would read as the question's end.
    words = " ".join(text.split()) if dialog.title.startswith(questions.ASIDE) else text
    keys = bracketed(words if dialog.title.startswith(questions.ASIDE) else _padded(words))
    yield Step(keys, scripts.still(dialog, lambda seen: holds(seen.field or "", words)), "the answer appearing")
    yield from scripts.confirm(dialog)


def uncover(reading: Reading) -> Script:
    dialog = reading.dialog
    if dialog is None or not dialog.covered:
        return
    if dialog.field:
        raise Refusal("You have begun an answer in the pane. Finish or clear it there.")
    keys = {"pager": b"q", "folded": SHIFT_LEFT, "field": TAB}[dialog.covered]
    yield Step(keys, lambda now: now.dialog is None or now.dialog.covered != dialog.covered, "the dialog opening")
