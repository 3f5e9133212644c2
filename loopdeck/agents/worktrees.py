"""Worktrees of single agents: making them, counting their changes, and offering to remove them once merged."""

from __future__ import annotations

import asyncio
import contextlib
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from watchfiles import awatch

from loopdeck.agents import ports
from loopdeck.agents.fleet import Fleet
from loopdeck.agents.pane import Pane
from loopdeck.background import Listeners, Tasks
from loopdeck.model.agent import AgentSpec, Changes
from loopdeck.model.errors import Refusal
from loopdeck.model.inbox import Card, InboxItem
from loopdeck.model.reading import Choice, Option, Role
from loopdeck.model.states import State
from loopdeck.repo import diffs, set_aside, snapshot, worktrees
from loopdeck.repo.command import run_command
from loopdeck.repo.git import Git
from loopdeck.repo.set_aside import SavedWork
from loopdeck.repo.worktrees import Worktree
from loopdeck.store.database import Database
from loopdeck.store.documents import Document
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings

SETUP_TIMEOUT_S = 1800
COUNT_EVERY_S = 2.0
MID_TURN_COUNTS = 3
"""Each count runs git, so agents that are in the middle of their work take turns: this many in each round."""
WORKTREE = Document("worktree", Worktree)
KEPT = Document("kept-worktree", str)


class _Counted(NamedTuple):
    """A pane as it was when its lines were last counted."""

    since: float
    progress: int
    at: float


