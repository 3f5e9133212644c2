"""Claude Code's state, from what it reports (OSC 7501), then its screen, then its title."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopdeck.model.reading import Dialog, Reading
from loopdeck.model.screen import Snapshot
from loopdeck.model.states import DIALOG_STATES, Autonomy, State
from loopdeck.providers.claude import notices
from loopdeck.providers.claude.box import ClaudeInputBox, find_box, is_rule, visible_rows
from loopdeck.providers.claude.dialogs import PLAN_HEADING, SIGNIN_HEADING, read_menu
from loopdeck.providers.claude.menus import find_menu, offers_keys, opener_above

HIDDEN_TITLE = "Waiting for your answer"
_INSERTING = ", in vim's insert mode"
_UNANSWERED = ", under a prompt with no reply"
_STASHED = ", and a draft is stashed"

_SCROLLED = re.compile(r"\((?:ctrl\+end|click)\) ↓", re.I)
_INTERRUPTIBLE = re.compile(r"\b(?:esc|f\d+|\w+\+\S+) to interrupt|· esc(?: t[o ]*(?:i\w*)?)? ?…", re.I)
_BACKGROUND_TASKS = re.compile(r"(?:^|·) *\d+ (?:shell|monitor|background task|local agent|bash)", re.M)
_BACKGROUND_AGENTS = re.compile(r"^[ ❯]*◯ ", re.M)
_COVERED = re.compile(r"  (?:Send or clear your message|You can answer in a moment)")
_COMMAND_ROW = re.compile(r" +(?:❯ )?[/…][\w:-]+(?:  |$| \()")
_COMPLETION_ROW = re.compile(r" +(?:❯ )?(?:[+*◇] \S|\S+ +:[\w+-]+:$)")
_SIGNED_OUT = re.compile(r"   ((?:Not logged in|Missing API key|Invalid API key) · Run /login)$")
_TITLE_SPINNER = re.compile(r"[◐◑◒◓⠁-⣿] ")
_ONBOARDING = re.compile(
    r" ?(?:Welcome to Claude Code|Let's get started|To change this later, run /theme|Security notes"
    r"|Browser didn't open|Paste code here)"
)


def read(snapshot: Snapshot) -> Reading:
    rows = visible_rows(snapshot)
    box = find_box(snapshot, rows)
    if box is None or not _is_live(box):
        return _with_report(_without_box(snapshot, rows), snapshot)
    reading = _with_report(_with_box(snapshot, box), snapshot)
    stashed = any(row.endswith("draft stashed") for row in (*box.above[-1:], *box.footer))
    mode = f", in {box.mode} mode" if box.autonomy is Autonomy.FULL else ""
    block = notices.last_block(box.above) if reading.state is State.IDLE else ()
    unanswered = bool(block) and block[0].startswith("❯") and not any(row.startswith("  ⎿") for row in block)
    shown = {_INSERTING: box.inserting, _UNANSWERED: unanswered, _STASHED: stashed}
    notes = mode + "".join(note for note in shown if shown[note])
    return replace(reading, autonomy=box.autonomy, rule=reading.rule + notes)


def _is_live(box: ClaudeInputBox) -> bool:
    """Whether this is the real input box: not followed by a menu or shell output, and not the frame of a question."""
    if any(row.lstrip().lower().startswith(("❯ 1.", "enter to select")) for row in box.footer):
        return False
    indented = [row.startswith(" ") for row in box.footer if row]
    return all(indented) or not indented[0]


def is_inserting(reading: Reading) -> bool:
    return _INSERTING in reading.rule


def ends_with_a_prompt(reading: Reading) -> bool:
    return _UNANSWERED in reading.rule


def has_stash(reading: Reading) -> bool:
    return reading.rule.endswith(_STASHED)


def _with_report(seen: Reading, snapshot: Snapshot) -> Reading:
    """Combine the screen's reading with the OSC 7501 report. A visible dialog wins, as only the screen has options."""
    status = snapshot.status
    if status is None:
        return seen
    rule = f"OSC 7501 says {status.state}"
    if status.state == "blocked":
        state = {"auth": State.SIGNIN, "question": State.QUESTION}.get(status.kind, State.PERMISSION)
        if seen.dialog and seen.dialog.title == HIDDEN_TITLE and state in DIALOG_STATES:
            return replace(seen, state=state)
        if seen.state in DIALOG_STATES or (state is State.SIGNIN and seen.state is not State.IDLE):
            return seen
        if seen.state is State.LIMITED and not status.kind:
            # Claude Code reports the menu at a usage limit as a dialog without a kind.
            return seen
        if status.message.startswith("trust "):
            state = State.TRUST
        message = seen.message if seen.state is State.OVERLAY and seen.message else status.message
        return Reading(state, rule, draft=seen.draft if state is State.SIGNIN else None, message=message)
    if seen.state in DIALOG_STATES or seen.state is State.OVERLAY or seen.dialog:
        return seen
    if status.state == "working" and seen.state is not State.WORKING:
        if seen.state is State.IDLE and status.message.endswith("still running"):
            return replace(seen, background=True)
        return Reading(State.WORKING, rule, draft=seen.draft)
    if status.state == "error" and seen.state is not State.WORKING:
        state = notices.failure_kind(status.message) or State.ERROR
        return replace(seen, state=state, rule=rule, message=status.message or seen.message)
    failed = seen.state in (State.ERROR, State.LIMITED, State.SIGNIN)
    if status.state in ("idle", "done") and failed and seen.draft is not None and not seen.resumes_itself:
        # A resumed conversation still shows the failure that it once ended with, so trust the report.
        return replace(seen, state=State.IDLE, rule=rule, message="")
    return seen


