"""One prompt for several providers: starting them, comparing their work, and keeping one."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter
from dataclasses import field, replace
from pathlib import Path

from loopdeck.agents.launch import check_name
from loopdeck.background import Tasks
from loopdeck.deck.agents import DeckAgents
from loopdeck.deck.merges import LAST_GATE
from loopdeck.deck.services import Services
from loopdeck.deck.status import StartedAgent
from loopdeck.deck.table import Reply, command
from loopdeck.deck.worktrees import DeckWorktrees
from loopdeck.model.agent import AgentView
from loopdeck.model.comparison import ComparisonView, Contender, GateTrial, TrialState
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.merge import KnownGate
from loopdeck.model.states import Autonomy
from loopdeck.repo import diffs
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.snapshot import commit_tree
from loopdeck.repo.target import find_target
from loopdeck.repo.weakened import weakenings
from loopdeck.runner.gate_trial import try_gate
from loopdeck.runner.known_gate import known_gate
from loopdeck.store.documents import Document
from loopdeck.workflows.merge_plan import MAX_CAUTIONS, offered_gate

MAX_AGENTS = 6


@frozen
class Comparison:
    prompt: str
    folders: tuple[str, ...]
    """The agents' worktrees, which stay the same when an agent is renamed."""
    trials: dict[str, GateTrial] = field(default_factory=dict)


COMPARISON = Document("comparison", Comparison)


class OfferedGate(Reply):
    command: str
    source: str
    setup: str
    required: str
    """The repository's own gate, which runs after any other command."""


