"""The command line that runs a program in a sandbox."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import loopdeck
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds, Sandbox, SandboxTool
from loopdeck.sandbox import bubblewrap, macos
from loopdeck.sandbox.bubblewrap import Argument, Mount
from loopdeck.sandbox.exposure import exposure
from loopdeck.sandbox.launcher import MAX_PORTS

# Runs the launcher without site-packages, which would double the time that each gate takes to start.
_LAUNCH = "import sys; sys.path.append(sys.argv[1]); from loopdeck.sandbox.launcher import main; sys.exit(main(*sys.argv[2:]))"  # noqa: E501


def wrap(
    sandbox: Sandbox,
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    *,
    who: str,
    mounts: Sequence[Mount] = (),
    cli: CliNeeds | None = None,
) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run `argv` in the sandbox. `who` names it in the log of refusals."""
    wrapper: Sequence[Argument]
    try:
        Path(sandbox.log).parent.mkdir(parents=True, exist_ok=True)
        exposed = exposure(sandbox, env, cli)
        if sandbox.tool is SandboxTool.MACOS:
            writable = [mount.at for mount in mounts if mount == Mount.writable(mount.at)]
            wrapper, changes = macos.wrapper(sandbox, cwd, env, exposed, writable)
        else:
            wrapper, changes = bubblewrap.wrapper(sandbox, cwd.resolve(), env, exposed, cli, mounts)
    except OSError as error:
        raise Refusal(f"Cannot make the sandbox of {who}: {error.strerror}: {error.filename}.") from error
    plan = {
        "wrapper": wrapper,
        "proxy": not exposed.network,
        "hosts": exposed.hosts,
        # On macOS the sandbox shares the machine's loopback, so no ports need forwarding.
        "services": exposed.services[:MAX_PORTS] if sandbox.tool is SandboxTool.BUBBLEWRAP else (),
        "log": sandbox.log,
        "who": who,
        "optional": cli.optional_hosts if cli else (),
    }
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCH, str(Path(loopdeck.__path__[0]).parent), json.dumps(plan)]
    changed = {**env, **exposed.env, **changes}
    return [*launcher, *argv], {name: value for name, value in changed.items() if value is not None}
