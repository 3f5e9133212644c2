"""Runs the `evidence-later` checks of the owner's board on the target branch, in a clean checkout. This blocks."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from loopdeck.board.reopening import reopen
from loopdeck.board.selection import only_task
from loopdeck.board.sources import find_tracker, task_source
from loopdeck.formats import evidence, layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.morning import Verified
from loopdeck.model.task import Board
from loopdeck.repo.checkouts import Checkouts, Setup
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.target import find_target
from loopdeck.runner import sandboxes
from loopdeck.runner.record import safe_name
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.text_file import code, one_line, without_controls


@frozen
class _CheckSetup:
    checkouts: Checkouts
    commit: str
    logs: Path
    timeout_s: float


def today() -> date:
    return datetime.now(UTC).date()


def verify(
    paths: DeckPaths, settings: Settings, names: Sequence[str], *, say: Callable[[str], None], stop: threading.Event
) -> Iterator[Verified]:
    """Those that are due; with `names`, these tasks whatever their date."""
    board, where_to_run = task_source(paths.root).read(), None
    for item in _chosen(board, names):
        task = item.task
        if not (names or item.on):
            yield Verified(task.id, task.title, "unusable", f"{item.labels[-1]} is not {evidence.LABEL}YYYY-MM-DD.")
        elif not (names or item.is_due(today())):
            yield Verified(task.id, task.title, "later", f"it is due on {item.on}.")
        elif not item.command:
            yield Verified(task.id, task.title, "unusable", f"add the note `{evidence.NOTE} <command>` to it.")
        else:
            say(f"{task.id}: {item.command}")
            where_to_run = where_to_run or _check_setup(paths, settings, stop)
            yield _run(paths.root, board, item, where_to_run)


def _chosen(board: Board, names: Sequence[str]) -> list[evidence.DeferredCheck]:
    awaited = evidence.awaited(board)
    wanted = {only_task(board, name).id for name in names}
    if missing := sorted(wanted - {item.task.id for item in awaited}):
        raise Refusal(f"{missing[0]} awaits no evidence: that takes a task that is Done and has a verify: label.")
    return [item for item in awaited if item.task.id in wanted or not names]


def _check_setup(paths: DeckPaths, settings: Settings, stop: threading.Event) -> _CheckSetup:
    root, git = paths.root, Git(paths.root)
    if not is_repository(root):
        raise Refusal(f"{root} is not a git repository, so nothing has landed that could be verified.")
    paths.create()
    charter = read_charter(path) if (path := layout.newest_charter(root)) else None
    target = find_target(git, (charter.target if charter else "") or read_loopmd(root).landing_branch)
    timeout_s = settings.loop.gate_minutes * 60
    setup = Setup((charter.setup if charter else "") or settings.setup, timeout_s)
    sandbox = sandboxes.outside_a_loop(paths, settings, charter)
    home, hides = paths.state / "checkouts", find_tracker(root).is_forge
    checkouts = Checkouts(git, home, setup, f"{paths.id}:gate", stop, sandbox, hides_logins=hides)
    return _CheckSetup(checkouts, git.resolve(target.ref), paths.state / "verify", timeout_s)


def _run(root: Path, board: Board, item: evidence.DeferredCheck, where_to_run: _CheckSetup) -> Verified:
    task, log = item.task, where_to_run.logs / f"{safe_name(item.task.id)}.log"
    # A setup that fails is refused here: it says nothing of the task, so it reopens nothing.
    with where_to_run.checkouts.lease(where_to_run.commit, log.with_suffix(".setup.log")) as checkout:
        checked = checkout.check(item.command, log=log, timeout_s=where_to_run.timeout_s)
    if where_to_run.checkouts.stop.is_set():
        raise Refusal(f"Verifying was stopped, and {task.id} is as it was.")
    where = f"on {where_to_run.commit[:12]}, {today()}"
    if checked.ok:
        task_source(root).edit(
            task.id, remove_labels=item.labels, note=f"Verified {where}: {code(item.command)} passed."
        )
        return Verified(task.id, task.title, "passed", item.command)
    how = "changed tracked files" if checked.changed else f"exited {checked.exit}"
    failure = f"{code(item.command)} {'ran out of time' if checked.timed_out else how}"
    done = reopen(root, board, task, f"Verifying failed {where}: {failure}. {one_line(checked.tail[-600:])}")
    return Verified(task.id, task.title, "failed", f"{failure}. {done} The output is in {log}.")


def defer(root: Path, name: str, when: str, command: str) -> str:
    """Make a task `evidence-later`. `when` is a date, or a number of days such as `7d`. Says what was done."""
    days = when.strip().lower().removesuffix("d")
    on = today() + timedelta(int(days)) if days.isdecimal() and len(days) < 5 else evidence.read_date(when)
    if on is None:
        raise Refusal(f"{when!r} is no date. Give YYYY-MM-DD, or a number of days such as 7d.")
    task, command = only_task(task_source(root).read(), name), command.strip()
    if without_controls(command) != command or "\n" in command or "<!--" in command:
        raise Refusal("The command must be plain text on one line. Put a longer one in a script.")
    if not (known := command or evidence.command_of(task)):
        raise Refusal(f"{task.id} has no check of its own. Give the command that verifies it.")
    if known == evidence.command_of(task):
        note = ""
    else:
        note = f"{evidence.NOTE} {code(command) if '`' in command else command}"
        # A note that is there already is not added again, and the newest has to count.
        note = f"Changed on {datetime.now(UTC):%Y-%m-%d %H:%M:%S}.\n{note}" if note in task.notes else note
    label, old = f"{evidence.LABEL}{on}", evidence.labels_of(task)
    task_source(root).edit(task.id, add_labels=[label], remove_labels=set(old) - {label}, note=note, by_owner=True)
    return f"From {on}, and once {task.id} is Done, `loopdeck verify` runs: {known}"
