"""Finds out whether this machine can make a sandbox by trying, since an installed bubblewrap may still be refused."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import SandboxTool
from loopdeck.sandbox import bubblewrap, macos

_UBUNTU = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")
_OFF = "set `[sandbox] off = true`"


@frozen
class Availability:
    tool: SandboxTool | None
    reason: str = ""
    fix: str = ""

    @property
    def warning(self) -> str:
        if self.tool:
            return ""
        return f"No sandbox: {self.reason}. Tests run with your rights, and agents ask before commands. {self.fix}"


TURNED_OFF = Availability(None, "the settings have `[sandbox] off`", "Remove that line to have one.")


def probe(env: Mapping[str, str]) -> Availability:
    if sys.platform == "darwin":
        said = _trouble([macos.PROGRAM, "-p", "(version 1)(allow default)", "/usr/bin/true"], env)
        if said:
            return Availability(None, f"sandbox-exec fails ({said})", "Start loopdeck outside any other sandbox.")
        return Availability(SandboxTool.MACOS)
    if not shutil.which("bwrap", path=env.get("PATH")):
        return Availability(None, "bubblewrap is not installed", "Install it: `sudo apt install bubblewrap`.")
    trial = ["bwrap", *bubblewrap.ISOLATION, "--unshare-net", "--tmpfs", "/run", "--", "/bin/sh", "-c", ":"]
    if said := _trouble(trial, env):
        return Availability(None, f"bubblewrap is refused ({said})", _fix())
    return Availability(SandboxTool.BUBBLEWRAP)


def _trouble(argv: list[str], env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    said = " ".join(done.stderr.decode(errors="replace").split())[:200]
    return (said or f"exit status {done.returncode}") if done.returncode else ""


def _fix() -> str:
    with suppress(OSError):
        if _UBUNTU.read_text().strip() == "1":
            return f"Ubuntu restricts it: `sudo sysctl kernel.{_UBUNTU.name}=0`, or give bwrap an AppArmor profile."
    if any(Path(mark).exists() for mark in _CONTAINER_MARKS):
        options = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        return f"Start the container with `{options}`, or {_OFF} if it is sandbox enough."
    return f"Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`. In a container, {_OFF}."
