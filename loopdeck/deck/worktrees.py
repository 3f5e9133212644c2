"""What is left on disk: listing and clearing it, discarding unmerged work, and bringing that back."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from loopdeck.agents.agent import Agent
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.merges import DeckMerges
from loopdeck.deck.review import DeckReview
from loopdeck.deck.services import Services
from loopdeck.deck.status import StartedAgent
from loopdeck.deck.table import Reply, command
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.figures import moment
from loopdeck.model.frozen import frozen
from loopdeck.model.states import Autonomy, State
from loopdeck.model.worktrees import DiskEntry, DiskState
from loopdeck.repo import set_aside, worktrees
from loopdeck.repo.checkouts import Checkouts
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.set_aside import SavedWork
from loopdeck.repo.worktrees import Worktree
from loopdeck.runner.goal.engine import GOAL
from loopdeck.runner.record import safe_name
from loopdeck.store.documents import Document

GATES = "gate-checkouts"


@frozen
class DiscardedWork:
    tree: Worktree
    saved: SavedWork
    at: float
    agent: AgentSpec | None = None
    session: str = ""
    """The agent's conversation, if that can be resumed."""


DISCARDED = Document("discarded", DiscardedWork)


@frozen
class _Made:
    """A worktree that loopdeck has made."""

    tree: Worktree
    kind: str
    run_by: str = ""
    """The loop or goal that still needs it."""


class Cleared(Reply):
    removed: list[DiskEntry]
    kept: list[DiskEntry]