class DeckComparisons:
    def __init__(self, services: Services, agents: DeckAgents, worktrees: DeckWorktrees) -> None:
        self._services, self._agents, self._worktrees = services, agents, worktrees
        self._db, self._git = services.db, Git(services.paths.root)
        self._all = COMPARISON.all(self._db)
        self._testing: dict[str, TrialState] = {}
        self._runs: dict[str, tuple[asyncio.Task[None], threading.Event]] = {}
        self._tasks = Tasks()
        agents.worktrees.removed.add(self._drop_folder)

    async def stop(self) -> None:
        await asyncio.gather(*map(self._stop_trials, list(self._runs)))

    def _put(self, name: str, comparison: Comparison) -> None:
        if len(comparison.folders) > 1:
            COMPARISON.put(self._db, name, comparison)
            self._all[name] = comparison
        else:
            COMPARISON.delete(self._db, name)
            self._all.pop(name, None)

    def _drop_folder(self, folder: str) -> None:
        for name, each in list(self._all.items()):
            if folder in each.folders:
                self._put(name, replace(each, folders=tuple(other for other in each.folders if other != folder)))

    def _members(self, name: str) -> list[AgentView]:
        """The first agent in each worktree, since a later one is a fork."""
        views = [view for view in self._agents.views() if view.spec.provider and view.spec.branch]
        folders = self._all[name].folders if name in self._all else ()
        return [view for folder in folders for view in [each for each in views if each.spec.cwd == folder][:1]]

    def of(self, agent: str) -> str:
        """The comparison that this pane's worktree is in; empty if there is none."""
        view = self._agents.find(agent)
        found = (name for name, each in self._all.items() if view and view.spec.cwd in each.folders)
        return next((name for name in found if len(self._members(name)) > 1), "")

    def _named(self, name: str) -> str:
        if found := name if self._members(name) else self.of(name):
            return found
        raise Refusal(f'"{name}" is in no comparison. `loopdeck new NAME --provider claude,codex` starts one.')

    @command("compare.new")
    async def new(
        self,
        name: str,
        providers: tuple[str, ...],
        *,
        autonomy: Autonomy | None = None,
        effort: str = "",
        prompt: str = "",
    ) -> list[StartedAgent]:
        """An agent `NAME-PROVIDER` for each provider, in a worktree of its own. One may be named twice."""
        if not 2 <= len(providers) <= MAX_AGENTS:
            raise Refusal(f"A comparison takes 2 to {MAX_AGENTS} providers.")
        if (autonomy or self._services.reload_settings().autonomy) is Autonomy.PLAN:
            raise Refusal("Agents that only read make no changes to compare. Choose another autonomy.")
        if not await asyncio.to_thread(lambda: is_repository(self._git.cwd) and self._git.resolve("HEAD")):
            raise Refusal("Each of these agents needs a worktree, and that takes a git repository with a commit.")
        check_name(name)
        if len(self._members(name)) > 1:
            raise Refusal(f'There is already a comparison named "{name}". Choose another name.')
        seen: Counter[str] = Counter()
        names = []
        for provider in providers:
            self._services.fleet.installed(provider)
            seen[provider] += 1
            names.append(f"{name}-{provider}" + (f"-{seen[provider]}" if seen[provider] > 1 else ""))
            self._services.fleet.check_free(names[-1])
        started: list[StartedAgent] = []
        try:
            for each, provider in zip(names, providers, strict=True):
                agent = await self._agents.new(
                    each, provider=provider, autonomy=autonomy, effort=effort, prompt=prompt, never_in_place=True
                )
                started.append(agent)
        except Refusal as refusal:
            running = f" Started before that: {', '.join(each.name for each in started)}." if started else ""
            raise Refusal(f"{refusal}{running}") from refusal
        finally:
            self._put(name, Comparison(prompt, tuple(each.worktree or "" for each in started)))
        self._services.changed()
        return started

    def name_for(self, prompt: str) -> str:
        stem = self._agents.name_for(prompt)
        taken = [view.spec.name for view in self._agents.views()]
        names = (f"{stem}{number if number > 1 else ''}" for number in range(1, len(taken) + 2))
        return next(name for name in names if not any(each.startswith(f"{name}-") for each in taken))

    @command("compare.view")
    async def view(self, name: str) -> ComparisonView:
        """`name` is the comparison's, or one of its agents'."""
        name = self._named(name)
        comparison = self._all[name]
        # Read before the files are, so that a trial which ends meanwhile is not taken for one that never ran.
        trials = comparison.trials | {folder: GateTrial(state) for folder, state in self._testing.items()}
        agents = [
            await asyncio.to_thread(self._contender, view, trials.get(view.spec.cwd, GateTrial()))
            for view in self._members(name)
        ]
        return ComparisonView(name, comparison.prompt, tuple(agents))

    def _contender(self, view: AgentView, trial: GateTrial) -> Contender:
        spec, git = view.spec, self._git
        base, tree = diffs.in_worktree(git, Path(spec.cwd), spec.base, git.resolve("HEAD"))
        cautions: tuple[str, ...] = ()
        if trial.tree and trial.tree != tree:
            trial = replace(trial, state=TrialState.OUT_OF_DATE)
        elif trial.state is TrialState.PASSED:
            cautions = tuple(weakenings(git, base, commit_tree(git, tree, [base], "Work"), (trial.command,)))
        files = diffs.changed_files(git, base, tree)
        return Contender(
            spec.name, spec.provider, view.state, view.last_words, tree, files, trial, cautions[:MAX_CAUTIONS]
        )

    def stamp(self, name: str) -> object:
        """Changes whenever `view` may have. It costs no git."""
        members = [(each.spec.name, each.state, each.since, each.changes) for each in self._members(name)]
        return members, dict(self._testing), self._all.get(name)

    def _known_gate(self) -> KnownGate:
        return known_gate(self._git, find_target(self._git).ref, self._services.settings())

    @command("compare.gate")
    async def gate(self) -> OfferedGate:
        """What `test` would run. The owner sees it first, as before a merge."""
        self._services.reload_settings()
        known, last = await asyncio.to_thread(self._known_gate), LAST_GATE.get(self._db, "gate") or ""
        offered, source = await asyncio.to_thread(offered_gate, self._git, "HEAD", known, last)
        return OfferedGate(command=offered, source=source, setup=known.setup, required=known.command)

    @command("compare.test")
    async def test(self, name: str, gate: str) -> None:
        """Start the gate on each agent's files as they are now, one after the other."""
        name, gate = self._named(name), gate.strip()
        if not gate:
            raise Refusal("No test command is known here. Give one, such as `make test`.")
        known = await asyncio.to_thread(self._known_gate)
        if name in self._runs:
            raise Refusal(f"The work of {name} is being tested already.")
        LAST_GATE.put(self._db, "gate", gate)
        known = replace(known, commands=known.commands if gate == known.command else (gate, *known.commands))
        folders, stop = [view.spec.cwd for view in self._members(name)], threading.Event()
        self._testing |= dict.fromkeys(folders, TrialState.WAITING)
        task = self._tasks.start(self._run_trials(name, folders, known, stop))

        def ended(_: object) -> None:
            del self._runs[name]
            self._testing = {folder: state for folder, state in self._testing.items() if folder not in folders}

        self._runs[name] = task, stop
        task.add_done_callback(ended)

    async def _run_trials(self, name: str, folders: list[str], gate: KnownGate, stop: threading.Event) -> None:
        for folder in folders:
            async with self._services.landing.gate_slot(f"the comparison {name}"):
                self._testing[folder] = TrialState.RUNNING
                running = asyncio.ensure_future(asyncio.to_thread(self._trial, Path(folder), gate, stop))
                try:
                    trial = await asyncio.shield(running)
                finally:
                    # A gate that is stopped holds its slot until its processes are gone.
                    await asyncio.wait([running])
            if comparison := self._all.get(name):
                self._put(name, replace(comparison, trials=comparison.trials | {folder: trial}))
            del self._testing[folder]

    def _trial(self, folder: Path, gate: KnownGate, stop: threading.Event) -> GateTrial:
        try:
            _, tree = diffs.in_worktree(self._git, folder, "", "HEAD")
            return try_gate(self._services.paths, self._services.settings, gate, folder, tree, stop)
        except (Refusal, OSError) as error:
            return GateTrial(TrialState.NO_RESULT, command=gate.command, output=str(error))

    @command("compare.tested", only_waits=True)
    async def tested(self, name: str) -> ComparisonView:
        """Wait for the gates that `test` has started."""
        if run := self._runs.get(self._named(name)):
            await asyncio.wait([run[0]])
        return await self.view(name)

    @command("compare.stop")
    async def stop_tests(self, name: str) -> None:
        await self._stop_trials(self._named(name))

    async def _stop_trials(self, name: str) -> None:
        if run := self._runs.get(name):
            task, stop = run
            if not stop.is_set():
                stop.set()
                task.cancel()
            await asyncio.wait([task])

    @command("compare.keep")
    async def keep(self, agent: str) -> list[str]:
        """Discard the work of the other agents of its comparison. Returns the names that `restore` takes."""
        cwd = self._agents.view(agent).spec.cwd
        name = self.of(agent) or self._named(agent)
        await self._stop_trials(name)
        others = [view.spec.name for view in self._members(name) if view.spec.cwd != cwd]
        return [await self._worktrees.discard(other) for other in others]
