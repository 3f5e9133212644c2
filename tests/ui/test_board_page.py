"""The board by keys."""

import threading

import pytest

from loopdeck.board import sources
from loopdeck.board.backlog import edit_task, read_board
from loopdeck.board.stages import TaskStage
from loopdeck.model.errors import Refusal
from tests.board.boards import add
from tests.runner.loops import add_task, landed, statuses, write_charter
from tests.support import worktrees_of
from tests.ui.driving import at_the_deck

pytestmark = pytest.mark.slow


def order(owner, *ids):
    """The ids in the order in which the list has them."""
    return sorted(ids, key=owner.text().index)


@pytest.mark.parametrize("size", [(45, 30), (160, 48)])
async def test_tasks_are_read_found_edited_and_added(repo, size):
    add_task(repo, 1, "Keep [b]this[/b] text.", criteria=["It parses"], title="Fractions")
    add_task(repo, 2, "Reads a photo.", needs=[1], title="Receipts")
    async with at_the_deck(repo, (80, 24)) as owner:
        await owner.press("b")
        await owner.see("To do · 2")
        await owner.pilot.resize_terminal(*size)
        for words in ("Keep [b]this[/b] text.", "○ It parses", "$ test -f f1", "esc back"):
            await owner.see(words)
        await owner.press("slash", *"PHOTO", "enter")
        await owner.see("To do · 1")
        await owner.press("enter")
        await owner.see("Edit T-2")
        await owner.press("s", *["tab"] * 5, "end", *",T-9", "ctrl+s")
        await owner.see("no readable task T-9")
        await owner.press(*["tab"] * 5, "end", *["backspace"] * 4, "ctrl+s")
        await owner.until(lambda: "T-2 Receiptss" in owner.text() and "Edit T-2" not in owner.text())
        task = read_board(repo).find("2")
        assert (task.title, task.dependencies, task.check) == ("Receiptss", ("T-1",), "test -f f2")
        await owner.press("escape")
        await owner.see("To do · 2")
        await owner.press("t")
        await owner.see("Add a task")
        await owner.press(*"New", "ctrl+s")
        await owner.until(lambda: getattr(owner.app.screen, "selected", "") == "T-3")


async def test_the_order_is_changed_across_priorities_and_others_edits_show(repo):
    add(repo, 1, priority="high")
    add(repo, 2)
    add(repo, 3, labels="[needs-owner]")
    add(repo, 4, "Parked")
    async with at_the_deck(repo) as owner:
        await owner.press("b")
        await owner.see("only you can do it")
        await owner.press("j", "j", "K", "K")
        await owner.see("PAN-3 now has high priority")
        await owner.until(lambda: order(owner, "PAN-1 Task", "PAN-2 Task", "PAN-3 Task")[0] == "PAN-3 Task")
        await owner.until(lambda: not owner.app.screen._moving.locked())
        edit_task(repo, "PAN-2", status=TaskStage.DONE)
        await owner.see("Done · 1")
        await owner.press("j", "j", "T")
        await owner.see("To do · 3")
        assert statuses(repo)["PAN-4"] == "To Do"


async def test_a_running_loop_follows_the_order_and_shows_what_it_does(repo):
    add_task(repo, 1, "[[until go]][[write f1 1]]")
    add_task(repo, 2)
    add_task(repo, 3)
    write_charter(repo, lanes=1)
    async with at_the_deck(repo) as owner:
        await owner.deck.loop.run()
        await owner.press("b")
        await owner.see("working · standin")
        await owner.see("In progress · 1")
        await owner.press("G", "K")
        await owner.until(lambda: [task.id for task in owner.deck.loop.view().ready] == ["T-3", "T-2"])
        (worktrees_of(repo) / "loop1-w1/go").touch()
        await owner.see("Done · 3")
        assert landed(repo) == ["T-1", "T-3", "T-2"]


async def test_a_slow_or_failing_source_does_not_stop_the_screen(repo, monkeypatch):
    add_task(repo, 1)
    answered, real = threading.Event(), sources.BacklogSource

    def unreachable():
        answered.wait(60)
        raise Refusal("The tracker did not answer.")

    def source(root):
        made = real(root)
        made.read = unreachable
        return made

    async with at_the_deck(repo) as owner:
        monkeypatch.setattr(sources, "BacklogSource", source)
        await owner.press("b")
        await owner.see("Reading the board")
        answered.set()
        await owner.see("✗ The tracker did not answer.")
