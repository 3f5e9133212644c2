"""What OpenCode needs in a sandbox."""

from __future__ import annotations

from loopdeck.model.sandbox import CliNeeds
from loopdeck.model.states import Autonomy
from loopdeck.providers.common import endpoints
from loopdeck.providers.opencode import config, services
from loopdeck.providers.ports import Install, LaunchOptions

_SCRATCH = ("*.db", "*.db-*", "log", "locks", "snapshot", "tool-output", "repos", "plans", "storage", "*.jsonl")


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    env = install.env
    chosen = set(services.chosen(env, start.cwd)) | ({start.model.partition("/")[0]} if start.model else set())
    # When nothing says which it will choose, it may be any that is connected, or else the free models.
    if not chosen or any(arg.startswith(("-m", "--model")) for arg in start.extra_args):
        chosen = services.connected(env, start.cwd) or {"opencode"}
    urls, credentials = services.access(env, start.cwd, chosen)
    homes = [config.folder(env, "CONFIG"), config.folder(env, "STATE")]
    # It exits if it cannot write a .gitignore in this folder, and an agent at `plan` may have a read-only worktree.
    project = start.cwd / ".opencode"
    if start.autonomy is Autonomy.PLAN and project.is_dir() and not project.is_symlink():
        homes.append(project)
    return CliNeeds(
        tuple(dict.fromkeys((*urls, *endpoints.urls_in(start.extra_args)))),
        tuple(credentials),
        config.folder(env, "DATA"),
        _SCRATCH,
        files=(services.sign_in_file(env),),
        other_homes=tuple(homes),
        optional_hosts=("models.opencode.ai", "models.dev", "raw.githubusercontent.com"),
    )
