"""The command that runs a project for development, as far as its own files tell."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from pathlib import Path

from loopdeck.text_file import FileFault, TextFile

_NODE_TOOLS = (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"))
_IGNORES_PORT = re.compile(r"(vite|astro|ng serve)\b[^&|;]*")


def suggested_dev_command(root: Path) -> str:
    """Empty if nothing is found."""
    for name, tool in (("justfile", "just"), ("Justfile", "just"), ("GNUmakefile", "make"), ("Makefile", "make")):
        if found := re.search(r"(?m)^(dev|serve)[ \t]*:(?!=)", _text(root / name)):
            return f"{tool} {found[1]}"
    if (root / "bin" / "dev").is_file():
        return "bin/dev"
    if (root / "manage.py").is_file():
        return "python3 manage.py runserver $PORT"
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        scripts = dict(json.loads(_text(root / "package.json"))["scripts"])
        tool = next((tool for lock, tool in _NODE_TOOLS if (root / lock).exists()), "npm")
        for script in ("dev", "start", "serve"):
            if script in scripts:
                port = " -- --port $PORT" if tool == "npm" else " --port $PORT"
                return f"{tool} run {script}{port if _IGNORES_PORT.fullmatch(scripts[script]) else ''}"
    found = re.search(r"(?m)^web:[ \t]*(.+)", _text(root / "Procfile"))
    return found[1].strip() if found else ""


def _text(path: Path) -> str:
    try:
        return TextFile.read(path).text
    except FileFault:
        return ""
