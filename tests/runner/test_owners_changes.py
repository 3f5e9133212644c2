"""The owner changes the board and the repository, during a loop and between loops."""

import pytest

from loopdeck.board.backlog import edit_task, read_board
from loopdeck.board.reopening import reopen
from loopdeck.runner import batches
from tests.runner.loops import (
    add_task,
    closeout,
    landed,
    run_through,
    running,
    script_standins,
    statuses,
    write_charter,
)
from tests.support import git

pytestmark = pytest.mark.slow


def plan(repo, **keys):
    write_charter(repo, **keys)
    git(repo, "add", "backlog")
    git(repo, "commit", "-qm", "Plan")


async def test_no_work_is_lost_when_the_work_is_a_document_on_the_board(repo):
    script = "[[write backlog/docs/doc-1.md a]][[write backlog/decisions/d-1.md b]][[write backlog/tasks/t-9.md c]]"
    add_task(repo, 1, script, "test -f backlog/docs/doc-1.md")
    plan(repo)
    await run_through(repo)
    changed = git(repo, "show", "--name-only", "--format=", "main").split()
    assert changed == ["backlog/decisions/d-1.md", "backlog/docs/doc-1.md"]


async def test_done_is_measured_against_an_edit_and_after_a_dependency_that_came_late(repo):
    add_task(repo, 1)
    add_task(repo, 2, labels=["needs-owner"])
    plan(repo, gate="test ! -e f1 || test -e f2 || sleep 600")
    async with running(repo) as watched:
        await watched.until(lambda: "is being proved" in watched.story() and statuses(repo)["T-1"] == "In Progress")
        add_task(repo, 1, "[[write f1 edited]]", needs=[2])
        await watched.until(lambda: [lane.activity for lane in watched.loop.view().lanes] == ["needs T-2"])
        add_task(repo, 2)
        await watched.closed()
    assert landed(repo) == ["T-2", "T-1"] and git(repo, "show", "main:f1").strip() == "edited"
    assert statuses(repo) == {"T-1": "Done", "T-2": "Done"}


async def test_done_is_measured_so_a_stashed_done_runs_nothing_twice_and_a_reopened_task_runs_again(repo):
    add_task(repo, 1)
    plan(repo)
    await run_through(repo)
    git(repo, "stash")
    add_task(repo, 2, needs=[1])
    write_charter(repo, 2)
    await run_through(repo)
    assert landed(repo) == ["T-1", "T-2"] and "the board did not say so" in closeout(repo, 2)
    git(repo, "stash", "pop")
    git(repo, "rm", "-q", "f1")
    git(repo, "commit", "-qm", "Take it out")
    board = read_board(repo)
    reopen(repo, board, board.find("T-1"), "Once more.")
    write_charter(repo, 3)
    await run_through(repo)
    assert landed(repo) == ["T-1", "T-2", "T-1"] and statuses(repo) == {"T-1": "Done", "T-2": "Done"}


async def test_done_is_measured_so_a_revert_is_told_and_a_reused_id_is_a_new_task(repo):
    add_task(repo, 1)
    add_task(repo, 2, needs=[1])
    add_task(repo, 4, "[[until never]]")
    plan(repo)
    async with running(repo) as watched:
        await watched.until(lambda: statuses(repo)["T-2"] == "Done")
        git(repo, "revert", "--no-edit", "main~1")
        (repo / "backlog/tasks/t-2 - Task-2.md").unlink()
        add_task(repo, 2, "[[write other 2]]", "test -f other", title="Another")
        await watched.item("T-1 (Task 1) is Done on the board, but its work")
        await watched.until(lambda: landed(repo) == ["T-1", "T-2", "T-2"] and statuses(repo)["T-2"] == "Done")
        edit_task(repo, "T-4", status="Done")
        await watched.closed()
    assert "no longer on main" in closeout(repo) and "no longer on main" in read_board(repo).find("T-1").notes
    assert git(repo, "show", "main:other").strip() == "2"


async def test_done_is_measured_against_an_edit_that_is_made_while_the_deck_is_down(repo, tmp_path):
    add_task(repo, 1)
    plan(repo, gate=f"until test -e {tmp_path}/go; do sleep 0.1; done")
    async with running(repo) as watched:
        await watched.until(lambda: "is being proved" in watched.story() and statuses(repo)["T-1"] == "In Progress")
    edit_task(repo, "T-1", note="[[write f1 edited]]", by_owner=True)
    (tmp_path / "go").touch()
    await run_through(repo)
    assert landed(repo) == ["T-1"] and git(repo, "show", "main:f1").strip() == "edited"


async def test_done_is_measured_so_a_task_that_is_edited_as_the_target_moves_runs_again(repo, monkeypatch):
    add_task(repo, 1)
    plan(repo)
    # The check already passes when the task runs again, so a reviewer judges it.
    script_standins(repo, monkeypatch, {"VERDICT": "[[say VERDICT: PASS]]"})
    move_target, seen = batches.move_target, []

    def edit_and_move(run, effect):
        seen.append(read_board(repo).find("T-1").notes)
        if len(seen) == 1:
            edit_task(repo, "T-1", note="[[write f1 edited]]", by_owner=True)
        return move_target(run, effect)

    monkeypatch.setattr(batches, "move_target", edit_and_move)
    await run_through(repo)
    assert landed(repo) == ["T-1", "T-1"] and git(repo, "show", "main:f1").strip() == "edited"
    assert "edited while it landed" in seen[1] and statuses(repo) == {"T-1": "Done"}