def _hidden(why: str, rule: str, draft: str | None = None) -> Reading:
    return Reading(State.PERMISSION, rule, Dialog(HIDDEN_TITLE, "", covered=why), draft)


def _scrolled_away(rows: Sequence[str]) -> bool:
    return any(HIDDEN_TITLE in row and _SCROLLED.search(row) for row in rows)


def _without_box(snapshot: Snapshot, rows: Sequence[str]) -> Reading:
    if _scrolled_away(rows[-2:]):
        return _hidden("scrolled", "the view is scrolled away from a dialog")
    if len(rows) > 1 and is_rule(rows[-2]) and re.search(r"Showing detailed|dialog waiting|working ·", rows[-1]):
        if "dialog waiting" in rows[-1]:
            return _hidden("pager", "the transcript view says that a dialog waits")
        return Reading(State.OVERLAY, "the transcript view")
    opener = opener_above(rows, len(rows))
    if opener is None and any(map(_ONBOARDING.match, rows)) and not any(row.startswith(("╌", "●")) for row in rows):
        return _onboarding(rows)
    menu = find_menu(rows, snapshot.cols)
    if menu and (menu.hint or (menu.cursor is not None and (menu.opener or len(menu.items) > 1))):
        return read_menu(menu, snapshot)
    heading = "" if opener is None else next((row.strip() for row in rows[opener + 1 :] if row), "")
    if SIGNIN_HEADING.match(heading):
        return Reading(State.SIGNIN, "the sign-in page", message=heading)
    if PLAN_HEADING.match(heading):
        return Reading(State.PERMISSION, "a plan whose menu is not drawn")
    if notices.spins(notices.last_block(rows)):
        return Reading(State.WORKING, "the spinner")
    if (opener is not None and rows[opener][0] == "▔") or any(map(offers_keys, rows[-2:])):
        return Reading(State.OVERLAY, "a page in place of the input box", message=heading)
    notice = notices.last_notice(rows)
    if state := notices.failure_kind(notice):
        return Reading(state, "the conversation ends with a failure", message=notice)
    return Reading(State.UNKNOWN, "neither an input box nor a dialog")


def _onboarding(rows: Sequence[str]) -> Reading:
    for row in rows:
        if notices.failure_kind(row.strip()) is State.ERROR:
            return Reading(State.ERROR, "the first run failed", message=row.strip())
    return Reading(State.SIGNIN, "the first run", message="Claude Code has not been set up yet.", first_run=True)