class DeckWorktrees:
    def __init__(self, services: Services, agents: DeckAgents, merges: DeckMerges, review: DeckReview) -> None:
        self._services, self._agents, self._merges, self._review = services, agents, merges, review
        self._db, self._fleet, self._git = services.db, services.fleet, Git(services.paths.root)
        self._checkouts = Checkouts(self._git, services.paths.state / "checkouts")
        self._changing = asyncio.Lock()

    async def _made(self) -> dict[str, _Made]:
        """By name. Worktrees that the owner made are never among them."""
        root = self._services.paths.root
        listed = await asyncio.to_thread(lambda: worktrees.listed(self._git) if is_repository(root) else {})
        found = {tree.path: _Made(tree, "agent") for tree in self._agents.worktrees.known() if tree.path in listed}
        for goal in GOAL.all(self._db).values():
            if (path := Path(goal.place.worktree)) in listed and path != root:
                tree = Worktree(path, listed[path], goal.place.base)
                found.setdefault(path, _Made(tree, "goal", "" if goal.closed else goal.name))
        for stored in self._review.loops():
            run, prefix = stored.run, str(stored.run.worktree(""))
            for path in (path for path in listed if str(path).startswith(prefix) and not listed[path]):
                tree = Worktree(path, "", run.record.target.ref)
                found.setdefault(path, _Made(tree, "loop", "" if stored.state.controls.closed else run.name))
        named: dict[str, _Made] = {}
        for path, made in found.items():
            owners = [
                view.spec.name for view in self._agents.views() if view.spec.cwd == str(path) and view.spec.branch
            ]
            named[_free(next(iter(owners), path.name.removeprefix("loopdeck-")), named)] = made
        return named

    def _user_of(self, made: _Made) -> str:
        """Who needs the worktree now; empty if nobody does."""
        panes = self._agents.worktrees.panes_in(made.tree)
        busy = [pane.name for pane in panes if pane.state is not State.EXITED or self._merges.is_running(pane.name)]
        starting = str(made.tree.path) in self._agents.worktrees.starting_in()
        return made.run_by or ", ".join(busy) or ("an agent that is starting" if starting else "")

    async def _entry(self, name: str, made: _Made) -> DiskEntry:
        tree = made.tree
        size = await asyncio.to_thread(set_aside.bytes_in, tree.path)
        lost = "" if self._user_of(made) else await asyncio.to_thread(set_aside.what_would_be_lost, self._git, tree)
        if user := self._user_of(made):
            state, note = DiskState.IN_USE, f"by {user}"
        else:
            state, note = (DiskState.UNMERGED, lost) if lost else (DiskState.SPARE, "nothing that your checkout lacks")
        panes = tuple(pane.name for pane in self._agents.worktrees.panes_in(tree))
        return DiskEntry(name, made.kind, state, str(tree.path), tree.branch, size, note, panes)

    async def _gates_entry(self) -> list[DiskEntry]:
        home = self._checkouts.home
        if not any(path.is_dir() for path in home.glob("*")):
            return []
        queue, size = self._services.landing.now(), await asyncio.to_thread(set_aside.bytes_in, home)
        busy = queue.gating or queue.landing or any(not each.state.controls.closed for each in self._review.loops())
        state, note = (DiskState.IN_USE, "by a loop or a merge") if busy else (DiskState.SPARE, "made again for tests")
        return [DiskEntry(GATES, "gate", state, str(home), "", size, note)]

    @command("worktrees.list")
    async def entries(self) -> list[DiskEntry]:
        found = [await self._entry(name, made) for name, made in (await self._made()).items()]
        found += await self._gates_entry()
        for name, work in DISCARDED.all(self._db).items():
            size = await asyncio.to_thread(set_aside.bytes_in, Path(work.saved.ignored))
            note = f"at {moment(work.at, time.time())}, kept as {work.saved.ref}"
            found.append(DiskEntry(name, "agent", DiskState.DISCARDED, work.saved.ignored, "", size, note))
        return found

    @command("worktrees.clear")
    async def clear(self, names: tuple[str, ...] = ()) -> Cleared:
        """Remove what is spare: all of it, or of those with these names."""
        async with self._changing:
            removed: list[DiskEntry] = []
            kept: list[DiskEntry] = []
            all_made = await self._made()
            if unknown := [name for name in names if name not in (*all_made, GATES)]:
                raise Refusal(f'No worktree is named "{unknown[0]}". `loopdeck worktrees` lists them.')
            for name, made in all_made.items():
                if name in names or not names:
                    entry = await self._remove_if_spare(name, made)
                    (removed if entry.state is DiskState.SPARE else kept).append(entry)
            for entry in await self._gates_entry() if GATES in names or not names else ():
                if entry.state is DiskState.SPARE:
                    await asyncio.to_thread(self._checkouts.clear)
                (removed if entry.state is DiskState.SPARE else kept).append(entry)
            return Cleared(removed=removed, kept=kept)

    async def _remove_if_spare(self, name: str, made: _Made) -> DiskEntry:
        entry = await self._entry(name, made)
        if entry.state is DiskState.SPARE:
            try:
                await self._agents.worktrees.remove_tree(made.tree)
            except Refusal as refusal:
                return replace(entry, state=DiskState.UNMERGED, note=str(refusal))
        return entry

    async def _find(self, name: str) -> _Made:
        all_made = await self._made()
        if (view := self._agents.find(name)) and view.spec.branch:
            for made in all_made.values():
                if str(made.tree.path) == view.spec.cwd:
                    return made
            raise Refusal(f"Git no longer lists the worktree of {name}, so it is left alone.")
        if name in all_made:
            return all_made[name]
        if view and view.spec.owner:
            raise Refusal(f"{name} works for a loop or a goal. Park its task, or stop the goal.")
        if view:
            raise Refusal(f"{name} has no worktree of its own: it works in {view.spec.cwd}.")
        raise Refusal(f'No agent or worktree is named "{name}". `loopdeck worktrees` lists them.')

    @command("worktrees.discard")
    async def discard(self, name: str) -> str:
        """Close its panes, save its work and remove its worktree. Returns the name that `restore` takes."""
        async with self._changing:
            made = await self._find(name)
            tree, panes = made.tree, self._agents.worktrees.panes_in(made.tree)
            if made.run_by:
                raise Refusal(f"{made.run_by} still needs {tree.path}. Park its task, or stop the goal.")
            if any(self._merges.is_running(pane.name) for pane in panes):
                raise Refusal(f"The work of {name} is being merged. Stop that first.")
            if str(tree.path) in self._agents.worktrees.starting_in():
                raise Refusal(f"An agent is starting in {tree.path}. Try again in a moment.")
            await asyncio.to_thread(set_aside.check_can_save, self._git, tree)
            # Nothing may write there while the work is saved.
            await asyncio.gather(*(self._fleet.halt(pane.name, "its work is being discarded") for pane in panes))
            key = _free(name, DISCARDED.stored_keys(self._db))
            unique = f"{safe_name(key)}-{time.time_ns():x}"
            where = f"refs/loopdeck/discarded/{unique}", self._services.paths.state / "discarded" / unique
            work = DiscardedWork(tree, await asyncio.to_thread(set_aside.save, self._git, tree, *where), time.time())
            agents = [pane for pane in panes if isinstance(pane, Agent) and not pane.record.spec.owner]
            # The one that wrote the work, and not a read-only fork of it.
            if agent := min(agents, key=lambda pane: pane.record.spec.autonomy is Autonomy.PLAN, default=None):
                record = agent.record
                resumes = agent.provider.transcript.resumes and record.turn.number
                work = replace(work, agent=record.spec, session=record.session if resumes else "")
            DISCARDED.put(self._db, key, work)
            await self._agents.worktrees.remove_tree(tree, saved=work.saved.ref)
            return key

    def _discarded(self, name: str) -> DiscardedWork:
        if (work := DISCARDED.get(self._db, name)) is None:
            there = ", ".join(DISCARDED.all(self._db))
            raise Refusal(f'Nothing named "{name}" has been discarded.' + (f" There are: {there}." if there else ""))
        return work

    @command("worktrees.restore")
    async def restore(self, name: str) -> StartedAgent:
        """Make the worktree again, and open its agent there, or else a shell."""
        async with self._changing:
            work, services = self._discarded(name), self._services
            if not await asyncio.to_thread(self._git.resolve, work.saved.ref):
                raise Refusal(f"Git no longer has {work.saved.ref}, so {name} cannot be restored.")
            tree, warning = await self._agents.worktrees.bring_back(
                work.tree, work.saved, services.reload_settings(), services.host.environment()
            )
            DISCARDED.delete(self._db, name)
            # With a second parent, it has commits of a branch that the agent had left.
            has_more = bool(await asyncio.to_thread(self._git.resolve, f"{work.saved.ref}^2"))
            await asyncio.to_thread(set_aside.delete, self._git, work.saved, keep_ref=has_more)
            warning += f" Commits that were not checked out there stay under {work.saved.ref}." if has_more else ""
            if work.agent:
                free = self._agents.free_name(work.agent.name)
                spec = replace(work.agent, name=free, prompt="", cwd=str(tree.path), branch=tree.branch, base=tree.base)
                # The CLIs find a conversation by its folder.
                session = work.session if tree.path == work.tree.path else ""
                try:
                    pane = await self._fleet.open(spec, resume=session)
                    # The CLI may have deleted the conversation since. The agent then starts afresh, and says so.
                    pane.record.resuming = bool(session)
                    return self._agents.started(pane, warning.strip())
                except Refusal as refusal:
                    warning += f" The files are back, but the agent did not start. {refusal}"
            return await self._shell(name, tree, warning.strip())

    async def _shell(self, name: str, tree: Worktree, warning: str = "") -> StartedAgent:
        free = self._agents.free_name(safe_name(name)[:40])
        spec = AgentSpec(free, "", str(tree.path), branch=tree.branch, base=tree.base if tree.branch else "")
        return self._agents.started(await self._fleet.open(spec), warning)

    @command("worktrees.open")
    async def open_shell(self, name: str) -> StartedAgent:
        """A shell in a worktree that has no pane, through which its work can be read and merged."""
        return await self._shell(name, (await self._find(name)).tree)

    @command("worktrees.forget")
    async def forget(self, name: str) -> None:
        """Delete discarded work for good."""
        async with self._changing:
            await asyncio.to_thread(set_aside.delete, self._git, self._discarded(name).saved)
            DISCARDED.delete(self._db, name)


def _free(stem: str, taken: Collection[str]) -> str:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
