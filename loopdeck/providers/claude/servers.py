"""The MCP servers of a project that Claude Code would stop to ask about."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from loopdeck.providers.claude.folders import config_folder, managed_settings
from loopdeck.providers.common.jsonl import Record, as_record, as_texts, json_file
from loopdeck.providers.ports import Install


def unapproved(install: Install, cwd: Path, given: Record) -> list[str]:
    """The servers in a `.mcp.json` at or above `cwd` that no setting approves. `given` are the launch's settings."""
    cwd = cwd.resolve()
    files = (json_file(folder / ".mcp.json") for folder in (cwd, *cwd.parents))
    names = {name for file in files for name in as_record(file.get("mcpServers"))}
    if not names:
        return []
    settings = [given, *_settings(install, cwd)]
    if any(each.get("enableAllProjectMcpServers") for each in settings):
        return []
    approved = {name for each in settings for name in as_texts(each.get("enabledMcpjsonServers"))}
    return sorted(names - approved)


def _settings(install: Install, cwd: Path) -> Iterator[Record]:
    """Every settings file that can hold an approval. An approval given in a worktree is stored in the main checkout."""
    main, folder = _main_checkout(cwd), config_folder(install.env)
    yield from map(json_file, managed_settings())
    yield json_file(folder / "settings.json")
    yield json_file(cwd / ".claude/settings.json")
    state = json_file((folder if install.env.get("CLAUDE_CONFIG_DIR") else folder.parent) / ".claude.json")
    for project in (cwd, main):
        yield json_file(project / ".claude/settings.local.json")
        yield as_record(as_record(state.get("projects")).get(str(project)))


def _main_checkout(cwd: Path) -> Path:
    top = next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd)
    try:
        own = top / (top / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        return (own / (own / "commondir").read_text(encoding="utf-8").strip()).resolve().parent
    except (OSError, ValueError):
        return top
