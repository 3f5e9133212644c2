"""A loop needs nothing of its tasks but the port."""

import asyncio
from dataclasses import replace

from loopdeck.board import sources
from loopdeck.board.stages import TaskStage, status_for
from loopdeck.model.task import Board, BoardConfig, Task
from tests.runner.loops import closeout, landed, running, write_charter
from tests.support import git, worktrees_of


class Remembered:
    """Tasks with no files, as a forge's issues would be."""

    def __init__(self):
        self.config, self.tasks, self.changed = BoardConfig(prefix="t"), {}, asyncio.Event()

    def put(self, number, script):
        id = f"T-{number}"
        self.tasks[id] = Task(id, f"Task {number}", description=script, check=f"test -f f{number}")
        self.changed.set()

    def exists(self):
        return True

    def folder(self):
        return None

    def bookkeeping(self):
        return []

    def read(self):
        return Board("", self.config, tuple(self.tasks.values()))

    def edit(self, task_id, *, status, **rest):
        task = self.tasks[task_id]
        self.tasks[task_id] = replace(task, status=status_for(status, self.config), done=status is TaskStage.DONE)
        return task != self.tasks[task_id]

    async def follow(self, reread):
        while True:
            self.changed.clear()
            await reread()
            await self.changed.wait()


async def test_a_loop_works_the_tasks_of_another_source_and_hears_of_new_ones(repo, monkeypatch):
    source = Remembered()
    monkeypatch.setattr(sources, "BacklogSource", lambda root: source)
    source.put(1, "[[until f0]][[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: source.tasks["T-1"].status == "In Progress")
        source.put(2, "[[write f2 2]]")
        await watched.until(lambda: landed(repo) == ["T-2"])
        (worktrees_of(repo) / "loop1-w1/f0").touch()
        await watched.closed()
    assert landed(repo) == ["T-2", "T-1"] and "T-1" in closeout(repo)
    assert [task.status for task in source.tasks.values()] == ["Done", "Done"]
    assert "backlog" not in git(repo, "ls-files") and not (repo / "backlog").exists()
