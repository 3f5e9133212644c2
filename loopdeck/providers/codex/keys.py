"""Text for the input box, and the keys that answer each dialog."""

from __future__ import annotations

from loopdeck.model.errors import Refusal
from loopdeck.model.reading import Choice, Dialog, Option, Reading, Role
from loopdeck.providers.codex import approvals, questions
from loopdeck.providers.codex.input_box import without_sparkles
from loopdeck.providers.common import scripts
from loopdeck.providers.common.rows import same_text
from loopdeck.providers.common.scripts import DOWN, ESC, TAB, UP, bracketed
from loopdeck.providers.ports import KeyJob, KeyStep, Script

SHIFT_LEFT = b"\x1b[1;2D"

_FOLDS_ABOVE = 1000
"""In characters. Codex shows a longer paste as `[Pasted Content N chars]`."""
_MOST_ROWS, _NARROW_COLS = 8, 36
_APPROVALS = (approvals.COMMAND, approvals.EDITS, approvals.MCP, "Approval")


def runs_as_a_command(text: str) -> bool:
    return text.lstrip().startswith(("/", "!"))


def paste(text: str) -> bytes:
    # A leading space keeps `/` and `!` from being commands. It is a separate paste, so that it is never folded.
    return (bracketed(" ") if runs_as_a_command(text) else b"") + bracketed(_padded(text))


def holds(draft: str, text: str) -> bool:
    padded = _padded(text)
    folded = len(padded) > _FOLDS_ABOVE and same_text(draft, f"[Pasted Content {len(padded)} chars]")
    return folded or same_text(draft, without_sparkles(text))


def _padded(text: str) -> str:
    """The text with trailing spaces, which Codex trims when it sends.

    One space closes the popup of a final `@name` or `$name`, which would take the Enter. Text that might scroll inside
    the box, and so could not be checked, is padded until Codex folds it into a marker.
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
    """Answer with the option's digit, which acts at once.

    A queued approval can replace this one and look the same, except that its cursor is on the first option. So the
    cursor is first moved away, and its return shows that the digit was taken.
    """
    closed = scripts.gone(dialog)
    if dialog.cursor == 0:
        moved = scripts.still(dialog, lambda now: now.cursor != 0)
        # Up wraps around to No. If No is off the screen that would scroll the list, so press Down instead.
        step, job = (UP, KeyJob.UP) if dialog.options[-1].number else (DOWN, KeyJob.DOWN)
        reading = yield KeyStep(step, scripts.either(moved, closed), "the cursor moving", job=job)
        if not scripts.same_dialog(dialog, reading.dialog):
            raise Refusal("The dialog changed while it was being answered, so nothing was chosen.")
    replaced = scripts.still(dialog, lambda now: now.cursor == 0)
    key = str(option.number).encode() if option.number else ESC
    yield KeyStep(key, scripts.either(closed, replaced), "the dialog closing")


def _write(dialog: Dialog, index: int, text: str) -> Script:
    if not text.strip():
        raise Refusal(f'"{dialog.options[index].label}" needs your words. Give the answer as text.')
    now = yield from scripts.move_to(dialog, index)
    if now.field is None:
        yield KeyStep(TAB, scripts.still(dialog, lambda seen: seen.field == ""), "the field opening")
    # A question asked during a turn has a plain field, where a blank line would be read as the end of the question.
    words = " ".join(text.split()) if dialog.title.startswith(questions.ASIDE) else text
    keys = bracketed(words if dialog.title.startswith(questions.ASIDE) else _padded(words))
    yield KeyStep(keys, scripts.still(dialog, lambda seen: holds(seen.field or "", words)), "the answer appearing")
    yield from scripts.confirm(dialog, job=KeyJob.SUBMIT_FIELD)


def uncover(reading: Reading) -> Script:
    dialog = reading.dialog
    if dialog is None or not dialog.covered:
        return
    if dialog.field:
        raise Refusal("You have begun an answer in the pane. Finish or clear it there.")
    keys = {"pager": b"q", "folded": SHIFT_LEFT, "field": TAB}[dialog.covered]
    yield KeyStep(keys, lambda now: now.dialog is None or now.dialog.covered != dialog.covered, "the dialog opening")
