"""Runs a provider's `hook.py` from the agent's folder, so that upgrading loopdeck leaves running agents alone."""

from __future__ import annotations

import shlex
import sys
from importlib import resources
from pathlib import Path


def files(package: str, name: str) -> dict[str, str]:
    """The package's hook under this name, and the allow-list that it imports."""
    sources = {name: (package, "hook.py"), "allow_list.py": ("loopdeck.providers.common", "allow_list.py")}
    return {to: (resources.files(owner) / file).read_text(encoding="utf-8") for to, (owner, file) in sources.items()}


def command(script: Path, *args: str) -> str:
    """Python is told to import nothing but its standard library and what is beside the script."""
    return shlex.join([sys.executable, "-E", "-S", "-B", str(script), *args])
