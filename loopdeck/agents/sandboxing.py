"""Puts a lane's CLI into its sandbox, where it needs no permission prompts. This blocks."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopdeck.model.agent import AgentSpec
from loopdeck.model.chat import ChatEntry
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds, SandboxTool
from loopdeck.model.states import Autonomy
from loopdeck.providers.ports import Install, Launch, LaunchOptions, OwnSandbox, Provider
from loopdeck.repo import private_git
from loopdeck.repo.git import Git
from loopdeck.sandbox import refusals
from loopdeck.sandbox.exposure import exposure


def can_hold(tool: SandboxTool, provider: Provider) -> bool:
    provider = provider.by_turns or provider
    return provider.needs is not None and (tool is SandboxTool.BUBBLEWRAP or provider.has_own_sandbox)


def check_unattended(provider: Provider, autonomy: Autonomy, tool: SandboxTool | None) -> None:
    """Refuse a provider that a loop or goal cannot run at this level."""
    if why := provider.cannot_work_alone(autonomy, tool is not None and can_hold(tool, provider)):
        raise Refusal(why)


def fitted(
    spec: AgentSpec, provider: Provider, install: Install, start: LaunchOptions
) -> tuple[LaunchOptions, CliNeeds | None]:
    """The launch as it has to be for the agent's sandbox, and what the CLI needs there."""
    sandbox = spec.sandbox
    if not (sandbox and provider.needs and can_hold(sandbox.tool, provider)):
        return start, None
    needs = provider.needs(install, start)
    program = Path(shutil.which(install.program, path=install.env.get("PATH")) or install.program)
    needs = replace(
        needs,
        urls=(*needs.urls, start.tools_url),
        folders=(*needs.folders, start.folder),
        readable=(*needs.readable, program),
    )
    if start.autonomy is Autonomy.ASK:
        # The owner wants to be asked, in a sandbox too.
        return replace(start, sandboxed=sandbox.tool is SandboxTool.BUBBLEWRAP), needs
    if sandbox.tool is SandboxTool.BUBBLEWRAP:
        return replace(start, autonomy=Autonomy.FULL, sandboxed=True), needs
    if sandbox.read_only:
        return start, needs
    exposed = exposure(sandbox, install.env, needs)
    writable = (*private_git.committable(_git(spec)), exposed.cache, *exposed.writable)
    own = OwnSandbox(writable, exposed.hidden, ("*",) if exposed.network else exposed.hosts, _git(spec).common_dir)
    return replace(start, autonomy=Autonomy.EDIT, own_sandbox=own), needs


def wrapped(spec: AgentSpec, launch: Launch, env: dict[str, str], needs: CliNeeds) -> tuple[Launch, dict[str, str]]:
    sandbox = spec.sandbox
    assert sandbox is not None
    if sandbox.tool is SandboxTool.BUBBLEWRAP:
        argv, env = private_git.in_sandbox(sandbox, _git(spec), launch.argv, env, spec.task or spec.name, needs)
        return replace(launch, argv=tuple(argv)), env
    # The CLI keeps its commands in a sandbox of its own, and they inherit this environment.
    exposed = exposure(sandbox, env, needs)
    changed = {**env, **exposed.env, "XDG_CACHE_HOME": str(exposed.cache / "xdg")}
    return launch, {name: value for name, value in changed.items() if value is not None}


def note_refusals(spec: AgentSpec, conversation: Sequence[ChatEntry]) -> None:
    outputs, commands = ([entry.text for entry in conversation if entry.kind == kind] for kind in ("result", "tool"))
    if spec.sandbox:
        refusals.record(spec.sandbox, spec.task or spec.name, outputs, commands)


def _git(spec: AgentSpec) -> Git:
    return Git(Path(spec.cwd)).at(Path(spec.cwd))