class Worktrees:
    def __init__(self, paths: DeckPaths, db: Database, fleet: Fleet, changed: Callable[[], None]) -> None:
        self._paths, self._db, self._fleet, self._changed = paths, db, fleet, changed
        self._tasks = Tasks()
        self.removed: Listeners[[str]] = Listeners()
        """Called with the folder of a worktree that is gone."""
        self._making, self._counting = asyncio.Lock(), asyncio.Lock()
        self._in_setup: set[str] = set()
        self._activity, self._stopping = asyncio.Event(), asyncio.Event()
        self._merges: asyncio.Task[None] | None = None
        fleet.on_change(self._activity.set)
        fleet.inbox.handle("worktree", self._answer)

    def start(self) -> None:
        self._tasks.start(self._count_changes())
        self._watch_if_needed()

    async def stop(self) -> None:
        self._stopping.set()
        if self._merges:
            await asyncio.wait([self._merges])
        await self._tasks.cancel()

    def known(self) -> list[Worktree]:
        return list(WORKTREE.all(self._db).values())

    async def provide(
        self, spec: AgentSpec, settings: Settings, env: Mapping[str, str], *, never_in_place: bool = False
    ) -> tuple[AgentSpec, str]:
        """Return the spec moved into a new worktree, and any warning for the owner.

        If no worktree can be made, the agent works in the main checkout.
        """
        root = self._paths.root
        in_place = replace(spec, cwd=str(root), branch="", base="")
        try:
            async with self._making:
                tree = await asyncio.to_thread(worktrees.for_agent, root, spec.name, settings.worktree_root(root))
        except Refusal as refusal:
            if never_in_place:
                raise Refusal(f"No worktree could be made for {spec.name}. {refusal}") from refusal
            return in_place, f"No worktree could be made, so {spec.name} works in {root} itself. {refusal}"
        if tree is None:
            return in_place, ""
        return _within(spec, tree), await self._take_on(tree, settings, env)

    async def bring_back(
        self, old: Worktree, saved: SavedWork, settings: Settings, env: Mapping[str, str]
    ) -> tuple[Worktree, str]:
        """A new worktree with the saved work, in the old one's place if that is free, and any warning."""
        root, name = self._paths.root, old.path.name.removeprefix("loopdeck-")
        async with self._making:
            tree = await asyncio.to_thread(worktrees.for_agent, root, name, old.path.parent, saved.head)
        if tree is None:
            raise Refusal(f"Git no longer has the commit {saved.head[:10]}, which that work was on.")
        tree = replace(tree, base=await asyncio.to_thread(Git(root).resolve, old.base) or tree.base)
        WORKTREE.put(self._db, str(tree.path), tree)
        self._in_setup.add(str(tree.path))
        try:
            await asyncio.to_thread(set_aside.put_back, Git(root), saved, tree.path)
        finally:
            self._in_setup.discard(str(tree.path))
        return tree, await self._take_on(tree, settings, env)

    async def _take_on(self, tree: Worktree, settings: Settings, env: Mapping[str, str]) -> str:
        WORKTREE.put(self._db, str(tree.path), tree)
        self._watch_if_needed()
        self._in_setup.add(str(tree.path))
        try:
            return await asyncio.to_thread(self._set_up, settings.setup, tree, env) if settings.setup else ""
        finally:
            self._in_setup.discard(str(tree.path))

    def starting_in(self) -> set[str]:
        """The folders whose agent is on its way, and has no pane yet."""
        return self._in_setup | self._fleet.launching_in()

    def _set_up(self, command: str, tree: Worktree, env: Mapping[str, str]) -> str:
        log, mark = self._paths.state / "setup" / f"{tree.path.name}.log", f"{self._paths.id}:setup"
        log.parent.mkdir(exist_ok=True)
        env = {**env, **ports.variables(ports.first_port(str(tree.path)))}
        outcome = run_command(command, tree.path, log=log, timeout_s=SETUP_TIMEOUT_S, env=env, mark=mark)
        return "" if outcome.ok else f"`{command}` failed in {tree.path}. Its output is in {log}."

    async def is_real(self, spec: AgentSpec) -> bool:
        """Whether git lists this folder as a worktree on this branch. A stored path alone cannot be trusted."""
        return await asyncio.to_thread(worktrees.is_listed, self._paths.root, Path(spec.cwd), spec.branch)

    async def at(self, spec: AgentSpec, cwd: str) -> AgentSpec | None:
        """The spec moved into the known worktree at `cwd`; None if there is no such worktree."""
        found = (_within(spec, tree) for tree in self.known() if str(tree.path) == cwd)
        moved = next(found, None)
        return moved if moved and await self.is_real(moved) else None

    async def remove(self, cwd: str) -> None:
        """Close the worktree's panes, and remove it with its branch. Refuses if that would lose work."""
        tree = next((tree for tree in self.known() if str(tree.path) == cwd), None)
        if tree is None:
            raise Refusal(f"{cwd} is not a worktree that loopdeck made for a single agent, so it stays.")
        if await asyncio.to_thread(worktrees.holds_work, self._paths.root, tree):
            raise Refusal(f"{tree.path} holds work that is not merged, so it stays. Merge {tree.branch} first.")
        await self.remove_tree(tree)

    async def remove_tree(self, tree: Worktree, *, saved: str = "") -> None:
        """`saved` is a ref that has its work. Without one, only a worktree whose work is merged is removed."""
        for pane in self.panes_in(tree):
            await self._fleet.close(pane.name)
        await asyncio.to_thread(worktrees.remove, self._paths.root, tree, saved=saved)
        self._forget(tree)

    def _forget(self, tree: Worktree) -> None:
        WORKTREE.delete(self._db, str(tree.path))
        KEPT.delete(self._db, str(tree.path))
        self._fleet.inbox.withdraw(f"worktree:{tree.path}")
        self.removed(str(tree.path))

    def panes_in(self, tree: Worktree) -> list[Pane]:
        return [pane for pane in self._fleet.panes() if pane.record.spec.cwd == str(tree.path)]

    async def _count_changes(self) -> None:
        counted: dict[str, _Counted] = {}
        while True:
            await self._activity.wait()
            self._activity.clear()
            counted = await self._count_round(counted)
            await asyncio.sleep(COUNT_EVERY_S)

    async def _count_round(self, before: Mapping[str, _Counted]) -> dict[str, _Counted]:
        """Count for each pane whose state has changed, and for the working ones that have waited longest."""
        panes = [pane for pane in self._fleet.panes() if pane.record.spec.base]
        now = {pane.name: _Counted(pane.since, pane.progress, time.monotonic()) for pane in panes}
        counted = {name: before[name] for name in now if name in before and before[name].since == now[name].since}
        behind = [pane for pane in panes if pane.name in counted and counted[pane.name].progress != pane.progress]
        behind.sort(key=lambda pane: counted[pane.name].at)
        due = {pane.name: pane for pane in (*behind[:MID_TURN_COUNTS], *(p for p in panes if p.name not in counted))}
        if behind[MID_TURN_COUNTS:]:
            self._activity.set()
        head = ""
        if any(not pane.record.spec.owner for pane in due.values()):
            with contextlib.suppress(Refusal, OSError):
                head = await asyncio.to_thread(Git(self._paths.root).resolve, "HEAD")
        for name, pane in due.items():
            counted[name] = now[name]
            await self._count(pane, head=head)
        return counted

    async def _count(self, pane: Pane, *, may_be_merged: bool = False, head: str = "") -> None:
        """Count the lines that the owner's checkout lacks. Asking git about a merge is slow, so it needs a reason.

        `head` is the commit of that checkout, if the caller knows it.
        """
        root, spec = self._paths.root, pane.record.spec
        tree = Worktree(Path(spec.cwd), spec.branch, spec.base)

        def count() -> tuple[Changes, bool]:
            if may_be_merged and worktrees.is_merged(root, tree):
                return Changes(), True
            git, base = Git(root), tree.base
            if tree.branch and not spec.owner and head != base:
                base = diffs.newest_base(git, tree.path, base, head or git.resolve("HEAD"))
            return snapshot.changes(tree.path, base), False

        with contextlib.suppress(Refusal, OSError):
            async with self._counting:
                may_be_merged |= pane.merged
                pane.changes, pane.merged = await asyncio.to_thread(count)
            self._changed()

    def _watch_if_needed(self) -> None:
        if self._merges is None and self.known():
            self._merges = self._tasks.start(self._watch_merges())

    async def _watch_merges(self) -> None:
        git_dir = await asyncio.to_thread(Git(self._paths.root).out, "rev-parse", "--absolute-git-dir")
        # Every merge, rebase and pull in the main checkout appends to its HEAD's reflog.
        logs = os.path.join(git_dir, "logs")
        # As a task, so that it runs once the watch below has begun, and no merge falls between the two.
        self._tasks.start(self._offer_merged())
        if os.path.isdir(logs):
            async for _ in awatch(logs, watch_filter=None, recursive=False, stop_event=self._stopping, step=200):
                await self._offer_merged()

    async def _offer_merged(self) -> None:
        root = self._paths.root
        for tree in self.known():
            with contextlib.suppress(Refusal, OSError):
                if not await asyncio.to_thread(worktrees.is_listed, root, tree.path, tree.branch):
                    self._forget(tree)
                    continue
                merged = await asyncio.to_thread(worktrees.is_merged, root, tree)
                for pane in self.panes_in(tree):
                    await self._count(pane, may_be_merged=merged)
                if merged and not self._is_kept(tree) and tree in self.known():
                    self._fleet.inbox.post(f"worktree:{tree.path}", self._card(tree))

    def _is_kept(self, tree: Worktree) -> bool:
        """Whether the owner chose to keep this worktree. Stored, so that they are not asked again after a restart."""
        return KEPT.get(self._db, str(tree.path)) is not None

    def _card(self, tree: Worktree) -> Card:
        names = [pane.name for pane in self.panes_in(tree) if pane.state is not State.EXITED]
        options = (Option("Remove the worktree and its branch", Role.YES), Option("Keep them", Role.NO))
        note = f"Removing it closes {', '.join(names)}." if names else ""
        return Card("merge", "", f"{tree.branch} is merged", f"Remove its worktree?\n{tree.path}", options, note=note)

    async def _answer(self, item: InboxItem, choice: Choice) -> None:
        cwd = item.key.partition(":")[2]
        if item.card.options[choice.options[0]].role is Role.YES:
            await self.remove(cwd)
        else:
            KEPT.put(self._db, cwd, "1")


def _within(spec: AgentSpec, tree: Worktree) -> AgentSpec:
    return replace(spec, cwd=str(tree.path), branch=tree.branch, base=tree.base)