def _with_box(snapshot: Snapshot, box: ClaudeInputBox) -> Reading:
    block = notices.last_block(box.above)
    if covered := _covered_dialog(snapshot, box, block):
        return covered
    scrolled = any(map(_SCROLLED.search, block[-3:]))
    # When the view is scrolled up, its last rows are old history and say nothing of the present.
    block = () if scrolled else block
    first, hints = block[0] if block else "", box.hints
    if _INTERRUPTIBLE.search(hints):
        if any(row == "  Waiting for permission…" for row in block[-2:]):
            return Reading(State.PERMISSION, "a dialog is announced and not yet drawn")
        return Reading(State.WORKING, "the footer offers to interrupt", draft=box.draft)
    if notices.spins(block) or box.shown.startswith("Press up to edit queued"):
        return Reading(State.WORKING, "the spinner or a queued message above the input box", draft=box.draft)
    if _has_popup(box):
        return Reading(State.OVERLAY, "a list of completions or shortcuts at the input box")
    waits = notices.WAITS_FOR_AGENTS.match(first)
    agents = bool(_BACKGROUND_AGENTS.search(hints)) and not snapshot.title.startswith("✳")
    if not waits and _streams_unannounced(snapshot, box, first, scrolled):
        return Reading(State.WORKING, "a turn with no end, and a footer that cannot tell", draft=box.draft)
    if agents or (waits and not snapshot.title.startswith("✳") and "/tasks to see" not in hints):
        return Reading(State.WORKING, "a background agent", draft=box.draft, background=True)
    tasks = _BACKGROUND_TASKS.search(hints) or (box.draft and first.endswith("still running"))
    background = bool(tasks) or any(child.state == "working" for child in snapshot.children)
    failure = _failure(box, "" if scrolled else notices.last_notice(box.above))
    return replace(
        failure or Reading(State.IDLE, "the input box, and no sign of work"), draft=box.draft, background=background
    )


def _covered_dialog(snapshot: Snapshot, box: ClaudeInputBox, block: Sequence[str]) -> Reading | None:
    if _scrolled_away(block[-3:]):
        return _hidden("scrolled", "the view is scrolled away from a dialog", box.draft)
    if any(row.startswith("Claude has a question for you") for row in box.above[-len(block) - 2 :]):
        return _hidden("draft", "a dialog waits for the draft to go", box.draft)
    if not block or (block[0][:1].strip() and not is_rule(block[0], "─╌")):
        return None
    notice_at = next((index for index in range(-min(5, len(block)), 0) if _COVERED.match(block[index])), None)
    if notice_at is None and not is_rule(block[0], "─╌"):
        return None
    menu = find_menu(box.above[:notice_at], snapshot.cols)
    if menu is None:
        return _hidden("draft", "a dialog waits for the draft to go", box.draft) if notice_at else None
    # A dialog shows no key hint while the input box has focus, so supply one to have it read as complete.
    reading = read_menu(replace(menu, hint=menu.hint or "covered"), snapshot)
    dialog = reading.dialog and replace(reading.dialog, covered="draft")
    return replace(reading, rule=f"{reading.rule}, above the input box", dialog=dialog, draft=box.draft)


def _has_popup(box: ClaudeInputBox) -> bool:
    if any("/ for" in row for row in box.footer) and any("! for" in row for row in box.footer):
        return True
    if not box.draft:
        return False
    if box.draft.startswith("/"):
        return any(map(_COMMAND_ROW.match, (*box.above[-4:], *box.footer[:2])))
    completes = box.draft.split()[-1].startswith(("@", ":"))
    return completes and any(map(_COMPLETION_ROW.match, (*box.above[-1:], *box.footer[:1])))


def _streams_unannounced(snapshot: Snapshot, box: ClaudeInputBox, first: str, scrolled: bool) -> bool:
    """Whether a reply is streaming with no visible sign: no spinner, and a draft or narrow pane hides the hint."""
    if notices.FINISHED.match(first) or first.startswith("∷") or "? for shortcuts" in box.hints:
        return False
    if snapshot.spans is not None or snapshot.title:
        return bool(_TITLE_SPINNER.match(snapshot.title))
    # A plain-text capture has no title. Versions that show "manual mode" end each turn with a line, missing here.
    in_reply = not scrolled and bool(box.above) and first[:1] in ("●", "⏺", " ", "")
    return bool(box.draft) and in_reply and "manual mode" in box.hints


def _failure(box: ClaudeInputBox, notice: str) -> Reading | None:
    if "again to exit" in box.hints:
        return None
    for index, row in enumerate(box.footer):
        if row.startswith("  ⚠") and notices.failure_kind(row[3:].strip()) is State.LIMITED:
            # For a minute or so after the reset, the footer says "shortly" in place of "automatically".
            resumes = any(re.search("Continuing (automatically|shortly)", row) for row in box.footer[index:])
            return Reading(State.LIMITED, "the limit in the footer", message=row[3:].strip(), resumes_itself=resumes)
    if signed_out := next(filter(None, map(_SIGNED_OUT.search, (*box.above[-1:], *box.footer))), None):
        return Reading(State.SIGNIN, "the sign-in hint at the input box", message=signed_out[1])
    asks_again = box.draft == "" and box.shown.startswith(("Send a message to try", "Once fixed"))
    state = notices.failure_kind(notice) or (State.ERROR if asks_again and notice else None)
    return Reading(state, "the conversation ends with a failure", message=notice) if state else None
